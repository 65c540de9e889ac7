"""Sweeps, from Python and from the command line."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nicsim
from nicsim.running.parallel import Workers
from nicsim.tables.writer import Outcome, SweepTable

AXES = '[sweep]\n"traffic.rate" = ["50kpps", "400kpps"]\n"nic.rx_usecs" = [0, 20, 100]\n'


@pytest.fixture
def grid(workdir):
    Path("grid.toml").write_text(Path("sink.toml").read_text() + AXES)
    return "grid.toml"


def read_rows(name):
    with Path(name).open(newline="") as file:
        return list(csv.DictReader(file))


def test_each_row_equals_a_run_of_its_point(sink):
    frame = nicsim.sweep(sink, {"NIC.rx-usecs": np.array([0, 50]), "nic.gro": [True, False]})
    assert frame[["nic.rx_usecs", "nic.gro"]].values.tolist() == [
        [0, True],
        [0, False],
        [50, True],
        [50, False],
    ]
    figures = nicsim.run(sink.with_({"nic.rx_usecs": 50, "nic.gro": False})).flat()
    scalars = {key: value for key, value in figures.items() if not isinstance(value, list)}
    last = ["si.nic.rx_usecs", "format", "warnings", "error"]
    assert list(frame.columns) == ["nic.rx_usecs", "nic.gro", *scalars, *last]
    assert frame.iloc[3][list(scalars)].dropna().to_dict() == {
        key: value for key, value in scalars.items() if value is not None
    }
    assert frame["error"].isna().all()


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_bytes_do_not_depend_on_jobs(cli, grid, suffix):
    for jobs in ("1", "5"):
        assert cli("sweep", grid, "--jobs", jobs, "-o", f"{jobs}.{suffix}").returncode == 0
    assert Path(f"1.{suffix}").read_bytes() == Path(f"5.{suffix}").read_bytes()


def test_parquet_equals_the_frame(cli, grid):
    cli("sweep", grid, "-o", "out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), nicsim.sweep(grid))


def test_a_bad_point_gets_its_error_and_predictions_replace_measurements(cli):
    Path("p.csv").write_text("nic.rx_usecs,irqs_per_s\n10,1\nsoon,2\n,3\n")
    done = cli("sweep", "sink.toml", "--points", "p.csv", "-o", "out.csv")
    assert (done.returncode, done.stdout) == (0, "")
    assert "1 of 3 points failed" in done.stderr
    good, bad, unchanged = read_rows("out.csv")
    assert "p.csv:3" in bad["error"]
    assert (good["error"], bad["irqs_per_s"], unchanged["nic.rx_usecs"]) == ("", "", "")
    assert float(unchanged["irqs_per_s"]) == nicsim.run("sink.toml")["irqs_per_s"]


def test_a_sweep_of_bad_points_keeps_the_old_file(cli, workdir):
    Path("p.csv").write_text("nic.rx_usecs\nsoon\nlater\n")
    Path("out.csv").write_text("old")
    done = cli("sweep", "sink.toml", "--points", "p.csv", "-o", "out.csv")
    assert done.returncode == 2
    assert Path("out.csv").read_text() == "old"
    assert sorted(path.name for path in workdir.iterdir()) == ["out.csv", "p.csv", "sink.toml"]


@pytest.mark.parametrize("first", ["first.csv", "first.parquet"])
def test_an_output_run_as_points_gives_itself(cli, workdir, first):
    axes = '[sweep]\n"app.cpus" = [[0], [1]]\n"kernel.version" = ["4.10", "6.1"]\n'
    Path("s.toml").write_text(Path("sink.toml").read_text() + axes)
    cli("sweep", "s.toml", "-o", first)
    again = first.replace("first", "again")
    assert cli("sweep", "sink.toml", "--points", first, "-o", again).returncode == 0
    assert Path(again).read_bytes() == Path(first).read_bytes()


def test_a_later_point_may_add_columns(sink):
    frame = nicsim.sweep(sink, {"cpu.cores": [2, 3]})
    assert frame["cpus.2.idle_pct"].isna().tolist() == [True, False]
    cores = [key.split(".")[1] for key in frame.columns if key.startswith("cpus.")]
    assert cores == sorted(cores)


def test_set_holds_an_axis_and_the_table_is_printed(cli, grid):
    done = cli("sweep", grid, "--set", "nic.rx_usecs=7")
    assert [line.split()[:2] for line in done.stdout.splitlines()[2:]] == [
        ["50kpps", "7"],
        ["400kpps", "7"],
    ]


def test_warnings_are_kept_and_formulas_stay_text(workdir):
    with SweepTable(["variant"]) as table:
        table.add(Outcome({"variant": "=1+1"}, {"loss_pct": 0.0, "warnings": ["a", "b"]}, None))
        table.write(Path("out.csv"))
        assert table.warnings == {"a": 1, "b": 1}
    assert read_rows("out.csv") == [
        {"variant": "'=1+1", "loss_pct": "0.0", "format": "1", "warnings": "a | b", "error": ""}
    ]


def test_workers_draw_on_their_items_only_as_needed():
    items = iter(range(100_000))
    with Workers(2) as workers:
        outcomes = workers.map(str, items)
        assert [next(outcomes) for _ in range(3)] == ["0", "1", "2"]
    assert next(items) < 100


def test_progress_counts_the_points(sink):
    calls = []
    nicsim.sweep(sink, {"seed": [1, 2, 3]}, progress=lambda *call: calls.append(call))
    assert calls == [(1, 3), (2, 3), (3, 3)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"axes": {"nic.rx_usec": [1]}}, "nic.rx_usecs"),
        ({"axes": {"traffic.rate": "1Mpps"}}, "needs a list"),
        ({"axes": {"seed": []}}, "needs a list"),
        ({"axes": {"seed": range(4000), "nic.rx_usecs": range(4000)}}, "more than the limit"),
        ({"axes": {"seed": [1]}, "points": [{"seed": 1}]}, "not both"),
        ({"points": {"seed": [1]}}, "a list of dicts"),
        ({"jobs": 0}, "allowed: 1 to"),
    ],
)
def test_bad_arguments_are_refused(sink, arguments, message):
    with pytest.raises(nicsim.InputError, match=message):
        nicsim.sweep(sink, **arguments)
