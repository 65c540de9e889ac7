"""Tables as people save them give the same rows as clean ones, or a message that says why not."""

import contextlib
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from nicsim import InputError, Scenario
from nicsim.tables import read_table

CLEAN = """\
cpu.clock,nic.rx_usecs,nic.gro,kernel.version,latency_us.p50,irqs_per_s
1.2GHz,10,true,4.10,35.5,40000
2.9GHz,,false,6.1,27.125,
"""
ROWS = [
    (
        {"cpu.clock": "1.2GHz", "nic.rx_usecs": 10, "nic.gro": True, "kernel.version": "4.10"},
        {"latency_us.p50": 35.5, "irqs_per_s": 40000},
    ),
    (
        {"cpu.clock": "2.9GHz", "nic.gro": False, "kernel.version": "6.1"},
        {"latency_us.p50": 27.125},
    ),
]
EUROPEAN = """\
cpu.clock;nic.rx_usecs;nic.gro;kernel.version;latency_us.p50;irqs_per_s
1,2GHz;10;TRUE;4.10;35,5;40.000
2,9GHz;;FALSE;6.1;27,125;
"""
UNTIDY = {
    "clean": CLEAN.encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-le"),
    "windows-1252": ("Mesures, été\n" + CLEAN.replace("35.5", "35.5 µs")).encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "decimal commas": EUROPEAN.encode(),
    "typed units": EUROPEAN.replace("1,2GHz", "1.2GHz").encode(),
    "version as a decimal": EUROPEAN.replace("4.10", "4,10").encode(),
    "separator line": f"sep=;\n{EUROPEAN}".encode(),
    "title": f'Host 7, rack "B;,,\n\n# 19" rack\n{CLEAN}'.encode(),
    "empty rows": CLEAN.replace("\n", "\n,,,,,\n\n").encode(),
    "comment between rows": CLEAN.replace("\n2.9", '\n# again,"slower\n2.9').encode(),
    "spelling": CLEAN.replace("nic.rx_usecs", "NIC.Rx-Usecs").replace("irqs", "IRQs").encode(),
    "spaces": CLEAN.replace(",", " , ").encode(),
    "margins": "".join(f",{line},,\n" for line in CLEAN.splitlines()).encode(),
    "grouped digits": CLEAN.replace("40000", '"40,000"').encode(),
    "not measured": CLEAN.replace("27.125,", "27.125,N/A").encode(),
    "joined files": CLEAN.replace("\n2.9", f"\n{CLEAN.splitlines()[0]}\n2.9").encode(),
}


def contents(table):
    return [(row.settings, row.measured) for row in table.rows]


@pytest.mark.parametrize("data", UNTIDY.values(), ids=UNTIDY)
def test_untidy_files_read_like_the_clean_one(sink, data):
    Path("t.csv").write_bytes(data)
    assert contents(read_table("t.csv", sink)) == ROWS


def test_frames_records_and_parquet_read_alike(sink):
    records = [settings | measured for settings, measured in ROWS]
    frame = pd.DataFrame(records)
    frame.to_parquet("t.parquet")
    frame.to_csv("indexed.csv")
    for table in (records, frame, frame.set_index("cpu.clock"), "t.parquet", Path("indexed.csv")):
        rows = contents(read_table(table, sink))
        assert rows == ROWS
        assert type(rows[0][0]["nic.rx_usecs"]) is int


def test_a_list_of_cores_is_not_a_decimal(sink):
    Path("t.csv").write_text("app.cpus;latency_us.mean\n0,1;2,5\n")
    assert contents(read_table("t.csv", sink)) == [({"app.cpus": "0,1"}, {"latency_us.mean": 2.5})]


def test_a_column_may_name_a_stream_of_one_variant():
    scenario = Scenario.parse('[[variants.two.traffic]]\nname = "bulk"')
    row = {"variant": "two", "traffic.bulk.flows": 3}
    assert contents(read_table([row], scenario)) == [(row, {})]


def test_one_column_under_a_title(sink):
    Path("t.csv").write_text("Coalescing, second try\nnic.rx_usecs\n5\n\n50\n")
    assert [row.source for row in read_table("t.csv", sink).rows] == ["t.csv:3", "t.csv:5"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "t.csv: is empty"),
        ("seed,irqs_per_s\n", "t.csv: has a header but no rows"),
        ("# x\nseed,nic.rx_usec\n1,2\n", r"t.csv:2: unknown column .* 'nic.rx_usecs'\?"),
        ("seed,latency.p99\n1,2\n", r"did you mean 'latency_us.p99'\?"),
        ("rx_usecs,irqs_per_s\n1,2\n", r"did you mean 'nic.rx_usecs'\?"),
        ("nic.rx_usecs,nic.rx-usecs\n1,2\n", "columns 1 and 2 are both 'nic.rx_usecs'"),
        ("seed,,irqs_per_s\n1,2,3\n", "t.csv:2: '2' is in column 2, which has no name"),
        ("seed,irqs_per_s\n1,2\n1,2,5\n", "t.csv:3: 3 cells under a header of 2"),
        ("seed;irqs_per_s\n1;40.000\n", "t.csv:2: irqs_per_s: 40.000 is ambiguous"),
        ('seed,irqs_per_s\n1,"1,234"\n', "t.csv:2: irqs_per_s: 1,234 is ambiguous"),
        ("seed,latency_us.p50\n1,3ms\n", "t.csv:2: latency_us.p50: '3ms' is not a number"),
        ("seed,irqs_per_s\n1,-4\n", "t.csv:2: irqs_per_s: -4 is out of range"),
        ("PK\x03\x04\x00\x00", "is neither text nor Parquet"),
        ("PAR1 and no more", "is not a readable Parquet file"),
    ],
)
def test_refusals_name_the_place_and_the_cause(sink, text, message):
    Path("t.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_table("t.csv", sink)


def test_a_missing_file_gets_the_nearest_name(sink):
    Path("points.csv").write_text(CLEAN)
    with pytest.raises(InputError, match=r"pionts.csv: no such file .* 'points.csv'\?"):
        read_table("pionts.csv", sink)


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.integers(0, len(CLEAN)), st.text(',;\t"#\n\r.-e1 \0µ', max_size=6))
def test_a_damaged_file_is_read_or_refused(sink, place, damage):
    Path("t.csv").write_bytes((CLEAN[:place] + damage + CLEAN[place:]).encode())
    with contextlib.suppress(InputError):
        table = read_table("t.csv", sink)
        assert all(value >= 0 for row in table.rows for value in row.measured.values())
