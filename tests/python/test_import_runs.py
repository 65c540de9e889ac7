"""Importing benchmarks' results, from the versions and options that people run."""

import pytest
from saved_output import assert_holds, load, text

pytestmark = pytest.mark.usefixtures("workdir")


def udp(offered, loss):
    return {"traffic.rate": offered, "delivered_pps": offered * (1 - loss / 100), "loss_pct": loss}


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("iperf3-two-runs", [udp(259_000, 0), udp(690_000, 3)]),
        ("iperf3-server-reverse", [{"delivered_gbps": 0.94}]),
        ("iperf3-json-stream", [udp(18_000, 40)]),
        ("iperf-3.1-udp", [udp(1500, 20)]),
        ("netperf-small-buffer", [udp(800_000, 10) | {"app.so_rcvbuf": 1280}]),
        ("netperf-build-flags", [{"traffic.pattern": "closed_loop", "latency_us.mean": 50}]),
    ],
)
def test_a_paste_gives_its_rows(name, rows):
    assert_holds(load(text(f"pasted/{name}")).table, rows)


def test_tcp_with_a_bitrate_is_offered_that_rate():
    (row,) = load(text("pasted/iperf3-tcp-bitrate")).table
    assert 8 * row["traffic.rate"] * row["traffic.payload"] == pytest.approx(100e6, rel=1e-4)
