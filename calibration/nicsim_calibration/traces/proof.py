"""Proves a profile: predicts what its fit did not use, then measures it."""

from __future__ import annotations

import statistics
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from nicsim._core import InputError
from nicsim.core.calibrated import profile_documents
from nicsim.core.scenario import PathOrName, Scenario
from nicsim.files.kit import kit_path
from nicsim_calibration.traces import rows
from nicsim_calibration.traces.checks import (
    CAPACITY,
    HOST,
    LATENCY,
    RATE,
    Check,
    checks_of,
    most_error_pct,
    predict,
)
from nicsim_calibration.traces.held_out import BATCHED, HELD_OUT, SCHEDULED, THROUGH_NETWORKS
from nicsim_calibration.traces.host import doubts
from nicsim_calibration.traces.reader import Trace, lookup, read_trace
from nicsim_calibration.traces.trial import Trial

MOST_ERROR_PCT = most_error_pct(HOST, RATE)
FEWEST_CONFIGURATIONS = 15
_SAME_SPEED = 1.1
_SECONDS = 360


@dataclass(frozen=True)
class Proof:
    """Predictions beside measurements."""

    checks: list[Check]
    unmeasured: dict[str, str]
    """The configurations that were skipped or rejected, and why."""
    warnings: list[str]

    def errors_pct(self, figure: str, subject: str = HOST) -> list[float]:
        """Their sizes."""
        checks = (each for each in self.checks if (each.subject, each.figure) == (subject, figure))
        return [abs(each.error_pct) for each in checks]

    @property
    def groups(self) -> list[tuple[str, str]]:
        """Each subject and figure that is judged by its median error."""
        found = ((each.subject, each.figure) for each in self.checks if each.figure != CAPACITY)
        return list(dict.fromkeys(found))

    @property
    def configurations(self) -> int:
        """How many were measured, not counting those of capacity."""
        return len({each.configuration for each in self.checks if each.figure != CAPACITY})

    @property
    def capacity_miss(self) -> int | None:
        """The largest error, in datagrams."""
        held = [each for each in self.checks if each.figure == CAPACITY]
        return max((round(abs(each.predicted - each.measured)) for each in held), default=None)

    @property
    def failures(self) -> list[str]:
        """Empty if the profile is proved."""
        found = []
        if self.configurations < FEWEST_CONFIGURATIONS:
            found.append(
                f"{self.configurations} configurations were measured, of the "
                f"{FEWEST_CONFIGURATIONS} needed"
            )
        for figure in (LATENCY, RATE):
            errors = self.errors_pct(figure)
            if not errors or statistics.median(errors) > MOST_ERROR_PCT:
                name = figure.partition(",")[0]
                found.append(f"the median error in {name} is not within {MOST_ERROR_PCT:g}%")
        for subject, figure in self.groups:
            most = most_error_pct(subject, figure)
            if subject != HOST and statistics.median(self.errors_pct(figure, subject)) > most:
                name = figure.partition(",")[0]
                found.append(f"{subject}: the median error in {name} is not within {most:g}%")
        if self.capacity_miss is None or self.capacity_miss > 1:
            found.append("socket capacity is not right to one datagram")
        return found

    def to_dict(self) -> dict[str, Any]:
        """What `nicsim prove --json` prints."""
        errors = {"latency": self.errors_pct(LATENCY), "rate": self.errors_pct(RATE)}
        return {
            "proved": not self.failures,
            "failures": self.failures,
            "configurations": self.configurations,
            "median_error_pct": {
                name: statistics.median(sizes) if sizes else None for name, sizes in errors.items()
            },
            "capacity_miss": self.capacity_miss,
            "checks": [asdict(each) | {"error_pct": each.error_pct} for each in self.checks],
            "unmeasured": self.unmeasured,
            "warnings": self.warnings,
        }


class Prover:
    """Makes every prediction as it is constructed, before anything is measured."""

    def __init__(self, profile: PathOrName) -> None:
        scenario = Scenario.parse(rows.SCENARIO, "the proof").with_profile(profile)
        self.is_veth = rows.is_veth(scenario)
        self._profile = str(profile)
        self._yardstick_ns, used = _trace_record(scenario)
        self._predictions = {
            trial: predict(trial, profile) for trial in _held_out(used, self.is_veth)
        }

    def measure(self, kit_arguments: Sequence[str], keep: PathOrName | None = None) -> Proof:
        """Runs the kit. Its arguments say where: `--lab`, or `--drive` and what goes with that."""
        self._check_kind("--lab" in kit_arguments, strict=False)
        with tempfile.TemporaryDirectory() as scratch:
            plan, directory = Path(scratch, "plan"), Path(keep or Path(scratch, "trace"))
            plan.write_text("".join(trial.plan_line() + "\n" for trial in self._predictions))
            command = [kit_path(), *kit_arguments, "--plan", plan, "-o", directory]
            if not any(str(each).startswith("--time") for each in kit_arguments):
                command += ["--time", str(_SECONDS)]
            command += ["--yardstick", ",".join(map(str, self._yardstick_ns))]
            status = _run_kit(list(map(str, command)))
            if status == 2:
                raise InputError("the probe kit refused its arguments")
            if status != 0:
                raise RuntimeError("the probe kit could not measure, so nothing is proved")
            return self.score(read_trace(directory))

    def score(self, trace: Trace) -> Proof:
        """Sets the predictions beside a proof's trace."""
        self._check_kind(trace.is_veth, strict=True)
        checks = [
            check
            for series in trace.series
            if series.trial in self._predictions
            for check in checks_of(series, self._predictions[series.trial])
        ]
        unmeasured = {
            trial.configuration(): reason
            for trial, reason in [*trace.skipped, *trace.rejected]
            if trial in self._predictions
        }
        if not checks and not unmeasured:
            raise InputError(f"{trace.path}: has none of a proof's configurations")
        warnings = [*trace.warnings, *doubts(trace)]
        pairs = zip(("driver", "reflector"), trace.yardstick_ns, self._yardstick_ns, strict=True)
        for end, now, then in pairs:
            if not then / _SAME_SPEED <= now <= then * _SAME_SPEED:
                warnings.append(
                    f"the {end}'s yardstick took {now / then:.2f} times as long as in the "
                    "calibration, so the machine has changed speed since"
                )
        return Proof(checks, unmeasured, warnings)

    def _check_kind(self, veth: bool, strict: bool) -> None:
        # Two ends that the user starts may turn out to be a veth pair too.
        if veth != self.is_veth and (strict or veth):
            kinds = {True: "a veth pair", False: "a NIC"}
            described, offered = kinds[self.is_veth], kinds[veth]
            raise InputError(
                f"{self._profile}: describes {described}, which {offered} cannot prove"
            )


def _trace_record(scenario: Scenario) -> tuple[list[int], list[str]]:
    """The machine's speed during the calibration, and the configurations that it measured."""
    profile, document = next(profile_documents(scenario._native), ("", {}))
    try:
        record = lookup(document, "calibration.trace")
        driver, reflector = (max(int(time), 1) for time in record["yardstick_ns"])
        return [driver, reflector], list(record["configurations"])
    except (ValueError, KeyError, TypeError, OverflowError):
        raise InputError(
            f"{profile}: was not fitted to a trace; `nicsim calibrate TRACE_DIR` makes one that is"
        ) from None


def _held_out(used: Sequence[str], veth: bool) -> list[Trial]:
    words = {word for configuration in used for word in configuration.split()}
    trials = [*HELD_OUT, *(trial for trial in THROUGH_NETWORKS if trial.network in words)]
    trials += [trial for trial in BATCHED if f"{trial.batching}=1" in words]
    trials = [trial for trial in trials if trial.configuration() not in used]
    return [*trials, *SCHEDULED] if veth and "machine" in words else trials


def _run_kit(command: list[str]) -> int:
    with subprocess.Popen(command) as kit:
        try:
            return kit.wait()
        finally:
            # Asked to end and then waited for, never killed: it may have settings to restore.
            kit.terminate()
            kit.wait()
