"""Reads the probe kit's trace, as docs/probe-trace.md describes it."""

from __future__ import annotations

import gzip
import json
import statistics
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, TypeAlias

from nicsim._core import InputError
from nicsim.core.drivers import Driver, bundled_drivers
from nicsim.core.scenario import PathOrName
from nicsim.files import formats
from nicsim.files.inputs import decode, read_within, require_count, require_size
from nicsim_calibration.traces.trial import ADDED_LATER, KEEP, NETWORKS, Trial

MAX_BYTES = 128 * 2**20
MAX_LINES = 1_000_000
MAX_LINE_BYTES = 2**20

_AT_LEAST_ONE = ("count", "duration_ms", "batch", "send_batch")

Record: TypeAlias = dict[str, Any]


def lookup(record: Any, path: str) -> Any:
    """The value at a dotted path, or None."""
    for key in path.split("."):
        record = record.get(key) if isinstance(record, dict) else None
    return record


def number(record: Any, path: str) -> float | None:
    """The same, but None too for what is no number, such as a facility that was skipped."""
    value = lookup(record, path)
    return value if isinstance(value, int | float) and abs(value) < 2**63 else None


def is_pair(driver: Driver) -> bool:
    """Whether it has no card, but hands its packets to another device of the host, as veth does."""
    return not any(
        driver[fact] for fact in ("interrupts.names", "ethtool.coalesce", "ethtool.rings")
    )


@dataclass(frozen=True)
class Series:
    """The runs of one trial that the kit kept."""

    source: str
    trial: Trial
    runs: list[Record]

    def median(self, path: str) -> float | None:
        """Over the runs that have this figure."""
        return self.median_of(lambda run: number(run, path))

    def median_of(self, figure: Callable[[Record], float | None]) -> float | None:
        """Over the runs for which `figure` gives a value."""
        values = [value for run in self.runs if (value := figure(run)) is not None]
        return statistics.median(values) if values else None

    def ratio(self, above: str, below: str) -> float | None:
        """The median of a quotient. A counter that is left out did not move."""

        def quotient(run: Record) -> float | None:
            divisor = number(run, below)
            return (number(run, above) or 0) / divisor if divisor else None

        return self.median_of(quotient)


@dataclass(frozen=True)
class Trace:
    """What a session measured, by its last verdict."""

    path: Path
    one_clock: bool
    hosts: Record
    """A snapshot under `driver`, and one under `reflector`."""
    yardstick_ns: tuple[float, float]
    """At the driver and at the reflector."""
    series: list[Series]
    rejected: list[tuple[Trial, str]]
    skipped: list[tuple[Trial, str]]
    warnings: list[str]

    @property
    def driver(self) -> Driver | None:
        """That of the reflector's interface, if a file has its name and allows its rings."""
        device = lookup(self.hosts, "reflector.device")
        rings = {way: size for way in ("rx", "tx") if (size := number(device, f"{way}_ring"))}
        known = (
            each
            for each in bundled_drivers()
            if lookup(device, "driver") in each["ethtool.drivers"]
            and all(size <= each[f"rings.{way}_max"] for way, size in rings.items())
        )
        # The ends of a pair with different clocks are two hosts as far as the fit can tell.
        return next((each for each in known if self.one_clock or not is_pair(each)), None)

    @property
    def is_veth(self) -> bool:
        """Whether both ends were on one host, joined by a veth pair."""
        return self.driver is not None and is_pair(self.driver)


@dataclass
class _Records:
    single: dict[str, Record] = field(default_factory=dict)
    """The last of each kind that is not one of those below."""
    trials: dict[int, Trial] = field(default_factory=dict)
    runs: dict[tuple[int, int], Record] = field(default_factory=dict)
    skipped: list[tuple[Trial, str]] = field(default_factory=list)

    def add(self, record: Record) -> None:
        if record["record"] == "trial":
            self.trials[record["trial"]] = _trial(record)
        elif record["record"] == "run":
            self.runs[record["trial"], record["round"]] = record
        elif record["record"] == "skip":
            self.skipped.append((self.trials[record["trial"]], str(record["reason"])))
        else:
            self.single[record["record"]] = record


def read_trace(directory: PathOrName) -> Trace:
    """Reads a finished trace, or what a killed run had written."""
    path = _find(Path(directory))
    records = _Records()
    for line_number, line in enumerate(_lines(path), start=1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
            if not records.single:
                _check_header(record, path)
            records.add(record)
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise InputError(f"{path}:{line_number}: is damaged: {_cause(error)}") from None
    if "verdict" not in records.single:
        raise InputError(f"{path}: ends before its first round of runs did; probe again")
    try:
        return _assemble(path, records)
    except (ValueError, KeyError, TypeError, OverflowError) as error:
        raise InputError(f"{path}: its last verdict is damaged: {_cause(error)}") from None


def _find(directory: Path) -> Path:
    for name in ("trace.jsonl", "trace.jsonl.gz"):
        if (directory / name).is_file():
            return directory / name
    raise InputError(f"{directory}: holds no trace.jsonl; `nicsim probe -o DIR` writes one")


def _lines(path: Path) -> list[str]:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            text = decode(read_within(file, MAX_BYTES, path), str(path))
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
    require_count(text.count("\n"), MAX_LINES, "lines", path)
    lines = text.split("\n")
    require_size(max(map(len, lines)), MAX_LINE_BYTES, f"{path}, in one line")
    try:
        json.loads(lines[-1])
    except (ValueError, RecursionError):
        lines.pop()  # It was being written when the kit was killed.
    return lines


def _check_header(record: Any, path: Path) -> None:
    if lookup(record, "record") != "header":
        raise InputError(f"{path}: is not a trace: it does not start with a header")
    formats.check(record[formats.KEY], formats.TRACE, str(path))


def _trial(record: Record) -> Trial:
    record = {name: getattr(Trial, name) for name in ADDED_LATER} | record
    values = {each.name: record[each.name] for each in fields(Trial)}
    for each in fields(Trial):
        value = values[each.name]
        least = 1 if each.name in _AT_LEAST_ONE else KEEP if each.default == KEEP else 0
        if type(value).__name__ != each.type or (each.type == "int" and not least <= value < 2**31):
            raise ValueError(f"{each.name} cannot be {value!r}")
    if values["network"] not in ("host", *NETWORKS):
        raise ValueError(f"network cannot be {values['network']!r}")
    return Trial(**values)


def _cause(error: Exception) -> str:
    if not isinstance(error, KeyError):
        return str(error)
    key = error.args[0]
    kind = (
        "" if isinstance(key, str) else "trial and round " if isinstance(key, tuple) else "trial "
    )
    return f"{kind}{error} is missing"


def _assemble(path: Path, records: _Records) -> Trace:
    verdict = records.single["verdict"]
    series, rejected = [], []
    for entry in verdict["series"]:
        index = entry["trial"]
        trial = records.trials[index]
        if "rejected" in entry:
            rejected.append((trial, str(entry["rejected"])))
        else:
            runs = [records.runs[index, each] for each in entry["rounds"]]
            series.append(Series(f"{trial.name}: {trial.configuration()}", trial, runs))

    warnings = []
    if lookup(records.single, "end.status") != "complete":
        warnings.append("the trace was cut short; its finished rounds are used")
    if verdict["slowed"]:
        warnings.append("the machine was seldom at its full speed, so slower runs were kept")
    return Trace(
        path=path,
        one_clock=bool(records.single["header"]["one_clock"]),
        hosts=records.single["hosts"],
        yardstick_ns=(
            float(verdict["driver_yardstick_ns"]),
            float(verdict["reflector_yardstick_ns"]),
        ),
        series=series,
        rejected=rejected,
        skipped=records.skipped,
        warnings=warnings,
    )
