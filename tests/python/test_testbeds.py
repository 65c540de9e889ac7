"""The published testbeds against their recorded errors, and the commands that keep the record."""

import json
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

import nicsim
from testbeds.commands import accuracy, refit
from testbeds.scoring import sample_errors
from testbeds.testbed import default_measurements, read_testbeds

CHECKOUT = Path(__file__).resolve().parents[2]
TESTBEDS = read_testbeds(CHECKOUT)


@pytest.mark.parametrize("name", TESTBEDS)
@pytest.mark.slow
def test_errors_are_no_worse_than_recorded(name):
    testbed, measurements = TESTBEDS[name], default_measurements(CHECKOUT)
    if reason := testbed.lacks(measurements):
        pytest.skip(reason)
    assert testbed.recorded.exists(), f"record its errors with scripts/accuracy.py {name}"
    recorded = json.loads(testbed.recorded.read_text())["sample"]
    found = sample_errors(testbed, testbed.tables(measurements))
    assert found.keys() == recorded.keys()
    for figure, errors in recorded.items():
        for statistic, error in errors.items():
            # Any change to the model reshuffles a run's events, which moves its figures a little.
            assert found[figure][statistic] <= 1.2 * error + 1, (figure, statistic)


@pytest.mark.parametrize("name", [name for name in TESTBEDS if not TESTBEDS[name].copyable])
def test_rows_that_may_not_be_copied_are_not_here(name):
    assert not list(TESTBEDS[name].directory.glob("*.csv"))


TARGETS = """\
credit = "Made up."
plot_against = "nic.rx_usecs"
sample = 2

[[score]]
name = "slow"
figure = "latency_us.mean"
without = { "nic.rx_usecs" = 0 }
median = 3
p90 = 5
p90_without = { "nic.rx_usecs" = "0.03ms" }

[[score]]
name = "prompt"
figure = "latency_us.mean"
where = { "nic.rx_usecs" = 0 }
factor = 1.5

[misses]
prompt = "It was halved on purpose."
"""


@pytest.fixture
def bed(workdir):
    """A checkout whose testbed `toy` has known errors, and its tables in `tables`."""
    bed, tables = workdir / "calibration/testbeds/toy", workdir / "tables/toy"
    bed.mkdir(parents=True)
    tables.mkdir(parents=True)
    (bed / "targets.toml").write_text(TARGETS)
    fit = '[fit]\n"costs.irq" = {}\nsearch = { evaluations = 6, ensemble = 2 }\n'
    (bed / "scenario.toml").write_text(
        f'profile = "profile.toml"\n{Path("sink.toml").read_text()}{fit}'
    )
    (bed / "profile.toml").write_text("")
    rows = nicsim.sweep(bed / "scenario.toml", {"nic.rx_usecs": [0, 10, 20, 30]})
    rows = rows[["nic.rx_usecs", "latency_us.mean", "irqs_per_s"]]
    rows.to_csv(tables / "fit.csv", index=False)
    rows["latency_us.mean"] /= [0.5, 1.01, 1.02, 1.4]
    rows.to_csv(tables / "check.csv", index=False)
    return bed


def test_the_page_scores_each_selection_and_shows_no_row(bed, workdir, capsys):
    (bed.parent / "later").mkdir()
    (bed.parent / "later/targets.toml").write_text(TARGETS)
    accuracy(workdir, ["--measurements", "tables"])
    page, plot = Path("docs/accuracy.md").read_text(), Path("docs/accuracy/toy.svg").read_text()
    printed = capsys.readouterr().out
    assert re.search(r"\| slow \| 3 \| 2.0 / 1.9 \| 3 / 5 \|.*\| yes \|", printed)
    assert "toy, prompt: a factor of 2.00 against a factor of 1.5. It was halved" in printed
    assert "| `irqs_per_s` | 4 | 0.0 / 0.0 |" in printed
    assert "| slow | 3 | 2.0 / 1.9 |" in page
    assert "| prompt | 1 | a factor of 2.00 |" in page
    assert "**toy, prompt.** It was halved" in page
    assert "`later` is not scored" in page
    assert "check.csv" not in page
    assert len(ElementTree.fromstring(plot).findall("{*}circle[@class='model']")) == 8 + 1
    recorded = json.loads((bed / "errors.json").read_text())["sample"]
    assert recorded == sample_errors(read_testbeds(workdir)["toy"], workdir / "tables/toy")
    assert recorded["latency_us.mean"]["median_pct"] == 45

    accuracy(workdir, ["--measurements", "tables"])
    assert Path("docs/accuracy.md").read_text() == page
    assert Path("docs/accuracy/toy.svg").read_text() == plot


def test_the_page_is_kept_when_tables_are_absent(bed, workdir, capsys):
    (bed.parent / "private").mkdir()
    for file in bed.iterdir():
        (bed.parent / "private" / file.name).write_bytes(file.read_bytes())
    accuracy(workdir, ["--measurements", "tables"])
    assert "skipped private: its tables are not in" in capsys.readouterr().err
    assert not Path("docs").exists()


@pytest.mark.slow
def test_refit_gives_the_page_its_intervals(bed, workdir, monkeypatch):
    (bed / "facts.toml").write_text("")
    monkeypatch.setattr("os.execv", lambda _, command: subprocess.run(command, check=True))
    refit(workdir, ["toy", "--measurements", "tables", "--jobs", "1"])
    accuracy(workdir, ["--measurements", "tables"])
    assert "| 6 of 8 |" in Path("docs/accuracy.md").read_text()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("median", "medain", "did you mean 'median'"),
        ("prompt =", "promt =", "did you mean 'prompt'"),
        ("p90 = 5", 'p90 = "5"', "wrong type"),
        ('"0.03ms"', "31", "matches no check row"),
        ("latency_us.mean", "latency_us.p50", "no check row has latency_us.p50"),
    ],
)
def test_bad_targets_are_refused(bed, workdir, old, new, message):
    (bed / "targets.toml").write_text(TARGETS.replace(old, new))
    with pytest.raises(nicsim.InputError, match=message):
        accuracy(workdir, ["--measurements", "tables"])


@pytest.mark.parametrize("script", ["accuracy.py", "refit"])
@pytest.mark.slow
def test_the_scripts_refuse_an_unknown_testbed(script):
    command = [sys.executable, CHECKOUT / "scripts" / script, "bql-e100"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert "did you mean 'bql-e1000'" in done.stderr
