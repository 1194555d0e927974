"""Machine arithmetic on forms.

The form of an integer of `bits` bits equals it modulo 2**bits. Sums and products keep that as they
are. Everything else first asks for the exact value, with `signed` or `unsigned`.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from math import gcd
from typing import Any

from lowerdeck.analysis.indexing.forms import Atom, Form, power_of_two_in

_MAX_TERMS = 24
_MAX_DEGREE = 6
_MAX_MAGNITUDE = 1 << 512


def signed_range(bits: int) -> tuple[int, int]:
    return -(1 << bits - 1), (1 << bits - 1) - 1


class Arithmetic:
    """Equal operations on equal forms give the same atom, so their difference is known."""

    def __init__(self) -> None:
        self._atoms: dict[Hashable, Atom] = {}
        self.origin: Any = None
        """The value being computed, which new atoms remember."""

    def opaque(self, low: int, high: int, divisor: int = 1, kind: str = "opaque") -> Form:
        return Form.of(Atom(low, high, divisor or 1, kind, origin=self.origin))

    def unknown(self, bits: int, divisor: int = 1) -> Form:
        """Any integer of `bits` bits that keeps the low zero bits of `divisor`."""
        low, high = (0, 1) if bits == 1 else signed_range(bits)
        return self.opaque(low, high, power_of_two_in(divisor, 1 << bits))

    def _shared(self, kind: str, of: tuple[Form, ...], low: int, high: int, divisor: int) -> Form:
        key = (kind, *(operand.key for operand in of))
        atom = self._atoms.get(key)
        if atom is None:
            atom = self._atoms[key] = Atom(low, high, divisor or 1, kind, of, self.origin)
        # Bounds may hold in one branch alone, and the atom now stands in this one too.
        atom.low, atom.high = min(atom.low, low), max(atom.high, high)
        return Form.of(atom).within(low, high)

    def bounded(self, form: Form, bits: int) -> Form:
        """`form`, or one atom in its place if it has grown too large to be of use."""
        small = len(form.terms) <= _MAX_TERMS and form.fits(-_MAX_MAGNITUDE, _MAX_MAGNITUDE)
        if small and max(map(len, form.terms), default=0) <= _MAX_DEGREE:
            return form
        if form.fits(*signed_range(bits)):
            return self.opaque(form.low, form.high, form.divisor)
        return self.unknown(bits, form.divisor)

    def signed(self, form: Form, bits: int) -> Form:
        return self._wrap(form, bits, -(1 << bits - 1))

    def unsigned(self, form: Form, bits: int) -> Form:
        return self._wrap(form, bits, 0)

    def _wrap(self, form: Form, bits: int, least: int) -> Form:
        modulus = 1 << bits
        if (turns := (form.low - least) >> bits) == (form.high - least) >> bits:
            return form - turns * modulus if turns else form
        major, minor, unit = form.split(modulus >> 1)
        divisor = power_of_two_in(major.divisor, modulus)
        operands = (major, Form.number(least), Form.number(bits))
        return self._shared("wrap", operands, least, least + modulus - unit, divisor) + minor

    def floor_divide(self, dividend: Form, divisor: Form) -> tuple[Form, Form]:
        """The quotient and remainder of exact forms, as Python's `divmod` gives them.

        `divisor` is not negative. Where it is zero the program has no meaning.
        """
        if divisor.high <= 0:
            return Form.number(0), Form.number(0)
        if dividend.low >= 0 and dividend.high < divisor.low:
            return Form.number(0), dividend
        major, minor, unit = dividend.split(divisor.divisor)
        whole = not divisor.terms and unit == divisor.constant
        if whole and all(c % unit == 0 for c in (major.constant, *major.terms.values())):
            terms = {monomial: c // unit for monomial, c in major.terms.items()}
            return Form(terms, major.constant // unit, major.low // unit, major.high // unit), minor
        least = max(divisor.low, unit)
        corners = [a // b for a in (major.low, major.high) for b in (least, divisor.high)]
        factor = major.divisor // unit if whole else 1
        quotient = self._shared("quotient", (major, divisor), min(corners), max(corners), factor)
        if whole:
            return quotient, minor
        most = divisor.high - unit if major.low < 0 else min(divisor.high - unit, major.high)
        factor = gcd(major.divisor, divisor.divisor)
        return quotient, self._shared("remainder", (major, divisor), 0, most, factor) + minor

    def truncating_divide(self, dividend: Form, divisor: Form, bits: int) -> tuple[Form, Form]:
        """The quotient and remainder of exact forms, rounding towards zero."""
        if dividend.low >= 0 and divisor.low >= 0:
            return self.floor_divide(dividend, divisor)
        if dividend.low < 0 or divisor.high < 0:
            size = max(-dividend.low, dividend.high)
            factor = gcd(dividend.divisor, divisor.divisor)
            return self.unknown(bits), self.opaque(-size, size, factor)
        most = max(-divisor.low, divisor.high)
        magnitude = self._shared("magnitude", (divisor,), 0, most, divisor.divisor)
        quotient, remainder = self.floor_divide(dividend, magnitude)
        sign = self._shared("sign", (divisor,), -1, 1, 1)
        return quotient * sign, remainder

    def less(self, left: Form, right: Form) -> Form:
        """1 if the exact form `left` is below `right`, else 0."""
        difference = left - right
        if difference.high < 0 or difference.low >= 0:
            return Form.number(int(difference.high < 0))
        return self._shared("negative", (difference.split(1 << 64)[0],), 0, 1, 1)

    def equal(self, left: Form, right: Form) -> Form:
        difference = left - right
        never = difference.terms and difference.constant % difference.symbolic_divisor
        if never or difference.low > 0 or difference.high < 0:
            return Form.number(0)
        return Form.number(1) if difference.known == 0 else self.opaque(0, 1)

    def minimum(self, left: Form, right: Form) -> Form:
        if (ordered := self.less(left, right + 1).known) is not None:
            return left if ordered else right
        low, high = min(left.low, right.low), min(left.high, right.high)
        return self._shared("minimum", (left, right), low, high, gcd(left.divisor, right.divisor))

    def maximum(self, left: Form, right: Form) -> Form:
        return self.minimum(left * -1, right * -1) * -1

    def either(self, choices: Sequence[Form]) -> Form:
        """A number that is one of the exact forms `choices`."""
        low, high = min(form.low for form in choices), max(form.high for form in choices)
        return self.opaque(low, high, gcd(*(form.divisor for form in choices)))

    def bitwise(self, name: str, left: Form, right: Form, bits: int) -> Form:
        """`and`, `or` or `xor`."""
        if not left.terms:
            left, right = right, left
        modulus = 1 << bits
        if not right.terms and name == "and":
            mask = right.constant % modulus
            if mask & mask + 1 == 0:
                return self._low_bits(left, mask + 1)
            if (cleared := modulus - mask) & cleared - 1 == 0:
                return self._clear_low_bits(left, cleared)
        zeros = [power_of_two_in(side.divisor, modulus) for side in (left, right)]
        if name == "and":
            most = [side.high for side in (left, right) if side.fits(0, modulus - 1)]
            return self.opaque(0, min(most), max(zeros)) if most else self.unknown(bits, max(zeros))
        if right.fits(0, zeros[0] - 1) or left.fits(0, zeros[1] - 1):
            return left + right
        if left.fits(0, modulus - 1) and right.fits(0, modulus - 1):
            return self.opaque(0, (1 << max(left.high, right.high).bit_length()) - 1, min(zeros))
        return self.unknown(bits, min(zeros))

    def _low_bits(self, form: Form, power: int) -> Form:
        return self.floor_divide(form, Form.number(power))[1]

    def _clear_low_bits(self, form: Form, power: int) -> Form:
        return self.floor_divide(form, Form.number(power))[0] * power
