"""Runs every scalar operation on the simulator and on the GPU, and prints how far they differ."""

from __future__ import annotations

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

import lowerdeck

Array = NDArray[Any]

THREADS = 256
INTEGERS = {f"i{bits}": np.dtype(f"i{bits // 8}") for bits in (8, 16, 32, 64)}
FLOATS = {
    "f16": np.dtype("f2"),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "f32": np.dtype("f4"),
    "f64": np.dtype("f8"),
}
LIBRARY = (
    "acos", "acosh", "asin", "asinh", "atan", "atanh", "cbrt", "cos", "cosh", "erf", "erfc", "exp",
    "exp2", "expm1", "log", "log10", "log1p", "log2", "rsqrt", "sin", "sinh", "tan", "tanh",
)  # fmt: skip


@dataclass(frozen=True)
class Group:
    """Operations on one type. Each computes `%r` from `%a`, `%b` and `%c`; `T` is the type."""

    name: str
    type: str
    operations: dict[str, str]

    @property
    def source(self) -> str:
        steps = "\n".join(
            f"""scf.execute_region {{
              %row = arith.constant {row} : index
              {text}
              memref.store %r, %out[%row, %i] : memref<?x?xT>
              scf.yield
            }}"""
            for row, text in enumerate(self.operations.values())
        )
        return f"""module attributes {{gpu.container_module}} {{ gpu.module @m {{
          gpu.func @k(%as: memref<?xT>, %bs: memref<?xT>, %cs: memref<?xT>, %out: memref<?x?xT>)
              kernel {{
            %i = gpu.global_id x
            %a = memref.load %as[%i] : memref<?xT>
            %b = memref.load %bs[%i] : memref<?xT>
            %c = memref.load %cs[%i] : memref<?xT>
            {steps}
            gpu.return
          }} }} }}""".replace("T", self.type)

    def inputs(self, count: int) -> list[Array]:
        """Every pair of edge values, then random bits and random small numbers in equal parts."""
        random, dtype = np.random.default_rng(0), (INTEGERS | FLOATS)[self.type]
        if self.type in INTEGERS:
            edges = np.array([0, 1, -1, 2, np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
        else:
            limits = ml_dtypes.finfo(dtype)
            sizes = [0, 0.5, 1, 2.5, limits.smallest_subnormal, limits.tiny, limits.max, np.inf]
            edges = np.array([*sizes, *(-float(size) for size in sizes), np.nan], dtype)
        operands = []
        for paired in (edges.repeat(len(edges)), np.tile(edges, len(edges)), edges):
            values = np.frombuffer(random.bytes(count * dtype.itemsize), dtype).copy()
            values[::2] = random.normal(0, 4, count // 2).astype(dtype)
            values[: len(paired)] = paired
            operands.append(values)
        return operands

    def run(self, chip: str, device: str, inputs: list[Array]) -> dict[str, Array]:
        out = np.zeros((len(self.operations), len(inputs[0])), inputs[0].dtype)
        kernel = lowerdeck.compile(self.source, chip, opt_level=0).kernels["k"]
        grid = (out.shape[1] // THREADS, 1, 1)
        kernel.launch(*inputs, out, grid=grid, block=(THREADS, 1, 1), device=device)
        return dict(zip(self.operations, out, strict=True))


def _plain(operands: str, *names: str) -> dict[str, str]:
    return {name: f"%r = {name} {operands} : T" for name in names}


def _comparisons(name: str, predicates: str) -> dict[str, str]:
    return {
        f"{name} {test}": f"%p = {name} {test}, %a, %b : T %r = arith.select %p, %a, %c : T"
        for test in predicates.split()
    }


def _round_trip(there: str, back: str, other: str) -> dict[str, str]:
    text = f"%x = arith.{there} %a : T to {other} %r = arith.{back} %x : {other} to T"
    return {f"{there} {other}": text}


def _integer_operations(type_: str) -> dict[str, str]:
    """Divisors are made positive and shifts short, since the rest is undefined."""
    bits = int(type_[1:])
    binary = "addi subi muli andi ori xori minsi maxsi minui maxui"
    operations = _plain("%a, %b", *(f"arith.{name}" for name in binary.split()))
    operations |= _plain("%a", "math.absi", "math.ctlz", "math.cttz", "math.ctpop")
    operations |= _comparisons("arith.cmpi", "eq ne slt sle sgt sge ult ule ugt uge")
    divisor = (
        "%one = arith.constant 1 : T %h = arith.shrui %b, %one : T %d = arith.maxsi %h, %one : T"
    )
    shift = f"%m = arith.constant {bits - 1} : T %d = arith.andi %b, %m : T"
    for prefix, names in (
        (divisor, "divsi divui remsi remui ceildivsi ceildivui floordivsi"),
        (shift, "shli shrsi shrui"),
    ):
        operations |= {f"arith.{n}": f"{prefix} %r = arith.{n} %a, %d : T" for n in names.split()}
    for name in ("arith.mulsi_extended", "arith.mului_extended"):
        operations[name] = f"%low, %r = {name} %a, %b : T"
    for name in ("sitofp", "uitofp"):
        float_type = {8: "f16", 16: "bf16"}.get(bits, f"f{bits}")
        keep = "arith.trunci %y : i16 to T" if bits == 8 else "arith.ori %y, %y : T"
        operations[name] = (
            f"%x = arith.{name} %a : T to {float_type} "
            f"%y = arith.bitcast %x : {float_type} to i{max(bits, 16)} %r = {keep}"
        )
    shape = "%n = arith.constant 5 : i32 %w = arith.constant 32 : i32"
    for mode in ("xor", "idx", "up", "down"):
        operations[f"gpu.shuffle {mode}"] = (
            f"{shape} %x, %p = gpu.shuffle {mode} %a, %n, %w : T %r = arith.select %p, %x, %c : T"
        )
    for kind in ("add", "mul", "minsi", "maxui", "xor"):
        operations[f"subgroup {kind}"] = f"%r = gpu.subgroup_reduce {kind} %a uniform : (T) -> T"
    return operations


def _exact_float_operations(type_: str) -> dict[str, str]:
    binary = "addf subf mulf divf remf minimumf maximumf minnumf maxnumf"
    unary = "sqrt absf floor ceil trunc round roundeven"
    operations = _plain("%a, %b", "math.copysign", *(f"arith.{name}" for name in binary.split()))
    operations |= _plain("%a", "arith.negf", *(f"math.{name}" for name in unary.split()))
    operations |= _plain("%a, %b, %c", "math.fma")
    operations |= _comparisons(
        "arith.cmpf", "oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno"
    )
    operations["multiply, add"] = "%x = arith.mulf %a, %b : T %r = arith.addf %x, %c : T"
    operations["all_reduce add"] = "%r = gpu.all_reduce add %c uniform {} : (T) -> T"
    operations["fptosi"] = (
        "%m = arith.constant 30000.0 : T %n = arith.negf %m : T %x = arith.minnumf %a, %m : T "
        "%y = arith.maxnumf %x, %n : T %z = arith.fptosi %y : T to i32 "
        "%r = arith.sitofp %z : i32 to T"
    )
    operations["atomic addf"] = (
        "memref.store %a, %out[%row, %i] : memref<?x?xT> "
        "%old = memref.atomic_rmw addf %b, %out[%row, %i] : (T, memref<?x?xT>) -> T "
        "%r = memref.load %out[%row, %i] : memref<?x?xT>"
    )
    narrower = {"f32": ("f16", "bf16", "f8E4M3FN", "f8E5M2"), "f64": ("f16", "bf16", "f32")}
    for other in narrower.get(type_, ()):
        operations |= _round_trip("truncf", "extf", other)
    for mode in ("downward", "upward", "toward_zero", "to_nearest_away") * (type_ == "f32"):
        operations[f"truncf {mode}"] = (
            f"%x = arith.truncf %a {mode} : T to f16 %r = arith.extf %x : f16 to T"
        )
    return operations


def groups() -> Iterator[Group]:
    library = _plain("%a", *(f"math.{name}" for name in LIBRARY))
    library |= _plain("%a, %b", "math.atan2", "math.powf")
    for type_ in INTEGERS:
        yield Group("integer", type_, _integer_operations(type_))
    for type_ in FLOATS:
        yield Group("exactly rounded", type_, _exact_float_operations(type_))
    for type_ in FLOATS:
        yield Group("device math", type_, library)


def distance(first: Array, second: Array) -> int:
    """The most values of the type that lie between two elements, plus one. NaNs are all equal."""

    def rank(values: Array) -> Array:
        bits = values.view(f"i{values.itemsize}").astype(object)
        if values.dtype.kind == "i":
            return bits
        sign = 1 << 8 * values.itemsize - 1
        return np.where(np.isnan(values), 2 * sign, np.where(bits < 0, -1 - sign - bits, bits))

    with np.errstate(invalid="ignore"):
        return int(np.abs(rank(first) - rank(second)).max())


def differences(group: Group, count: int) -> dict[str, int]:
    inputs = group.inputs(count)
    simulated, real = (group.run("sm_90", device, inputs) for device in ("sim", "cuda"))
    return {name: distance(simulated[name], real[name]) for name in group.operations}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1 << 16, help="inputs for each operation")
    count = parser.parse_args().count
    print("| Operations | Type | Bit for bit | Others, by their largest difference in ulps |")
    print("|---|---|---|---|")
    for group in groups():
        by_distance = defaultdict(list)
        for name, ulps in differences(group, count).items():
            by_distance[ulps].append(name.removeprefix("math."))
        exact = f"{len(by_distance.pop(0, []))} of {len(group.operations)}"
        others = "; ".join(
            f"{ulps}: {', '.join(by_distance[ulps])}" for ulps in sorted(by_distance)
        )
        print(f"| {group.name} | {group.type} | {exact} | {others} |", flush=True)


if __name__ == "__main__":
    main()
