"""The highest rate within limits, against hosts whose capacity can be worked out by hand."""

import json
from pathlib import Path

import capacity_campaign
import pytest
from random_scenarios import random_scenario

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


def test_a_limit_on_a_count_is_for_the_scenarios_own_duration(worker):
    found = nicsim.capacity(worker, limits={"packets.delivered": 1100})
    assert found.rate_pps == pytest.approx(1100 / 0.022, rel=0.01)
    light = worker.with_({"traffic.rate": "40kpps"})
    assert nicsim.size(light, limits={"packets.delivered": 1100}).cores == 1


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
    search = figures["capacity"]
    assert search["rate_pps"] == pytest.approx(figures["offered_pps"], rel=1e-3)
    assert search["limits"] == ["loss <= 0.1%", "p99 <= 50 us"]
    above = next(each for each in search["trials"] if each["rate_pps"] > search["rate_pps"])
    assert search["limited_by"] == above["failure"] != ""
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
        'profile = "nominal"\nduration = "20ms"\nnic = { rx_usecs = 100, driver = "ixgbe" }\n'
        '[traffic]\npattern = "burst"\nburst = 400\npayload = 1400\n'
        'rate = "100kpps"'
    )
    found = nicsim.capacity(bursts)
    assert found.rate_pps > 500_000
    assert "a lower rate fails: at the scenario's own 100,000" in found.warnings[0]
    assert nicsim.capacity(bursts.with_({"traffic.burst": 4})).warnings == []


@pytest.mark.parametrize(
    ("text", "delivered"),
    [
        ('duration = "3ms"\nwarmup = "1ms"\npeer.model = "mirror"', 1.34e6),
        (
            'duration = "20ms"\ntraffic.payload = 1000\n'
            'app = { socket = "tcp", work = "10us", so_rcvbuf = "64KiB" }',
            94e3,
        ),
    ],
    ids=["mirror", "tcp"],
)
def test_a_backlog_at_the_sender_fails(text, delivered):
    found = nicsim.capacity(nicsim.Scenario.parse(text).with_profile("nominal"))
    assert found.rate_pps == pytest.approx(delivered, rel=0.02)
    assert found.limited_by.startswith("a backlog keeps growing")


def test_a_sender_on_the_host_is_held_to_what_it_sends(sink):
    source = sink.with_({"nic.driver": "veth", "duration": "5ms"})
    found = nicsim.capacity(source)
    flood = nicsim.run(source.with_({"traffic.rate": "line"}))
    assert found.rate_pps == pytest.approx(flood["delivered_pps"], rel=0.1)


def test_livelock_above_and_idle_states_below_do_not_hide_the_rates_between():
    bursts = nicsim.Scenario.parse(
        'duration = "20ms"\napp = { busy_poll = "10ms", so_rcvbuf = "4MiB" }\n'
        'traffic = { pattern = "burst", burst = 100, payload = 150 }'
    )
    found = nicsim.capacity(bursts, p99="150us", precision="5%")
    assert found.rate_pps > 1.5e6 and found.result["latency_us.p99"] <= 150


def test_a_narrow_band_of_passing_rates_is_found(worker):
    # An interrupt waits for 64 frames, so the latency falls as the rate rises to the overload.
    batched = worker.with_({"nic.rx_usecs": "100ms", "nic.rx_frames": 64, "link.speed": 1000})
    batched = batched.with_({"duration": "50ms"})
    least = nicsim.run(batched.with_({"traffic.rate": 95_000}))["latency_us.mean"]
    found = nicsim.capacity(batched, limits={"mean": least})
    assert found.rate_pps == pytest.approx(100_000, rel=0.01)
    assert any(each.failure for each in found.trials if each.rate_pps < 95_000)


def test_a_pause_that_only_a_longer_run_meets_counts(worker):
    # The socket's 93 datagrams must cover the pause, and the 23 reads before UDP frees any room.
    pausing = worker.with_({"app.stall": "5ms", "app.stall_every": "100ms"})
    assert nicsim.capacity(pausing).rate_pps == pytest.approx(93 / 5.23e-3, rel=0.02)


def test_another_streams_backlog_counts_unless_it_has_one_anyway(workdir):
    two = nicsim.Scenario.parse(
        'profile = "ideal"\nduration = "20ms"\nwarmup = "2ms"\nkernel.rmem_default = "1GiB"\n'
        '[[app]]\nname = "a"\nwork = "10us"\n[[app]]\nname = "b"\nwork = "10us"\npriority = 1\n'
        '[[traffic]]\nname = "a"\nrate = "30kpps"\n[[traffic]]\nname = "b"\n'
    ).with_({"link.speed": 1000})
    found = nicsim.capacity(two, stream="b")
    assert found.rate_pps == pytest.approx(70_000, rel=0.02)
    found = nicsim.capacity(two.with_({"traffic.a.rate": "120kpps"}), stream="b")
    assert found.rate_pps == pytest.approx(100_000, rel=0.02)
    assert "even without b, a backlog keeps growing in a" in found.warnings[0]


def test_too_few_random_arrivals_are_noted(worker):
    slow = worker.with_({"traffic.pattern": "poisson", "app.work": "200us", "link.speed": 10})
    assert "random arrivals" in nicsim.capacity(slow).warnings[0]


@pytest.mark.parametrize("seed", [8, 19, 39])
def test_a_run_ten_times_as_long_delivers_the_answer(seed):
    outcome = capacity_campaign.outcome(seed)
    assert min(outcome.same_seed, outcome.other_seed) >= capacity_campaign.LEAST_SHARE


def test_a_queue_that_only_settles_does_not_fail_a_rate():
    # i40e's adaptive delay is still rising at the end of so short a run.
    settling = nicsim.Scenario.parse(
        'profile = "nominal"\n'
        'duration = "3ms"\nwarmup = "1ms"\nseed = 2\ncpu.cores = 8\nlink.speed = "5.4Gbit/s"\n'
        'nic = { driver = "i40e", queues = 4 }\n'
        'traffic = { flows = 256, rate = "line", action = "filter_drop" }'
    )
    assert nicsim.run(settling)["queue_growth_pct"] > 0
    assert nicsim.capacity(settling).limited_by == "the link is full"


def test_of_two_limits_on_a_figure_both_hold(sink):
    found = nicsim.capacity(sink, p99=30, limits=["p99=500", "loss=1%"], precision=10)
    assert found.limits == ["loss <= 1%", "p99 <= 30 us"]
    assert found.result["latency_us.p99"] <= 30


@pytest.mark.slow
def test_an_overload_that_tcp_hides_in_stalls_is_not_taken_for_capacity():
    scenario = random_scenario(5005).with_profile("nominal")
    rate = nicsim.capacity(scenario).rate_pps
    longer = nicsim.run(scenario.with_({"traffic.rate": rate, "duration": "1s"}))
    assert longer["delivered_pps"] > 0.97 * rate
    assert rate > 1_400_000, "a backlog of a few scheduler slices is no overload"
