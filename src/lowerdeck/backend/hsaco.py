"""Reads AMD code objects."""

from __future__ import annotations

import io
from typing import Any

import msgpack
from elftools.elf.elffile import ELFFile

from lowerdeck.runtime.resources import Resources

_REGISTER_BYTES = 4


class CodeObject:
    def __init__(self, image: bytes) -> None:
        self._elf = ELFFile(io.BytesIO(image))

    def metadata(self) -> dict[str, Any]:
        """The `amdhsa.*` note."""
        [note] = self._elf.get_section_by_name(".note").iter_notes()
        return dict(msgpack.unpackb(note["n_descdata"]))

    def resources(self) -> dict[str, Resources]:
        return {
            kernel[".name"]: Resources(
                registers=kernel[".vgpr_count"],
                spill_bytes=kernel[".vgpr_spill_count"] * _REGISTER_BYTES,
                private_bytes=kernel[".private_segment_fixed_size"],
                static_shared_bytes=kernel[".group_segment_fixed_size"],
                scalar_registers=kernel[".sgpr_count"],
            )
            for kernel in self.metadata()["amdhsa.kernels"]
        }

    def undefined_symbols(self) -> list[str]:
        symbols = self._elf.get_section_by_name(".dynsym").iter_symbols()
        return [item.name for item in symbols if item.name and item["st_shndx"] == "SHN_UNDEF"]
