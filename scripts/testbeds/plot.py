"""Draws a testbed's errors as SVG, a panel for each score. It shows no measured value."""

from __future__ import annotations

import math
from collections.abc import Sequence
from xml.sax.saxutils import escape

from nicsim.tables.writer import cell_text
from testbeds.scoring import Outcome, Scored

_WIDTH, _LEGEND, _PANEL = 720, 28, 200
_LEFT, _RIGHT, _ABOVE, _BELOW = 56, 12, 26, 24
_TICKS = (-50, -20, -5, 0, 5, 20, 50)
_LIMIT_PCT = 100
_MOST_LABELS = 24
_STYLE = (
    "text{font:12px sans-serif;fill:#333;text-anchor:middle}.l{text-anchor:start}"
    ".r{text-anchor:end}.t{font-weight:bold}path{stroke:#ddd}.zero{stroke:#777}"
    ".model{fill:#1f5fbf}.plain{fill:none;stroke:#d9822b}.median{fill:#cbe6cb}.p90{fill:#eaf5ea}"
)


def plot(scored: Scored) -> str:
    """Equal errors give equal bytes."""
    height = _LEGEND + _PANEL * len(scored.outcomes) + 22
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" '
        f'viewBox="0 0 {_WIDTH} {height}">',
        f"<style>{_STYLE}</style>",
        '<rect width="100%" height="100%" fill="#fff"/>',
        *_legend(),
    ]
    for index, outcome in enumerate(scored.outcomes):
        parts += _panel(scored, outcome, _LEGEND + index * _PANEL)
    parts += [_text((_WIDTH + _LEFT) / 2, height - 8, scored.testbed.plot_against), "</svg>\n"]
    return "\n".join(parts)


def _legend() -> list[str]:
    return [
        _dot(_LEFT + 4, 14, "model"),
        _text(_LEFT + 14, 18, "model", "l"),
        _dot(_LEFT + 84, 14, "plain"),
        _text(_LEFT + 94, 18, "interpolation", "l"),
        _box(_LEFT + 200, 8, 14, 12, "median"),
        _text(_LEFT + 220, 18, "target for the median", "l"),
        _box(_LEFT + 380, 8, 14, 12, "p90"),
        _text(_LEFT + 400, 18, "for the 90th percentile", "l"),
    ]


def _panel(scored: Scored, outcome: Outcome, top: float) -> list[str]:
    width, half = _WIDTH - _LEFT - _RIGHT, (_PANEL - _ABOVE - _BELOW) / 2

    def y(error_pct: float) -> float:
        # Linear near zero and logarithmic beyond, so that 2% and 50% are both legible.
        reach = math.asinh(min(abs(error_pct), _LIMIT_PCT) / 5) / math.asinh(_LIMIT_PCT / 5)
        return top + _ABOVE + half - math.copysign(reach * half, error_pct)

    parts = [_text(_LEFT, top + 16, outcome.score.name.strip("`"), "l t")]
    for target, style in ((outcome.score.p90, "p90"), (outcome.score.median, "median")):
        if target:
            parts.append(_box(_LEFT, y(target), width, y(-target) - y(target), style))
    for tick in _TICKS:
        style = "" if tick else ' class="zero"'
        parts += [
            f'<path d="M{_LEFT} {y(tick):.0f}h{width}"{style}/>',
            _text(_LEFT - 6, y(tick) + 4, f"{tick:+}%" if tick else "0", "r"),
        ]

    groups = _groups(scored, outcome)
    slot = width / len(groups)
    plain, model = [], []
    for index, (label, members) in enumerate(groups):
        centre = _LEFT + slot * (index + 0.5)
        if index % math.ceil(len(groups) / _MOST_LABELS) == 0:
            parts.append(_text(centre, top + _PANEL - 8, label))
        gap = min(0.7 * slot / len(members), 14)
        for place, member in enumerate(members):
            row, x = outcome.comparisons[member], centre + gap * (place - (len(members) - 1) / 2)
            model.append(_dot(x, y(row.error_pct), "model"))
            if row.interpolation_error_pct is not None:
                plain.append(_dot(x, y(row.interpolation_error_pct), "plain"))
    return parts + plain + model


def _groups(scored: Scored, outcome: Outcome) -> Sequence[tuple[str, list[int]]]:
    """The comparisons at each value of the setting, numbers in their order."""
    key = scored.testbed.plot_against
    groups: dict[float | str, tuple[str, list[int]]] = {}
    for index, each in enumerate(outcome.comparisons):
        row = scored.scenario.with_(each.settings)
        groups.setdefault(row.comparable(key), (cell_text(row.value(key)), []))[1].append(index)
    order = sorted(groups, key=lambda value: value if isinstance(value, float) else math.inf)
    return [groups[value] for value in order]


def _text(x: float, y: float, words: str, style: str = "") -> str:
    attribute = f' class="{style}"' if style else ""
    return f'<text x="{x:.0f}" y="{y:.0f}"{attribute}>{escape(words)}</text>'


def _dot(x: float, y: float, style: str) -> str:
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="2.6" class="{style}"/>'


def _box(x: float, y: float, width: float, height: float, style: str) -> str:
    return (
        f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{height:.0f}" class="{style}"/>'
    )
