"""`import_files`, and what it gives."""

import csv
import io
import os
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nicsim._core import InputError
from nicsim.core.drivers import Driver, driver_named
from nicsim.core.scenario import PathOrName, Scenario
from nicsim.files.output import check_destination, replacing
from nicsim.importing import host as hosts
from nicsim.importing import runs as benchmarks
from nicsim.importing.interrupts import find_queues
from nicsim.importing.reading import Reading, Settings
from nicsim.importing.runs import Run
from nicsim.importing.scenario_file import accepted, to_toml
from nicsim.importing.transcript import Transcript, read_file
from nicsim.tables.writer import csv_cell


@dataclass(frozen=True)
class Imported:
    """A host's settings and measurements. A key that the files did not give is absent."""

    settings: Settings
    """Dotted scenario keys, with bare numbers in Linux's units."""
    tools: dict[str, str]
    """The tool that gave each setting."""
    runs: list[Run]
    readings: list[Reading]
    """Each output in its tool's own terms, with values that the model has no key for."""
    notes: list[str]

    @property
    def scenario(self) -> Scenario:
        """The settings, ready to run."""
        return Scenario.parse(to_toml(self.settings), "import")

    @property
    def measured(self) -> dict[str, float]:
        """The figures on which no two runs disagree: with one run, all of them."""
        merged = {key: value for run in self.runs for key, value in run.measured.items()}
        return {
            key: value
            for key, value in merged.items()
            if all(run.measured.get(key, value) == value for run in self.runs)
        }

    @property
    def table(self) -> list[dict[str, Any]]:
        """A row for each run, as `calibrate` and `validate` take them."""
        return [run.settings | run.measured for run in self.runs]

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints. It lists the runs if there are several."""
        document: dict[str, Any] = {"scenario": dict(self.settings), "measured": self.measured}
        if len(self.runs) > 1:
            document["runs"] = [
                {"scenario": dict(run.settings), "measured": dict(run.measured)}
                for run in self.runs
            ]
        return document

    def save(self, scenario: PathOrName | None = None, table: PathOrName | None = None) -> None:
        """Writes the scenario as TOML and the measurements as CSV; if either fails, neither."""
        texts = []
        if scenario is not None:
            texts.append(
                (Path(scenario), to_toml(self.settings, self.tools, Path(scenario).parent))
            )
        if table is not None:
            if not self.runs:
                raise InputError(f"{table}: nothing to write, as the files hold no measurements")
            if scenario is not None and Path(scenario).resolve() == Path(table).resolve():
                raise InputError(f"{table}: the scenario and the table need a file each")
            texts.append((Path(table), self._csv()))
        for path, _ in texts:
            check_destination(path, {reading.file for reading in self.readings})
        with ExitStack() as stack:
            for path, text in texts:
                file = stack.enter_context(replacing(path))
                file.write(text.encode())
                file.flush()  # A full disk must show before either file is replaced.

    def _csv(self) -> str:
        columns = [key for run in self.runs for key in run.settings]
        columns += [key for run in self.runs for key in run.measured]
        text = io.StringIO()
        writer = csv.DictWriter(text, list(dict.fromkeys(columns)), lineterminator="\n")
        writer.writeheader()
        writer.writerows({key: csv_cell(cell) for key, cell in row.items()} for row in self.table)
        return text.getvalue()


def import_files(
    *paths: PathOrName | list[PathOrName],
    interface: str | None = None,
    driver: PathOrName | None = None,
) -> Imported:
    """Reads saved output, recognised by its content. `interface` picks one NIC among several.

    `driver`, a bundled name or a data file, is that of each NIC for which the output names no other
    driver that the model has.
    """
    names = [os.fspath(p) for each in paths for p in (each if isinstance(each, list) else [each])]
    if not names:
        raise InputError("import: give at least one file")
    chosen = None if driver is None else driver_named(driver)
    return joined([read_file(name) for name in dict.fromkeys(names)], interface, chosen)


def joined(transcripts: list[Transcript], interface: str | None, chosen: Driver | None) -> Imported:
    """What some files say of one host."""
    readings, notes = [], []
    for transcript in transcripts:
        readings += transcript.readings
        notes += [note + "; skipped" * (not transcript.readings) for note in transcript.notes]
    if not readings:
        raise InputError(notes[0].removesuffix("; skipped"))
    find_queues(readings, chosen)
    host = hosts.join(readings, interface, chosen)
    notes += [f"{each.source}: {note}" for each in readings for note in each.notes]
    notes += host.notes
    host.settings = accepted(host.settings, notes)
    runs = benchmarks.collect(readings, host)
    for run in runs:
        run.settings = accepted(run.settings, notes, host.settings)
    # An empty cell keeps the scenario's value, so the scenario takes only what all runs share.
    shared = {
        key: value
        for key, value in (runs[0].settings if runs else {}).items()
        if all(run.settings.get(key) == value for run in runs)
    }
    shared = accepted(shared, [], host.settings)
    tools = {key: each.tool for each in readings if each.measured for key in each.settings}
    tools |= {key: tools.get("app.so_rcvbuf", "") for key in shared if key not in tools}
    notes += _gaps(runs)
    if any(each.counters and each.counters.counts for each in transcripts):
        notes.append(
            "counters give no settings; `nicsim diagnose` explains them, and builds a load"
        )
    if not (host.settings or runs or notes):
        notes.append("the output holds no setting that the model has a key for")
    return Imported(
        host.settings | shared, tools | host.tools, runs, readings, list(dict.fromkeys(notes))
    )


def _gaps(runs: list[Run]) -> list[str]:
    """What a fit needs and the benchmarks did not print."""
    notes = []
    if any(not run.settings.keys() & {"traffic.payload", "traffic.frame"} for run in runs):
        notes.append("a run does not show its message size; set traffic.payload or traffic.frame")
    if any("traffic.pattern" not in run.settings for run in runs):
        notes.append("a run does not show its load; set traffic.rate")
    if any(run.settings.get("app.kind") == "echo" for run in runs):
        notes.append(
            'round trips include the client; if it is a like host, set peer.model = "mirror"'
        )
    return notes
