"""Sets a later snapshot beside what was predicted."""

from dataclasses import dataclass, replace
from typing import Any

from nicsim.diagnosing.evidence import Evidence
from nicsim.diagnosing.finding import Finding, Prediction
from nicsim.diagnosing.rules import findings_of
from nicsim.diagnosing.rules.levers import levers, passed_per_s
from nicsim.diagnosing.twin.trying import Runner, Twin
from nicsim.files.wording import number


@dataclass(frozen=True)
class Afterwards:
    """What became of the first finding."""

    summary: str
    loss_pct: float | None
    predicted: Prediction | None
    as_predicted: bool | None
    changes: dict[str, Any]
    findings: list[Finding]
    """Those of the later files."""

    def to_dict(self) -> dict[str, Any]:
        low, high = self.predicted.loss_pct if self.predicted else (None, None)
        return {
            "summary": self.summary,
            "loss_pct": self.loss_pct,
            "predicted_loss_pct": {"low": low, "high": high} if self.predicted else None,
            "as_predicted": self.as_predicted,
            "changes": self.changes,
            "findings": [each.to_dict() for each in self.findings],
        }


def afterwards(
    before: Evidence, first: Finding | None, twin: Twin | None, later: Evidence, run: Runner
) -> Afterwards:
    """A change that the later files show is simulated as it was made, and not as it was advised."""
    found = findings_of(later)
    blank = Afterwards("", None, None, None, {}, found)
    if first is None:
        return replace(blank, summary="The earlier files show no fault to compare with.")
    place = first.drops and first.drops.place
    same = [
        f
        for f in found
        if (f.drops.place == place if place and f.drops else f.cause == first.cause)
    ]
    if not first.drops:
        state = "is still there" if same else "is gone"
        return replace(blank, summary=f"The finding {first.cause} {state}.")
    rate = passed_per_s(later, first.drops)
    if not rate:
        why = "no two readings of that place" if rate is None else "no traffic"
        return replace(blank, summary=f"The later files have {why}, so they cannot tell.")
    fresh = [f.drops for f in same if f.drops and f.drops.lost.fresh]
    loss_pct = 100 * max((each.share or 0 for each in fresh), default=0)
    old, new = levers(before, first.drops), levers(later, first.drops)
    changes = {key: value for key, value in new.items() if key in old and value != old[key]}
    outcome = twin.outcome(changes, run) if twin and changes else None
    advised = next((fix.predicted for fix in first.fixes), None)
    predicted = outcome[0] if outcome else advised

    was_pct = 100 * (first.drops.share or 0)
    verdict = (
        "worked"
        if loss_pct <= was_pct / 10
        else "helped"
        if loss_pct <= was_pct * 0.7
        else "did not work"
    )
    text = f"The fix {verdict}: the loss went from {number(was_pct)}% to {number(loss_pct)}%"
    held = predicted.loss_pct[0] <= loss_pct <= predicted.loss_pct[1] if predicted else None
    if predicted:
        span = " to ".join(map(number, predicted.loss_pct))
        text += f", {'as' if held else 'and not as'} predicted ({span}%)"
    text += "."
    if predicted and not outcome:
        text += " The files show no changed setting, so that prediction is the first fix's."
    if first.drops.passed and first.drops.passed.per_s and rate < 0.7 * first.drops.passed.per_s:
        text += " The load has fallen too, which may be the reason."
    if moved := [f.cause for f in found if f.severity == "loss" and f not in same]:
        text += f" There is now loss from {', '.join(moved)}."
    return Afterwards(text, loss_pct, predicted, held, changes, found)
