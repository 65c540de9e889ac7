"""A finding, its fixes, and how much it matters."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Literal

from nicsim.diagnosing.evidence import Nic
from nicsim.diagnosing.figures import Figure
from nicsim.files.wording import number

Severity = Literal["loss", "risk", "harmless"]
Range = tuple[float, float]

_LEAST_FRESH_SHARE = 1e-5
# Since boot, a count may come from one bad moment long ago.
_LEAST_OLD_SHARE = 1e-4
_LEAST_OLD_COUNT = 100
_LEAST_COUNT_ALONE = 10_000


@dataclass(frozen=True)
class Prediction:
    """From the least to the most, over the explanations that fit."""

    loss_pct: Range
    p99_us: Range
    cpu_busy_pct: Range
    delivered_gbps: Range


PREDICTED = tuple(each.name for each in fields(Prediction))


def prediction_text(predicted: Mapping[str, Mapping[str, float]], cause: str) -> str:
    """Of a fix's `predicted`, as `--json` has it."""
    loss, p99, cpu, rate = (
        " to ".join(f"{float(f'{predicted[key][end]:.2g}'):,.10g}" for end in ("low", "high"))
        for key in PREDICTED
    )
    if cause in ("tcp_window", "path_loss"):
        return f"loss {loss}%, goodput {rate} Gbit/s, CPU {cpu}% of two cores."
    return f"loss {loss}%, p99 delay {p99} us, CPU {cpu}% of the host."


@dataclass(frozen=True)
class Fix:
    """A change. Without commands, it is one to make in the program or elsewhere."""

    what: str
    commands: Sequence[str] = ()
    undo: Sequence[str] = ()
    changes: dict[str, Any] = field(default_factory=dict)
    """The same change as scenario keys, if the model has any for it."""
    larger: Sequence["Fix"] = ()
    """More of the same, for the twin to try if this is not enough."""
    predicted: Prediction | None = None

    def to_dict(self) -> dict[str, Any]:
        ranges = asdict(self.predicted) if self.predicted else {}
        predicted = {key: {"low": low, "high": high} for key, (low, high) in ranges.items()}
        return {
            "what": self.what,
            "commands": [*self.commands],
            "undo": [*self.undo],
            "changes": self.changes,
            "predicted": predicted or None,
        }


def ladder(rungs: Sequence[Fix]) -> list[Fix]:
    """The first, with the others as its larger ones. Empty if there is none."""
    return [replace(first, larger=rungs[1:]) for first in rungs[:1]]


@dataclass(frozen=True)
class Drops:
    """Packets that were lost in one place, beside those that got past it."""

    place: str
    lost: Figure
    passed: Figure | None = None
    nic: Nic | None = None
    owners: Sequence[str] = ()
    """The sockets or qdiscs that lost them."""
    stopped: bool = False
    """Whether two readings were equal."""

    @classmethod
    def of(
        cls,
        place: str,
        lost: Figure | None,
        passed: Figure | None,
        nic: Nic | None = None,
        owners: Sequence[str] = (),
    ) -> "Drops | None":
        """Falls back on the total of a counter that has stopped growing. None if that is 0 too."""
        if not lost or not (lost.amount or lost.total):
            return None
        return cls(
            place, lost if lost.amount else lost.since_boot(), passed, nic, owners, not lost.amount
        )

    @property
    def share(self) -> float | None:
        passed = self.passed.over(self.lost) if self.passed else None
        return None if passed is None else self.lost.amount / (self.lost.amount + passed)

    @property
    def severity(self) -> Severity:
        share, count = self.share, self.lost.amount
        if self.lost.fresh:
            matters = share is None or share >= _LEAST_FRESH_SHARE
        elif share is None:
            matters = count >= _LEAST_COUNT_ALONE
        else:
            matters = share >= _LEAST_OLD_SHARE and count >= _LEAST_OLD_COUNT
        return "loss" if matters and not self.stopped else "risk"

    @property
    def evidence(self) -> list[str]:
        text = self.lost.text
        if self.share is not None and self.passed:
            text += f", beside {number(round(self.passed.over(self.lost) or 0))} {self.passed.name}"
        if self.stopped:
            return [text, "It did not grow between the readings, so the drops are old."]
        return [text] if self.lost.fresh else [text, "That is a total, so the drops may be old."]


@dataclass(frozen=True)
class Finding:
    """One cause. Only the finding that has `drops` counts them."""

    cause: str
    severity: Severity
    summary: str
    evidence: Sequence[str]
    fixes: Sequence[Fix] = ()
    will_not_help: Sequence[str] = ()
    missing: Sequence[str] = ()
    """The commands whose output would settle what these counters leave open."""
    drops: Drops | None = None
    weight: float = 0
    """Ranks a finding without drops, as their share would."""

    @classmethod
    def of(cls, cause: str, drops: Drops, summary: str, *evidence: str, **rest: Any) -> "Finding":
        """One that is as severe as its drops."""
        severity = rest.pop("severity", drops.severity)
        return cls(cause, severity, summary, [*drops.evidence, *evidence], drops=drops, **rest)

    @property
    def rank(self) -> tuple[int, bool, float, float]:
        """The most important sorts first."""
        order = ("loss", "risk", "harmless").index(self.severity)
        if not self.drops:
            return order, False, -self.weight, 0
        share = self.drops.share
        unknown = _LEAST_OLD_SHARE * 100 if self.drops.severity == "loss" else 0
        return (
            order,
            self.drops.stopped,
            -(unknown if share is None else share),
            -self.drops.lost.amount,
        )

    def to_dict(self) -> dict[str, Any]:
        drops = self.drops
        return {
            "cause": self.cause,
            "severity": self.severity,
            "summary": self.summary,
            "interface": (drops.nic.name or None) if drops and drops.nic else None,
            "lost": round(drops.lost.amount) if drops else None,
            "loss_pct": 100 * drops.share if drops and drops.share is not None else None,
            "evidence": [*self.evidence],
            "fixes": [fix.to_dict() for fix in self.fixes],
            "will_not_help": [*self.will_not_help],
        }
