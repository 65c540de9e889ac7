"""docs/limits.md gives the limits in the code, and input past them is refused."""

import gzip
import itertools
import re
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import nicsim
from nicsim import InputError, Scenario
from nicsim.tables import read_table
from nicsim_calibration.traces import read_trace

ROOT = Path(__file__).parents[2]
PYTHON = "bindings/python/nicsim"
TRACES = "calibration/nicsim_calibration/traces/reader.py"
CONSTANTS = {
    "Size": "model/scenario/layers/files.hpp kLargestFile",
    "Depth of nested values": "model/scenario/syntax/toml.cpp TOML_MAX_NESTED_VALUES",
    "Parts of a key": "model/scenario/syntax/toml.cpp kMostKeyParts",
    "Dots in all its keys": "model/scenario/syntax/toml.cpp kMostDots",
    "Characters of a key": "model/scenario/syntax/toml.cpp kLongestKey",
    "Characters of a name": "model/scenario/schema/key.cpp kLongestName",
    "Named tables in an array": "model/scenario/layers/document.cpp kMostNamedTables",
    "Variants": "model/scenario/layers/document.cpp kMostVariants",
    "Items in a list, a mix or a histogram": "model/scenario/schema/read_value.cpp kLongestList",
    "Profiles in a chain of bases": "model/scenario/layers/profile.cpp kMostLayers",
    "Cores": "model/config/limits.hpp kCpus",
    "Queues of one NIC": "model/config/limits.hpp kQueues",
    "Queues of all NICs": "model/config/settle/totals.cpp kMostQueues",
    "Threads of all apps": "model/config/settle/totals.cpp kMostThreads",
    "Flows of all streams": "model/config/settle/totals.cpp kMostFlows",
    "Requests outstanding in all closed loops": "model/config/settle/totals.cpp kMostRequests",
    "fq_codel's flows, over all queues": "model/config/settle/totals.cpp kMostBuckets",
    "Messages, or packets, in flight at once": "model/run/simulation.cpp kMostInFlight",
    "Length of a frame": "model/run/capture/file.cpp kMaxLength",
    "Days from its first frame to its last": "model/run/capture/replay.cpp kMaxSpan",
    "Unpacked bytes, beyond 1 MiB for each frame to replay": (
        "model/run/capture/file.cpp kMaxPassedOver"
    ),
    "Size of a pcapng block": "model/run/capture/pcapng.cpp kMaxBlock",
    "Interfaces in a pcapng section": "model/run/capture/pcapng.cpp kMaxInterfaces",
    "Points": f"{PYTHON}/sweeping/plan.py MAX_POINTS",
    "Values of all axes": f"{PYTHON}/sweeping/ranges.py MAX_VALUES",
    "Replicates": f"{PYTHON}/sweeping/sweeper.py MAX_REPLICATES",
    "Jobs": f"{PYTHON}/core/jobs.py MAX_JOBS",
    "Size of the file": f"{PYTHON}/tables/reader.py MAX_BYTES",
    "Size of Parquet, unpacked": f"{PYTHON}/tables/parquet.py MAX_UNPACKED_BYTES",
    "Lines": f"{PYTHON}/tables/delimited.py MAX_LINES",
    "Columns": f"{PYTHON}/tables/delimited.py MAX_COLUMNS",
    "Lines times columns": f"{PYTHON}/tables/delimited.py MAX_CELLS",
    "Size of the JSON": f"{PYTHON}/reporting/sources.py MAX_JSON_BYTES",
    "Size of the output": f"{PYTHON}/importing/transcript.py MAX_BYTES",
    "Lines of output": f"{PYTHON}/importing/transcript.py MAX_LINES",
    "Outputs of commands": f"{PYTHON}/importing/transcript.py MAX_OUTPUTS",
    "Interfaces, without `--interface`": f"{PYTHON}/importing/host.py MAX_INTERFACES",
    "Counters": f"{PYTHON}/importing/counters/scanner.py MAX_COUNTS",
    "Seconds between its readings": f"{PYTHON}/diagnosing/snapshot.py MAX_SECONDS",
    "Events": "model/scenario/layers/document.cpp kMostEvents",
    "Figures in its series": "model/run/helm.cpp kMostFigures",
    "Size of the trace, unpacked": f"{TRACES} MAX_BYTES",
    "Records": f"{TRACES} MAX_LINES",
    "Size of a record": f"{TRACES} MAX_LINE_BYTES",
    "Trials": "calibration/probe/session/plan.h kMaxTrials",
}


def in_the_code(place):
    path, name = place.split()
    text = re.search(rf"\b{name}(?: = |\{{| (?=\d))([^;,\n]+)", (ROOT / path).read_text())[1]
    return eval(re.sub(r"std::size_t|[{}'U]", "", text))


def test_the_page_agrees_with_the_code():
    page = (ROOT / "docs/limits.md").read_text()
    rows = re.findall(r"^\|[^|]*\| ([^|]+) \| ([\d,]+)( MiB)? \|$", page, re.MULTILINE)
    stated = {what: int(most.replace(",", "")) << (20 if mib else 0) for what, most, mib in rows}
    assert stated == {what: in_the_code(place) for what, place in CONSTANTS.items()}


def tables(kind, count, keys):
    return "".join(f'[[{kind}]]\nname = "n{index}"\n{keys}\n' for index in range(count))


TOTALS = {
    "queues": tables("nic", 9, "queues = 512"),
    "threads": "cpu.cores = 512\n" + tables("app", 9, f"cpus = {list(range(512))}"),
    "flows": tables("traffic", 3, "flows = 1000000"),
    "requests": tables("traffic", 2, 'pattern = "closed_loop"\nflows = 20\noutstanding = 60000'),
    "fq_codel": 'nic.queues = 512\n[qdisc]\nkind = "fq_codel"\nflows = 65536',
}


@pytest.mark.parametrize("things", TOTALS)
def test_parts_that_are_too_many_together(things):
    with pytest.raises(InputError, match=f"{things}.* over the limit of"):
        Scenario.parse(TOTALS[things]).check()


@pytest.mark.slow
def test_a_run_that_would_fill_memory(sink):
    far = {"link.speed": "400Gbit/s", "link.delay": "1s", "duration": "1s", "app.kind": "echo"}
    many = {"traffic.rate": "line", "traffic.flows": 1000, "traffic.outstanding": 65536}
    with pytest.raises(InputError, match="4000000 messages or packets are in flight"):
        nicsim.run(sink.with_(far | many))


@pytest.mark.parametrize(
    "axes",
    [
        {"seed": "1..9999999:step=1"},
        {"seed": itertools.count()},
        {"nic.rx_usecs": [0, 1], "seed": "1..1000000:step=1"},
    ],
)
def test_too_many_values(sink, axes):
    with pytest.raises(InputError, match="limit of 1,000,000 values"):
        nicsim.sweep(sink, axes)


@pytest.mark.parametrize(
    ("columns", "lines", "things"),
    [(1, 2_000_001, "lines"), (65_537, 1, "columns"), (50_000, 501, "cells")],
)
def test_a_table_of_too_many(sink, columns, lines, things):
    Path("t.csv").write_text(",".join(["seed"] * columns) + "\n" + "1\n" * lines)
    with pytest.raises(InputError, match=rf"t.csv: has more than the limit of [\d,]+ {things}"):
        read_table("t.csv", sink)


def test_parquet_that_unpacks_to_too_much(sink):
    pd.DataFrame({"seed": [1] * 2_000_001}).to_parquet("long.parquet")
    repeated = pa.DictionaryArray.from_arrays([0] * 1000, ["x" * 2**20])
    pq.write_table(pa.table({"variant": repeated}), "repeats.parquet", store_schema=False)
    for name, limit in ("long.parquet", "2,000,000 lines"), ("repeats.parquet", "512 MiB"):
        assert Path(name).stat().st_size < 2**20
        with pytest.raises(InputError, match=limit):
            read_table(name, sink)
        with pytest.raises(InputError, match=limit):
            nicsim.report(name, output="r.html")


def test_a_trace_that_unpacks_to_too_much(workdir):
    Path("trace.jsonl.gz").write_bytes(gzip.compress(b" " * 2**20) * 129)
    with pytest.raises(InputError, match="limit of 128 MiB"):
        read_trace(".")


@pytest.mark.parametrize(
    ("text", "things"),
    [
        ("\n" * 2_000_001, "lines"),
        ("{}\n" * 10_001, "outputs"),
        ("".join(f"Coalesce parameters for e{n}:\nrx-usecs: 3\n" for n in range(65)), "interfaces"),
    ],
    ids=lambda value: value[:10],
)
def test_an_import_of_too_many(workdir, text, things):
    Path("saved.txt").write_text(text)
    with pytest.raises(InputError, match=rf"more than the limit of [\d,]+ {things}"):
        nicsim.import_files("saved.txt")


@pytest.mark.parametrize(
    "command", [("run",), ("import",), ("validate", "sink.toml"), ("report", "-o", "r.html")]
)
def test_an_endless_file(cli, command):
    refusal = cli(*command, "/dev/zero")
    assert refusal.returncode == 2
    assert "larger than the limit" in refusal.stderr
