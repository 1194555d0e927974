"""A report is plain data: kernels, their entries, and a list of sections for each."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import ClassVar

from lowerdeck.explain.blocks import Block


@dataclass(frozen=True)
class Section(ABC):
    """Its fields are its JSON, and `blocks` shows the same facts to a reader."""

    key: ClassVar[str]
    title: ClassVar[str]

    @abstractmethod
    def blocks(self) -> list[Block]: ...


@dataclass(frozen=True)
class EntryReport:
    symbol: str
    specialised: bool
    sections: Mapping[str, Section]

    @property
    def title(self) -> str:
        return f"{'specialised' if self.specialised else 'general'} entry @{self.symbol}"


@dataclass(frozen=True)
class KernelReport:
    name: str
    module: str
    shared_bytes: int
    """That of the general entry."""
    entries: Sequence[EntryReport]
    """In the order in which a launch tries them. The last is the general entry."""


@dataclass(frozen=True)
class Report:
    file: str
    target: str
    kernels: Sequence[KernelReport]
    sections: Mapping[str, Section]
    """Those about the whole file."""


def to_json(report: Report) -> str:
    """Each section stands under its key, beside the fields of what it describes."""

    def inline_sections(fields: list[tuple[str, object]]) -> dict[str, object]:
        merged = dict(fields)
        sections = merged.pop("sections", {})
        return merged | (sections if isinstance(sections, dict) else {})

    return json.dumps(asdict(report, dict_factory=inline_sections), indent=2) + "\n"
