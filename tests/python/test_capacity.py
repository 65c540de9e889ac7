"""The highest rate within limits, against hosts whose capacity can be worked out by hand."""

import json
from pathlib import Path

import pytest

import nicsim

# Nothing but the app's 10 us a message costs any time, so it can take 100,000 a second.
WORKER = 'profile = "ideal"\nduration = "20ms"\nwarmup = "2ms"\napp.work = "10us"\n'


@pytest.fixture
def worker(workdir):
    Path("worker.toml").write_text(WORKER)
    return nicsim.Scenario.load("worker.toml")


@pytest.mark.parametrize("settings", [{}, {"kernel.rmem_default": "1GiB"}], ids=["small", "huge"])
def test_no_buffer_hides_an_overload(worker, settings):
    found = nicsim.capacity(worker.with_(settings))
    assert found.rate_pps == pytest.approx(100_000, rel=0.01)
    assert found.result == nicsim.run(worker.with_(settings | {"traffic.rate": found.rate_pps}))


def test_allowed_loss_raises_the_rate(worker):
    assert nicsim.capacity(worker, loss="20%").rate_pps == pytest.approx(125_000, rel=0.02)


def test_a_latency_limit_follows_queueing_theory(worker):
    # In M/D/1 the mean wait equals half the service time at half load.
    poisson = worker.with_({"traffic.pattern": "poisson", "duration": "200ms", "link.speed": 1000})
    found = nicsim.capacity(poisson, limits={"mean": "5us"})
    assert found.rate_pps == pytest.approx(50_000, rel=0.06)
    assert found.limited_by.startswith("mean is 5.")


def test_a_fast_host_is_limited_by_its_link(worker):
    found = nicsim.capacity(worker.with_({"app.work": 0, "traffic.frame": 1230}))
    assert (found.rate_pps, found.limited_by) == (pytest.approx(1e6, 1e-3), "the link is full")


def test_one_stream_is_searched_beside_the_others(workdir):
    streams = '[[traffic]]\nname = "a"\nrate = "30kpps"\n[[traffic]]\nname = "b"\n'
    scenario = nicsim.Scenario.parse(WORKER + streams)
    assert nicsim.capacity(scenario, stream="b").rate_pps == pytest.approx(70_000, rel=0.02)
    with pytest.raises(nicsim.InputError, match="it has a, b"):
        nicsim.capacity(scenario)


def test_the_command_prints_the_highest_passing_run(cli, worker):
    done = cli("capacity", "worker.toml", "--loss", "0.1%", "--p99", "50us", "--json")
    figures = json.loads(done.stdout)
    assert figures == nicsim.capacity(worker, 0.1, 50).to_dict()
    assert figures["latency_us"]["p99"] <= 50 < figures["offered_pps"] / 1900
    assert cli("capacity", "worker.toml").stdout.startswith("Capacity: ")


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--p99", "1ns"], 1, "no rate passes"),
        (["--p99", "soon"], 2, "not a number"),
        (["--loss", "101%"], 2, "out of range"),
        (["--limit", "cpus=5"], 2, "did you mean 'cpu'"),
        (["--precision", "0"], 2, "too fine"),
    ],
)
def test_failures(cli, options, status, message):
    done = cli("capacity", "sink.toml", *options)
    assert (done.returncode, done.stdout, message in done.stderr) == (status, "", True)


def test_a_failure_at_the_scenarios_own_lower_rate_is_noted():
    bursts = nicsim.Scenario.parse(
        'duration = "20ms"\nnic = { rx_usecs = 100, driver = "ixgbe" }\n'
        '[traffic]\npattern = "burst"\nburst = 400\npayload = 1400\n'
        'rate = "100kpps"'
    )
    found = nicsim.capacity(bursts)
    assert found.rate_pps > 500_000
    assert "a lower rate fails: at the scenario's own 100,000" in found.warnings[0]
    assert nicsim.capacity(bursts.with_({"traffic.burst": 4})).warnings == []
