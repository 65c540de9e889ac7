"""`diagnose`, and what it gives."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from nicsim._core import InputError
from nicsim.core.progress import as_progress
from nicsim.core.result import Progress
from nicsim.core.scenario import PathOrName, Scenario
from nicsim.diagnosing.afterwards import Afterwards, afterwards
from nicsim.diagnosing.evidence import Evidence
from nicsim.diagnosing.finding import Finding
from nicsim.diagnosing.rules import findings_of, missing_of
from nicsim.diagnosing.twin import Twin, build_twin
from nicsim.diagnosing.twin.hosts import plain_host
from nicsim.diagnosing.twin.stories import scenario_of
from nicsim.diagnosing.twin.trying import Runner
from nicsim.files import formats
from nicsim.files.output import check_destination, replacing
from nicsim.importing.reading import Settings
from nicsim.importing.scenario_file import to_toml
from nicsim.running.parallel import Workers


@dataclass(frozen=True)
class Diagnosis:
    """What a host's counters say."""

    findings: list[Finding]
    """The most important first."""
    missing: list[str]
    """The commands whose output would settle the rest."""
    notes: list[str]
    _host: Evidence = field(repr=False)
    _twin: Twin | None = field(default=None, repr=False)
    after: Afterwards | None = None

    @property
    def explanations(self) -> list[str]:
        """Each way in which the twin gives the first finding's counters."""
        return [each.text for each in self._twin.explanations] if self._twin else []

    @property
    def scenario(self) -> Scenario:
        """The twin under its first explanation, or else the host under its measured load."""
        return scenario_of(self._settings()[0])

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            formats.KEY: formats.RESULT,
            "findings": [each.to_dict() for each in self.findings],
            "missing": [*self.missing],
            "explanations": self.explanations,
            "after": self.after.to_dict() if self.after else None,
            "notes": [*self.notes],
        }

    def save(self, path: PathOrName) -> None:
        """Writes `scenario` as TOML."""
        settings, remark = self._settings()
        check_destination(Path(path), self._host.files)
        opening = f"# How does this host behave?\n#\n# Built from its counters. {remark}\n\n"
        with replacing(Path(path)) as file:
            file.write(to_toml(settings, opening=opening).encode())

    def _settings(self) -> tuple[Settings, str]:
        if not self._twin:
            if not (settings := plain_host(self._host)):
                raise InputError("a scenario needs two readings with traffic, and the time between")
            return settings, "Only the mean rate and size of its load are known."
        first = max(self._twin.explanations, key=lambda each: each.frequency)
        often = f"\n# Here that happens {1 / first.frequency:.3g} times as often." * (
            first.frequency < 1
        )
        return first.settings, f"They are explained if {first.text}.{often}"


def read(paths: Sequence[PathOrName], interface: str | None, seconds: float | None) -> Diagnosis:
    """The findings, with no simulation."""
    if not paths:
        raise InputError("diagnose: give at least one file")
    if seconds is not None and not (0 < seconds < math.inf):
        raise InputError(f"seconds: {seconds:g} is not a time between two readings")
    host = Evidence(paths, interface, seconds)
    found = findings_of(host)
    unread = [note for note in host.imported.notes if "skipped" in note]
    return Diagnosis(found, missing_of(host, found), [*unread, *host.counters.notes], host)


def simulated(
    found: Diagnosis,
    later: Evidence | None,
    twin: bool,
    jobs: int | None,
    progress: Progress | None,
) -> Diagnosis:
    """With the first finding's fixes tried, and the later files compared."""
    first = next((each for each in found.findings if each.severity != "harmless"), None)
    with Workers(jobs) as workers:
        run = Runner(workers)
        if first and twin:
            built, first, notes = build_twin(found._host, first, run, progress)
            found = replace(
                found, findings=[first, *found.findings[1:]], notes=found.notes + notes, _twin=built
            )
        after = afterwards(found._host, first, found._twin, later, run) if later else None
    return replace(found, after=after)


def diagnose(
    *paths: PathOrName,
    after: PathOrName | None = None,
    interface: str | None = None,
    seconds: float | None = None,
    twin: bool = True,
    jobs: int | None = None,
    progress: Progress | bool | None = None,
) -> Diagnosis:
    """Explains the counters in some files, which are a snapshot or pasted output of one host.

    With two readings it builds a twin, and predicts each fix. `seconds` is the time between
    readings that show no clock. `after` is a snapshot from after a fix.
    """
    progress = as_progress(progress, "diagnose")
    found = read(paths, interface, seconds)
    later = None if after is None else Evidence([after], interface, seconds)
    return simulated(found, later, twin, jobs, progress)
