"""What the `machine` probe says of the tick, of other threads and of a migration."""

from __future__ import annotations

import statistics

from nicsim.core.scenario import Setting
from nicsim_calibration.traces.reader import Record, Series, Trace, lookup, number

# The middles of four equal shares. A rare pause of milliseconds then shifts no figure.
_QUANTILES = (0.125, 0.375, 0.625, 0.875)
_FEWEST_PAUSES = 4


def _pauses_ns(run: Record) -> list[int]:
    """Each time that another thread took the CPU."""
    found = lookup(run, "reflector.background_ns")
    listed = found if isinstance(found, list) else []
    return [pause for pause in listed if isinstance(pause, int) and 0 < pause < 10**9]


def machine_settings(trace: Trace) -> dict[str, Setting]:
    """Empty for a trace without that probe."""
    series = next((each for each in trace.series if each.trial.kind == "machine"), None)
    if series is None:
        return {}
    found: dict[str, tuple[object, str]] = {}
    if tick := series.median("reflector.tick_ns.mean"):
        found["costs.tick"] = f"{tick:.0f}ns", "a spinning thread's gap at a tick"
    if move := series.median("reflector.migration_ns.p50"):
        found["costs.migration"] = f"{move:.0f}ns", "a small working set, between two CPUs"
    pauses = sorted(pause for run in series.runs for pause in _pauses_ns(run))
    spun_ns = sum(number(run, "reflector.spun_ns") or 0 for run in series.runs)
    note = f"{len(pauses)} preemptions in {spun_ns / 1e9:.1f} s of spinning"
    if spun_ns > 0:
        found["cpu.background_every"] = f"{spun_ns / max(len(pauses), 1) / 1000:.0f}us", note
    if len(pauses) >= _FEWEST_PAUSES:
        shares = [[f"{pauses[int(each * len(pauses))]}ns", 1] for each in _QUANTILES]
        found["costs.background"] = shares, note
    elif pauses:
        found["costs.background"] = f"{statistics.median(pauses):.0f}ns", note
    return {key: Setting(key, value, "measured", why) for key, (value, why) in found.items()}


def taken_pct(series: Series) -> float | None:
    """The share of a spinning thread's time that went to ticks and to other threads."""

    def of_run(run: Record) -> float | None:
        spun_ns = number(run, "reflector.spun_ns")
        ticks_ns = (number(run, "reflector.tick_ns.mean") or 0) * (
            number(run, "reflector.ticks") or 0
        )
        return 100 * (ticks_ns + sum(_pauses_ns(run))) / spun_ns if spun_ns else None

    return series.median_of(of_run)
