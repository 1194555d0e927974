"""Compiles a kernel's body and runs it, on the simulator for each vendor and on a GPU."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np
import pytest

import lowerdeck
from lowerdeck.simulator.check.checker import check
from lowerdeck.targets import get_target

DTYPES = {
    "i1": np.bool_, "i8": np.int8, "i16": np.int16, "i32": np.int32, "i64": np.int64,
    "f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64,
    "complex<f32>": np.complex64,
}  # fmt: skip
ELEMENTS = {np.dtype(dtype): name for name, dtype in DTYPES.items()}


def memref(array):
    return f"memref<{''.join(f'{size}x' for size in array.shape)}{ELEMENTS[array.dtype]}>"


def kernel_source(body, parameters, *, attributes="", beside=""):
    """In `body`, `!name` is the type of the argument `%name`, and `%t` the thread's number."""
    aliases = "\n".join(f"!{name} = {type_}" for name, type_ in parameters.items())
    arguments = ", ".join(f"%{name}: !{name}" for name in parameters)
    return f"""{aliases}
        gpu.module @kernels {{
          {beside}
          gpu.func @k({arguments}) kernel attributes {{{attributes}}} {{
            %t = gpu.global_id x
            %c0 = arith.constant 0 : index
            %c1 = arith.constant 1 : index
            {body}
            gpu.return
          }}
        }}"""


@dataclass(frozen=True)
class Machine:
    chip: str
    device: str = "sim"

    @property
    def lanes(self):
        return get_target(self.chip).subgroup_size

    def run(self, body, *, block=1, grid=1, known=False, beside="", checked=False, **arrays):
        block = block if isinstance(block, tuple) else (block, 1, 1)
        attributes = f"known_block_size = array<i32: {str(block)[1:-1]}>" if known else ""
        types = {name: memref(array) for name, array in arrays.items()}
        source = kernel_source(body, types, attributes=attributes, beside=beside)
        program = lowerdeck.compile(source, self.chip, opt_level=0)
        assert program.assembly  # The simulator alone would not run the code generator.
        kernel = program.kernels["k"]

        def launch(device):
            kernel.launch(*arrays.values(), grid=(grid, 1, 1), block=block, device=device)

        if checked and self.device == "sim":
            assert [str(finding) for finding in check(launch, seeds=(1,))] == []
        else:
            launch(self.device)

    def map(self, ops, result, *operands):
        """Runs each of `ops`, the text after `%r =` on `%a`, `%b` and `%c`, on every element."""
        inputs = dict(zip("xyz", operands, strict=False))
        lines = [f"%{v} = memref.load %{m}[%t] : !{m}" for v, m in zip("abc", inputs, strict=False)]
        for row, text in enumerate(ops):
            *steps, last = text.replace("%_", f"%v{row}_").split(";")
            lines += [*steps, f"%r{row} = {last}", f"%row{row} = arith.constant {row} : index"]
            lines.append(f"memref.store %r{row}, %out[%row{row}, %t] : !out")
        out = np.zeros((len(ops), len(operands[0])), DTYPES[result])
        block = np.gcd(len(operands[0]), 256).item()
        self.run("\n".join(lines), block=block, grid=len(operands[0]) // block, out=out, **inputs)
        return out


def on(*chips):
    """Parametrises `machine` with the simulator for each of `chips`, and with the GPU."""
    simulated = [pytest.param(Machine(chip), id=chip) for chip in chips or ("sm_90", "gfx942")]
    gpu = pytest.param(Machine("sm_90", "cuda"), id="cuda", marks=pytest.mark.gpu)
    return pytest.mark.parametrize("machine", [*simulated, gpu])


def random(element, *shape, seed=0):
    """Any bits for integers; floats that are small multiples of a quarter, so sums are exact."""
    generator, dtype = np.random.default_rng(seed), np.dtype(DTYPES[element])
    if dtype.kind == "i":
        return generator.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)
    if dtype.kind == "b":
        return generator.integers(0, 2, shape).astype(dtype)
    return (generator.integers(-8, 9, shape) / 4).astype(dtype)


def assert_same(actual, expected):
    """Equal, with the sign of zero, and NaN only where NaN is expected."""
    expected = np.asarray(expected).astype(actual.dtype)
    if actual.dtype.kind in "ib":
        np.testing.assert_array_equal(actual, expected)
        return
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    np.testing.assert_array_equal(actual, expected)
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(actual)[numbers], np.signbit(expected)[numbers])
