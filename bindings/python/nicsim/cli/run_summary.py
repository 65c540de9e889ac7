"""One run at a glance. Whatever is zero or absent is left out."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

from nicsim.cli.display import Page
from nicsim.core import auto_duration
from nicsim.core.result import Result
from nicsim.core.scenario import Scenario
from nicsim.core.trust import trust_line
from nicsim.files.wording import counted, number, percent

_BAR_WIDTH = 24
_BUSY_FROM_PCT = 0.05
_CORES_SHOWN = 16
_COSTS_SHOWN = 6


def print_summary(page: Page, result: Result) -> None:
    """What limits the run, its rates and latency, and then where time and packets went."""
    nested, flat = result.to_dict(), result.flat()
    page.heading("Bottleneck")
    page.text(nested["bottleneck"])
    _print_rates(page, nested)
    if nested["latency_us"]["mean"] is not None:
        latency = nested["latency_us"]
        page.heading("Latency, us")
        header = [name.replace("_", ".") for name in latency]
        page.table(header, [[number(value) for value in latency.values()]], ">" * len(latency))
    if length := auto_duration.sentence(flat):
        page.heading("Duration")
        page.text(length)
    _print_intervals(page, flat)
    if len(nested.get("streams", {})) > 1:
        _print_streams(page, nested["streams"])
    _print_shares(page, "Mean time by stage, us", _group(flat, "stages_us"))
    _print_shares(page, "Drops by place, warm-up included", _group(flat, "drops"))
    _print_cores(page, nested["cpus"])
    _print_costs(page, _group(flat, "cpu_by_cost_pct"), len(nested["cpus"]))
    _print_counters(page, _group(flat, "counters"))


def print_trust(page: Page, scenario: Scenario) -> None:
    """Comes last, where the eye rests."""
    page.gap()
    page.text(trust_line(scenario))


def _print_rates(page: Page, figures: Mapping[str, Any]) -> None:
    rows = [
        ("offered", figures["offered_pps"], "messages/s"),
        ("delivered", figures["delivered_pps"], "messages/s"),
        ("", figures["delivered_gbps"], "Gbit/s"),
        ("loss", figures["loss_pct"], "%"),
        ("transactions", figures["transactions_per_s"], "a second"),
        ("interrupts", figures["irqs_per_s"], "a second"),
        ("CPU busy", figures["cpu_busy_pct"], f"% of {counted(len(figures['cpus']), 'core')}"),
        ("power", figures["power_w"], f"W at {number(figures['clock_ghz'])} GHz"),
    ]
    page.heading("Rates")
    shown = [[name, number(value), unit] for name, value, unit in rows if value is not None]
    page.table([], shown, "<><")


def _print_intervals(page: Page, flat: Mapping[str, Any]) -> None:
    rows = [
        [key, number(value), number(low), number(flat[f"interval.{key}.high"])]
        for key, value in flat.items()
        if (low := flat.get(f"interval.{key}.low")) is not None
    ]
    if rows:
        page.heading("90% intervals")
        page.table(["figure", "predicted", "low", "high"], rows, "<>>>")


def _group(flat: Mapping[str, Any], group: str) -> dict[str, float]:
    """The members of a group that are above zero."""
    prefix = f"{group}."
    return {k.removeprefix(prefix): v for k, v in flat.items() if k.startswith(prefix) and v}


def _print_shares(page: Page, heading: str, parts: Mapping[str, float]) -> None:
    if not parts:
        return
    total = sum(parts.values())
    page.heading(heading)
    rows = [
        [name, number(part), percent(100 * part / total), "#" * round(_BAR_WIDTH * part / total)]
        for name, part in parts.items()
    ]
    page.table([], rows, "<>><")


def _print_costs(page: Page, costs: Mapping[str, float], cores: int) -> None:
    ranked = sorted(costs, key=lambda name: -costs[name])
    parts = {name: costs[name] * cores for name in ranked[:_COSTS_SHOWN]}
    if rest := ranked[_COSTS_SHOWN:]:
        parts[counted(len(rest), "other")] = sum(costs[name] for name in rest) * cores
    _print_shares(page, "CPU time by cost, % of one core", parts)


def _print_cores(page: Page, cores: Sequence[Mapping[str, float]]) -> None:
    busy = [index for index, core in enumerate(cores) if 100 - core["idle_pct"] >= _BUSY_FROM_PCT]
    if not busy:
        return
    shown = sorted(sorted(busy, key=lambda index: cores[index]["idle_pct"])[:_CORES_SHOWN])
    states = [key for key in cores[0] if key.endswith("_pct")]
    if not any(core["steal_pct"] for core in cores):
        states.remove("steal_pct")
    page.heading("Busy cores, % of their time")
    page.table(
        ["core", *(state.removesuffix("_pct") for state in states)],
        [[str(index), *(f"{cores[index][state]:z.1f}" for state in states)] for index in shown],
        ">" * (1 + len(states)),
    )
    if len(busy) > len(shown):
        page.text(f"and {len(busy) - len(shown)} less busy")


def _print_counters(page: Page, counters: Mapping[str, float]) -> None:
    """In two columns, so that the summary fits a screen."""
    cells = [[name, number(count)] for name, count in counters.items()]
    if cells:
        half = (len(cells) + 1) // 2
        pairs = zip_longest(cells[:half], cells[half:], fillvalue=["", ""])
        page.heading("Counters")
        page.table([], [[*left, "", *right] for left, right in pairs], "<><<>")


def _print_streams(page: Page, streams: Mapping[str, Mapping[str, Any]]) -> None:
    rates = ("offered_pps", "delivered_pps", "loss_pct")
    page.heading("Streams")
    page.table(
        ["stream", "offered/s", "delivered/s", "loss %", "p50 us", "p99 us"],
        [
            [
                name,
                *(number(stream[key]) for key in rates),
                *(number(stream["latency_us"][key]) for key in ("p50", "p99")),
            ]
            for name, stream in streams.items()
        ],
        "<>>>>>",
    )
