"""Random race-free kernels stay right and race-free once their buffers share bytes."""

import random
import re
from itertools import count

import numpy as np
import pytest

import lowerdeck
from lowerdeck import ir
from lowerdeck.analysis.shared_memory import plan
from lowerdeck.simulator.check.checker import check

THREADS = 128
SPACES = ("#gpu.address_space<workgroup>", "3")
LANES = np.arange(THREADS)
START = np.random.default_rng(0).integers(1, 2**31, THREADS, dtype=np.int32)
SHAPE = {"grid": (1, 1, 1), "block": (THREADS, 1, 1)}


class Generator:
    """Writes a kernel that keeps one value a thread. Each statement returns its NumPy model."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.ids = count()
        self.lines, self.attributions, self.globals = [], [], []
        self.declared_bytes = 0
        result, self.model = self.sequence("%start", depth=3, in_loop=False)
        self.source = f"""
            module attributes {{gpu.container_module}} {{ gpu.module @kernels {{
              {" ".join(self.globals)}
              gpu.func @kernel(%io: memref<{THREADS}xi32>, %trips: index, %yes: i1)
                  workgroup({", ".join(self.attributions)}) kernel {{
                %c0 = arith.constant 0 : index
                %c1 = arith.constant 1 : index
                %t = gpu.thread_id x
                %start = memref.load %io[%t] : memref<{THREADS}xi32>
                {chr(10).join(self.lines)}
                memref.store {result}, %io[%t] : memref<{THREADS}xi32>
                gpu.return
              }}
            }} }}"""

    def emit(self, text):
        name = f"%v{next(self.ids)}"
        self.lines.append(f"{name} = {text}")
        return name

    def lane(self, mask):
        return self.emit(f"arith.xori %t, {self.emit(f'arith.constant {mask} : index')} : index")

    def declare(self):
        """A buffer, its type, and whether each run of the declaration makes a new one."""
        length = THREADS * self.rng.randint(1, 3)
        self.declared_bytes += 4 * length
        type_ = f"memref<{length}xi32, {self.rng.choice(SPACES)}>"
        kind, name = self.rng.choice(("alloc", "alloca", "global", "attribution")), next(self.ids)
        if kind == "attribution":
            self.attributions.append(f"%tile{name}: {type_}")
            return f"%tile{name}", type_, False
        if kind == "global":
            self.globals.append(f'memref.global "private" @tile{name} : {type_}')
            return self.emit(f"memref.get_global @tile{name} : {type_}"), type_, False
        return self.emit(f"memref.{kind}() : {type_}"), type_, True

    def sequence(self, value, depth, in_loop):
        nested = (self.exchange, self.exchange, self.loop, self.branch)
        steps = []
        for _ in range(self.rng.randint(1, 3) if depth else 0):
            statement = self.rng.choice((*nested, self.scratch, self.stray_barrier))
            value, step = statement(value, depth - 1, in_loop)
            steps.append(step)

        def model(values):
            for step in steps:
                values = step(values)
            return values

        return value, model

    def exchange(self, value, depth, in_loop):
        """Threads pass values through a buffer that stays live across other statements."""
        buffer, type_, is_fresh = self.declare()
        put, get = self.rng.randrange(THREADS), self.rng.randrange(THREADS)
        self.lines += [f"memref.store {value}, {buffer}[{self.lane(put)}] : {type_}", "gpu.barrier"]
        value, inner = self.sequence(value, self.rng.choice((0, depth)), in_loop)
        if self.rng.random() < 0.5:
            whole, type_ = type_, re.sub(r"<\d+", "<?", type_)
            buffer = self.emit(f"memref.cast {buffer} : {whole} to {type_}")
        got = self.emit(f"memref.load {buffer}[{self.lane(get)}] : {type_}")
        if in_loop and not is_fresh:
            self.lines.append("gpu.barrier")
        total = self.emit(f"arith.addi {value}, {got} : i32")
        return total, lambda values: inner(values) + values[LANES ^ get ^ put]

    def scratch(self, value, depth, in_loop):
        """Some threads, then the others, each use their own slot of a buffer, with no barrier."""
        bound = self.rng.randrange(THREADS)
        low = self.emit(
            f"arith.cmpi ult, %t, {self.emit(f'arith.constant {bound} : index')} : index"
        )
        result = self.emit(f"scf.if {low} -> i32 {{")
        for operation, end in (("addi", "} else {"), ("muli", "}")):
            buffer, type_, _ = self.declare()
            slot = self.lane(self.rng.randrange(THREADS))
            self.lines.append(f"memref.store {value}, {buffer}[{slot}] : {type_}")
            got = self.emit(f"memref.load {buffer}[{slot}] : {type_}")
            combined = self.emit(f"arith.{operation} {value}, {got} : i32")
            self.lines += [f"scf.yield {combined} : i32", end]
        return result, lambda values: np.where(bound > LANES, values + values, values * values)

    def loop(self, value, depth, in_loop):
        n = next(self.ids)
        result = self.emit(
            f"scf.for %i{n} = %c0 to %trips step %c1 iter_args(%x{n} = {value}) -> i32 {{"
        )
        last, body = self.sequence(f"%x{n}", depth, in_loop=True)
        self.lines += [f"scf.yield {last} : i32", "}"]
        return result, lambda values: body(body(values))

    def branch(self, value, depth, in_loop):
        taken = self.rng.randrange(2)
        flip = self.emit(f"arith.constant {taken} : i1")
        result = self.emit(f"scf.if {self.emit(f'arith.xori %yes, {flip} : i1')} -> i32 {{")
        arms = []
        for end in ("} else {", "}"):
            last, arm = self.sequence(value, depth, in_loop)
            self.lines += [f"scf.yield {last} : i32", end]
            arms.append(arm)
        return result, arms[taken]

    def stray_barrier(self, value, depth, in_loop):
        self.lines.append("gpu.barrier")
        return value, lambda values: values


def findings_of(generated, target, passes=""):
    """Runs the kernel under the checker. A wrong result counts as a finding."""
    module = ir.parse(generated.source)
    lowerdeck.Pipeline.parse(passes).run(module)
    kernel = lowerdeck.compile(module, target, opt_level=0).kernels["kernel"]
    assert kernel.shared_bytes <= generated.declared_bytes
    io = START.copy()
    findings = check(lambda device: kernel.launch(io, 2, True, **SHAPE, device=device))
    is_right = np.array_equal(io, generated.model(START))
    return [*map(str, findings), *([] if is_right else ["wrong result"])]


@pytest.mark.parametrize("seed", [*range(24), 48, 70, 76, 80])
@pytest.mark.parametrize("passes", ["", "convert-scf-to-cf", "remove-needless-barriers"])
def test_reuse_adds_no_race(seed, passes):
    assert findings_of(Generator(seed), ("sm_90", "gfx942")[seed % 2], passes) == []


@pytest.mark.gpu
@pytest.mark.parametrize("seed", range(30))
def test_reuse_on_the_gpu(seed):
    generated, io = Generator(seed), START.copy()
    kernel = lowerdeck.compile(generated.source, "sm_90").kernels["kernel"]
    kernel.launch(io, 2, True, **SHAPE, device="cuda")
    np.testing.assert_array_equal(io, generated.model(START))


def test_the_checker_misses_the_barriers_when_they_are_left_out(monkeypatch):
    monkeypatch.setattr(plan, "hand_over_barriers", lambda *_: [])
    assert any(findings_of(Generator(seed), "sm_90") for seed in range(10))
