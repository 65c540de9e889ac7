"""Tables as people save them give the same rows as clean ones, or a message that says why not."""

import contextlib
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import nicsim
from nicsim import InputError, Scenario
from nicsim.reporting import sources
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
    "failed formula": CLEAN.replace("27.125,", "27.125,#WERT!").encode(),
    "row as a remark": CLEAN.replace("\n2.9", "\n#2GHz,5,true,6.1,30,1\n2.9").encode(),
    "old header as a remark": f"# seed,irqs_per_s\n{CLEAN}".encode(),
    "header as a remark": f"# Bench 3, again\n# {CLEAN}".encode(),
    "quoted and spaced": re.sub(r"[^,\n]+", r' "\g<0>" ', CLEAN).encode(),
    "numbered rows": "".join(
        f"{n},{row}\n" for n, row in zip("#12", CLEAN.split(), strict=True)
    ).encode(),
    "notes left off": CLEAN.replace("irqs_per_s", "irqs_per_s,notes,").encode(),
    "units in any spelling": CLEAN.replace("35.5", "35.5 usec").encode(),
    "commas, and decimal commas": re.sub(r"[^;\n]*,[^;\n]*", r'"\g<0>"', EUROPEAN)
    .replace(";", ",")
    .encode(),
    "fenced": f"```csv\n{CLEAN}```\n".encode(),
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
        ('seed,notes\n1,"first\n2,ok\n3,ok\n', "t.csv:2: a quote that opens here is never closed"),
        ('seed,notes\n1,ok\n2,"last', "t.csv:3: a quote that opens here is never closed"),
        ('seed,notes\n1,"first\n2,ok\n3,19"\n', "t.csv:2: a quote .* takes in the rows below"),
        ('notes,seed\n"a,1\n"b",2\n', "t.csv:2: a quote .* takes in the rows below"),
        ("seed,nic.rx_usecs,irqs_per_s\n1,3000\n", "t.csv:2: 2 cells under a header of 3"),
        ("notes,seed\n#7 again,1\nok,2\n", "t.csv:2: may be a row or a remark"),
        ("seed,irqs_per_s\n1,2\n#REF!,3\n", "t.csv:3: seed: #REF! is a spreadsheet's error"),
        ("irqs_per_s,seed\n1,2\n#####,3\n", "t.csv:3: irqs_per_s: '#####' is not a number"),
        ("1,20\nseed,irqs_per_s\n2,30\n", "t.csv:1: is a row above the header"),
        ("# seed,loss_pct\n1,2\n# loss_pct,seed\n3,4\n", "t.csv:3: is a second header"),
        ("seed,loss_pct\n1,2\nloss_pct,seed\n3,4\n", "t.csv:3: loss_pct: 'seed' is not a number"),
        ("seed,loss_pct\n1,150\n", "t.csv:2: loss_pct: 150 is out of range"),
        ("seed,cpus.1.idle_pct\n1,101\n", "t.csv:2: cpus.1.idle_pct: 101 is out of range"),
        ("latency_us.p50,latency_us.p99\n80,9\n", "t.csv:2: .*p50 is above latency_us.p99"),
        ("seed,loss_pct,error\n1,2,\n2,3,0.4\n", "t.csv:3: the column 'error' .* holds 0.4"),
        (
            "traffic.rate;latency_us.p50;irqs_per_s\n1.500 kpps;14,5;33.000\n",
            "t.csv:2: traffic.rate: 1.500 is ambiguous",
        ),
        ("notes,irqs_per_s\na,1\nb,2\nTotal,3\n", "t.csv:4: is a total of the rows above"),
        ("notes,irqs_per_s\nab\0cd,1\n", "is neither text nor Parquet"),
        ("# duration\nrx_usecs,p99\n1,2\n", "t.csv:2: unknown column 'rx_usecs'"),
        ("PK\x03\x04\x00\x00", "is neither text nor Parquet"),
        ("PAR1 and no more", "is not a readable Parquet file"),
    ],
)
def test_refusals_name_the_place_and_the_cause(sink, text, message):
    Path("t.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_table("t.csv", sink)


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("traffic.rate;irqs_per_s\n1.500 kpps;2\n2,5 kpps;3\n", ["1500kpps", "2.5kpps"]),
        ("traffic.rate;irqs_per_s\n1.500 kpps;2,5\n2.5 kpps;3\n", ["1.5kpps", "2.5kpps"]),
        ("traffic.payload;irqs_per_s\n1.000;2,5\n", [1000]),
        ('traffic.frame,irqs_per_s\n"1,518",2.5\n', [1518]),
        ("traffic.rate;irqs_per_s\n1,234E+04;2\n", [12340]),
    ],
)
def test_thousands_in_settings(sink, text, wanted):
    Path("t.csv").write_text(text)
    table = read_table("t.csv", sink)
    (key,) = table.varied
    assert [sink.with_(row.settings).comparable(key) for row in table.rows] == [
        sink.with_({key: value}).comparable(key) for value in wanted
    ]


def test_a_failed_formula_in_the_first_cell_leaves_the_row(cli):
    Path("t.csv").write_text(
        "latency_us.p99,traffic.rate,latency_us.p50\n"
        "30,50kpps,14.5\n#N/A,100kpps,16.5\n#DIV/0!,200kpps,18\n"
    )
    rows = json.loads(cli("validate", "sink.toml", "t.csv", "--json").stdout)["rows"]
    assert [(row["source"], row["measured"]) for row in rows] == [
        ("t.csv:2", 30),
        ("t.csv:2", 14.5),
        ("t.csv:3", 16.5),
        ("t.csv:4", 18),
    ]


@pytest.mark.parametrize("delimiter", ", \t")
def test_what_numpy_saves(sink, delimiter):
    header = delimiter.join(["traffic.rate", "nic.gro", "app.cpus", "latency_us.p50"])
    np.savetxt("t.csv", [[5e4, 1, 1, 14.5]], delimiter=delimiter, header=f"Bench 3\n{header}")
    settings = {"traffic.rate": 50_000, "nic.gro": 1, "app.cpus": 1}
    assert contents(read_table("t.csv", sink)) == [(settings, {"latency_us.p50": 14.5})]


def test_notes_may_span_lines_and_start_with_a_hash(sink):
    Path("t.csv").write_text('notes,seed\n"#7, again",1\n"two, or\n# three lines",2\nok,3\n')
    assert [(row.source, row.notes) for row in read_table("t.csv", sink).rows] == [
        ("t.csv:2", "#7, again"),
        ("t.csv:3", "two, or\n# three lines"),
        ("t.csv:5", "ok"),
    ]


def test_only_words_in_the_error_column_fail_a_row(sink):
    Path("t.csv").write_text("seed,loss_pct,error\n1,2,NA\n2,NA,no such key\n3,4,FALSE\n")
    assert [row.failed for row in read_table("t.csv", sink).rows] == [False, True, False]


def test_latencies_a_little_out_of_order_are_doubted(sink):
    rows = [{"latency_us.p90": 21, "latency_us.p99": 20}]
    (warning,) = nicsim.validate(sink, rows).warnings
    assert "latency_us.p90 is above latency_us.p99" in warning


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2,150,,", "loss_pct: 150"),
        ("2,-1,,", "loss_pct: -1"),
        ("2,3", "2 cells"),
        ('2,3,"a,', "a quote"),
    ],
)
def test_a_report_refuses_the_same_rows(workdir, row, message):
    Path("t.csv").write_text(f"seed,loss_pct,warnings,error\n1,2,,\n{row}\n3,4,,\n")
    with pytest.raises(InputError, match=f"t.csv:3: {message}"):
        nicsim.report("t.csv", output="r.html")


@pytest.mark.parametrize("data", UNTIDY.values(), ids=UNTIDY)
def test_a_report_reads_untidy_files_like_the_clean_one(workdir, data):
    Path("t.csv").write_bytes(data)
    sheet = sources.read("t.csv", "t")
    assert [sheet.row(row) for row in range(len(sheet))] == [figures for _, figures in ROWS]
    assert [sheet.label(row) for row in range(len(sheet))] == [
        "clock=1.2GHz, rx_usecs=10, gro=true, version=4.10",
        "clock=2.9GHz, rx_usecs=default, gro=false, version=6.1",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "app.work\tirqs_per_s\n1,5\t40.000\n2,5\t33.000\n",
        'app.work,irqs_per_s\n"1,5",40.000\n"2,5",33.000\n',
    ],
)
def test_decimal_commas_in_settings_settle_the_figures(sink, text):
    Path("t.csv").write_text(text)
    assert [row.measured["irqs_per_s"] for row in read_table("t.csv", sink).rows] == [40000, 33000]
    assert list(sources.read("t.csv", "t").figures["irqs_per_s"]) == [40000, 33000]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("notes,irqs_per_s\na,1\nb,2\nTotal,3\n", "t.csv:4: is a total"),
        ("seed,irqs_per_s\n1,2\n#REF!,3\n", "t.csv:3: seed: #REF! is a spreadsheet's error"),
        ("seed,irqs_per_s\n1,inf\n", "t.csv:2: irqs_per_s: 'inf' is not a number"),
        ("traffic.rate;irqs_per_s\n1.500 kpps;14,5\n", "t.csv:2: traffic.rate: 1.500 is ambiguous"),
    ],
)
def test_a_report_refuses_the_same_cells(workdir, text, message):
    Path("t.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        nicsim.report("t.csv", output="r.html")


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
