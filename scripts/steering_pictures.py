#!/usr/bin/env python3
"""Runs the examples of docs/steering.md, and draws a picture of each."""

import math
import runpy
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from nicsim.files.output import replacing

EXAMPLES = Path(__file__).resolve().parent.parent / "docs/examples"
WIDTH, LEFT, RIGHT, TOP, BOTTOM = 720, 60, 700, 40, 220
# Mid tones, which read on a light page and on a dark one.
COLOURS = ("#e0731a", "#3b8eea")
STYLE = "text{font:13px sans-serif;fill:#768390}path{stroke:#768390;opacity:.25}"


def ticks(most: float) -> list[float]:
    """Round numbers from zero to at least `most`."""
    decade = 10 ** math.floor(math.log10(most / 5))
    step = next(each * decade for each in (1, 2, 5, 10) if 5 * each * decade >= most)
    return [index * step for index in range(math.ceil(most / step) + 1)]


def draw(
    name: str, unit: str, time_s: Sequence[float], lines: Mapping[str, Sequence[float]]
) -> None:
    """Lines over time, beside the example of that name."""
    across, up = ticks(1e3 * max(time_s)), ticks(max(map(max, lines.values())))

    def x(ms: float) -> float:
        return LEFT + (RIGHT - LEFT) * ms / across[-1]

    def y(value: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * value / up[-1]

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" viewBox="0 0 {WIDTH} 260">',
        f'<style>{STYLE}</style><text x="8" y="20">{unit}</text>',
        f'<text x="{WIDTH / 2}" y="256">time, ms</text>',
        *(f'<text x="{x(ms):.0f}" y="238" text-anchor="middle">{ms:g}</text>' for ms in across),
    ]
    for value in up:
        parts.append(f'<path d="M{LEFT} {y(value):.0f}H{RIGHT}"/>')
        parts.append(f'<text x="52" y="{y(value) + 4:.0f}" text-anchor="end">{value:g}</text>')
    for index, (label, values) in enumerate(lines.items()):
        pairs = zip(time_s, values, strict=True)
        points = " ".join(f"{x(1e3 * at):.0f},{y(value):.0f}" for at, value in pairs)
        colour = COLOURS[index]
        parts.append(
            f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>'
        )
        parts.append(f'<text x="{160 + 260 * index}" y="20" style="fill:{colour}">{label}</text>')
    with replacing(EXAMPLES / f"{name}.svg") as file:
        file.write("\n".join([*parts, "</svg>\n"]).encode())


def example(name: str) -> dict[str, Any]:
    """The names that it leaves."""
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))


if __name__ == "__main__":
    names = example("rebalance_rss")
    tails = {each: names[each].series["latency_us.p99"] for each in ("fixed", "steered")}
    draw("rebalance_rss", "p99, µs", names["fixed"].series["time_s"], tails)

    times, used, lent = zip(*example("lend_cores")["history"], strict=True)
    draw("lend_cores", "cores", times, {"used by the service": used, "given to the job": lent})

    series = example("moderation_step")["series"]
    delays = {"rx-usecs": series["queues.0.rx_usecs"], "median latency": series["latency_us.p50"]}
    draw("moderation_step", "µs", series["time_s"], delays)
