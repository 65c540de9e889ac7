"""`duration = "auto"` through all that reads a duration. tests/model has the rule itself."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nicsim
from nicsim.core.auto_duration import with_fixed_duration

DURATION, PRECISION = "auto.duration_s", "auto.precision_pct"


@pytest.fixture
def auto(sink):
    return sink.with_({"duration": "auto", "precision": "10%", "traffic.pattern": "poisson"})


def test_the_fixed_scenario_gives_the_same_figures(auto):
    found = nicsim.run(auto).flat()
    assert 0 < found.pop(PRECISION) <= 10
    fixed = with_fixed_duration(auto, nicsim.run)
    assert fixed.quantity("duration").number == found.pop(DURATION)
    assert nicsim.run(fixed).flat() == found


def test_a_given_duration_is_left_alone(sink):
    assert with_fixed_duration(sink, lambda _: pytest.fail("it needs no run")) is sink
    assert "auto" not in nicsim.run(sink)


def test_observers_end_with_the_run_and_change_nothing(auto):
    shares = []
    result = nicsim.run(
        auto,
        every="7ms",
        records=True,
        trace="trace.json",
        trace_window="255ms..10s",
        progress=lambda done, _: shares.append(done),
    )
    assert result == nicsim.run(auto)
    end_s = result[DURATION] + 200e-6
    assert result.series["time_s"].iloc[-1] == pytest.approx(end_s)
    assert result.series["packets.delivered"].sum() == result["packets.delivered"]
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert max(event.get("ts", 0) for event in events) == pytest.approx(1e6 * end_s, abs=100)
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_a_trace_after_the_end_is_refused(auto):
    with pytest.raises(nicsim.InputError, match=r"before the run does at \d+us"):
        nicsim.run(auto, trace="trace.json", trace_window="100s..101s")


def test_a_simulation_finds_the_same_end(auto):
    simulation = nicsim.Simulation(auto)
    while not simulation.done:
        simulation.advance("30ms")
    assert simulation.result() == nicsim.Simulation(auto).result() == nicsim.run(auto)


def test_arrivals_are_replayed_to_their_end(sink):
    scenario = sink.with_({"duration": "auto", "warmup": 0})
    result = nicsim.run(scenario.with_arrivals(np.arange(1, 501) * 1000))
    assert result["packets.delivered"] == 500
    assert result[DURATION] == pytest.approx(0.5, rel=0.01)


def test_the_command_and_the_report_say_what_it_reached(cli):
    options = ("sink.toml", "--set", "duration=auto", "--set", "traffic.pattern=poisson")
    assert "The run measured 256.0 ms" in cli("run", *options).stdout
    Path("run.json").write_text(cli("run", *options, "--json").stdout)
    assert "duration=auto" in json.loads(Path("run.json").read_text())["settings"]
    assert cli("report", "run.json", "-o", "run.html").returncode == 0
    assert "The run measured 256.0 ms" in Path("run.html").read_text()


def test_a_sweep_mixes_durations_and_is_read_back(cli):
    varied = (
        "--set",
        "traffic.pattern=poisson",
        "--vary",
        "duration=2ms,auto",
        "--replicates",
        "2",
    )
    assert cli("sweep", "sink.toml", *varied, "-o", "out.csv").returncode == 0
    assert pd.read_csv("out.csv")[DURATION].fillna(0).tolist() == [0, 0.256]
    assert cli("report", "out.csv", "-o", "out.html").returncode == 0
    validation = cli("validate", "sink.toml", "out.csv", "--json")
    assert validation.returncode == 0
    assert DURATION not in validation.stdout


def test_the_export_times_its_own_rounds(cli):
    options = ("export", "simgrid", "sink.toml", "--profile", "ideal", "--hosts", "2", "-o")
    assert cli(*options, "plain.xml").returncode == 0
    assert cli(*options, "auto.xml", "--set", "duration=auto").returncode == 0
    assert Path("auto.xml").read_text() == Path("plain.xml").read_text()


def test_every_fit_of_an_interval_runs_as_long(auto):
    wanted = {"interval": ["latency_us.p50", "packets.offered"]}
    found = nicsim.run(auto, **wanted)
    assert (
        found["interval"] == nicsim.run(with_fixed_duration(auto, nicsim.run), **wanted)["interval"]
    )


def test_capacity_finds_what_a_given_duration_does(auto):
    slow = auto.with_({"app.work": "50us", "link.speed": "100Mbit/s"})
    found = nicsim.capacity(slow, precision=2)
    given = nicsim.capacity(slow.with_({"duration": "1s", "precision": "auto"}), precision=2)
    assert found.rate_pps == pytest.approx(given.rate_pps, rel=0.06)
    assert found.result["packets.offered"] >= 0.1 * found.rate_pps
    assert not [text for text in found.to_dict()["warnings"] if "precision" in text]


def test_capacity_waits_for_a_slow_service(auto):
    slow = auto.with_({"app.work": "300ms", "traffic.rate": "1pps", "traffic.pattern": "constant"})
    assert nicsim.capacity(slow, precision=2).rate_pps == pytest.approx(1 / 0.3, rel=0.05)


def test_size_confirms_in_a_longer_run(auto):
    found = nicsim.size(auto.with_({"app.work": "50us", "traffic.rate": "10kpps"}))
    assert found.cores == 1
    assert found.result["packets.offered"] > 4.5 * nicsim.run(found.scenario)["packets.offered"]


def test_tune_gives_every_trial_the_same_length(auto):
    slow = auto.with_({"nic.rx_usecs": 100, "traffic.rate": "20kpps"})
    options = {"goals": "p99", "only": "nic.rx_usecs"}
    found = nicsim.tune(slow, **options)
    given = nicsim.tune(with_fixed_duration(slow, nicsim.run), **options)
    assert found.changes
    assert found.to_dict() == given.to_dict()


def test_a_fit_meets_its_row(auto):
    light = auto.with_({"traffic.rate": "10kpps", "app.kind": "echo"})
    measured = nicsim.run(light.with_({"app.work": "30us"}))["latency_us.p50"]
    rows = [{"latency_us.p50": measured}]
    fit = nicsim.calibrate(light, rows, fit={"app.work": {"prior": "8us"}})
    assert nicsim.run(light)["latency_us.p50"] < 0.7 * measured
    assert nicsim.run(fit.scenario)["latency_us.p50"] == pytest.approx(measured, rel=0.05)
