"""Simulation, controllers and series, from Python and from the command."""

import json
import pickle
import runpy
from pathlib import Path

import pandas as pd
import pytest
from random_scenarios import random_scenario
from swept_scenarios import ROOT

import nicsim
from nicsim import InputError, Scenario, Simulation

EXAMPLES = ROOT / "docs/examples"
PLUGIN = """
import nicsim

class Hold(nicsim.Controller):
    def __init__(self, usecs: float = 100):
        self.usecs = usecs

    def update(self, sample):
        return {"nic.rx_usecs": self.usecs}

POLICIES = {"hold": Hold}
"""


@pytest.mark.parametrize("seed", range(12))
def test_a_run_that_is_stepped_and_sampled_gives_the_same_bytes(seed):
    scenario = random_scenario(seed).with_({"duration": "3ms", "warmup": "1ms"})
    simulation = Simulation(scenario)
    for step in ("1ns", "333us", "1.7ms"):
        simulation.advance(step)
        simulation.sample().flat()
    whole = json.dumps(nicsim.run(scenario).to_dict())
    assert json.dumps(simulation.result().to_dict()) == whole
    assert json.dumps(nicsim.run(scenario, every="70us").to_dict()) == whole


def test_a_sample_covers_the_time_since_the_last(sink):
    simulation = Simulation(sink)
    simulation.advance("1ms")
    first = simulation.sample()
    simulation.set({"traffic.rate": "200kpps", "nic.rx_usecs": 30})
    simulation.advance("1ms")
    second = simulation.sample()
    assert first["offered_pps"] == pytest.approx(100_000, abs=1000)
    assert second["offered_pps"] == pytest.approx(200_000, abs=2000)
    assert second["queues"][0]["rx_usecs"] == second["queues.0.rx_usecs"] == 30
    assert simulation.time_s == second["time_s"] == 0.002
    assert pickle.loads(pickle.dumps(second)) == second


def test_advancing_stops_at_the_end(sink):
    simulation = Simulation(sink)
    simulation.advance("1h")
    assert simulation.done
    assert simulation.time_s == 0.0022
    with pytest.raises(InputError, match="longer duration"):
        simulation.advance("1us")


@pytest.mark.parametrize("time", [5, "5", "-1ms", "soon", None, "auto", "5Gbit/s"])
def test_a_time_needs_its_unit(sink, time):
    with pytest.raises(InputError, match=r'advance: .* write it as "5ms"'):
        Simulation(sink).advance(time)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"cpu.cores": 4}, "cpu.cores: cannot change"),
        ({"kernel.rmem_default": 1000}, "app.so_rcvbuf"),
        ({"nic.rx_usec": 1}, "rx_usecs"),
        ("nic.rx_usecs=1", "give a dict"),
    ],
)
def test_what_cannot_be_set_is_refused_by_name(sink, settings, words):
    simulation = Simulation(sink)
    with pytest.raises(InputError, match=words):
        simulation.set(settings)
    assert simulation.result() == nicsim.run(sink)


def test_sweep_and_tune_take_a_controllers_parameters(sink):
    Path("hold.py").write_text(PLUGIN)
    held = sink.with_plugin("hold.py").with_({"control.policy": "hold", "control.period": "50us"})
    table = nicsim.sweep(held, {"policy.hold.usecs": [10, 200]})
    assert table["irqs_per_s"][0] > 5 * table["irqs_per_s"][1]
    tuning = nicsim.tune(
        held, "p99", only="policy.hold.usecs", vary={"policy.hold.usecs": [0, 100, 300]}
    )
    assert tuning.changes["policy.hold.usecs"] == 0


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("return 5", "must return None or a dict"),
        ("return sample['nope']", "no figure 'nope'"),
        ("return {'seed': 2}", "seed: cannot change"),
    ],
)
def test_a_controllers_fault_is_named(sink, body, words):
    Path("bad.py").write_text(PLUGIN.replace('return {"nic.rx_usecs": self.usecs}', body))
    with pytest.raises(InputError, match=f"hold.*{words}"):
        nicsim.run(sink.with_plugin("bad.py").with_({"control.policy": "hold"}))


@pytest.mark.parametrize("name", ["series.csv", "series.parquet"])
def test_a_series_is_written_and_reported(cli, name):
    done = cli("run", "sink.toml", "--series", name, "--every", "0.5ms", "--json")
    series = pd.read_csv(name) if name.endswith("csv") else pd.read_parquet(name)
    assert series.columns[0] == "time_s"
    assert series["time_s"].tolist() == pytest.approx([0.0005, 0.001, 0.0015, 0.002, 0.0022])
    assert series["packets.delivered"].sum() == json.loads(done.stdout)["packets"]["delivered"]
    assert cli("report", name, "-o", "r.html").returncode == 0
    assert "5 intervals cover 2.2" in Path("r.html").read_text()


def test_a_series_from_a_spreadsheet_gives_the_same_report(sink):
    series = nicsim.run(sink, every="500us").series
    series.to_csv("clean.csv", index=False)
    series[::-1].rename(columns=str.upper).to_csv("saved.csv", index=False, sep=";", decimal=",")
    for name in ("clean", "saved"):
        nicsim.report(f"{name}.csv", output=f"{name}.html", names=["series"])
    assert Path("saved.html").read_bytes() == Path("clean.html").read_bytes()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--every", "1ms"], "needs --series"),
        (["--series", "s.txt"], ".csv or .parquet"),
        (["--series", "s.csv", "--every", "0"], "longer than zero"),
        (["--series", "s.csv", "--every", "1ns"], "choose a longer one"),
    ],
)
def test_a_bad_series_is_refused(cli, options, words):
    done = cli("run", "sink.toml", *options)
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr
    assert not Path("s.csv").exists()


@pytest.mark.parametrize(
    "load",
    [{"traffic.stop": "1ms"}, {"event": [{"at": "1ms", "set": {"traffic.rate": "1kpps"}}]}],
)
def test_a_search_refuses_a_load_that_changes(load):
    with pytest.raises(InputError, match="needs it steady"):
        nicsim.capacity(Scenario.from_dict(load))


def example(name):
    assert len((EXAMPLES / name).read_text().splitlines()) < 40
    return runpy.run_path(str(EXAMPLES / name))


def test_the_rebalancer_cuts_the_tail():
    names = example("rebalance_rss.py")
    assert names["steered"]["latency_us.p99"] < names["fixed"]["latency_us.p99"] / 4
    assert names["steered"]["loss_pct"] == 0


def test_the_allocator_lends_idle_cores_and_takes_them_back():
    names = example("lend_cores.py")
    lent = [cores for _, _, cores in names["history"]]
    assert (lent[10], lent[50], lent[-1]) == (4, 1, 3)
    assert names["batch_cores"] > 2
    assert names["result"]["loss_pct"] == 0


def test_adaptive_moderation_follows_a_step():
    low, high, after = example("moderation_step.py")["phases"]["queues.0.rx_usecs"].median()
    assert high > 2 * max(low, after)
