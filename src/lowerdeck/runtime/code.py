"""A program's device code, whether it is stored or made on demand."""

from __future__ import annotations

from typing import Protocol


class Code(Protocol):
    @property
    def mlir(self) -> str:
        """The lowered module with its locations: host code, and `gpu.module`s of `llvm.func`s."""

    @property
    def assembly(self) -> str:
        """PTX or AMD assembly of every entry."""

    @property
    def binary(self) -> bytes:
        """A cubin or an HSACO of every entry."""

    def image(self, symbol: str) -> bytes:
        """What a driver loads to get the entry `symbol`: PTX text, or an HSACO."""
