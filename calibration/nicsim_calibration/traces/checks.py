"""What a proof predicts of each trial, what it sets that beside, and how close they must be."""

from __future__ import annotations

from dataclasses import dataclass

from nicsim.core.result import Result, run
from nicsim.core.scenario import PathOrName, Scenario
from nicsim_calibration.traces import rows
from nicsim_calibration.traces.machine import taken_pct
from nicsim_calibration.traces.reader import Series
from nicsim_calibration.traces.trial import Trial

LATENCY, RATE, CAPACITY = "p50 latency, us", "rate, pps", "capacity"
TAIL, THROTTLED, TAKEN = "p99 latency, us", "throttled periods, %", "time taken, %"
HOST, QUOTA, NEIGHBOUR, MACHINE = "host", "quota", "neighbour", "tick and background"

# A prediction runs this many times as long as a run, since a measurement is the median of many.
_LONGER = 8

Pairs = dict[str, tuple[float | None, float | None]]


@dataclass(frozen=True)
class Check:
    """One figure of one configuration."""

    configuration: str
    figure: str
    predicted: float
    measured: float
    subject: str = HOST
    """The host's own path, a container's network, a way to batch, or the scheduler's doing."""

    @property
    def error_pct(self) -> float:
        """`predicted / measured - 1`, in percent."""
        return 100 * (self.predicted / self.measured - 1)


def most_error_pct(subject: str, figure: str) -> float:
    """The largest median error with which a proof holds."""
    if subject == QUOTA:
        return {RATE: 5, THROTTLED: 10, TAIL: 20}[figure]
    return {HOST: 10, NEIGHBOUR: 30, MACHINE: 30}.get(subject, 12)


def predict(trial: Trial, profile: PathOrName) -> Result:
    """Simulates the trial."""
    length = {"duration": f"{_LONGER * trial.duration_ms}ms"}
    spins = trial.neighbour or trial.kind == "machine"
    text = rows.SCENARIO + (rows.NEIGHBOUR if spins else "")
    scenario = Scenario.parse(text, "the proof").with_profile(profile)
    if trial.kind == "machine":
        return run(scenario.with_(length | {"traffic.count": 1}))
    settings = rows.settings(trial, scenario) | ({} if trial.kind == "hold" else length)
    return run(scenario.with_(settings, trial.configuration()))


def checks_of(series: Series, result: Result) -> list[Check]:
    """Each figure of the series that tests the model."""
    subject, pairs = _pairs(series, result)
    return [
        Check(series.trial.configuration(), figure, predicted or 0, measured, subject)
        for figure, (predicted, measured) in pairs.items()
        if measured
    ]


def _pairs(series: Series, result: Result) -> tuple[str, Pairs]:
    trial = series.trial
    if trial.kind == "hold":
        return HOST, {CAPACITY: (result["packets.delivered"], series.median("reflector.received"))}
    if trial.kind == "machine":
        return MACHINE, {TAKEN: (100 - result["cpus.1.user_pct"], taken_pct(series))}
    tail: Pairs = {TAIL: (result["latency_us.p99"], rows.latency_us(series, "p99"))}
    if trial.neighbour:
        return NEIGHBOUR, tail
    # Where the schedule sets the rate, any model gets it right, so it would only flatter.
    rate: Pairs = {}
    if trial.pattern == "flood" or rows.is_lossy(series) or result["loss_pct"] > 1:
        rate[RATE] = (result["delivered_pps"], rows.delivered_pps(series))
    if trial.quota_us:
        predicted = result["counters.nr_throttled"] / result["counters.nr_periods"]
        measured = series.ratio("reflector.nr_throttled", "reflector.nr_periods") or 0
        return QUOTA, rate | {THROTTLED: (100 * predicted, 100 * measured)} | tail
    if trial.batching or (trial.network != HOST and trial.kind == "sink"):
        return trial.batching or trial.network, rate
    latency: Pairs = {LATENCY: (result["latency_us.p50"], rows.latency_us(series, "p50"))}
    return trial.network, latency | rate
