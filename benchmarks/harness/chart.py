"""A bar chart of speed-ups, as a self-contained SVG that reads on light and dark pages."""

from __future__ import annotations

import math
from collections.abc import Mapping
from html import escape

_WIDTH, _LABELS, _BARS = 720, 190, 470
_TOP, _ROW = 48, 26


def speedup_chart(title: str, speedups: Mapping[str, float], mean: float) -> str:
    rows = [*sorted(speedups.items(), key=lambda row: -row[1]), ("geometric mean", mean)]
    scale = _BARS / max(2, math.ceil(max(speedups.values())))
    bottom = _TOP + _ROW * len(rows)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{bottom + 28}" '
        'font-family="sans-serif" font-size="13" fill="#1f2328">',
        '<rect width="100%" height="100%" rx="6" fill="#ffffff"/>',
        f'<text x="16" y="28" font-size="15" font-weight="bold">{escape(title)}</text>',
    ]
    for index, (name, speedup) in enumerate(rows):
        y, width = _TOP + _ROW * index, speedup * scale
        color = "#1a4f8b" if index == len(speedups) else "#6ea3d8"
        parts += [
            f'<text x="{_LABELS - 10}" y="{y + 14}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="{_LABELS}" y="{y}" width="{width:.1f}" height="19" fill="{color}"/>',
            f'<text x="{_LABELS + width + 6:.1f}" y="{y + 14}">{speedup:.2f}x</text>',
        ]
    parity = f"{_LABELS + scale:.1f}"
    parts += [
        f'<path d="M{parity} {_TOP - 4}V{bottom}" stroke="#1f2328" stroke-dasharray="3 3"/>',
        f'<text x="{parity}" y="{bottom + 16}" text-anchor="middle">upstream</text>',
        "</svg>\n",
    ]
    return "\n".join(parts)
