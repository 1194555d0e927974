"""`printf` in the forms of CUDA, HIP and C. Threads print in the order of their lanes."""

from __future__ import annotations

import re
import struct
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from lowerdeck.simulator import access
from lowerdeck.simulator.batch import Batch, Threads
from lowerdeck.simulator.rules import Effect, define
from lowerdeck.simulator.types import round_up
from lowerdeck.simulator.values import Array, to_python

_CONVERSION = re.compile(r"%([-+ #0]*\d*(?:\.\d*)?)(hh|h|ll|l|j|z|t|L)?([diuoxXfFeEgGaAcsp%])")
_INTEGER_BITS = {"hh": 8, "h": 16, None: 32}
_FLOAT_CONVERSIONS = "fFeEgGaA"
_ZERO = np.zeros(1, np.uint32)

NextArgument = Callable[[int], int]
"""Gives the bits of the next argument, which takes that many bytes."""


def _print(thread: Threads, template: str, next_argument: NextArgument) -> None:
    def convert(match: re.Match[str]) -> str:
        flags, length, kind = match.groups()
        if kind == "%":
            return "%"
        bits = 64 if kind in _FLOAT_CONVERSIONS + "sp" else _INTEGER_BITS.get(length, 64)
        value = next_argument(max(bits // 8, 4)) % (1 << bits)
        if kind in _FLOAT_CONVERSIONS:
            number: float = struct.unpack("<d", struct.pack("<Q", value))[0]
            return number.hex() if kind in "aA" else f"%{flags}{kind}" % number
        if kind in "sc":
            text = access.load_string(thread, value) if kind == "s" else chr(value % 256)
            return f"%{flags}s" % text
        if kind in "di":
            value -= value >> (bits - 1) << bits
        return f"%#{flags}x" % value if kind == "p" else f"%{flags}{kind}" % value

    sys.stdout.write(_CONVERSION.sub(convert, template))


def _from_list(arguments: list[int]) -> NextArgument:
    remaining = iter(arguments)
    return lambda _: next(remaining, 0)


def _from_memory(thread: Threads, address: int) -> NextArgument:
    def next_argument(size: int) -> int:
        nonlocal address
        start = round_up(address, size)
        address = start + size
        image = access.load(thread, np.array([start], np.uint64), access.Manner(size))
        return int.from_bytes(image.tobytes(), "little")

    return next_argument


def _one_by_one(threads: Threads, *operands: Array) -> Iterator[tuple[Threads, list[int]]]:
    """Each thread, with the bits of its operands."""
    bits = [operand.view(f"u{operand.itemsize}") for operand in operands]
    for row in range(len(threads)):
        yield threads.take(np.array([row])), [to_python(operand, row) for operand in bits]


def _printf(threads: Threads, *operands: Array) -> Array:
    for thread, (template, *arguments) in _one_by_one(threads, *operands):
        _print(thread, access.load_string(thread, template), _from_list(arguments))
    return _ZERO


def _vprintf(threads: Threads, *operands: Array) -> Array:
    for thread, (template, arguments) in _one_by_one(threads, *operands):
        _print(thread, access.load_string(thread, template), _from_memory(thread, arguments))
    return _ZERO


def _put(template: str, threads: Threads, operand: Array) -> Array:
    for thread, arguments in _one_by_one(threads, operand):
        _print(thread, template, _from_list(arguments))
    return _ZERO


@dataclass
class _Messages:
    """HIP builds a message from several calls. For each lane: its format, then its arguments."""

    batch: Batch
    words: dict[int, list[int]] = field(default_factory=dict)

    def append(self, thread: Threads, words: list[int], is_last: int) -> None:
        lane = int(thread.lanes[0])
        self.words.setdefault(lane, []).extend(words)
        if is_last:
            template, *arguments = self.words.pop(lane)
            _print(thread, access.load_string(thread, template), _from_list(arguments))


def _append_string(threads: Threads, message: Array, *operands: Array) -> Array:
    for thread, (text, _, is_last) in _one_by_one(threads, *operands):
        threads.batch.unit(_Messages).append(thread, [text], is_last)
    return message


def _append_arguments(threads: Threads, message: Array, *operands: Array) -> Array:
    for thread, (count, *arguments, is_last) in _one_by_one(threads, *operands):
        threads.batch.unit(_Messages).append(thread, arguments[:count], is_last)
    return message


define("printf", Effect(_printf))
define("vprintf", Effect(_vprintf))
define("puts", Effect(partial(_put, "%s\n")))
define("putchar", Effect(partial(_put, "%c")))
define("__ockl_printf_begin", lambda version: version)
define("__ockl_printf_append_string_n", Effect(_append_string))
define("__ockl_printf_append_args", Effect(_append_arguments))
