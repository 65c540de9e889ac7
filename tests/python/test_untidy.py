"""Seeded properties: untidy forms read like the clean file, and saving loses nothing."""

import contextlib
import csv
import json
import os
import re
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import nicsim
from nicsim import InputError, Scenario
from nicsim.files.inputs import decode
from nicsim.tables import delimited, read_table
from nicsim.tables.writer import Outcome, SweepTable
from nicsim_calibration.traces import read_trace

TESTS = Path(__file__).parents[1]
OUTPUTS = sorted((TESTS / "python/tool_output").glob("*-*.txt"))
TRACE = (TESTS / "compatibility/format-1/trace/trace.jsonl").read_text()

seeded = settings(
    max_examples=60,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
cases = st.sampled_from([str.lower, str.upper, str.title])
spellings = st.builds(
    lambda case, dash: lambda key: case(key).replace("_", dash), cases, st.sampled_from("_-")
)
micros = st.sampled_from(["us", "µs", " µs"])


@st.composite
def savers(draw):
    """How an editor turns text into bytes."""
    encoding = draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"]))
    newline = draw(st.sampled_from(["\n", "\r\n", "\r"]))
    top, bottom = (draw(st.sampled_from(["", "\n", "\n  \n"])) for _ in range(2))
    return lambda text: (
        (top + text.rstrip("\n") + bottom).replace("\n", newline).encode(encoding, "replace")
    )


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_short_files_decode(encoding):
    """Each of these misleads some detector that goes by the letters of prose."""
    texts = ["", "seed=1", "café", "seed\n1\n", "# Hôte\nseed=1", '\nx="50µs"', '[nic]\nx="50µs"']
    texts += ["\n# été\n", "9600,40\n# Müller\u2019s, 5 €\n", "-" * 60 + "\n5 µs\n"]
    assert [decode(text.encode(encoding), "file") for text in texts] == texts


@seeded
@given(savers(), spellings, cases, micros, st.integers(0, 500))
def test_an_untidy_scenario_and_profile(workdir, save, spell, case, micro, usecs):
    fitted = f'[{case("calibration.ranges")}]\n"nic.rx_usecs" = [7]'
    Path("base.toml").write_bytes(save(f'[{case("cpu")}]\n{spell("max_cstate")} = "c1"\n{fitted}'))
    Path("host.toml").write_bytes(save(f'# Hôte\n{case("base")} = "base.toml"'))
    text = (
        f'{case("profile")} = "host.toml"\n[{case("nic")}]\n{spell("rx_usecs")} = "{usecs}{micro}"'
    )
    Path("s.toml").write_bytes(save(text + f'\n[app]\nwait = "{case("epoll")}"'))
    scenario = Scenario.load("s.toml")
    assert scenario.quantity("nic.rx_usecs").number == pytest.approx(usecs * 1e-6)
    assert scenario.comparable("app.wait") == "epoll"
    assert scenario.comparable("cpu.max_cstate") == "c1"
    assert scenario.calibrated.ranges == {"nic.rx_usecs": [7]}


@seeded
@given(
    savers(),
    spellings,
    micros,
    st.sampled_from([",.", ";,", ";.", "\t,", "\t."]),
    st.sampled_from(["", "Bench 3, été\n", "Results;;\n\n"]),
    st.sampled_from(["", "\n", "{0}{0}\n"]),
    st.lists(st.tuples(st.integers(0, 999), st.integers(0, 10**8)), min_size=1, max_size=4),
)
def test_an_untidy_table(sink, save, spell, micro, marks, title, gap, rows):
    separator, point = marks
    lines = [[spell("nic.rx_usecs"), spell("latency_us.p50"), spell("notes")]]
    lines += [[f"{a}{micro}", f"{b / 100:.2f}".replace(".", point), "rerun"] for a, b in rows]
    body = "".join(separator.join(line) + "\n" + gap.format(separator) for line in lines)
    Path("t.csv").write_bytes(save(title + body))
    read = read_table("t.csv", sink).rows
    assert [row.measured for row in read] == [{"latency_us.p50": b / 100} for _, b in rows]
    delays = [sink.with_(row.settings).quantity("nic.rx_usecs").number for row in read]
    assert delays == pytest.approx([a * 1e-6 for a, _ in rows])


def imported(data):
    Path("output.txt").write_bytes(data)
    try:
        return nicsim.import_files("output.txt").to_dict()
    except InputError as error:
        return re.sub(r"\d+", "N", str(error))


@seeded
@given(savers(), st.sampled_from(OUTPUTS))
@pytest.mark.slow
def test_untidy_tool_output(workdir, save, path):
    assert imported(save(path.read_text())) == imported(path.read_bytes())


@pytest.mark.parametrize(
    "text", ["1500.5\t3\n2000\t1\n", "1500,5\t3\n2000\t1\n", "1500,5;3\n2000;1\n"]
)
def test_a_histogram_that_a_spreadsheet_saved(workdir, text):
    assert imported(text.encode())["measured"]["latency_us.mean"] == 1.625375


def test_json_whose_numbers_became_text(workdir):
    fields = {"ifname": "eth0", "rx-max": "4096", "rx": "512", "tx": 256.0}
    found = imported(json.dumps([fields]).encode())["scenario"]
    assert json.dumps(found) == '{"nic.rx_ring": 512, "nic.tx_ring": 256}'
    assert "names no interface" in imported(json.dumps([fields | {"ifname": ""}]).encode())
    assert "nic.rx_ring cannot be [N]" in imported(json.dumps([fields | {"rx": [1]}]).encode())


@seeded
@given(savers())
def test_an_untidy_trace(workdir, save):
    Path("trace.jsonl").write_text(TRACE)
    clean = read_trace(".")
    Path("trace.jsonl").write_bytes(save(TRACE))
    assert read_trace(".") == clean


@seeded
@given(
    st.text("=+-@'\";,\t\r\n a1", min_size=1).map(lambda text: text + "z"),
    st.floats(0, 1e12),
    st.sampled_from(["out.csv", "out.parquet"]),
)
def test_a_saved_sweep_reads_back_and_holds_no_formula(sink, text, figure, name):
    text = text.strip()
    with SweepTable(["traffic.file"]) as table:
        table.add(Outcome({"traffic.file": text}, {"irqs_per_s": figure, "warnings": [text]}, None))
        table.write(Path(name))
    (row,) = read_table(name, sink).rows
    assert row.measured == {"irqs_per_s": figure}
    assert row.settings["traffic.file"].split() == text.split()
    for separator in ",;\t" if name.endswith(".csv") else "":
        with Path(name).open(newline="") as file:
            cells = [cell for line in csv.reader(file, delimiter=separator) for cell in line]
        assert [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))] == []


@seeded
@given(st.text("=+-@';\t a"))
def test_a_guard_comes_off_exactly(text):
    assert delimited.FORMULA_GUARD.sub("", delimited.guarded(text)) == text


@seeded
@given(
    st.sampled_from([each.key for each in nicsim.parameters() if each.key != "profile"]),
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | st.text("0123.e-+ µsMp[],\0\"'"),
        lambda values: st.lists(values, max_size=3),
    ),
)
def test_any_value_is_taken_or_refused(sink, key, value):
    with contextlib.suppress(InputError):
        scenario = sink.with_({key: value})
        assert scenario.with_({key: scenario.value(key)}).comparable(key) == scenario.comparable(
            key
        )
        scenario.check()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('duration =\xa0"1ms"', "no-break space"),
        ("duration = \u201c1ms\u201d", "curly quotes"),
        ('duration = "1,500ms"', "comma"),
    ],
)
def test_what_a_word_processor_leaves_is_named(line, cause):
    with pytest.raises(InputError, match=f"scenario:1: .*{cause}"):
        Scenario.parse(line)


def test_a_capture_must_be_a_file_that_can_be_read_again(sink):
    os.mkfifo("live.pcap")
    with pytest.raises(InputError, match=r"not a regular file|cannot read captures"):
        nicsim.run(sink.with_({"traffic.pattern": "pcap", "traffic.file": "live.pcap"}))
