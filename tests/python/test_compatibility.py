"""The promises of docs/compatibility.md, held against files that earlier releases saved."""

import inspect
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import typer

import nicsim
from nicsim import InputError, Scenario, formats, keys
from nicsim.cli import app
from nicsim.tables import read_table
from nicsim_calibration.journal import Journal as FitJournal
from nicsim_calibration.measurements import read_measurements
from nicsim_calibration.profile_file import read_provenance
from nicsim_calibration.traces import read_trace

ROOT = Path(__file__).parents[2]
STORED = ROOT / "tests/compatibility"
P50 = [50.724863, 25.559039, 36.874922]


@pytest.fixture
def stored(workdir, monkeypatch):
    """The samples in the working directory, and the scenario among them."""
    shutil.copytree(STORED / "format-1", workdir, dirs_exist_ok=True)
    for module in ("nicsim.journal", "nicsim_calibration.journal"):
        monkeypatch.setattr(f"{module}.identity", lambda *_: "sample")
        monkeypatch.setattr(f"{module}.settings_identity", lambda rows, *_: repr(list(rows)))
    return Scenario.load("scenario.toml")


def fit_journal(scenario):
    return FitJournal(Path("fit-journal.jsonl"), scenario, read_measurements("sweep.csv", scenario))


def test_the_scenario_and_its_profile(stored):
    wanted = {
        "seed": 7,
        "nic.eth0.rx_ring": 512,
        "nic.rx_frames": 16,
        "nic.tx_usecs": 30,
        "app.cpus": [1],
        "traffic.frame": [[64, 7], [1518, 1]],
        "costs.irq": "900ns",
    }
    assert {key: stored.value(key) for key in wanted} == wanted
    assert stored.fit_options == {"costs.irq": {"within": 4}}
    assert stored.calibrated == (
        {"nic.rx_usecs": {"min": 0, "max": 40}, "app.wait": ["epoll"]},
        {"latency_us.p50": (4.8, 9.5)},
        {"costs.irq": ["900ns", "850ns", "990ns"]},
    )
    assert read_provenance(stored).priors["costs.irq"].value == "1us"
    table = nicsim.sweep(stored, interval=True)
    assert list(table["nic.rx_usecs"]) == [0, 20, 40]
    assert (table["interval.latency_us.p50.low"] < table["latency_us.p50"]).all()


@pytest.mark.parametrize("name", ["sweep.csv", "sweep.parquet"])
def test_a_sweep(stored, name):
    table = read_table(name, stored)
    assert [row.settings for row in table.rows] == [{"nic.rx_usecs": n} for n in (0, 20, 40)]
    assert [row.measured["latency_us.p50"] for row in table.rows] == P50
    numbers = pd.read_csv("sweep.csv").select_dtypes("number")
    figures = numbers.drop(columns=["nic.rx_usecs", "format"]).dropna(axis="columns")
    assert [pytest.approx(row.measured) for row in table.rows] == figures.to_dict("records")


def test_the_journals(stored):
    table = nicsim.sweep(stored, checkpoint="sweep-journal.jsonl")
    # No run could give this figure, so it came from the journal.
    assert table["latency_us.max"][0] == 123456.5
    assert list(fit_journal(stored).find({"costs.irq": "900ns"})) == [0.25, -0.5]


def test_the_trace(stored):
    trace = read_trace("trace")
    assert [series.trial.name for series in trace.series] == ["syscall", "drain", "flood"]
    assert trace.series[2].median("reflector.latency_ns.p50") == 6753
    assert trace.is_veth
    assert len(trace.skipped) == 1


@pytest.mark.parametrize("name", ["run.json", "validate.json", "sweep.csv", "sweep.parquet"])
def test_a_report_of_a_saved_result(stored, cli, name):
    assert cli("report", name, "-o", "report.html").returncode == 0
    assert "latency" in Path("report.html").read_text()


NEWER = {
    "scenario.toml": (
        "format = 1",
        "format = 2\nnovel = 1",
        lambda _: Scenario.load("scenario.toml"),
    ),
    "profile.toml": (
        "format = 1",
        "format = 2\nnovel = 1",
        lambda _: Scenario.load("scenario.toml"),
    ),
    "trace/trace.jsonl": ('"format":1', '"format":2', lambda _: read_trace("trace")),
    "run.json": (
        '"format": 1',
        '"format": 2',
        lambda _: nicsim.report("run.json", output="r.html"),
    ),
    "validate.json": (
        '"format": 1',
        '"format": 2',
        lambda _: nicsim.report("validate.json", output="r.html"),
    ),
    "fit-journal.jsonl": ('fit", 1', 'fit", 2', fit_journal),
    "sweep-journal.jsonl": (
        'sweep", 1',
        'sweep", 2',
        lambda scenario: nicsim.sweep(scenario, checkpoint="sweep-journal.jsonl"),
    ),
}


@pytest.mark.parametrize("name", NEWER)
def test_a_newer_format_is_refused_and_left_alone(stored, name):
    old, new, read = NEWER[name]
    Path(name).write_text(text := Path(name).read_text().replace(old, new))
    with pytest.raises(InputError, match=f"{name}.*format.* 2.*reads (up to )?format 1"):
        read(stored)
    assert Path(name).read_text() == text


@pytest.mark.parametrize("name", ["newer.csv", "newer.parquet"])
def test_a_newer_table_is_refused_for_its_format_and_not_for_its_columns(stored, name):
    frame = pd.read_parquet("sweep.parquet").assign(format=2, novel=1)
    frame.to_csv(name, index=False) if name.endswith("csv") else frame.to_parquet(name)
    for read in (lambda: read_table(name, stored), lambda: nicsim.report(name, output="r.html")):
        with pytest.raises(InputError, match="has format 2, and this release reads up to format 1"):
            read()


def test_what_is_saved_now_carries_its_format(cli):
    assert json.loads(cli("run", "sink.toml", "--json").stdout)["format"] == formats.RESULT
    cli("sweep", "sink.toml", "--vary", "nic.rx_usecs=0,-1", "-o", "out.csv")
    assert list(pd.read_csv("out.csv")["format"]) == [formats.TABLE] * 2
    validation = cli("validate", "sink.toml", "out.csv", "--json")
    assert json.loads(validation.stdout)["format"] == formats.RESULT


def python_names(name, thing):
    yield f"python {name}"
    if inspect.isfunction(thing) or inspect.ismethod(thing):
        for place, each in enumerate(inspect.signature(thing).parameters.values()):
            yield f"python {name}({each.name})"
            if each.kind is each.POSITIONAL_OR_KEYWORD:
                yield f"python {name}({each.name}) at {place}"
    elif inspect.isclass(thing):
        for member in vars(thing):
            if not member.startswith("_"):
                yield from python_names(f"{name}.{member}", getattr(thing, member))


def command_names(name, command):
    yield f"command {name}"
    for parameter in command.params:
        yield from (f"command {name} {flag}" for flag in parameter.opts if flag.startswith("-"))
    for inner, each in getattr(command, "commands", {}).items():
        yield from command_names(f"{name} {inner}", each)


def public_names():
    for name in nicsim.__all__:
        yield from python_names(name, getattr(nicsim, name))
    yield from command_names("nicsim", typer.main.get_command(app))
    for parameter in nicsim.parameters():
        yield f"key {parameter.key}"
        yield from (f"key {parameter.key} = {choice}" for choice in parameter.choices)
    yield from (f"result {key}" for key in keys.result_sample())


def test_no_public_name_has_gone():
    promised = set((STORED / "public.txt").read_text().splitlines())
    assert "command nicsim run --set" in promised
    assert promised - set(public_names()) == set()
