"""What nicsim saved and reads back: traces, journals and a profile's `[calibration]` table."""

from contextlib import suppress

from nicsim import InputError, Scenario
from nicsim.core import intervals
from nicsim.sweeping.journal import Journal as SweepJournal
from nicsim.sweeping.plan import Point
from nicsim.tables.writer import Outcome, SweepTable
from nicsim_calibration.fit.journal import Journal as FitJournal
from nicsim_calibration.fit.measurements import read_measurements
from nicsim_calibration.fit.workloads import Workload
from nicsim_calibration.traces import host, read_trace, rows

SCENARIO = Scenario.parse('profile = ""')
MEASURED = read_measurements([{"delivered_pps": 1}], SCENARIO)
POINT = Point({"seed": 1}, "sweep")


def check(data, scratch):
    """The first byte chooses the reader. Only InputError may escape."""
    read = {b"s": as_sweep_journal, b"f": as_fit_journal, b"c": as_calibration}.get(data[:1])
    with suppress(InputError):
        (read or as_trace)(data[1:], scratch)


def as_trace(data, scratch):
    (scratch / "trace.jsonl").write_bytes(data)
    trace = read_trace(scratch)
    for series in trace.series:
        rows.figures(series, trace.is_veth)
        rows.settings(rows.shortened(series, trace.is_veth), SCENARIO)
    host.drain_priors(trace)
    host.measured_settings(trace)


def as_sweep_journal(data, scratch):
    """HEADER and DIGEST stand for the hashes, which a search would never find."""
    path = scratch / "sweep.partial"
    path.unlink(missing_ok=True)
    with SweepJournal(path, SCENARIO, {}) as journal:
        journal.append(POINT, Outcome({}, {}, None))
        header, record = path.read_bytes().splitlines()
    path.write_bytes(data.replace(b"HEADER", header).replace(b"DIGEST", record.split(b'"')[1]))
    with SweepJournal(path, SCENARIO, {}) as journal, SweepTable(["seed"], scratch) as table:
        while outcome := journal.replay(POINT):
            table.add(outcome)
        assert len(list(table.rows())) == journal.resumed


def as_fit_journal(data, scratch):
    (scratch / "fit.journal").write_bytes(data)
    assert FitJournal(scratch / "fit.journal", [Workload(SCENARIO, MEASURED, {})]).find({}) is None


def as_calibration(data, scratch):
    if b"profile" in data.lower() or b"\\" in data:
        return  # A profile's name would be opened as a file.
    (scratch / "profile.toml").write_bytes(b'base = ""\n[calibration]\n' + data)
    scenario = SCENARIO.with_profile(scratch / "profile.toml")
    intervals.range_warnings(scenario)
    list(intervals.members(scenario))
