"""`queue_growth_pct` finds a backlog that grows, wherever it is, and nothing else."""

import pytest

import nicsim


def figures(settings):
    base = nicsim.Scenario.parse('profile = "ideal"\nduration = "20ms"\nwarmup = "1ms"')
    return nicsim.run(base.with_(settings)).flat()


# Each serves 80,000 of the 100,000 messages that fall due in a second.
@pytest.mark.parametrize(
    "settings",
    [
        {"app.work": "12.5us", "kernel.rmem_default": "64MiB"},
        {"costs.ip_rx": "12.5us", "nic.rx_ring": 4096, "traffic.action": "filter_drop"},
        {"app.kind": "source", "app.work": "12.5us"},
        {
            "app.socket": "tcp",
            "app.work": "12.5us",
            "app.so_rcvbuf": "8KiB",
            "traffic.payload": 1000,
        },
        {"peer.model": "mirror", "peer.app.work": "12.5us"},
        {"nic.driver": "veth", "peer.app.work": "12.5us"},
        {"app.kind": "source", "link.speed": "53.76Mbit/s"},
        {"link.speed": "53.76Mbit/s"},
    ],
    ids=["socket", "ring", "sender", "tcp", "mirror", "veth", "link out", "link in"],
)
def test_growth_is_the_share_that_is_not_served(settings):
    assert figures(settings)["queue_growth_pct"] == pytest.approx(20, abs=1)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"traffic.rate": "line", "traffic.action": "filter_drop"},
        {"traffic.pattern": "poisson", "app.work": "8us"},
        {"traffic.pattern": "closed_loop", "traffic.outstanding": 64, "app.work": "20us"},
        {
            "traffic.pattern": "burst",
            "traffic.burst": 16,
            "traffic.rate": 102_500,
            "app.work": "9us",
        },
        {"app.stall": "4ms", "app.stall_every": "6ms", "kernel.rmem_default": "64MiB"},
        {"app.work": "20us", "kernel.rmem_default": "1MiB"},
        {"app.kind": "echo", "link.delay": "4ms"},
    ],
    ids=["light", "line", "busy", "closed", "bursts", "stalls", "filled", "long path"],
)
def test_a_queue_that_is_bounded_does_not_grow(settings):
    assert figures(settings)["queue_growth_pct"] == 0


def test_each_stream_has_its_own():
    scenario = nicsim.Scenario.parse("""
        profile = "ideal"
        app = [{name = "slow", kind = "source", work = "20us"}, {name = "quick", cpus = [0]}]
        traffic = [{name = "slow"}, {name = "quick"}]
    """)
    result = nicsim.run(scenario)
    assert result["streams.slow.queue_growth_pct"] == pytest.approx(50, abs=1)
    assert result["streams.quick.queue_growth_pct"] == 0
    assert result["queue_growth_pct"] == pytest.approx(25, abs=1)


def test_lost_tcp_segments_are_counted():
    transfer = {"app.socket": "tcp", "traffic.rate": "line", "traffic.payload": "64KiB"}
    assert figures(transfer)["tcp_segments_lost"] == 0
    lossy = figures(transfer | {"nic.rx_ring": 16, "nic.rx_usecs": 100})
    assert lossy["tcp_segments_lost"] == lossy["counters.rx_no_dma_resources"] > 0
