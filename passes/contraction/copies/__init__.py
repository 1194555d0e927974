"""The copy engines that a schedule can name, fastest first."""

from __future__ import annotations

from lowerdeck.passes.contraction.copies.base import CopyEngine
from lowerdeck.passes.contraction.copies.tensor import TensorCopies
from lowerdeck.passes.contraction.copies.threads import AsyncCopies, RegisterCopies

ENGINES: dict[str, type[CopyEngine]] = {
    kind.name: kind for kind in (TensorCopies, AsyncCopies, RegisterCopies)
}
