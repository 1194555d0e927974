from __future__ import annotations

from lowerdeck import ir
from lowerdeck.passes.base import PatternPass
from lowerdeck.passes.patterns.cast_address_spaces import populate_cast_address_spaces_patterns


class CastAddressSpaces(PatternPass):
    """Pass memrefs through calls and returns in the generic address space.

    Each callee, declared or defined, gets a signature without memory spaces. Casts at its calls,
    arguments and returns keep the types of all other code. Kernels, and functions that nothing
    calls, keep their signatures.
    """

    name = "cast-address-spaces"

    def populate(self, patterns: ir.PatternSet) -> None:
        populate_cast_address_spaces_patterns(patterns)
