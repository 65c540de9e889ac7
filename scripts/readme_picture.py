#!/usr/bin/env python3
"""Draws the README's picture: a testbed's predictions beside rows that its fit never saw."""

from pathlib import Path
from xml.sax.saxutils import escape

import nicsim
from nicsim.files.output import replacing
from nicsim_calibration import Comparison

TESTBED = "busypoll-ixgbe"
WIDTH, LEFT, RIGHT, TOP, ROW = 760, 370, 56, 36, 22
TICKS = range(20_000, 100_001, 20_000)
# No background, and only mid tones, which read on a light page and on a dark one.
STYLE = (
    "text{font:13px sans-serif;fill:#768390}.r{text-anchor:end}.c{text-anchor:middle}"
    ".grid{stroke:#768390;opacity:.25}.span{stroke:#3b8eea;stroke-width:8;opacity:.3}"
    ".model{fill:#3b8eea}.real{fill:none;stroke:#e0731a;stroke-width:2}"
)


def picture(rows: list[Comparison]) -> str:
    """A line for each row, from the slowest down."""
    bottom = TOP + ROW * len(rows)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" '
        f'viewBox="0 0 {WIDTH} {bottom + 42}">',
        f"<style>{STYLE}</style>",
        _dot(LEFT - 40, 16, "real"),
        _text(LEFT - 28, 16, "measured"),
        _span(LEFT + 60, LEFT + 96, 16),
        _dot(LEFT + 78, 16, "model"),
        _text(LEFT + 104, 16, "predicted, with 90% interval"),
        _text(WIDTH - 4, 16, "error", "r"),
        _text((LEFT + WIDTH - RIGHT) / 2, bottom + 30, "round trips a second", "c"),
    ]
    for tick in TICKS:
        parts.append(f'<path class="grid" d="M{_x(tick):.0f} {TOP}V{bottom}"/>')
        parts.append(_text(_x(tick), bottom + 11, f"{tick // 1000}k", "c"))
    for index, row in enumerate(sorted(rows, key=lambda each: each.measured)):
        y = TOP + ROW * (index + 0.5)
        assert row.predicted and row.low and row.high
        parts += [
            _text(LEFT - 12, y, _label(row), "r"),
            _span(_x(row.low), _x(row.high), y),
            _dot(_x(row.predicted), y, "model"),
            _dot(_x(row.measured), y, "real"),
            _text(WIDTH - 4, y, f"{row.error_pct:+z.1f}%", "r"),
        ]
    return "\n".join([*parts, "</svg>\n"])


def _label(row: Comparison) -> str:
    given = row.settings
    words = [
        given["app.socket"].upper(),
        "blocking" if given["app.busy_poll"] == "0us" else "busy poll",
        "adaptive" if given["nic.adaptive_rx"] else f"rx-usecs {given['nic.rx_usecs']}",
        given["cpu.max_cstate"],
        f"{given['variant']} kernel",
    ]
    return ", ".join(words)


def _x(rate: float) -> float:
    return LEFT + (WIDTH - LEFT - RIGHT) * (rate - TICKS[0]) / (1.05 * TICKS[-1] - TICKS[0])


def _text(x: float, y: float, words: str, style: str = "l") -> str:
    return f'<text class="{style}" x="{x:.0f}" y="{y + 4:.0f}">{escape(words)}</text>'


def _dot(x: float, y: float, style: str) -> str:
    return f'<circle class="{style}" cx="{x:.1f}" cy="{y:.0f}" r="{6 if style == "real" else 4}"/>'


def _span(low: float, high: float, y: float) -> str:
    return f'<path class="span" d="M{low:.1f} {y:.0f}H{high:.1f}"/>'


if __name__ == "__main__":
    checked = nicsim.validate(TESTBED, f"{TESTBED}/check.csv", interval=True)
    with replacing(Path(__file__).resolve().parent.parent / "docs/predicted.svg") as file:
        file.write(picture(checked.comparisons).encode())
