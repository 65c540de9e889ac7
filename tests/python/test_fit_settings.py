"""The scenario's own settings for a fit, and resuming one."""

import json
import time
import tomllib
from pathlib import Path

import pytest

import nicsim

START = 'format = 1\nbase = "ideal"\n[costs]\nirq = "1us"\nrecv = "2us"\n'


@pytest.fixture
def host(workdir):
    """Writes `host.toml` with these lines in its [fit] table, and `rows.csv` to fit it to."""
    Path("start.toml").write_text(START)
    truth = nicsim.Scenario.load("sink.toml", "start.toml").with_({"costs.recv": "3us"})
    rows = nicsim.sweep(truth, {"nic.rx_usecs": [0, 2, 4, 6]}, jobs=1)
    rows[["nic.rx_usecs", "latency_us.mean", "cpu_busy_pct", "irqs_per_s"]].to_csv("rows.csv")

    def write(lines=""):
        sink = Path("sink.toml").read_text()
        text = f'profile = "start.toml"\n{sink}[fit]\n"costs.recv" = {{}}\n{lines}'
        Path("host.toml").write_text(text)
        return "host.toml"

    return write


def test_the_scenario_holds_the_settings_and_options_override_them(host):
    scenario = host(
        "search = { evaluations = 12, noise = 5, seed = 7, ensemble = 3 }\n"
        'figures = { "latency_us.mean" = 1, cpu_busy_pct = 0.5, loss_pct = 1 }'
    )
    record = tomllib.loads(nicsim.calibrate(scenario, "rows.csv", seed=0).profile)["calibration"]
    assert (record["evaluations"], record["noise_pct"], record["seed"]) == (12, 5, 0)
    assert record["figures"] == ["latency_us.mean", "cpu_busy_pct"]
    assert len(record["ensemble"]["costs.recv"]) == 1 + 3


@pytest.mark.parametrize(
    ("heavy", "light"), [("latency_us.mean", "cpu_busy_pct"), ("cpu_busy_pct", "latency_us.mean")]
)
def test_weights_decide_between_figures_that_disagree(host, heavy, light):
    scenario = host(f'figures = {{ "{heavy}" = 1, "{light}" = 0.05 }}')
    rows = nicsim.sweep(nicsim.Scenario.load(scenario), {"nic.rx_usecs": [0, 2, 4]})
    rows["cpu_busy_pct"] *= 1.2
    errors = nicsim.calibrate(scenario, rows, evaluations=20).validation.figures
    assert errors[heavy].max_pct < 1
    assert errors[light].median_pct > 10


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("search = { evaluation = 5 }", "did you mean 'evaluations'"),
        ("search = { evaluations = 2.5 }", "a whole number from 1"),
        ('search = { noise = "low" }', "noise: 'low'"),
        ("figures = { irq_per_s = 1 }", "did you mean 'irqs_per_s'"),
        ("figures = { irqs_per_s = 0 }", "irqs_per_s: 0 is out of range"),
    ],
)
def test_a_bad_setting_is_refused(cli, host, line, message):
    done = cli("calibrate", host(line), "rows.csv", "-o", "p.toml")
    assert done.returncode == 2
    assert message in done.stderr


@pytest.mark.slow
def test_a_killed_fit_resumes_to_the_same_bytes(cli, spawn, host):
    arguments = ("calibrate", host('"costs.irq" = {}'), "rows.csv", "--set", "duration=10ms", "-j1")
    whole = cli(*arguments, "-o", "whole.toml")

    journal = Path("cut.toml.journal")
    process = spawn(*arguments, "-o", "cut.toml")
    while not journal.exists() or len(journal.read_text().splitlines()) < 6:
        assert process.poll() is None
        time.sleep(0.002)
    process.kill()
    process.wait()
    assert not Path("cut.toml").exists()
    journal.write_bytes(journal.read_bytes()[:-9])  # As if the last write had been cut short.

    resumed = cli(*arguments, "-o", "cut.toml")
    assert "came from an interrupted fit" in resumed.stderr
    assert resumed.stdout == whole.stdout
    assert Path("cut.toml").read_bytes() == Path("whole.toml").read_bytes()
    assert not journal.exists()


def test_a_journal_serves_only_the_inputs_that_made_it(host):
    scenario = nicsim.Scenario.load(host())

    def resumed(scenario, rows="rows.csv"):
        return nicsim.calibrate(scenario, rows, evaluations=8, checkpoint="j").resumed

    assert resumed(scenario) == 0
    assert resumed(scenario) == len(
        [json.loads(line) for line in Path("j").read_text().splitlines()[1:]]
    )
    assert resumed(scenario.with_({"seed": 5})) == 0
    Path("rows.csv").write_text("nic.rx_usecs,latency_us.mean\n0,5\n")
    assert resumed(scenario) == 0
