"""Why an address is not known to be aligned, and which assumptions would make it so."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import gcd
from typing import cast

from lowerdeck.analysis.indexing.accesses import Access
from lowerdeck.analysis.indexing.forms import Atom, Form, Monomial, term_divisor
from lowerdeck.runtime.spec import Precondition, Quantity

_ASSUMABLE = ("base", "size", "stride", "offset", "value", "block")
"""What a launcher can check, the most natural to ask of a caller first."""


@dataclass(frozen=True)
class Shortfall:
    """All would be well with one term if `atom` were a multiple of `multiple`."""

    atom: Atom
    multiple: int

    @property
    def precondition(self) -> Precondition | None:
        if self.atom.kind not in _ASSUMABLE:
            return None
        return Precondition(
            cast(Quantity, self.atom.kind), "multiple_of", self.multiple, *self.atom.subject
        )


def shortfalls(
    form: Form, divisor: int, excused: Callable[[Monomial], bool] = lambda _: False
) -> Iterator[Shortfall]:
    """One for each term of `form`, but for those `excused`, that `divisor` may not divide."""
    for monomial, coefficient in form.terms.items():
        missing = divisor // gcd(divisor, term_divisor(monomial, coefficient))
        if missing == 1 or excused(monomial):
            continue
        atom = min(monomial, key=_preference)
        multiple = missing * atom.divisor
        if atom.kind in ("wrap", "magnitude", "remainder"):  # These keep their operands' low bits.
            for operand in atom.operands[: 2 if atom.kind == "remainder" else 1]:
                yield from shortfalls(operand, multiple, excused)
        else:
            yield Shortfall(atom, multiple)


def _preference(atom: Atom) -> tuple[int, int]:
    """Of several sizes, the innermost: it is in the stride of every other dimension."""
    rank = _ASSUMABLE.index(atom.kind) if atom.kind in _ASSUMABLE else len(_ASSUMABLE)
    return rank, -atom.subject[1]


def close_step(access: Access, kind: str, axis: int, origin: object = None) -> int | None:
    """The bytes that `access` moves on when one atom grows by one, if that is only a few elements.

    The atom is of `kind`, along `axis`, and from `origin` if one is given. Blocks one thread thick
    stand in for threads. This guides plans and proves nothing: it overlooks that remainders wrap.
    """
    if kind == "thread_id" and access.analysis.launch.block_dim(axis).known == 1:
        kind = "block_id"
    growth = _slope(access.address, kind, axis, origin)
    return growth.constant if not growth.terms and 0 < growth.constant <= 4 * access.bytes else None


def _slope(form: Form, kind: str, axis: int, origin: object) -> Form:
    total = Form.number(0)
    for monomial, coefficient in form.terms.items():
        for position, atom in enumerate(monomial):
            growth = Form.number(0)
            if atom.kind == kind and atom.subject[1] == axis:
                growth = Form.number(int(origin is None or atom.origin == origin))
            elif atom.kind in ("wrap", "remainder"):
                growth = _slope(atom.operands[0], kind, axis, origin)
            if growth.known == 0:
                continue
            others = monomial[:position] + monomial[position + 1 :]
            total += growth * (Form.sum_of({others: coefficient}) if others else coefficient)
    return total
