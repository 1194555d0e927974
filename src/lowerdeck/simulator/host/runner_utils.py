"""The functions of MLIR's runner libraries that tests call, printing what those print."""

from __future__ import annotations

import re
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from lowerdeck.runtime.staging import download
from lowerdeck.runtime.values import Array
from lowerdeck.simulator.device import Simulator
from lowerdeck.simulator.host.calling import Memref, descriptor

Function = Callable[..., Any]
"""Takes the simulator, then numbers and `Memref`s."""

_PUNCTUATION = {"printOpen": "( ", "printClose": " )", "printComma": ", ", "printNewline": "\n"}
_VERIFY_EPSILON = 1e-6


def find_function(name: str) -> Function | None:
    return next((f for pattern, f in _FUNCTIONS.items() if re.fullmatch(pattern, name)), None)


def _number(value: Any) -> str:
    if isinstance(value, complex):
        return f"({_number(value.real)},{_number(value.imag)})"
    return f"{value:g}" if isinstance(value, float) else str(int(value))


def _nested(values: Any, rank: int, depth: int, show: Callable[[Any], str]) -> str:
    if depth == rank:
        return show(values)
    separator = ", " + ("\n" if depth < rank - 1 else "") + " " * (depth + 1)
    return f"[{separator.join(_nested(item, rank, depth + 1, show) for item in values)}]"


def _header(kind: str, memref: Memref) -> str:
    view = memref.view
    return (
        f"{kind} base@ = {descriptor(view)[1]:#x} rank = {len(view.shape)} offset = {view.offset} "
        f"sizes = {list(view.shape)} strides = {list(view.strides)}"
    )


def _printer(kind: str) -> Function:
    def print_memref(simulator: Simulator, memref: Memref) -> None:
        values = download(simulator, memref.view, 0)
        # C++ streams print 8-bit integers as characters.
        show = (lambda code: chr(code % 256)) if values.dtype == np.int8 else _number
        data = _nested(np.atleast_1d(values).tolist(), max(values.ndim, 1), 0, show)
        print(f"{_header(kind, memref)} data = \n{data}")

    return print_memref


def _write(text: str) -> None:
    sys.stdout.write(text)


def _print_string(simulator: Simulator, address: int) -> None:
    text = bytearray()
    while byte := simulator.memory.view(address + len(text), 1)[0]:
        text.append(byte)
    _write(text.decode(errors="replace"))


def _count_differences(simulator: Simulator, actual: Memref, expected: Memref) -> int:
    ours: Array = download(simulator, actual.view, 0)
    theirs: Array = download(simulator, expected.view, 0)
    if ours.shape != theirs.shape:
        return -1
    if ours.dtype.kind in "iub":
        return int(np.count_nonzero(ours != theirs))
    close = np.isclose(ours, theirs, _VERIFY_EPSILON, _VERIFY_EPSILON) & np.isfinite(ours)
    return int(np.count_nonzero(~close))


def _same_memref(simulator: Simulator, memref: Memref) -> tuple[Any, ...]:
    """Kernels reach host memory at the host's own addresses."""
    _, aligned, offset, *_ = descriptor(memref.view)
    return memref.allocated, aligned, offset, memref.view.shape, memref.view.strides


_FUNCTIONS: dict[str, Function] = {
    r"printMemrefShape\w+": lambda _, memref: print(_header("Unranked Memref", memref)),
    r"printMemref\dd\w+": _printer("Memref"),
    r"printMemref\w+": _printer("Unranked Memref"),
    r"print(I64|F16|BF16|F32|F64)": lambda _, value: _write(_number(value)),
    "printU64": lambda _, value: _write(str(value % 2**64)),
    **{name: lambda _, text=text: _write(text) for name, text in _PUNCTUATION.items()},
    "printString": _print_string,
    "printFlops": lambda _, flops: print(f"{flops / 1e9:f} GFLOPS", file=sys.stderr),
    "rtclock": lambda _: time.time(),
    "nanoTime": lambda _: time.time_ns(),
    r"verifyMemRef\w+": _count_differences,
    r"mgpuMemGetDeviceMemRef1d\w+": _same_memref,
}
