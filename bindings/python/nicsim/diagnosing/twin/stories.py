"""What the counters leave open, as stories with one unknown each, and the search for that."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from nicsim.core.result import Result
from nicsim.core.scenario import Scenario
from nicsim.importing.reading import Settings
from nicsim.importing.scenario_file import to_toml

TOLERANCE = 0.3
"""A story fits if it gives the counter to within this share."""

_AIM = 0.1
_MOST_TRIALS = 12
_USUAL_PACKETS = 60_000
_MOST_PACKETS = 600_000
_FEWEST_LOST_AT_ONCE = 20
_PERIODS_S = (0.02, 0.2, 2.0, math.inf)

Run = Callable[[Settings], Result]
Gauge = Callable[[Result, Settings], float]


def scenario_of(settings: Settings) -> Scenario:
    return Scenario.parse(to_toml(settings), "the twin")


def lost_per_s(result: Result, _: Settings) -> float:
    """A queue that grows to the end of a run would overflow in a longer one."""
    return float(result["offered_pps"] * (result["loss_pct"] + result["queue_growth_pct"]) / 100)


@dataclass(frozen=True)
class Story:
    """More of the unknown must give more of the gauge."""

    text: Callable[[float], str]
    settings: Callable[[float], Settings]
    bounds: tuple[float, float]
    guess: float
    slope: float | None = None
    """The gauge's growth with the unknown, if that is about known."""
    frequency: float = 1
    """A rare event is simulated more often than it happens, and its effect is scaled by this."""


@dataclass
class Case:
    """A host with a fault in one place."""

    base: Settings
    rate: float
    """Messages a second, lost ones included."""
    target: float
    """What the gauge must show."""
    rarest_s: float
    """The events that lose them come at least this often."""
    places: tuple[str, ...] = ()
    """Where the model must drop them."""
    stories: list[Story] = field(default_factory=list)
    gauge: Gauge = lost_per_s
    lost: Gauge | None = None
    """If the gauge is of something else."""

    def steady(self, least_s: float = 0.02) -> Settings:
        """The length of a run with no rare events."""
        seconds = min(max(_USUAL_PACKETS / self.rate, least_s), 5, _MOST_PACKETS / self.rate)
        return {"duration": _time(seconds), "warmup": _time(seconds / 4)}


@dataclass(frozen=True)
class Explanation:
    """A story that fits."""

    text: str
    settings: Settings
    frequency: float
    result: Result
    fitted: float
    """What its gauge shows."""


def _time(seconds: float) -> str:
    return f"{seconds * 1e6:.0f}us"


def _span(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds < 1 else f"{seconds:.3g} s"


def _periods(case: Case) -> Iterator[tuple[float, float]]:
    """How often an event may happen, and how often it is simulated."""
    lost = max(case.target, 1e-9)
    periods = {max(each, _FEWEST_LOST_AT_ONCE / lost) for each in _PERIODS_S}
    for period in sorted({min(each, case.rarest_s) for each in periods}):
        # The host must have time to catch up between two events.
        simulated = min(period, max(_USUAL_PACKETS, 6 * lost * period) / case.rate)
        if simulated * case.rate <= _MOST_PACKETS / 2:
            yield period, simulated


def _whole_periods(case: Case, period: float) -> str:
    return _time(period * max(1, min(round(_USUAL_PACKETS / case.rate / period), 10)))


def stalls(case: Case, table: str, who: str, extra: Settings | None = None) -> Iterator[Story]:
    """`table` is `app` or `cpu`."""

    def settings(every: float, stall: float) -> Settings:
        lengths = {"warmup": _time(0.99 * every), "duration": _whole_periods(case, every)}
        return (
            lengths
            | (extra or {})
            | {f"{table}.stall": _time(stall), f"{table}.stall_every": _time(every)}
        )

    def text(period: float, stall: float) -> str:
        return f"{who} for {_span(stall)}, once in {_span(period)}"

    for period, every in _periods(case):
        guess = (case.target * period + 300) / case.rate
        bounds = 1e-6, 0.95 * every
        yield Story(
            partial(text, period),
            partial(settings, every),
            bounds,
            guess,
            case.rate / period,
            every / period,
        )


def bursts(case: Case, extra: Settings | None = None) -> Iterator[Story]:
    """They come on top of a steady stream, and take their share from its rate."""
    steady = {key: value for key, value in case.base.items() if key.startswith("traffic.steady.")}

    def settings(period: float, every: float, size: float) -> Settings:
        like = {key.replace(".steady.", ".bursts."): value for key, value in steady.items()}
        own = {
            "pattern": "burst",
            "burst": round(size),
            "rate": round(size) / every,
            "start": "2ms",
        }
        rest = max(steady["traffic.steady.rate"] - size / period, case.rate / 1000)
        lengths = {
            "warmup": "1900us",
            "duration": _whole_periods(case, every),
            "traffic.steady.rate": rest,
        }
        return (
            like
            | lengths
            | (extra or {})
            | {f"traffic.bursts.{key}": value for key, value in own.items()}
        )

    def text(period: float, size: float) -> str:
        return f"{size:,.0f} packets come at once, once in {_span(period)}"

    for period, every in _periods(case):
        most = max(case.rate * every, 2)
        yield Story(
            partial(text, period),
            partial(settings, period, every),
            (1, most),
            case.target * period + 300,
            1 / period,
            every / period,
        )


def fit(case: Case, story: Story, run: Run) -> Explanation | None:
    """None if no value gives the counter, with the drops in the right place."""
    low, high = story.bounds
    tried: list[tuple[float, Explanation]] = []
    value = min(max(story.guess, low), high)
    bracketed = False
    while len(tried) < _MOST_TRIALS:
        settings = case.base | story.settings(value)
        result = run(settings)
        shown = case.gauge(result, settings) * story.frequency
        tried.append(
            (value, Explanation(story.text(value), settings, story.frequency, result, shown))
        )
        if abs(shown / case.target - 1) <= _AIM:
            break
        low, high = (low, value) if shown > case.target else (value, high)
        bracketed = bracketed or shown > case.target
        if high <= low * 1.002:
            break
        value = _secant(case, story, [(at, each.fitted) for at, each in tried if each.fitted > 0])
        if not low < value < high:
            value = math.sqrt(low * high) if bracketed else min(3 * low, high)
    best = min((each for _, each in tried), key=lambda each: abs(each.fitted / case.target - 1))
    return (
        best
        if abs(best.fitted / case.target - 1) <= TOLERANCE and _in_place(case, best.result)
        else None
    )


def _secant(case: Case, story: Story, points: list[tuple[float, float]]) -> float:
    """From the two trials that came nearest. NaN if they say nothing."""
    nearest = sorted(points, key=lambda point: abs(point[1] - case.target))[:2]
    slope = story.slope
    if len(nearest) == 2 and nearest[0][0] != nearest[1][0]:
        slope = (nearest[0][1] - nearest[1][1]) / (nearest[0][0] - nearest[1][0])
    return (
        nearest[0][0] + (case.target - nearest[0][1]) / slope
        if nearest and slope and slope > 0
        else math.nan
    )


def _in_place(case: Case, result: Result) -> bool:
    there = sum(result[f"drops.{place}"] for place in case.places)
    return not case.places or bool(there >= 0.8 * result["packets.dropped"])
