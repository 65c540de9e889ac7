"""The promises of docs/compatibility.md, held against files that earlier releases saved."""

import inspect
import json
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer

import nicsim
from nicsim import InputError, Scenario, formats, keys
from nicsim.cli.commands import build_app
from nicsim.diagnosing import Diagnosis
from nicsim.importing import Imported
from nicsim.tables import read_table
from nicsim.tuning import Capacity, Tuning
from nicsim_calibration import Calibration, Validation
from nicsim_calibration.fit.workloads import Workload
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
    rows = read_measurements("sweep.csv", scenario)
    return FitJournal(Path("fit-journal.jsonl"), [Workload(scenario, rows, {})])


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
    assert stored.calibrated[:3] == (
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


def test_a_fit_adds_to_a_stored_journal_and_has_it_to_itself(stored):
    with closing(fit_journal(stored)) as journal:
        journal.add({"costs.irq": "1us"}, np.array([0.125]))
        with pytest.raises(InputError, match="another fit is writing"):
            fit_journal(stored)
    with closing(fit_journal(stored)) as journal:
        found = [list(journal.find({"costs.irq": cost})) for cost in ("900ns", "1us")]
    assert found == [[0.25, -0.5], [0.125]]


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


# docs/compatibility.md leaves these out of the promise.
NOT_PUBLIC = {"Scenario.calibrated", "Scenario.snapshot", "Scenario.with_calibrated"}
# Of what the functions return, only what the manual names is promised.
DOCUMENTED = {
    Calibration: "parameters save scenario to_dict",
    Capacity: "rate_pps result to_dict trials",
    Diagnosis: "save scenario to_dict",
    Imported: "notes readings save scenario table to_dict",
    Tuning: "changes findings scenario steps to_dict tradeoffs",
    Validation: "figures to_dict",
}


def members_of(kind):
    return {name for name in (*vars(kind), *inspect.get_annotations(kind)) if name[0] != "_"}


def described(parameter, place):
    """All that a caller may rely on, so that a change to any of it changes the line."""
    text = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")
    text += parameter.name
    if parameter.default is not parameter.empty:
        text += f"={parameter.default!r}"
    return f"({text})" + ("" if parameter.kind is parameter.KEYWORD_ONLY else f" at {place}")


def python_names(name, thing):
    if name in NOT_PUBLIC:
        return
    yield f"python {name}"
    if inspect.isfunction(thing) or inspect.ismethod(thing):
        parameters = [p for p in inspect.signature(thing).parameters.values() if p.name != "self"]
        for place, each in enumerate(parameters):
            yield f"python {name}{described(each, place)}"
    elif inspect.isclass(thing):
        for member in members_of(thing):
            yield from python_names(f"{name}.{member}", getattr(thing, member, None))


def command_names(name, command):
    yield f"command {name}"
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        traits = {"required": each.required, "repeated": each.multiple or each.nargs == -1}
        if each in arguments:
            spellings = [f"argument {arguments.index(each)}"]
        else:
            spellings = each.opts + each.secondary_opts
            traits["switch"] = each.is_flag
        traits[f"default {each.default}"] = each.default not in (None, False) and not each.required
        for spelling in spellings:
            yield ", ".join([f"command {name} {spelling}", *(t for t in traits if traits[t])])
    for inner, each in getattr(command, "commands", {}).items():
        yield from command_names(f"{name} {inner}", each)


def interface():
    for name in nicsim.__all__:
        yield from python_names(name, getattr(nicsim, name))
    for returned, members in DOCUMENTED.items():
        for member in set(members.split()) & members_of(returned):
            yield from python_names(
                f"{returned.__name__}.{member}", getattr(returned, member, None)
            )
    yield from command_names("nicsim", typer.main.get_command(build_app()))


def key_names():
    for parameter in nicsim.parameters():
        yield f"key {parameter.key}"
        yield from (f"key {parameter.key} = {choice}" for choice in parameter.choices)
    yield from (f"result {key}" for key in keys.result_sample())
    automatic = nicsim.run(Scenario.from_dict({"duration": "auto", "traffic.count": 1}))
    yield from (f"result {key}" for key in automatic)


def promised(name):
    return set((STORED / name).read_text().splitlines())


def test_no_signature_or_flag_has_gone_or_changed():
    assert "command nicsim run --set, repeated" in promised("interface.txt")
    assert sorted(promised("interface.txt") - set(interface())) == []


def test_every_signature_and_flag_is_listed():
    """So that none becomes a promise by accident."""
    assert sorted(set(interface()) - promised("interface.txt")) == []


def test_no_key_has_gone():
    assert "key nic.rx_usecs" in promised("public.txt")
    assert promised("public.txt") - set(key_names()) == set()
