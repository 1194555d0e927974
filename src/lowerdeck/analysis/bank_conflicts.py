"""An estimate of how many turns a subgroup's access to workgroup memory takes."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from lowerdeck.analysis.indexing.forms import Atom, Form
from lowerdeck.runtime.spec import Dim3

BANK_BYTES = 4


def first_threads(block: Dim3, count: int) -> list[Dim3]:
    x, y, _ = block
    return [(n % x, n // x % y, n // (x * y)) for n in range(min(count, prod(block)))]


def sample(form: Form, thread: Dim3) -> int:
    """A value that `form` may have in `thread`: all else that is unknown is as small as can be."""
    total = form.constant
    for monomial, term in form.terms.items():
        for atom in monomial:
            term *= _sample_atom(atom, thread)
        total += term
    return total


def _sample_atom(atom: Atom, thread: Dim3) -> int:
    if atom.kind == "thread_id":
        return thread[atom.subject[1]]
    if atom.kind == "wrap":
        return sample(atom.operands[0], thread)
    if atom.kind in ("quotient", "remainder"):
        dividend, divisor = (sample(operand, thread) for operand in atom.operands)
        return divmod(dividend, divisor or 1)[atom.kind == "remainder"]
    return max(atom.low, 0)


def turns(addresses: Sequence[int], size: int, banks: int) -> int:
    """For accesses of `size` bytes. Threads that ask for one word share it, and wide accesses go
    in groups of as many threads as fill the banks."""
    words_each = -(-size // BANK_BYTES)
    together, total = max(banks // words_each, 1), 0
    for first in range(0, len(addresses), together):
        starts = {address // BANK_BYTES for address in addresses[first : first + together]}
        words = {start + word for start in starts for word in range(words_each)}
        asked = [0] * banks
        for word in words:
            asked[word % banks] += 1
        total += max(asked)
    return total
