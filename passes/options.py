"""Options, declared once as dataclass fields, and their form in pipeline text."""

from __future__ import annotations

import dataclasses
import inspect
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

from lowerdeck.errors import UsageError, unknown_name

_T = TypeVar("_T")

_QUOTED = r""""(?:[^"\\]|\\.)*"|'[^']*'"""
_ASSIGNMENT = re.compile(rf"\s*([^\s=]+)(?:=({_QUOTED}|\{{[^{{}}]*\}}|[^\s\"']*))?(?:\s+|$)", re.S)
_PLAIN_VALUE = re.compile(r"[\w.+\-/:,]+")
_BOOLEANS = {"true": True, "1": True, "": True, "false": False, "0": False}


def option(default: _T, help: str) -> _T:
    """A field that is an option: a bool, int, float, str, or a tuple of ints or strs."""
    return dataclasses.field(default=default, metadata={"help": help})


class Option(NamedTuple):
    flag: str
    field: str
    type: str
    default: Any
    help: str

    def parse(self, text: str) -> Any:
        element = re.fullmatch(r"tuple\[(\w+).*", self.type)
        try:
            if element:
                return tuple(_parse_scalar(element[1], item) for item in text.split(",") if item)
            return _parse_scalar(self.type.removesuffix(" | None"), text)
        except (KeyError, ValueError):
            raise UsageError(f"option {self.flag!r} takes {self.type}, not {text!r}") from None


def _parse_scalar(type_name: str, text: str) -> Any:
    if type_name == "bool":
        return _BOOLEANS[text.lower()]
    return {"int": int, "float": float}.get(type_name, str)(text)


def format_value(value: Any) -> str:
    """`value` as pipeline text, quoted unless it is one plain word."""
    if isinstance(value, bool):
        return str(value).lower()
    text = ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
    return text if _PLAIN_VALUE.fullmatch(text) else '"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"'


def _assignments(text: str) -> Iterator[tuple[str, str]]:
    position, text = 0, text.strip()
    while position < len(text):
        found = _ASSIGNMENT.match(text, position)
        if not found:
            raise UsageError(f"expected `name=value` at {text[position:]!r}")
        value = found[2] or ""
        if value.startswith('"'):
            value = re.sub(r"\\(.)", r"\1", value[1:-1], flags=re.S)
        elif value.startswith(("'", "{")):
            value = value[1:-1]
        yield found[1], value
        position = found.end()


@dataclass(frozen=True)
class Configurable:
    """Something that pipeline text names, as `name` or `name{option=value ...}`."""

    name: ClassVar[str]

    @classmethod
    def description(cls) -> str:
        documented = cls.__doc__ and not cls.__doc__.startswith(f"{cls.__name__}(")
        return inspect.cleandoc(cls.__doc__ or "") if documented else ""

    @classmethod
    def summary(cls) -> str:
        return cls.description().partition("\n")[0]

    @classmethod
    @cache
    def options(cls) -> list[Option]:
        return [
            Option(
                flag=field.name.replace("_", "-"),
                field=field.name,
                type=field.type.__name__ if type(field.type) is type else str(field.type),
                default=field.default,
                help=field.metadata.get("help", ""),
            )
            for field in dataclasses.fields(cls)
        ]

    @classmethod
    def from_options(cls, text: str) -> Self:
        """An instance with the options that `text` gives as `name=value ...`."""
        known = {option.flag: option for option in cls.options()}
        values = {}
        for flag, value in _assignments(text):
            if flag not in known:
                raise UsageError(f"{cls.name}: {unknown_name('option', flag, known)}")
            values[known[flag].field] = known[flag].parse(value)
        for option in known.values():
            if option.default is dataclasses.MISSING and option.field not in values:
                raise UsageError(f"{cls.name} needs the option {option.flag!r}")
        return cls(**values)

    def __str__(self) -> str:
        changed = " ".join(
            f"{option.flag}={format_value(getattr(self, option.field))}"
            for option in self.options()
            if getattr(self, option.field) != option.default
        )
        return f"{self.name}{{{changed}}}" if changed else self.name
