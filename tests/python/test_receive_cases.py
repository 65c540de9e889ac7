"""Publicly reported receive problems. Each scenario names its source and what was fitted."""

from statistics import mean

import pytest
from pytest import approx
from swept_scenarios import figures, run, swept

ABOUT = 0.15


def test_socket_overflows_once_a_stall_outlasts_its_buffer():
    drops = figures("socket-overflow", "drops.socket")
    # Ten datagrams are 7.8 ms, and the report's payload arithmetic gives at most 12.5.
    assert drops["default", "7ms"] == 0 < drops["default", "12.5ms"]
    assert drops["default", "1s"] == approx(1280 - 10, abs=1)
    assert drops["asks-20MB", "1s"] == 0 < drops["asks-20MB", "1.8s"]
    assert drops == figures("socket-overflow", "counters.UdpRcvbufErrors")


def test_sysctls_do_nothing_for_an_app_that_asks_for_less():
    runs = swept("socket-overflow")
    small, raised = runs["asks-256kB", "50ms"], runs["asks-256kB-sysctls-20MB", "50ms"]
    assert raised["drops.socket"] == small["drops.socket"] > 0
    assert any("rmem_default has no effect" in warning for warning in raised["warnings"])


def test_one_address_pair_uses_one_queue():
    runs = swept("million-packets")
    one = runs["one-queue"]
    assert one["delivered_pps"] == approx(355e3, rel=0.05)
    assert one["cpus.0.idle_pct"] == 0
    assert one["drops.nic"] == one["packets.dropped"] > 0
    assert runs["more-senders"]["delivered_pps"] == approx(one["delivered_pps"], rel=0.01)
    for queues in (2, 32):
        other = run("million-packets", {"nic.queues": queues})
        assert other["delivered_pps"] == approx(one["delivered_pps"], rel=0.01)


def test_a_second_queue_moves_the_drops_to_the_socket():
    runs = swept("million-packets")
    two = runs["two-queues"]
    assert two["delivered_pps"] / runs["one-queue"]["delivered_pps"] == approx(1.8, rel=0.05)
    assert two["drops.socket"] == two["packets.dropped"] > 0


def test_two_threads_on_one_socket_are_worse_than_one():
    rate = figures("million-packets", "delivered_pps")
    assert rate["two-queues"] > rate["two-threads"] == approx(480e3, rel=0.05)


def test_the_far_node_costs_a_little_and_the_sibling_much():
    rate = figures("million-packets", "delivered_pps")
    assert rate["one-queue"] > rate["far-node"] == approx(330e3, rel=ABOUT)
    assert rate["sibling"] < 0.75 * rate["far-node"]


@pytest.mark.xfail(
    strict=True, reason="244 kpps, even if the second thread of a core gains nothing"
)
def test_a_reader_on_the_sibling_gets_about_200_kpps():
    assert figures("million-packets", "delivered_pps")["sibling"] == approx(200e3, rel=ABOUT)


def test_reuseport_reaches_a_million_with_an_uneven_split():
    boots = [
        run("million-packets", {"variant": "reuseport", "seed": seed}) for seed in range(1, 21)
    ]
    assert mean(boot["delivered_pps"] for boot in boots) == approx(1.13e6, rel=ABOUT)
    idle_sockets = [sum(cpu["idle_pct"] == 100 for cpu in boot["cpus"][6:10]) for boot in boots]
    # Five flows leave one of four sockets idle or more 77% of the time, and two 18%.
    assert 2 in idle_sockets
    assert idle_sockets.count(0) < 10


def test_softirq_starves_the_reader_except_from_4_9_to_6_4():
    runs = swept("softirq-starves-reader")
    for old, new in (runs["4.8"], runs["4.9"]), (runs["6.5"], runs["6.4"]):
        assert new["delivered_pps"] == approx(900e3, rel=0.05)
        assert old["delivered_pps"] == approx(2000, rel=0.3)
        assert new["delivered_pps"] > 100 * old["delivered_pps"]
        assert new["cpus.0.softirq_pct"] == approx(50, abs=3)
        # The flood is more than the softirq can take, so the NIC drops under both rules.
        assert new["drops.socket"] < old["drops.socket"] / 10
        assert new["drops.nic"] - old["drops.nic"] > old["drops.socket"] / 3


def test_a_real_time_reader_loses_nothing_at_its_socket():
    result = run("softirq-starves-reader", {"kernel.version": "4.9", "app.priority": 50})
    assert result["drops.socket"] == 0
    assert result["delivered_pps"] > swept("softirq-starves-reader")["4.9"]["delivered_pps"]


def test_netdev_budget_does_nothing_beyond_the_time_limit():
    squeezes = figures("time-squeeze", "counters.time_squeeze")
    plateau = squeezes["many-sockets", 300]
    assert squeezes["many-sockets", 64] > plateau > 0
    assert squeezes["many-sockets", 50000] == squeezes["many-sockets", 65535] == plateau
    longer = run("time-squeeze", {"kernel.netdev_budget_usecs": 5000})
    assert longer["counters.time_squeeze"] < plateau / 4


def test_squeezes_and_loss_are_unrelated():
    runs = swept("time-squeeze")
    squeezed, flooded = runs["many-sockets", 50000], runs["two-nics", 300]
    assert squeezed["packets.dropped"] == 0 < squeezed["counters.time_squeeze"]
    assert flooded["counters.time_squeeze"] == 0 < flooded["drops.nic"]


def test_recent_kernels_refuse_the_old_advice():
    advice = {"kernel.version": "6.12", "kernel.hz": 250, "kernel.netdev_budget_usecs": 5000}
    with pytest.raises(ValueError, match="8000us"):
        run("time-squeeze", advice)


def longest_harmless_stall_us(ring, frame):
    settings = {"nic.rx_ring": ring, "traffic.frame": frame, "warmup": 0}
    harmless, harmful = 1.0, 8000.0
    while harmful > 1.01 * harmless:
        stall = (harmless * harmful) ** 0.5
        timing = {"cpu.stall": stall, "cpu.stall_every": 2 * stall, "duration": f"{3.9 * stall}us"}
        if run("rx-ring-too-small", settings | timing)["packets.dropped"]:
            harmful = stall
        else:
            harmless = stall
    return harmless


@pytest.mark.parametrize(("frame", "small_us", "large_us"), [(1518, 630, 5000), (64, 34, 275)])
def test_eight_times_the_ring_rides_out_eight_times_the_stall(frame, small_us, large_us):
    small, large = (longest_harmless_stall_us(ring, frame) for ring in (512, 4096))
    assert small == approx(small_us, rel=ABOUT)
    assert large == approx(large_us, rel=ABOUT)
    assert large / small == approx(8, rel=ABOUT)


def test_flow_control_pauses_in_place_of_dropping():
    runs = swept("rx-ring-too-small")
    assert runs["stall", 512]["drops.nic"] > 0 == runs["stall", 4096]["drops.nic"]
    paused = runs["stall-with-pause", 512]
    assert paused["packets.dropped"] == 0 < paused["counters.tx_flow_control_xoff"]


def test_a_larger_ring_only_adds_delay_under_overload():
    small, large = (swept("rx-ring-too-small")["overload", ring] for ring in (512, 4096))
    assert large["delivered_pps"] == approx(small["delivered_pps"], rel=0.01)
    assert large["latency_us.p50"] / small["latency_us.p50"] == approx(8, rel=0.05)


@pytest.mark.parametrize(("reader", "sleeping_cores"), [((0,), 1), ((1,), 2)])
def test_each_sleeping_core_adds_its_exit_time(reader, sleeping_cores):
    p50 = figures("slower-when-idle", "latency_us.p50")
    awake = p50["C6", reader, "10kpps"]
    assert p50["C6", reader, "3kpps"] == approx(awake, abs=2)  # 333 us is under the residency.
    for rate in "1kpps", "1pps":
        assert p50["C6", reader, rate] - awake == approx(133 * sleeping_cores, rel=0.05)
        assert p50["C1", reader, rate] == approx(p50["C1", reader, "10kpps"], abs=5)


def test_v3_waits_for_the_lesser_of_fill_time_and_timeout():
    p50 = figures("tpacket-v3-delay", "latency_us.p50")
    per_block = (256 * 1024 - 48) // 144
    for kpps in 1, 10, 50, 200:
        wait_us = min(per_block / kpps * 1000, 100_000)
        assert p50["blocks", f"{kpps}kpps"] == approx(wait_us / 2, rel=0.05)
        assert p50["immediate", f"{kpps}kpps"] < 500
    for usecs in 0, 200:
        other = run("tpacket-v3-delay", {"nic.rx_usecs": usecs, "nic.rx_ring": 4096})
        assert other["latency_us.p50"] == approx(p50["blocks", "1kpps"], rel=0.02)


def test_tcpdump_loses_exactly_one_of_eight():
    runs = swept("tcpdump-drops")
    assert len(runs) == 8
    for (snaplen, buffer, _frame), result in runs.items():
        assert result["counters.tp_packets"] == 8
        assert result["counters.tp_drops"] == (1 if (snaplen, buffer) == (262144, "2MiB") else 0)


def test_bursts_lose_what_their_mean_rate_would_not():
    runs = swept("microbursts")
    assert 20 < runs[255]["loss_pct"] < 25
    assert 190 < 255 * (1 - runs[255]["loss_pct"] / 100) < 205
    assert runs[255]["drops.qdisc"] == runs[255]["packets.dropped"]
    assert runs[3]["packets.dropped"] == runs[150]["packets.dropped"] == 0
    assert runs[3]["offered_pps"] == approx(runs[255]["offered_pps"], rel=0.01)
