"""Optimised kernels give the very bits that -O0 gives, and the checker finds nothing in them."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from runtime.targets_under_test import on_both_devices, on_every_machine

import lowerdeck
from lowerdeck import ir
from lowerdeck.runtime.values import aligned_empty

INPUTS = Path(__file__).parent / "Inputs"
KERNELS = sorted(path.stem for path in INPUTS.glob("*.mlir") if path.stem != "ids")
LAYOUTS = [(0, 0), (1, 0), (203, 0), (203, 1), (1104, 0)]
"""The length of the arrays, and how many elements they lie past an aligned address."""


def arrays(length, shift):
    random = np.random.default_rng(length)
    made = [aligned_empty((length + shift,), np.dtype(np.int32))[shift:] for _ in range(2)]
    for array in made:
        array[...] = random.integers(-200, 400, length)
    return made


@cache
def source(name, options=None):
    """With `options`, the kernel has one entry that is merged as they say."""
    text = (INPUTS / f"{name}.mlir").read_text()
    if options is None:
        return text
    module = ir.parse(text)
    lowerdeck.Pipeline.parse(f"specialize-kernels{{{options}}}").run(module)
    return ir.to_text(module)


def assert_same_as_unoptimised(machine, name, make_arguments, options=None):
    expected, actual = make_arguments(), make_arguments()
    machine.compile(source(name), 0).run("main", *expected, device=machine.device)
    machine.check(
        source(name, options),
        2,
        lambda program, device: program.run("main", *actual, device=device),
    )
    np.testing.assert_array_equal(actual, expected)


def is_merged(program):
    return any(entry.takes_grid for entry in program.specs[0].entries)


@on_every_machine
@pytest.mark.parametrize("name", KERNELS)
def test_default_entries(name, machine):
    for layout in LAYOUTS[: 4 if name in ("running", "ragged") else None]:
        assert_same_as_unoptimised(machine, name, lambda layout=layout: arrays(*layout))


@on_both_devices
@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, "threads=4") for name in KERNELS if name not in ("lanes", "running")),
        *((name, "blocks=3") for name in KERNELS if name != "tally"),
        ("tally", "blocks=2"),
        ("tree", "threads=2 blocks=2"),
        ("branches", "threads=3"),
    ],
)
def test_chosen_merges(name, options, machine):
    assert is_merged(machine.compile(source(name, options)))
    for length in (1, 203):
        assert_same_as_unoptimised(machine, name, lambda n=length: arrays(n, 0), options)


@on_both_devices
@pytest.mark.parametrize(
    "options", ["threads=4,2", "threads=16,1,4", "threads=3,8", "threads=2 blocks=2,2,3"]
)
def test_a_thread_sees_the_launch_that_its_author_wrote(options, machine):
    assert is_merged(machine.compile(source("ids", options)))
    # The last rows would be those of threads past the end of the grid.
    out = aligned_empty((2400, 12), np.dtype(np.int32))
    out[...] = -1
    machine.check(
        source("ids", options), 2, lambda program, device: program.run("main", out, device=device)
    )
    z, y, x = np.indices((4, 12, 40)).reshape(3, -1)
    columns = [x % 8, y % 4, z % 2, x // 8, y // 4, z // 2, 8, 4, 5, 3, -1, -1]
    np.testing.assert_array_equal(out[:1920], np.stack(np.broadcast_arrays(*columns), axis=1))
    assert (out[1920:] == -1).all()


@on_both_devices
@pytest.mark.parametrize("distance", [-4, -1, 0, 1, 4])
def test_overlapping_arrays(distance, machine):
    def overlapping():
        whole = arrays(72, 0)[0]
        return whole[4:68], whole[4 + distance : 68 + distance]

    assert_same_as_unoptimised(machine, "running", overlapping)


@on_both_devices
@pytest.mark.parametrize("name", ["passes", "tree", "lanes"])
def test_work_in_place(name, machine):
    assert_same_as_unoptimised(machine, name, lambda: arrays(256, 0)[:1] * 2)


@pytest.mark.gpu
@pytest.mark.parametrize("length", [2**31 - 2**25, 2**31 - 8, 2**31 + 4096, 2**32 + 128])
def test_offsets_around_32_bits(repository, length):
    torch = pytest.importorskip("torch")
    program = lowerdeck.compile(repository / "benchmarks/kernels/dequantize_i8.mlir", "sm_90")
    q = torch.randint(-128, 128, (length,), dtype=torch.int8, device="cuda")
    scale = torch.rand(-(-length // 128), dtype=torch.float16, device="cuda")
    out = torch.zeros(length, dtype=torch.float16, device="cuda")
    program.run("main", q, scale, out)
    assert torch.equal(out, q.half() * scale.repeat_interleave(128)[:length])


def test_many_loops_do_not_multiply_the_code():
    def optimised_ops(loops):
        loop = """
            scf.for %i = %c0 to %n step %c1 {
              %v = memref.load %x[%i] : memref<?xf32>
              %e = math.exp %v : f32
              memref.store %e, %out[%i] : memref<?xf32>
            }"""
        module = ir.parse(f"""
            gpu.module @kernels {{
              gpu.func @k(%x: memref<?xf32>, %out: memref<?xf32>, %n: index) kernel {{
                %c0 = arith.constant 0 : index
                %c1 = arith.constant 1 : index
                {loop * loops}
                gpu.return
              }}
            }}""")
        lowerdeck.Pipeline.parse("lower-to-nvvm{last-stage=optimize}").run(module)
        return len(ir.walk(module))

    assert optimised_ops(30) < 1.5 * optimised_ops(6)
