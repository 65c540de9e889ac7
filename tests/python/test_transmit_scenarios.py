"""Each scenario in scenarios/transmit shows the answer that its comment gives."""

import itertools

from pytest import approx
from swept_scenarios import figures, swept


def rising(values, by=1.0):
    return all(later > by * earlier for earlier, later in itertools.pairwise(values))


def test_send_batch():
    rates = figures("send-batch", "delivered_pps")
    assert rising(rates.values())
    assert rates[64] / rates[1] == approx(1.25, abs=0.07)
    counters = swept("send-batch")[64]["counters"]
    assert counters["tx_doorbells"] > 0.95 * counters["tx_packets"]


def test_send_buffer():
    places = {
        point: [place for place, count in drops.items() if count > 0]
        for point, drops in figures("send-buffer", "drops").items()
    }
    assert places == {
        (0, False): [],
        (0, True): ["sndbuf"],
        ("4MiB", False): ["qdisc"],
        ("4MiB", True): ["qdisc"],
    }
    assert swept("send-buffer")[0, False]["counters.sndbuf_waits"] > 0


def test_send_sockets():
    rates = figures("send-sockets", "delivered_pps")
    order = ["udp", "packet", "pktgen", "pktgen_cloning", "xdp_zerocopy"]
    assert rising([rates[variant] for variant in order], by=1.2)
    assert rates["xdp_copy"] < rates["pktgen"]


def test_send_threads():
    rates = figures("send-threads", "delivered_pps")
    assert rates["one_qdisc"] < 2 * rates["one_thread"]
    assert rates["mq"] == approx(4 * rates["one_thread"], rel=0.05)
    assert rates["bypass"] == approx(4 * rates["one_thread"], rel=0.05)


def test_xps():
    off, on = swept("xps").values()
    assert on["delivered_pps"] == approx(off["delivered_pps"], rel=0.01)
    assert on["cpu_busy_pct"] < 0.97 * off["cpu_busy_pct"]
    assert on["counters.skb_freed_remotely"] == 0 < off["counters.skb_freed_remotely"]
    assert on["counters.lock_contentions"] == 0 < off["counters.lock_contentions"]


def test_zerocopy_break_even():
    busy = figures("zerocopy-break-even", "cpu_busy_pct")
    gains = [size for size, pins in busy if pins and busy[size, True] < busy[size, False]]
    assert gains == [11584, 46336]


def test_tx_ring():
    rates = figures("tx-ring", "delivered_pps")
    assert rates[64] < 0.6 * rates[128]
    assert [rates[128], rates[256]] == approx([812_744] * 2, rel=0.005)
    assert swept("tx-ring")[64]["counters.tx_restart_queue"] > 100


def test_xmit_more():
    runs = figures("xmit-more", "counters")
    shared = {point: each["tx_packets"] / each["tx_doorbells"] for point, each in runs.items()}
    # About nine leave between interrupts: those that fill BQL's limit, and one that crosses it.
    assert shared.pop(("3.18", "2Gbit/s")) == approx(9 / 2, rel=0.1)
    assert list(shared.values()) == approx([1, 1, 1], abs=0.02)
    assert runs["3.18", "2Gbit/s"]["net_tx_softirqs"] > 100


def test_qdisc_bypass():
    latency = figures("qdisc-bypass", "latency_us.mean")
    assert latency["pfifo_fast"] == latency["fq_codel"] == latency["noqueue"]
    assert latency["fq"] > latency["noqueue"] + 0.05


def test_qdisc_sparse_flow():
    latency = figures("qdisc-sparse-flow", "streams.light.latency_us.mean")
    backlog = latency["pfifo", True]
    assert backlog == approx(80 * 12.304, rel=0.05)
    for qdisc in ["pfifo_fast", "fq_codel", "fq"]:
        assert latency[qdisc, True] < backlog / 20
        assert latency[qdisc, False] == approx(backlog, rel=0.05)


def test_tbf_limit():
    for limit, result in zip([25_000, 100_000], swept("tbf-limit").values(), strict=True):
        assert result["latency_us.mean"] == approx(limit * 8 / 100, rel=0.05)
        assert result["delivered_pps"] == approx(100e6 / 8 / 1514, rel=0.005)
        assert result["loss_pct"] == approx(50, abs=1)


def test_htb_borrowing():
    def mbps(result):
        streams = result["streams"]
        return [streams[name]["delivered_pps"] * 1514 * 8 / 1e6 for name in ["web", "backup"]]

    quiet, busy = swept("htb-borrowing").values()
    assert mbps(quiet) == approx([50, 350], rel=0.02)
    assert mbps(busy) == approx([300, 100], rel=0.02)


def test_forwarding_paths():
    rates = figures("forwarding-paths", "delivered_pps")
    assert min(rates["xdp"], rates["af_xdp"]) > 3 * rates["kernel"]
    assert rates["packet_socket"] == approx(rates["kernel"], rel=0.4)


def test_tcp_offloads():
    neither, gso, tso = runs = list(swept("tcp-offloads").values())
    assert [run["delivered_gbps"] for run in runs] == approx([4.7] * 3, rel=0.01)
    assert rising([run["cpu_busy_pct"] for run in [tso, gso, neither]], by=1.5)


def test_tcp_gro():
    off, on = swept("tcp-gro").values()
    assert on["delivered_gbps"] == approx(off["delivered_gbps"], rel=0.01)
    assert on["cpus.0.softirq_pct"] < off["cpus.0.softirq_pct"] / 2
    assert on["counters.tcp_pure_acks"] < off["counters.tcp_pure_acks"] / 2


def test_tcp_window():
    small, medium, large = figures("tcp-window", "delivered_gbps").values()
    for gbps, window in [(small, 128 << 10), (medium, 512 << 10)]:
        assert 0.8 < gbps * 1e9 / (8 * window / 1e-3) <= 1
    assert large == approx(9.41, rel=0.01)


def test_tcp_small_queues():
    before, since = swept("tcp-small-queues").values()
    assert before["streams.light.latency_us.mean"] == approx(512 * 12.304, rel=0.1)
    # The limit is 1 ms at the pacing rate, which is twice the link's in slow start.
    assert 1000 < since["streams.light.latency_us.mean"] < 2500
    bulk = "streams.bulk.delivered_gbps"
    assert since[bulk] == approx(before[bulk], rel=0.01)


def test_tcp_request_response():
    limits = figures("tcp-request-response", "bottleneck")
    assert limits[100, 1].startswith("Nothing is saturated")
    assert limits["16KiB", 1].startswith("Nothing is saturated")
    assert limits[100, 200].startswith("CPU 1 is saturated")
    assert "The link out of the host is full" in limits["16KiB", 200]


def test_tcp_random_loss():
    gbps = figures("tcp-random-loss", "delivered_gbps")
    for controller in ("reno", "cubic", "bbr"):
        assert gbps[controller, "0%"] == approx(0.1 * 1448 / 1514, rel=0.03)
    assert gbps["bbr", "1%"] > 0.085
    assert gbps["cubic", "1%"] < gbps["cubic", "0.1%"] / 2 < 0.02
    # Slow start overflowed the buffer, but only in the warm-up.
    assert "at random" in figures("tcp-random-loss", "bottleneck")["reno", "0.1%"]


def test_tcp_incast():
    cubic, dctcp = (swept("tcp-incast")[controller, 40] for controller in ("cubic", "dctcp"))
    assert cubic["retransmits_per_s"] > 100 and dctcp["retransmits_per_s"] == 0
    assert dctcp["latency_us.p99"] < cubic["latency_us.p99"] / 2


def test_tcp_short_connections():
    once, ten, hundred, kept = figures("tcp-short-connections", "transactions_per_s").values()
    assert 2 * once < ten < hundred < kept
