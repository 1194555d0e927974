"""Fusion keeps the order of reads and writes, in random programs that reuse their memrefs."""

import numpy as np
import pytest
from linalg_graphs import affine_map
from linalg_running import CHIPS, assert_close, run_checked

import lowerdeck

SIZE = 12
MATRIX, VECTOR = f"memref<{SIZE}x{SIZE}xf32>", f"memref<{SIZE}xf32>"
MATRICES, VECTORS = ["%m0", "%m1", "%t0", "%t1", "%t2"], ["%v0", "%u0", "%u1"]
ARGUMENTS = ["%m0", "%m1", "%v0"]


def type_of(name):
    return MATRIX if name in MATRICES else VECTOR


def operands(inputs, output):
    types = ", ".join(map(type_of, inputs))
    return f"ins({', '.join(inputs)} : {types}) outs({output} : {type_of(output)})"


def random_step(random):
    """The text of an op, the buffer that it writes, and what it writes given all buffers."""
    a, b, c = random.permutation(MATRICES)[:3]
    v, any_matrix, axis = random.choice(VECTORS), random.choice(MATRICES), int(random.integers(2))
    target = random.choice([a, v])

    def subtract(other, axes):
        maps = ", ".join(affine_map(2, each) for each in ([0, 1], axes, [0, 1]))
        kind = "kind=#linalg.elementwise_kind<sub>"
        return (
            f"linalg.elementwise {kind} indexing_maps = [{maps}] {operands([any_matrix, other], c)}"
        )

    def softmax(x):
        weights = np.exp(x - x.max(axis, keepdims=True))
        return weights / weights.sum(axis, keepdims=True)

    steps = [
        (f"linalg.fill ins(%half : f32) outs({target} : {type_of(target)})", target, lambda _: 0.5),
        (f"linalg.tanh {operands([any_matrix], c)}", c, lambda at: np.tanh(at[any_matrix])),
        (f"memref.copy {a}, {c} : {MATRIX} to {MATRIX}", c, lambda at: at[a]),
        (subtract(a, [1, 0]), c, lambda at: at[any_matrix] - at[a].T),
        (subtract(v, [axis]), c, lambda at: at[any_matrix] - np.expand_dims(at[v], 1 - axis)),
        (f"linalg.matmul {operands([a, b], c)}", c, lambda at: at[c] + at[a] @ at[b]),
        (
            f"linalg.reduce {{arith.addf}} {operands([a], v)} dimensions = [{axis}]",
            v,
            lambda at: at[v] + at[a].sum(axis),
        ),
        (
            f"linalg.softmax dimension({axis}) {operands([any_matrix], c)}",
            c,
            lambda at: softmax(at[any_matrix]),
        ),
    ]
    return steps[random.integers(len(steps))]


@pytest.mark.parametrize("seed", range(12))
def test_random_programs(seed):
    random = np.random.default_rng(seed)
    steps = [random_step(random) for _ in range(8)]
    rounds = 1 + seed % 2
    temporaries = [name for name in MATRICES + VECTORS if name not in ARGUMENTS]
    lines = [
        f"func.func @main({', '.join(f'{name}: {type_of(name)}' for name in ARGUMENTS)}) {{",
        "%half = arith.constant 0.5 : f32",
        *(f"{name} = memref.alloc() : {type_of(name)}" for name in temporaries),
        *(f"linalg.fill ins(%half : f32) outs({name} : {type_of(name)})" for name in temporaries),
        *(f"%c{number} = arith.constant {number} : index" for number in range(3)),
        f"scf.for %round = %c0 to %c{rounds} step %c1 {{",
        *(text for text, _, _ in steps),
        "}",
        *(f"memref.dealloc {name} : {type_of(name)}" for name in temporaries),
        "return }",
    ]
    expected = {
        name: np.full([SIZE] * (1 + (name in MATRICES)), 0.5) for name in MATRICES + VECTORS
    }
    arguments = [random.uniform(-1, 1, expected[name].shape).astype("f4") for name in ARGUMENTS]
    for name, argument in zip(ARGUMENTS, arguments, strict=True):
        expected[name][...] = argument
    for _, output, compute in steps * rounds:
        expected[output][...] = compute(expected)

    program = lowerdeck.compile("\n".join(lines), CHIPS[seed % 4], opt_level=1)
    run_checked(program, arguments, in_place=True)
    for name, argument in zip(ARGUMENTS, arguments, strict=True):
        assert_close(argument, expected[name])
