"""`tune`, and the advice that it gives."""

import math
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from nicsim._core import InputError
from nicsim.core.arguments import Limits, limit_texts, texts
from nicsim.core.drivers import refusals
from nicsim.core.progress import as_progress
from nicsim.core.result import Progress
from nicsim.core.scenario import PathOrName, Scenario, as_scenario, parameters
from nicsim.files import formats
from nicsim.running.parallel import Workers
from nicsim.sweeping.plan import Axes
from nicsim.tuning import search, tradeoffs
from nicsim.tuning.bench import Bench, Candidate
from nicsim.tuning.commands import Step, script, steps
from nicsim.tuning.device import Device
from nicsim.tuning.figures import BUSIEST, GROWTH, POWER, RETRANSMITS, SHORT_NAMES
from nicsim.tuning.goals import Aim, Term
from nicsim.tuning.host import Host, plain_key
from nicsim.tuning.knobs import TCP_SENDER_KEYS, Settings, knobs
from nicsim.tuning.passing import GROWING

_NOISY = math.log(1.2)


@dataclass(frozen=True)
class Finding:
    """What one knob does alone, from the scenario as it stands."""

    knob: str
    verdict: str
    """`helps`, `hurts`, `unclear`, `no gain`, `no effect` or `refused`."""
    reason: str = ""
    best: Candidate | None = None


@dataclass(frozen=True)
class Tuning:
    """`before`, `best` and `without` are means over seeds that the search did not use."""

    host: Host
    aim: Aim
    before: Candidate
    best: Candidate
    scenario: Scenario
    """With the changes."""
    without: dict[str, Candidate]
    """The best with each change left out."""
    tradeoffs: list[Candidate]
    findings: list[Finding]
    steps: list[Step]
    runs: int
    warnings: list[str]

    @property
    def changes(self) -> Settings:
        return dict(self.best.changes)

    @property
    def limits(self) -> list[Term]:
        """Those that were stated, and those of every passing run where they play a part."""
        shown = [each.figures for each in (self.before, self.best, *self.without.values())]
        return self.aim.limits + [t for t in self.aim.soundness if any(map(t.excess, shown))]

    @property
    def unmet(self) -> list[str]:
        """The limits that even the best settings break."""
        return [str(term) for term in self.limits if term.excess(self.best.figures)]

    @property
    def now(self) -> dict[str, str]:
        """What each changed key was before, as text."""
        return {key: self.host.text(key) for key in self.changes}

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        terms = self.aim.goals + self.limits
        wanted = [
            *SHORT_NAMES.values(),
            BUSIEST,
            GROWTH,
            RETRANSMITS,
            POWER,
            *(term.key for term in terms),
        ]

        def columns(terms: list[Term]) -> list[dict[str, str]]:
            return [{"key": term.key, "load": load} for term in terms for load in term.loads]

        def described(candidate: Candidate) -> dict[str, Any]:
            loads = {
                load: {key: figures.get(key) for key in wanted}
                for load, figures in candidate.figures.items()
            }
            within = not candidate.score.excess
            return {"changes": dict(candidate.changes), "within_limits": within, "loads": loads}

        return {
            formats.KEY: formats.RESULT,
            "goals": [str(term) for term in self.aim.goals],
            "limits": [str(term) for term in self.limits],
            "unmet": self.unmet,
            "goal_figures": columns(self.aim.goals),
            "limit_figures": columns(self.limits),
            "cores": self.host.count("cpu.cores"),
            "now": self.now,
            "before": described(self.before),
            "best": described(self.best),
            "without": {key: described(each) for key, each in self.without.items()},
            "tradeoffs": [described(each) for each in self.tradeoffs],
            "findings": [
                {"knob": each.knob, "verdict": each.verdict, "reason": each.reason}
                | {"best": each.best and described(each.best)}
                for each in self.findings
            ],
            "steps": [asdict(step) for step in self.steps],
            "apply": script(self.steps, undo=False),
            "undo": script(self.steps, undo=True),
            "runs": self.runs,
            "warnings": self.warnings,
        }


def tune(
    scenario: Scenario | PathOrName,
    goals: str | Iterable[str] = (),
    limits: Limits = (),
    loads: str | Iterable[str | float] = (),
    *,
    only: str | Iterable[str] = (),
    keep: str | Iterable[str] = (),
    vary: Axes | None = None,
    interface: str | None = None,
    evaluations: int = 200,
    jobs: int | None = None,
    progress: Progress | bool | None = None,
) -> Tuning:
    """Searches the settings that the scenario's kernel and driver accept. It changes no host.

    A goal is a figure such as `p99` or `rate`, a limit is like `cpu<=50%`, and a load is a rate or
    `peak`. `only` and `keep` name the keys or tables that may, and may not, change. `vary` gives
    a key values of your own.
    """
    progress = as_progress(progress, "tune")
    scenario = as_scenario(scenario)
    scenario.check()
    host = Host(scenario)
    _check_options(host, interface, evaluations)
    aim = Aim(scenario, texts(goals), limit_texts(limits), texts(loads))
    power = any(term.key == POWER for term in aim.goals + aim.limits)
    choices = knobs(host, texts(only), texts(keep), vary or {}, power)
    if not choices:
        raise InputError("tune: nothing is left to change; give a key its values with --vary")

    with Workers(jobs) as workers:
        bench = Bench(host, aim, workers, evaluations, progress)
        (baseline,) = bench.search([{}])
        for term in aim.goals + aim.limits:
            if any(term.key not in baseline.figures[load] for load in term.loads):
                raise InputError(f"{scenario.source}: its runs have no figure {term.key}")
        if power and any(each[POWER] is None for each in baseline.figures.values()):
            raise InputError(
                f"profile {scenario.profile_name} gives no power; set cpu.watts.core and its "
                "neighbours, or calibrate with a power_w column"
            )
        surveys = search.survey(bench, baseline, choices)
        best, without = search.confirm(bench, search.descend(bench, baseline, surveys))
        (before,) = bench.measure([{}], search.FRESH_SEEDS)
        noise, cut_short = search.noise(bench), bench.spent
        bench.search([best.changes])
        bench.search([each.changes for each in tradeoffs.front(aim, [*bench.searched.values()])])

    return Tuning(
        host,
        aim,
        before,
        best,
        scenario.with_(best.changes, "tune"),
        without,
        tradeoffs.front(aim, [each for each in bench.searched.values() if not each.estimated]),
        [finding for each in surveys if (finding := _finding(aim, each, baseline, noise))],
        steps(host, best.changes, interface),
        bench.runs,
        _warnings(host, best, noise, cut_short),
    )


def _check_options(host: Host, interface: str | None, evaluations: int) -> None:
    if evaluations < 1:
        raise InputError(f"evaluations: {evaluations} is out of range; allowed: 1 or more")
    if interface is None:
        return
    if not re.fullmatch(r"[^\s/:-][^\s/:]{0,14}", interface) or interface in (".", ".."):
        raise InputError(f"interface: {interface!r} cannot be the name of an interface")
    if len(host.names("nic")) > 1:
        raise InputError("interface: the scenario has several NICs, and their own names are used")


def _finding(aim: Aim, survey: search.Survey, baseline: Candidate, noise: float) -> Finding | None:
    """None if the scenario already has the knob's only option."""
    name = survey.knob.name
    if not survey.tried:
        if survey.idleness:
            return Finding(name, "no effect", survey.idleness)
        return Finding(name, "refused", survey.refusal) if survey.refusal else None
    if all(search.same_fates(each, baseline) for each in survey.tried):
        return Finding(name, "no effect", "no packet's fate changes")
    gain = survey.best.score.gain_over(baseline.score)
    if abs(gain) <= noise:
        verdict = "no gain" if abs(gain) <= search.LEAST_GAIN else "unclear"
        return Finding(name, verdict, best=survey.best)
    grows = any(term.excess(survey.best.figures) for term in aim.soundness)
    reason = (GROWING if grows else "breaks a limit") if gain == -math.inf else ""
    return Finding(name, "helps" if gain > 0 else "hurts", reason, survey.best)


def _warnings(host: Host, best: Candidate, noise: float, cut_short: bool) -> list[str]:
    scenario = host.scenario
    raised = [text for each in best.figures.values() for text in each["warnings"]]
    raised += refusals(scenario)
    found = [text for text in dict.fromkeys(raised) if "has no effect" not in text]
    if noise > _NOISY:
        found.append(
            f"untuned, the goal differs between seeds by up to a factor of {math.exp(noise):.2f}; "
            "a longer duration and warmup would settle more verdicts"
        )
    if cut_short:
        found.append("the search used all of its evaluations; more might find better settings")
    devices = [Device(scenario, name) for name in host.names("nic")]
    changed = {plain_key(key) for key in best.changes}
    unnamed = next(each.default for each in parameters() if each.key == "nic.driver")
    if any(key.startswith("nic.") for key in changed) and any(
        device.driver.setting == unnamed for device in devices
    ):
        found.append(f"nic.driver is {unnamed}, which accepts every value; yours may refuse some")
    if any(key.startswith(("nic.", "qdisc.")) for key in changed) and devices[0].is_virtual:
        found.append("run the commands of ethtool and tc on both ends of the pair")
    sockets = {scenario.comparable(key) for key in host.copies("app.socket").values()}
    if "xdp_zerocopy" in sockets and changed & {"nic.rx_ring", "nic.tx_ring", "nic.queues"}:
        found.append("stop the app first: drivers refuse new rings under a zero-copy AF_XDP socket")
    if best.changes.get("cpu.max_cstate") == "C0":
        found.append("idle cores poll in C0, which costs power that the CPU figure does not show")
    if best.changes and scenario.comparable("peer.model") == "mirror":
        found.append("the peer is a mirror, so the figures are for changes made on both hosts")
    elif changed & TCP_SENDER_KEYS and any(
        scenario.comparable(key) != "source" for key in host.copies("app.kind").values()
    ):
        found.append("the peer sends, so make the changes to TCP's sending there too")
    return found
