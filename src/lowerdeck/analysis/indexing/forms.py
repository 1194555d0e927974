"""Polynomials over unknown integers, each with an interval that holds its value."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from itertools import count
from math import gcd
from operator import attrgetter
from typing import Any

_serials = count()
_by_age = attrgetter("serial")


@dataclass(eq=False, slots=True)
class Atom:
    """An integer that is not understood further. It lies in [low, high]."""

    low: int
    high: int
    divisor: int = 1
    kind: str = "opaque"
    operands: tuple[Form, ...] = ()
    """What it was computed from, for the kinds that `Arithmetic` makes."""
    origin: Any = None
    """The value at which knowledge stops."""
    subject: tuple[int, int] = (0, 0)
    """The argument and the axis, for the kinds that a launch's preconditions speak of."""
    serial: int = field(default_factory=lambda: next(_serials))


Monomial = tuple[Atom, ...]


def term_divisor(monomial: Monomial, coefficient: int) -> int:
    for atom in monomial:
        coefficient *= atom.divisor
    return abs(coefficient)


def term_bounds(monomial: Monomial, coefficient: int) -> tuple[int, int]:
    if len(monomial) == 1:
        low, high = coefficient * monomial[0].low, coefficient * monomial[0].high
        return (low, high) if low <= high else (high, low)
    low = high = coefficient
    for atom in monomial:
        corners = (low * atom.low, low * atom.high, high * atom.low, high * atom.high)
        low, high = min(corners), max(corners)
    return low, high


def power_of_two_in(number: int, limit: int) -> int:
    """The largest power of two that divides both `number` and the power of two `limit`."""
    return gcd(number, limit)


@dataclass(eq=False, slots=True)
class Form:
    """`constant + sum(coefficient * product of atoms)`, over the integers: it never wraps.

    Forms are not changed once they are made.
    """

    terms: dict[Monomial, int]
    constant: int
    low: int
    high: int

    @staticmethod
    def number(constant: int) -> Form:
        return Form({}, constant, constant, constant)

    @staticmethod
    def of(atom: Atom) -> Form:
        if atom.low == atom.high:
            return Form.number(atom.low)
        return Form({(atom,): 1}, 0, atom.low, atom.high)

    @staticmethod
    def sum_of(terms: dict[Monomial, int], constant: int = 0) -> Form:
        low = high = constant
        for term in terms.items():
            least, most = term_bounds(*term)
            low, high = low + least, high + most
        return Form(terms, constant, low, high)

    @property
    def known(self) -> int | None:
        """The value, if there is only one."""
        return self.low if self.low == self.high else None

    @property
    def divisor(self) -> int:
        """A number that always divides it. Zero's is 0, which every number divides."""
        return gcd(self.constant, self.symbolic_divisor)

    @property
    def symbolic_divisor(self) -> int:
        return gcd(*(term_divisor(*term) for term in self.terms.items()))

    @property
    def symbolic_part(self) -> Hashable:
        """Equal for forms that differ by a constant."""
        return frozenset(self.terms.items())

    @property
    def key(self) -> Hashable:
        return (self.symbolic_part, self.constant)

    def atoms(self) -> Iterator[Atom]:
        return (atom for monomial in self.terms for atom in monomial)

    def distance_from(self, other: Form) -> int | None:
        return self.constant - other.constant if self.terms == other.terms else None

    def fits(self, low: int, high: int) -> bool:
        return low <= self.low and self.high <= high

    def within(self, low: int, high: int) -> Form:
        """The same form, now also known to lie in [low, high]."""
        low, high = max(low, self.low), min(high, self.high)
        # An empty interval belongs to code that never runs, about which nothing is worth knowing.
        return Form(self.terms, self.constant, low, high) if low <= high else self

    def __add__(self, other: Form | int) -> Form:
        return self._plus(other, 1)

    def __sub__(self, other: Form | int) -> Form:
        return self._plus(other, -1)

    def _plus(self, other: Form | int, sign: int) -> Form:
        if isinstance(other, int) or not other.terms:
            shift = sign * (other if isinstance(other, int) else other.constant)
            return Form(self.terms, self.constant + shift, self.low + shift, self.high + shift)
        terms, overlap = dict(self.terms), False
        for monomial, coefficient in other.terms.items():
            overlap = overlap or monomial in terms
            if total := terms.get(monomial, 0) + sign * coefficient:
                terms[monomial] = total
            else:
                del terms[monomial]
        constant = self.constant + sign * other.constant
        least, most = (other.low, other.high) if sign > 0 else (-other.high, -other.low)
        low, high = self.low + least, self.high + most
        if overlap:
            return Form.sum_of(terms, constant).within(low, high)
        return Form(terms, constant, low, high)

    def __mul__(self, other: Form | int) -> Form:
        if isinstance(other, int):
            return self._scaled(other)
        if not other.terms:
            return self._scaled(other.constant)
        if not self.terms:
            return other._scaled(self.constant)
        terms: dict[Monomial, int] = {}
        for left, a in (*self.terms.items(), ((), self.constant)):
            for right, b in (*other.terms.items(), ((), other.constant)):
                monomial = tuple(sorted(left + right, key=_by_age))
                terms[monomial] = terms.get(monomial, 0) + a * b
        constant = terms.pop(())
        corners = [a * b for a in (self.low, self.high) for b in (other.low, other.high)]
        terms = {monomial: coefficient for monomial, coefficient in terms.items() if coefficient}
        return Form(terms, constant, min(corners), max(corners))

    def _scaled(self, factor: int) -> Form:
        if factor in (0, 1):
            return self if factor else Form.number(0)
        terms = {monomial: coefficient * factor for monomial, coefficient in self.terms.items()}
        low, high = (self.low, self.high) if factor > 0 else (self.high, self.low)
        return Form(terms, self.constant * factor, low * factor, high * factor)

    def split(self, limit: int) -> tuple[Form, Form, int]:
        """`(major, minor, unit)`: they add up to this, `unit` divides `major`, `0 <= minor < unit`.

        `unit` divides `limit`, and is as large as can be found. Adding `minor` never carries, so
        division, wrapping and comparison see `major` alone: that is what lets the indices of
        neighbouring threads pass through them and stay neighbours.
        """
        widest_first = sorted(self.terms.items(), key=lambda term: -_width(*term))
        unit = limit
        for term in widest_first:
            if term_divisor(*term) % unit == 0:
                continue
            rest = {key: c for key, c in self.terms.items() if term_divisor(key, c) % unit}
            minor = Form.sum_of(rest, self.constant)
            minor -= minor.low // unit * unit
            if minor.high < unit:
                major = {key: c for key, c in self.terms.items() if key not in rest}
                bounds = (self.low - minor.high, self.high - minor.low)
                whole = Form.sum_of(major, self.constant - minor.constant)
                return whole.within(*bounds), minor, unit
            unit = gcd(unit, term_divisor(*term))
        remainder = self.constant % unit
        return self - remainder, Form.number(remainder), unit


def _width(monomial: Monomial, coefficient: int) -> int:
    low, high = term_bounds(monomial, coefficient)
    return high - low
