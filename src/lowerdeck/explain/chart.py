"""Draws a memory plan as SVG: time runs to the right, and offsets upwards."""

from __future__ import annotations

from collections.abc import Iterator

from lowerdeck.analysis.memory_spaces import power_of_two_above
from lowerdeck.explain.blocks import MemoryMap
from lowerdeck.markup import Markup, tag

_WIDTH, _HEIGHT = 960, 290
_LEFT, _RIGHT, _TOP, _BOTTOM = 64, 950, 30, 244
_CHARACTER_WIDTH, _LINE_HEIGHT = 7, 11
_GOLDEN_ANGLE = 137
"""Steps of this many degrees keep the hues of neighbours far apart."""


def draw_memory_map(memory: MemoryMap) -> Markup:
    chart = _Chart(memory)
    return tag(
        "svg",
        *chart.byte_axis(),
        *chart.boxes(),
        *chart.time_axis(),
        viewBox=f"0 0 {_WIDTH} {_HEIGHT}",
        role="img",
        aria_label="Shared memory: bytes against time",
    )


class _Chart:
    def __init__(self, memory: MemoryMap) -> None:
        self._memory = memory
        self._step_width = (_RIGHT - _LEFT) / len(memory.steps)

    def _x(self, step: float) -> float:
        return _LEFT + step * self._step_width

    def _y(self, offset: int) -> float:
        return _BOTTOM - (_BOTTOM - _TOP) * offset / max(self._memory.size, 1)

    def byte_axis(self) -> Iterator[Markup]:
        size = self._memory.size
        spacing = power_of_two_above(size // 6)
        yield _label("bytes", _LEFT - 8, _TOP - 16, "end")
        for offset in (*range(0, size - spacing // 2, spacing), size):
            y = self._y(offset)
            yield tag("line", x1=_LEFT - 4, x2=_RIGHT, y1=y, y2=y, class_="grid")
            yield _label(str(offset), _LEFT - 8, y + 4, "end")

    def boxes(self) -> Iterator[Markup]:
        for index, box in enumerate(self._memory.boxes):
            x, y = self._x(box.first), self._y(box.offset + box.size)
            width, height = self._x(box.last + 1) - x, self._y(box.offset) - y
            yield tag(
                "rect",
                tag("title", f"{box.label}: {box.size} bytes at offset {box.offset}"),
                x=x,
                y=y,
                width=max(width, 2),
                height=max(height, 2),
                rx=3,
                class_="box",
                style=f"--hue: {(210 + index * _GOLDEN_ANGLE) % 360}",
            )
            labels = (f"{box.label}, {box.size} bytes", box.label)
            fitting = [text for text in labels if len(text) * _CHARACTER_WIDTH < width]
            if fitting and height >= _LINE_HEIGHT:
                yield _label(fitting[0], x + width / 2, y + height / 2 + 4, kind="name")

    def time_axis(self) -> Iterator[Markup]:
        steps = self._memory.steps
        label_width = (max(len(step.label) for step in steps) + 2) * _CHARACTER_WIDTH
        every = int(label_width // self._step_width) + 1
        for index, step in enumerate(steps):
            start, middle = self._x(index), self._x(index + 0.5)
            if index % every == 0:
                yield _label(step.label, middle, _BOTTOM + 16)
            if step.barrier:
                hint = tag("title", f"A barrier was added before line {step.label}")
                yield tag(
                    "line", hint, x1=start, x2=start, y1=_TOP - 6, y2=_BOTTOM, class_="barrier"
                )
            if step.peak:
                yield _label("peak", middle, _TOP - 8, kind="mark")
        caption = "time, labelled by source line"
        if any(step.barrier for step in steps):
            caption += "; a dashed line is an added barrier"
        yield _label(caption, (_LEFT + _RIGHT) / 2, _BOTTOM + 38)


def _label(text: str, x: float, y: float, anchor: str = "middle", kind: str = "axis") -> Markup:
    return tag("text", text, x=x, y=y, text_anchor=anchor, class_=kind)
