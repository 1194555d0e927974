"""Watches runs on the simulator, to find the first op that makes a bad value."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np

from lowerdeck import ir
from lowerdeck.debug.experiment import is_finite
from lowerdeck.errors import Diagnostic, SourceLocation
from lowerdeck.simulator.batch import Threads
from lowerdeck.simulator.findings import Event
from lowerdeck.simulator.observer import Access, Observer
from lowerdeck.simulator.op import Op
from lowerdeck.simulator.types import FLOATS, Numeric
from lowerdeck.simulator.values import Array, Value, from_bytes, leaves, spread

_MAX_RECORDED_VALUES = 1 << 24
_UNITS_IN_THE_LAST_PLACE = 4
_FLOAT_NAMES = {dtype: name for name, dtype in FLOATS.items()}
_WITHOUT_A_VALUE = ("llvm.mlir.poison", "llvm.mlir.undef")


@dataclass(frozen=True)
class Sighting:
    """What one thread saw one instruction do."""

    instruction: str
    event: Event

    def describe(self, module: ir.Operation) -> Diagnostic:
        """A note that calls the op by its name in `module`, from which it was lowered."""
        place = self.event.location
        names = {
            _letters(op.name): op.name
            for op in ir.walk(module)
            if place is not None and ir.source_location(op) == place
        }
        nearest = get_close_matches(_letters(self.instruction), names, n=1, cutoff=0)
        name = names[nearest[0]] if nearest else self.instruction
        lowered = "" if name == self.instruction else f" (lowered to '{self.instruction}')"
        return Diagnostic("note", place, f"in '{name}'{lowered}, {self.event}")


def _letters(op_name: str) -> str:
    """Sorted, so that `llvm.fmul` is nearer to `arith.mulf` than to `arith.muli`."""
    return "".join(sorted(op_name.rpartition(".")[2]))


def _sight(threads: Threads, row: int, operands: Sequence[Value], result: Array) -> Sighting:
    shown = [_format(leaf, row) for operand in operands for leaf in leaves(operand)]
    origin = f" from ({', '.join(shown)})" if shown else ""
    action = f"gets {_format(result, row)}{origin}"
    if verb := {"llvm.load": "reads", "llvm.store": "writes"}.get(threads.op.name):
        action = f"{verb} {_format(result, row)}"
    return Sighting(threads.op.name, threads.event(row, action))


def _format(value: Array, row: int) -> str:
    own = value[row if len(value) > 1 else 0]
    text = f"[{', '.join(map(str, own.flat))}]" if np.ndim(own) else str(own)
    return f"{text} : {_FLOAT_NAMES[value.dtype]}" if _is_float(value) else text


def _is_float(value: Array) -> bool:
    return value.dtype in _FLOAT_NAMES


def _any_per_thread(flags: Array, count: int) -> Array:
    return spread(np.asarray(flags.reshape(len(flags), -1).any(axis=1)), count)


class _Origin(NamedTuple):
    sighting: Sighting
    is_nan: bool
    is_computed: bool
    """False for a constant or a load, which only passes on what it is given."""


class NonFiniteOrigins(Observer):
    """Finds the ops that make a NaN from other numbers, or an infinity from finite ones."""

    def __init__(self) -> None:
        self._origins: dict[tuple[Op, bool], _Origin] = {}
        self._carriers: set[ir.Operation] = set()

    def computed(self, threads: Threads, operands: Sequence[Value], result: Value) -> None:
        op = threads.op
        floats = [leaf for operand in operands for leaf in leaves(operand) if _is_float(leaf)]
        for value in filter(_is_float, leaves(result)):
            if op.name in _WITHOUT_A_VALUE or is_finite(value).all():
                continue
            self._carriers.add(op.operation)
            for is_nan, is_bad in ((False, lambda x: ~is_finite(x)), (True, np.isnan)):
                made = _any_per_thread(np.isnan(value) if is_nan else np.isinf(value), len(threads))
                for operand in floats:
                    made = made & ~_any_per_thread(is_bad(operand), len(threads))
                if made.any() and (op, is_nan) not in self._origins:
                    sighting = _sight(threads, int(made.argmax()), operands, value)
                    self._origins[op, is_nan] = _Origin(sighting, is_nan, bool(floats))

    def culprits(self, sound: NonFiniteOrigins | None = None) -> list[Sighting]:
        """The first infinity and the first NaN that reach memory, and that `sound` lacks."""
        usual = {_site(origin) for origin in sound._origins.values()} if sound else set()
        origins = [
            origin
            for (op, _), origin in self._origins.items()
            if _site(origin) not in usual and self._escapes(op.operation)
        ]
        firsts: dict[bool, Sighting] = {}
        for origin in [origin for origin in origins if origin.is_computed] or origins[:1]:
            firsts.setdefault(origin.is_nan, origin.sighting)
            if origin.is_nan:
                break
        return list(firsts.values())

    def _escapes(self, origin: ir.Operation) -> bool:
        """False if selects, comparisons or such as `1 / inf` absorb all that `origin` makes."""
        pending, seen = list(origin.results), set(origin.results)
        while pending:
            value = pending.pop()
            for user in ir.users(value):
                onward = [a for b in user.successors for a in b.arguments if a.type == value.type]
                if not onward and not len(user.results):
                    return True
                if user in self._carriers or not _shows_its_value(user):
                    onward += user.results
                pending += set(onward) - seen
                seen.update(onward)
        return False


def _site(origin: _Origin) -> tuple[SourceLocation | None, bool]:
    return origin.sighting.event.location, origin.is_nan


def _shows_its_value(op: ir.Operation) -> bool:
    floats = (isinstance(ir.element_type(result.type), ir.FloatType) for result in op.results)
    return op.name == "llvm.fcmp" or any(floats)


_Key = tuple[str, int, SourceLocation | None]
"""A kind of value, the number of a launch, and a place in the source."""

_KINDS = ("float", "store", "integer")
"""By how much a difference tells: a sound pass often computes other addresses on the way."""


class _ValueWatcher(Observer):
    def __init__(self) -> None:
        self.launch = 0

    def launch_began(self) -> None:
        self.launch += 1

    def computed(self, threads: Threads, operands: Sequence[Value], result: Value) -> None:
        if isinstance(result, tuple) or result.dtype == object or not operands:
            return
        if _is_float(result):
            if not threads.op.name.startswith(("llvm.insert", "llvm.shuffle")):
                self.see("float", threads, result, operands)
        elif threads.op.name != "llvm.getelementptr":
            self.see("integer", threads, result, operands)

    def accessed(self, access: Access) -> None:
        if access.writes:
            self.see("store", access.threads, access.addresses - access.region.base, ())
        if access.stored is not None and access.threads.op.name == "llvm.store":
            type_ = access.threads.op.operand_types[0]
            if isinstance(type_, Numeric) and type_.bits <= 64:
                stored = from_bytes(access.stored, type_)
                self.see("float" if type_.is_float else "integer", access.threads, stored, ())

    def see(self, kind: str, threads: Threads, value: Array, operands: Sequence[Value]) -> None:
        raise NotImplementedError


def _points(threads: Threads, value: Array) -> Array:
    """Each element as `thread + 1j * element`, which NumPy sorts by thread and then by value."""
    batch = threads.batch
    elements = spread(value, len(threads)).reshape(len(threads), -1).astype(np.float64)
    points = np.empty(elements.shape, np.complex128)
    points.real = (threads.lanes + batch.first_block * batch.width)[:, None]
    points.imag = np.nan_to_num(elements)
    return points


class ValueRecord(_ValueWatcher):
    """The values that each thread of a sound run has at each place in the source."""

    def __init__(self) -> None:
        super().__init__()
        self._points: dict[_Key, list[Array]] = defaultdict(list)
        self._room = dict.fromkeys(_KINDS, _MAX_RECORDED_VALUES)
        self.shapes: dict[int, object] = {}

    def see(self, kind: str, threads: Threads, value: Array, operands: Sequence[Value]) -> None:
        self.shapes[self.launch] = threads.batch.shape[:2]
        if self._room[kind] > 0:
            points = _points(threads, value).ravel()
            self._room[kind] -= points.size
            self._points[kind, self.launch, threads.op.location].append(points)

    def sorted_points(self, key: _Key, *, by_thread: bool) -> Array | None:
        if key not in self._points or self._room[key[0]] <= 0:
            return None
        points = np.concatenate(self._points[key])
        if not by_thread:
            points.real = 0
        return np.sort(points)

    def first_lost_store(self, faulty: ValueRecord) -> list[Diagnostic]:
        """A note on the first write of this run that `faulty` leaves out, if there is one."""
        if min(self._room["store"], faulty._room["store"]) <= 0:
            return []
        for key in [key for key in self._points if key[0] == "store"]:
            ours, theirs = (
                np.concatenate([np.empty(0), *run._points.get(key, [])]).imag
                for run in (self, faulty)
            )
            if len(lost := np.setdiff1d(ours, theirs)):
                message = f"this wrote at byte {lost[0]:.0f} before the pass, and no longer does"
                return [Diagnostic("note", key[2], message)]
        return []


class FirstNewValue(_ValueWatcher):
    """Finds the first value that the sound run never had at the same place in the source."""

    def __init__(self, sound: ValueRecord) -> None:
        super().__init__()
        self._sound = sound
        self._known: dict[_Key, Array | None] = {}
        self._first: dict[str, Sighting] = {}

    def culprits(self) -> list[Sighting]:
        return [self._first[kind] for kind in _KINDS if kind in self._first][:1]

    def see(self, kind: str, threads: Threads, value: Array, operands: Sequence[Value]) -> None:
        if kind in self._first or _KINDS[0] in self._first:
            return
        # Where a pass has merged threads, values can only be looked for in the whole launch.
        by_thread = self._sound.shapes.get(self.launch) == threads.batch.shape[:2]
        key = kind, self.launch, threads.op.location
        if key not in self._known:
            self._known[key] = self._sound.sorted_points(key, by_thread=by_thread)
        if (known := self._known[key]) is None:
            return
        points = _points(threads, value)
        points.real *= by_thread
        is_new = ~_is_among(points, known, _precision(value)).all(axis=1)
        if not is_new.any():
            return
        row = int(is_new.argmax())
        if kind == "store":
            action = f"writes at byte {_format(value, row)}, where it did not before"
            self._first[kind] = Sighting(threads.op.name, threads.event(row, action))
        else:
            self._first[kind] = _sight(threads, row, operands, value)


def _precision(value: Array) -> float:
    if not _is_float(value):
        return 0
    return _UNITS_IN_THE_LAST_PLACE * float(np.spacing(np.ones(1, value.dtype))[0])


def _is_among(points: Array, known: Array, precision: float) -> Array:
    above = np.searchsorted(known, points)
    found = np.zeros(points.shape, bool)
    for neighbour in (known.take(above - 1, mode="clip"), known.take(above, mode="clip")):
        is_close = abs(neighbour.imag - points.imag) <= precision * abs(points.imag)
        found |= is_close & (neighbour.real == points.real)
    return found
