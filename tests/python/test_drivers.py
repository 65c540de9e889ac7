"""The bundled drivers do what their source says. Each test names the function that it follows."""

import pytest

import nicsim
from nicsim.core.drivers import refusals


def host(driver, **settings):
    """`nic_rx_ring=64` sets nic.rx_ring. Nothing costs anything, unless a profile is given."""
    dotted = {key.replace("_", ".", 1): value for key, value in settings.items()}
    start = {"profile": "ideal", "warmup": 0, "duration": "10ms", "nic.driver": driver}
    return nicsim.Scenario.parse("").with_(start | dotted)


def run(driver, **settings):
    scenario = host(driver, **settings)
    result = nicsim.run(scenario)
    assert result["fingerprint"] == nicsim.run(scenario, plain=True)["fingerprint"]
    return result


def ring_holds(driver, bursts=1, **settings):
    """The frames that get through, of bursts that are each over before their slow interrupt is."""
    flood = {
        "link_speed": "1Gbit/s",
        "traffic_pattern": "burst",
        "traffic_burst": 2500,
        "traffic_rate": "100kpps",
        "traffic_count": 2500 * bursts,
        "traffic_action": "filter_drop",
        "nic_drop_en": True,
        "nic_rx_usecs": 0,
        "costs_irq": "2ms",
        "duration": "50ms",
    }
    return run(driver, **flood | settings)["packets.delivered"]


def warnings_of(driver, **settings):
    return "\n".join(host(driver, **settings).check())


@pytest.mark.parametrize(
    ("driver", "rx", "tx"), [("ixgbe", 512, 512), ("i40e", 512, 512), ("ice", 2048, 256)]
)
def test_a_driver_brings_its_rings_and_is_adaptive(driver, rx, tx):
    """ixgbe_sw_init, i40e_set_num_rings_in_vsi, ice_vsi_set_num_desc"""
    scenario = host(driver, profile="generic")
    values = [scenario.value(f"nic.{key}") for key in ("rx_ring", "tx_ring", "adaptive_rx")]
    assert values == [rx, tx, True]
    assert ring_holds(driver) == rx - 1
    assert scenario.check() == []


def test_a_delay_that_is_given_applies_without_a_word_about_adaptive_rx():
    assert host("i40e", nic_rx_usecs=100).value("nic.adaptive_rx") is False
    assert run("i40e", nic_rx_usecs=100, traffic_rate="1Mpps")["irqs_per_s"] == 10_000


@pytest.mark.parametrize(("driver", "size"), [("ixgbe", 104), ("i40e", 128), ("e1000", 104)])
def test_a_ring_is_rounded_up(driver, size):
    """ixgbe_set_ringparam, i40e_set_ringparam, e1000_set_ringparam"""
    assert ring_holds(driver, nic_rx_ring=100) == size - 1


@pytest.mark.parametrize(("driver", "usecs"), [("i40e", 10), ("ice", 8)])
def test_i40e_rounds_a_delay_up_and_ice_down(driver, usecs):
    """i40e_set_itr_per_queue, __ice_write_itr"""
    result = run(driver, nic_rx_usecs=9, traffic_rate="1Mpps")
    assert result["irqs_per_s"] == pytest.approx(1e6 / usecs, rel=0.01)


def test_mlx5_without_adaptive_moderation_interrupts_every_32_frames():
    """mlx5e_reset_rx_moderation"""
    fixed = {"nic_adaptive_rx": False, "nic_rx_usecs": 50, "traffic_rate": "200kpps"}
    assert run("mlx5", **fixed)["irqs_per_s"] == pytest.approx(200_000 / 32, rel=0.02)
    assert run("mlx5", profile="generic", duration="100ms", **fixed)["packets.dropped"] == 0


ECHO = {"app_kind": "echo", "traffic_pattern": "closed_loop", "link_delay": "5us"}


def test_a_period_of_0_interrupts_at_once_on_mlx5():
    """mlx5e_open_queues; the generic driver follows ethtool.h, and waits for its frames"""
    assert run("mlx5", nic_rx_usecs=0, **ECHO)["latency_us.max"] < 10.2
    assert run("generic", nic_rx_usecs=0, nic_rx_frames=32, **ECHO)["packets.delivered"] == 0


def test_the_transmit_delay_stays_adaptive_when_the_receive_delay_is_fixed():
    """i40e_update_itr, which leaves alone a ring that is not dynamic"""
    echo = ECHO | {"nic_rx_usecs": 250, "warmup": "10ms"}
    assert host("i40e", **echo).value("nic.adaptive_tx") is True
    # The transmit rule tops out at 126 us, and its interrupt finds the next request waiting.
    assert run("i40e", **echo)["latency_us.p50"] == pytest.approx(126, rel=0.01)
    assert run("i40e", nic_tx_usecs=250, **echo)["latency_us.p50"] == pytest.approx(250, rel=0.01)
    fixed = run("i40e", nic_adaptive_tx=False, **echo)
    assert fixed["latency_us.p50"] == pytest.approx(50, rel=0.01)


def test_a_delay_beside_its_adaptive_mode_is_one_that_linux_refuses():
    """__i40e_set_coalesce, ice_set_rc_coalesce"""
    for driver in ("i40e", "ice"):
        assert refusals(host(driver, nic_tx_usecs=20, nic_adaptive_tx=True))
        assert not refusals(host(driver, nic_tx_usecs=20))
    assert "no effect" in warnings_of("mlx5", nic_tx_usecs=20, nic_adaptive_tx=True)
    assert refusals(host("ixgbe", nic_rx_usecs=20, nic_adaptive_tx=True))


def socket_holds(driver, **settings):
    """The datagrams that a default socket has kept, of a burst that no reader is in time for."""
    burst = {"traffic_rate": "100kpps", "traffic_count": 400, "kernel_version": "6.12"}
    return (
        400
        - run(driver, costs_wakeup=0, costs_context_switch="9ms", **burst | settings)[
            "drops.socket"
        ]
    )


def test_mlx5_charges_for_the_frame_and_not_for_its_stride():
    """mlx5e_skb_from_cqe_mpwrq_linear: align64(64 + 106) + 576 = 768, and 212992 / 768 = 277.3"""
    assert socket_holds("mlx5", traffic_payload=64) == 278
    assert socket_holds("mlx5", traffic_payload=64, kernel_version="6.18") == 277
    assert socket_holds("mlx5", traffic_frame=1518) == 98  # 1600 + 576
    assert socket_holds("mlx5", traffic_payload=64, nic_truesize=2304) == 93
    assert socket_holds("ixgbe", traffic_payload=64) == 93


def test_e1000_copies_frames_of_up_to_256_bytes():
    """e1000_copybreak"""
    assert socket_holds("e1000", nic_rx_usecs=0, traffic_frame=260) == 167  # 1280 each
    assert socket_holds("e1000", nic_rx_usecs=0, traffic_frame=261) == 98  # 2176 each


def test_mlx5s_ring_of_1024_has_room_for_641_to_896_frames():
    """mlx5e_post_rx_mpwqes, mlx5e_mpwqe_get_log_rq_size"""
    assert ring_holds("mlx5") == 896
    assert ring_holds("mlx5", nic_rx_ring=1000) == 896
    assert ring_holds("mlx5", nic_rx_ring=64) == 3 * 128
    assert ring_holds("mlx5", nic_rx_ring=64, nic_rx_refill=0) == 63
    assert ring_holds("mlx5", traffic_action="xdp_drop") == 15 * 64
    for before, room in ((255, 641), (256, 896)):
        times = [*range(before), *(10_000 + i for i in range(1000))]
        slow = {"nic_rx_usecs": 0, "costs_irq": "2ms", "traffic_action": "filter_drop"}
        result = nicsim.run(host("mlx5", duration="20ms", **slow).with_arrivals(times))
        assert result["packets.delivered"] - before == room


@pytest.mark.parametrize(
    ("driver", "kernel", "returned"),
    [("i40e", "6.1", 224), ("i40e", "6.12", 128), ("ixgbe", "6.12", 240), ("e1000", "6.12", 255)],
)
def test_a_second_burst_finds_the_descriptors_that_went_back(driver, kernel, returned):
    """i40e_clean_rx_irq, ixgbe_clean_rx_irq, e1000_clean_rx_irq"""
    assert ring_holds(driver, 2, nic_rx_ring=256, kernel_version=kernel) == 255 + returned


def test_a_busy_poller_on_ice_sees_a_full_cache_line_or_waits_for_the_period():
    """ice_set_wb_on_itr"""

    def latencies(driver):
        polling = {"kernel_napi": "threaded_busy_poll", "costs_spin": "1ns", "nic_rx_usecs": 100}
        scenario = host(driver, **polling).with_arrivals([10, 20, 30, 40, 50, 500, 600])
        mean = nicsim.run(scenario)["latency_us.mean"]
        assert nicsim.run(scenario, plain=True)["latency_us.mean"] == mean
        return 7 * mean

    # The first interrupts. The third waits for the fourth, and the fifth for the period's end.
    assert latencies("ice") == pytest.approx(10 + 60, abs=0.1)
    assert latencies("i40e") == pytest.approx(0, abs=0.1)


def test_epoll_prefers_busy_polling_only_with_its_ioctl_and_a_time_to_poll():
    """ep_busy_loop, ep_busy_loop_on"""
    epoll = {"profile": "generic", "app_wait": "epoll", "traffic_rate": "100kpps"}
    prefers = epoll | {"app_prefer_busy_poll": True}
    polls = {"app_busy_poll": 50, "kernel_version": "6.1"}
    assert refusals(host("generic", **prefers | polls))
    old = run("generic", app_busy_poll_budget=64, **prefers | polls)
    assert old["fingerprint"] == run("generic", **epoll | polls)["fingerprint"]
    assert warnings_of("generic", **prefers | polls | {"kernel_version": "6.9"}) == ""

    alone = run("generic", kernel_version="6.12", **prefers)
    assert alone["fingerprint"] == run("generic", kernel_version="6.12", **epoll)["fingerprint"]
    assert "needs busy_poll" in alone["warnings"][0]
    assert warnings_of("generic", kernel_version="6.13", **prefers) == ""


def test_a_budget_under_two_ticks_runs_on_6_1_with_a_warning():
    """net_core_table"""
    short = {"kernel_netdev_budget_usecs": 2000}
    assert refusals(host("generic", kernel_version="6.1", **short))
    assert not refusals(host("generic", kernel_version="6.1", kernel_hz=1000, **short))
    assert not refusals(host("generic", kernel_version="5.10", **short))


def interrupts(driver, **settings):
    load = {"link_speed": "1Gbit/s", "traffic_rate": "80kpps", "traffic_action": "filter_drop"}
    return run(driver, warmup="10ms", duration="50ms", **load | settings)["irqs_per_s"]


@pytest.mark.parametrize(
    ("settings", "per_s"),
    [
        ({}, 20_000),
        ({"nic_rx_usecs": 3}, 20_000),
        ({"nic_rx_usecs": 1}, 71_023),  # 70,000, in the register's steps of 256 ns
        ({"nic_rx_usecs": 4}, 8_000),
        ({"nic_rx_usecs": 100}, 10_000),
        ({"link_speed": "100Mbit/s"}, 4_000),
        ({"traffic_frame": 9000, "traffic_rate": "line"}, 4_000),
    ],
)
def test_rx_usecs_selects_e1000s_modes(settings, per_s):
    """e1000_set_coalesce, e1000_set_itr, e1000_watchdog"""
    assert interrupts("e1000", **settings) == pytest.approx(per_s, rel=0.01)


def test_the_values_that_e1000_refuses_run_with_a_warning():
    """e1000_set_coalesce"""
    refused = [usecs for usecs in range(12) if refusals(host("e1000", nic_rx_usecs=usecs))]
    assert refused == [2, 5, 6, 7, 8, 9]


@pytest.mark.parametrize(("driver", "polls"), [("mlx5", 3), ("i40e", 2)])
def test_a_poll_cleans_as_many_completions_as_its_driver_does(driver, polls):
    """mlx5e_poll_tx_cq: 300 take three polls of 128, and two of 256"""
    burst = {"app_kind": "source", "traffic_rate": "line", "traffic_count": 300}
    held = {"nic_tx_usecs": 1000, "nic_tx_frames": 0, "nic_moderation": "timer"}
    result = run(driver, kernel_bql=False, kernel_wmem_default="1MiB", **burst | held)
    assert (result["counters.interrupts"], result["counters.napi_polls"]) == (1, polls)


@pytest.mark.parametrize(("kind", "counted"), [("pfifo", True), ("fq", True), ("fq_codel", False)])
def test_a_datagram_that_the_qdisc_refuses_counts_in_udp_sndbuf_errors(kind, counted):
    """udp_send_skb"""
    flood = {"app_kind": "source", "traffic_rate": "200kpps", "link_speed": "100Mbit/s"}
    result = run("generic", qdisc_kind=kind, qdisc_limit=10, **flood)
    assert result["drops.qdisc"] > 100
    assert result["counters.UdpSndbufErrors"] == counted * result["drops.qdisc"]


@pytest.mark.parametrize(
    ("driver", "settings", "says"),
    [
        (
            "ixgbe",
            {"link_speed": "100Gbit/s"},
            "100 Gbit/s, and the fastest that ixgbe drives has 10",
        ),
        ("e1000", {"nic_speed": "10Gbit/s"}, "the fastest that e1000 drives has 1"),
        ("i40e", {"nic_pcie_speed": "126Gbit/s"}, "126 Gbit/s of PCIe"),
    ],
)
def test_a_card_that_does_not_exist_gets_a_warning(driver, settings, says):
    assert says in warnings_of(driver, **settings)
    assert warnings_of("generic", **settings) == ""


def test_a_card_may_be_sent_more_frames_than_it_can_take_in():
    flood = {"link_speed": "400Gbit/s", "traffic_rate": "line", "duration": "200us"}
    dropping = flood | {"traffic_action": "xdp_drop", "nic_rx_usecs": 0}
    assert "took in 595 Mpps" in run("mlx5", **dropping)["warnings"][0]
    assert "no such card" not in str(run("mlx5", costs_driver_rx="20ns", **dropping)["warnings"])


def test_a_card_that_exists_gets_no_warning():
    assert (
        run("ixgbe", traffic_rate="line", traffic_action="xdp_drop", nic_rx_usecs=0)["warnings"]
        == []
    )
    gigabit = run("e1000", traffic_rate="line", traffic_action="filter_drop")
    assert gigabit["offered_pps"] == pytest.approx(1_488_095, rel=1e-3)


def test_an_rss_table_that_predates_more_queues_gets_a_warning():
    assert "first 2 of 4 queues" in warnings_of("ixgbe", nic_queues=4, nic_rss_table=[0, 1])
    assert warnings_of("ixgbe", nic_queues=2, nic_rss_table=[0, 1]) == ""
    assert warnings_of("ixgbe", nic_queues=20, nic_rss_table=list(range(16))) == ""


@pytest.mark.parametrize(("driver", "used"), [("mlx4", 4), ("mlx5", 6)])
def test_mlx4_spreads_over_a_power_of_two_of_its_queues(driver, used):
    """mlx4_en_config_rss_steer"""
    flows = {"traffic_flows": 200, "traffic_action": "filter_drop", "profile": "generic"}
    result = run(driver, cpu_cores=7, nic_queues=6, **flows)
    assert sum(result[f"cpus.{cpu}.softirq_pct"] > 0 for cpu in range(6)) == used


def test_igb_runs_xdp_on_frames_that_fit_its_large_buffers():
    """igb_xdp_setup: 3072 bytes, less 26 of headers"""
    assert run("igb", nic_mtu=3046, traffic_action="xdp_drop")["packets.delivered"] > 0
    with pytest.raises(nicsim.InputError, match="at most 3046"):
        run("igb", nic_mtu=3047, traffic_action="xdp_drop")


@pytest.mark.parametrize(
    ("driver", "room", "small", "large"),
    [
        ("igb", 255, 93, 93),
        ("igc", 255, 93, 93),
        ("e1000e", 255, 167, 98),
        ("mlx4", 1024, 65, 65),
        ("bnxt", 511, 167, 40),
    ],
)
def test_the_default_ring_and_socket_of_each_newer_driver(driver, room, small, large):
    assert ring_holds(driver) == room
    assert socket_holds(driver, nic_rx_usecs=0) == small
    assert socket_holds(driver, nic_rx_usecs=0, traffic_frame=1000) == large
    assert warnings_of(driver, profile="generic") == ""


@pytest.mark.parametrize("driver", ["igb", "igc"])
@pytest.mark.parametrize(
    ("settings", "usecs"),
    [
        ({}, 49),
        ({"nic_rx_usecs": 1, "traffic_rate": "500kpps"}, 10),  # (60 + 24) / 2 quarters
        ({"traffic_frame": 1004}, 85),  # 1024 / 3
        ({"traffic_frame": 1518}, 192),  # 1538 / 2
        ({"link_speed": "100Mbit/s"}, 245),
    ],
)
def test_igbs_delay_follows_the_size_of_the_frames(driver, settings, usecs):
    """igb_update_ring_itr, igc_update_ring_itr"""
    assert interrupts(driver, **settings) == pytest.approx(1e6 / usecs, rel=0.01)


@pytest.mark.parametrize(
    ("rate", "frame", "batch"),
    [(300e3, 1000, 1), (500e3, 64, 1), (500e3, 1000, 44), (420e3, 1000, 22)],
)
def test_mlx4_delays_only_large_frames_at_a_high_rate(rate, frame, batch):
    """mlx4_en_auto_moderation: 420 kpps gets 51 us, and from 450 kpps the 44 frames come first"""
    per_s = interrupts("mlx4", link_speed="10Gbit/s", traffic_rate=rate, traffic_frame=frame)
    assert rate / per_s == pytest.approx(batch, rel=0.03)


@pytest.mark.parametrize(
    ("settings", "batch"),
    [
        ({}, 15),
        ({"nic_rx_usecs": 500, "nic_rx_frames": 200}, 64),
        ({"nic_rx_frames": 0}, 1),
    ],
)
def test_bnxt_holds_its_frame_limit_between_1_and_64(settings, batch):
    """bnxt_init_dflt_coal, bnxt_hwrm_set_coal_params"""
    per_s = interrupts("bnxt", link_speed="10Gbit/s", traffic_rate="2Mpps", **settings)
    assert 2e6 / per_s == pytest.approx(batch, rel=0.01)


def test_what_fitted_a_ring_of_1024_still_runs_on_the_drivers_own_ring():
    assert "rx_refill is lowered" in warnings_of("ixgbe", nic_rx_refill=600)
    assert warnings_of("mlx5", nic_rx_ring=1024, nic_rx_refill=1000) == ""
    zero_copy = run("ice", app_socket="io_uring_zcrx", app_umem_frames=1024)
    assert zero_copy["packets.delivered"] > 0
