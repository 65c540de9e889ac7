"""The fewest cores with which a host carries its scenario's load within limits."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from nicsim._core import InputError
from nicsim.core.arguments import Limits
from nicsim.core.progress import as_progress
from nicsim.core.result import Progress, Result, run
from nicsim.core.scenario import PathOrName, Scenario, as_scenario
from nicsim.running.lengths import at_own_length, lasting, needed_s
from nicsim.tuning.device import Device
from nicsim.tuning.figures import CPU, GROWTH, LOSS, RATE, TAIL
from nicsim.tuning.host import Host, flag, numbers
from nicsim.tuning.passing import GROWING, bounds_of, breach, described

TRIAL_FIGURES = (RATE, LOSS, TAIL, CPU)

_MOST_CORES = 512
_LONGER = 5
# A figure this near its limit is judged in a longer run, and even there chance may decide.
_NEAR, _BY_CHANCE = 1.25, 0.05
# Doubling the cores must mend the worst figure by this much, or more of them are no use.
_GAIN, _PATIENCE = 0.9, 3


class Trial(NamedTuple):
    """One number of cores."""

    cores: int
    failure: str
    """Why it fails, or empty."""
    excess: float
    """The worst figure over its limit."""
    result: Result


@dataclass(frozen=True)
class Size:
    """The smallest host that passes, and the search that led to it."""

    cores: int
    settings: dict[str, Any]
    """What makes the scenario that size."""
    scenario: Scenario
    result: Result
    limits: list[str]
    trials: list[Trial]
    warnings: list[str]

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints: that host's run, with `cores`, and the search under `size`."""
        trials = [
            {"cores": each.cores, "failure": each.failure}
            | {key: each.result[key] for key in TRIAL_FIGURES}
            for each in self.trials
        ]
        search = {"settings": self.settings, "limits": self.limits, "trials": trials}
        warnings = [*self.warnings, *self.result["warnings"]]
        return self.result.to_dict() | {"warnings": warnings, "cores": self.cores, "size": search}


def size(
    scenario: Scenario | PathOrName,
    loss: str | float = 0,
    p99: str | float | None = None,
    *,
    limits: Limits = (),
    progress: Progress | bool | None = None,
) -> Size:
    """Gives each core a queue, its interrupt and a thread. Raises RuntimeError if no size passes.

    Bare numbers are percent, or microseconds for latency. `limits` bounds other figures from above.
    """
    progress = as_progress(progress, "size")
    scaling = _Scaling(as_scenario(scenario))
    bounds = bounds_of(loss, p99, limits)
    trials: dict[int, Trial] = {}

    def passes(units: int) -> bool:
        cores = units * scaling.step
        if cores not in trials:
            trials[cores] = _trial(scaling, cores, bounds)
            if progress:
                progress(len(trials), len(trials) + 1)
        return not trials[cores].failure

    low, high = 0, 1
    while not passes(high):
        at_most = 2 * high * scaling.step > _MOST_CORES
        _give_up_if_hopeless(list(trials.values()), at_most, scaling.hint())
        low, high = high, 2 * high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if passes(middle) else (middle, high)

    cores = high * scaling.step
    deciding = [trials[each] for each in (cores - scaling.step, cores) if each in trials]
    return Size(
        cores,
        scaling.settings(cores),
        scaling.at(cores),
        trials[cores].result,
        described(bounds),
        [trials[each] for each in sorted(trials)],
        scaling.warnings + [_close_call(each) for each in deciding if _is_close(each)],
    )


def _is_close(trial: Trial) -> bool:
    return abs(trial.excess - 1) < _BY_CHANCE


def _close_call(trial: Trial) -> str:
    return (
        f"{trial.cores} cores {'miss' if trial.failure else 'meet'} a limit by only "
        f"{100 * abs(trial.excess - 1):.1f}%, so chance may decide; lengthen duration"
    )


class _Scaling:
    """The scenario with its size left open."""

    def __init__(self, scenario: Scenario) -> None:
        scenario.check()
        self._scenario, self._host = scenario, Host(scenario)
        self.step = self._host.count("cpu.numa_nodes") * (2 if flag(scenario, "cpu.smt") else 1)
        """Each node gets the same number of whole cores."""
        self.warnings: list[str] = []
        lists = ["cpu.isolated", "cpu.stall_cpus", "kernel.napi_cpus", "kernel.flow_limit_cpus"]
        lists += self._host.copies("app.relay_cpus").values()
        neighbours = set(self._host.copies("app.cpus").values())
        lists += sorted(neighbours - {f"{app}cpus" for app in self._host.servers()})
        lists = [key for key in lists if key != "app.app.cpus" and numbers(scenario, key)]
        if lists:
            raise InputError(
                f"{scenario.source}: {lists[0]} names CPUs, which a host of another size may "
                "lack; remove it, or sweep cpu.cores instead"
            )
        if any(scenario.comparable(key) == "closed_loop" for key in self._patterns()):
            self.warnings.append("a closed loop slows down with the host, so limit its latency")
        if any(scenario.quantity(f"{app}cpu_quota").number for app in self._host.servers()):
            self.warnings.append("the CPU quota stays as it is, whatever the cores")

    def hint(self) -> str:
        """A sentence on what would give each thread a socket, if they share one."""
        scenario = self._scenario
        for app in self._host.servers():
            socket = str(scenario.comparable(f"{app}socket"))
            spread = scenario.comparable(f"{app}fanout") != "none"
            if socket.startswith("packet") and not (spread or flag(scenario, f"{app}bind_queue")):
                return f' The threads share one socket, so try {app}fanout = "hash".'
            if socket == "udp" and not flag(scenario, f"{app}reuseport"):
                return f" The threads share one socket, so try {app}reuseport = true."
        return ""

    def _patterns(self) -> list[str]:
        return list(self._host.copies("traffic.pattern").values())

    def settings(self, cores: int) -> dict[str, Any]:
        scenario, host, every = self._scenario, self._host, f"0-{cores - 1}"
        found: dict[str, Any] = {"cpu.cores": cores}
        if flag(scenario, "cpu.smt"):
            found["cpu.smt_stride"] = "auto"
        if numbers(scenario, "kernel.rps_cpus"):
            found["kernel.rps_cpus"] = every
        for name in host.names("nic"):
            device, prefix = Device(scenario, name), "nic." if name == "nic" else f"nic.{name}."
            found[f"{prefix}queues"] = min(cores, int(device.driver["queues.max"]))
            stated = [leaf for leaf in ("irq_cpus", "rss_table") if device.numbers(leaf)]
            found |= {prefix + leaf: "auto" for leaf in stated}
        for app in host.servers():
            if host.floats(app):
                found[f"{app}threads"] = cores
            if not host.floats(app) or numbers(scenario, f"{app}cpus"):
                found[f"{app}cpus"] = every
        return found

    def at(self, cores: int) -> Scenario:
        return self._scenario.with_(self.settings(cores), f"size, at {cores} cores")


def _trial(scaling: _Scaling, cores: int, bounds: dict[str, float]) -> Trial:
    """Only a clear failure is spared a longer run, in which buffers fill and queues settle."""
    scenario = scaling.at(cores)
    result = run(scenario)
    trial = _judged(scenario, result, result.flat(), cores, bounds)
    if trial.excess > _NEAR:
        return trial
    seconds = needed_s(scenario, lambda _: result)
    longer = run(lasting(scenario, _LONGER * seconds))
    figures = at_own_length(longer.flat(), lasting(scenario, seconds), _LONGER * seconds)
    return _judged(scenario, longer, figures, cores, bounds)


def _judged(
    scenario: Scenario,
    result: Result,
    figures: dict[str, Any],
    cores: int,
    bounds: dict[str, float],
) -> Trial:
    if not figures[RATE]:
        return Trial(cores, "nothing is delivered", float("inf"), result)
    for key in [key for key in bounds if figures.get(key) is None]:
        raise InputError(f"{scenario.source}: its runs have no figure {key}")
    if figures[GROWTH] > bounds.get(GROWTH, 0):
        # An overload shows as latency without a bound, so it counts by what is carried.
        return Trial(cores, GROWING, 1e9 / figures[RATE], result)
    over = {key: figures[key] / (most or 1e-9) for key, most in bounds.items()}
    worst = max(over, key=over.__getitem__)
    if over[worst] <= 1:
        return Trial(cores, "", over[worst], result)
    excess = 1e9 / figures[RATE] if worst == LOSS and figures[LOSS] > 5 else over[worst]
    return Trial(cores, breach(worst, figures[worst]), excess, result)


def _give_up_if_hopeless(doubled: list[Trial], at_most: bool, hint: str) -> None:
    recent = doubled[-_PATIENCE - 1 :]
    kinds = {each.failure.partition(" is ")[0] for each in recent}
    stuck = len(recent) > _PATIENCE and len(kinds) == 1
    if at_most or (stuck and min(e.excess for e in recent[1:]) > _GAIN * recent[0].excess):
        last = recent[-1]
        raise RuntimeError(
            f"no number of cores meets the limits: with {last.cores}, {last.failure}, and more "
            f"no longer help. {last.result['bottleneck']}{hint}"
        )
