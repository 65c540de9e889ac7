"""The bottleneck is the thing whose relief helps, and a run says when its figures mean nothing."""

import re

import pytest

import nicsim


def run(settings, base=None):
    scenario = nicsim.Scenario.load(base) if base else nicsim.Scenario.parse("")
    return nicsim.run(scenario.with_(settings))


def run_text(text):
    return nicsim.run(nicsim.Scenario.parse(text))


def said(result):
    return "\n".join(result["warnings"])


def test_a_reader_that_a_real_time_thread_starves():
    result = run({"kernel.napi": "threaded_busy_poll", "kernel.napi_priority": 50, "app.cpus": [0]})
    assert "the reader is starved by the thread napi/" in result["bottleneck"]
    assert said(result) == "the traffic delivered nothing in the measured time"


def test_a_reader_that_the_softirq_starves_of_its_only_cpu():
    result = run({"cpu.cores": 1}, "afxdp-ice")
    assert "the reader is starved by the softirq" in result["bottleneck"]


def test_of_two_saturated_cpus_it_names_the_one_whose_relief_helps():
    flood = {"traffic.rate": "line", "traffic.frame": 1518, "link.speed": "40Gbit/s"}
    flood |= {"duration": "10ms"}
    result = run(flood)
    assert result["cpus.0.softirq_pct"] > 99
    assert "CPU 1 is saturated by the reader" in result["bottleneck"]
    assert run(flood | {"costs.recv": 0})["delivered_pps"] > 1.15 * result["delivered_pps"]
    assert run(flood | {"costs.ip_rx": 0})["delivered_pps"] < 1.01 * result["delivered_pps"]


def test_a_token_bucket_behind_a_full_send_buffer():
    echo = {"app.kind": "echo", "app.batch": 64, "traffic.rate": "500kpps", "traffic.payload": 1400}
    tbf = {"qdisc.kind": "tbf", "qdisc.rate": "2gbit", "qdisc.burst": 100_000, "qdisc.limit": 10**6}
    assert "the qdisc shapes it" in run(echo | tbf | {"duration": "20ms"})["bottleneck"]


def test_a_host_that_is_as_slow_as_its_peer_is_named_too():
    echo = {"app.kind": "echo", "peer.model": "mirror", "traffic.rate": "3Mpps"}
    bottleneck = run(echo | {"traffic.flows": 16, "duration": "10ms"})["bottleneck"]
    assert "peer's CPU 1 is saturated" in bottleneck
    assert "Also, CPU 1 is saturated by the reader" in bottleneck


def test_a_start_up_that_is_still_in_the_figures():
    flood = {"nic.driver": "i40e", "link.speed": "40Gbit/s", "cpu.cores": 1, "traffic.rate": "line"}
    flood |= {"app.socket": "xdp_zerocopy", "app.batch": 64, "duration": "10ms"}
    flood |= {"profile": "nominal", "app.need_wakeup": False}
    early, late = run(flood | {"warmup": "2ms"}), run(flood | {"warmup": "8ms"})
    assert late["delivered_pps"] > 1.2 * early["delivered_pps"]
    assert "the start-up is still in the figures: delivered_pps" in said(early)
    assert not said(late)


def test_a_latency_that_grows_in_a_closed_loop():
    assert "no steady state: latency_us" in said(run({"warmup": "330ms"}, "zero-copy-send"))


@pytest.mark.parametrize("name", ["coalescing", "overload", "af-xdp-slow-reader", "tcp-gro"])
def test_a_sound_run_gets_no_warning(name):
    assert not said(run({}, name))


def test_pcie_behind_pause_frames():
    settings = {"traffic.frame": 1518, "traffic.rate": "3Gbit/s", "nic.flow_control": True}
    result = run(settings | {"nic.pcie_speed": "2.9Gbit/s"}, "coalescing")
    assert result["bottleneck"] == "PCIe cannot keep up."
    assert not run(settings, "coalescing")["warnings"]


@pytest.mark.parametrize(
    ("driver", "counter"), [("mlx5", "rx_out_of_buffer"), ("ice", "rx_dropped")]
)
def test_a_full_ring_is_named_by_the_drivers_own_counter(driver, counter):
    flood = {"traffic.rate": "line", "traffic.action": "filter_drop", "duration": "5ms"}
    assert f"ring overflows ({counter})" in run(flood | {"nic.driver": driver})["bottleneck"]


@pytest.mark.parametrize("duration", ["100ms", "1s", "5s"])
def test_a_slight_overload_of_a_large_buffer(duration):
    result = run({"app.work": "9.8us", "kernel.rmem_default": "64MiB", "duration": duration})
    assert result["loss_pct"] == 0
    assert "saturated by the reader" in result["bottleneck"]
    assert "no steady state" in said(result)
    piled = float(re.search(r"([\d.]+)% of the messages pile up", said(result))[1])
    assert piled == pytest.approx(100 - result["delivered_pps"] / 1000, abs=0.15)


def test_a_slight_overload_of_ten_large_rings():
    result = run_text("""
        duration = "30ms"
        warmup = "20ms"
        link.speed = "40Gbit/s"
        cpu = {cores = 10, max_cstate = "C1"}
        nic = {driver = "i40e", queues = 10, rx_usecs = 125, rx_ring = 1024, udp_hash = "sdfn"}
        app = {socket = "xdp_zerocopy", cpus = "0-9", work = "2us", work_cv = 1, batch = 64}
        [traffic]
        pattern = "poisson"
        rate = "5Mpps"
        frame = [[64, 7], [594, 4], [1518, 1]]
        flows = 20000
    """)
    assert result["loss_pct"] == 0
    assert "no steady state" in said(result)


def test_a_stream_that_delivers_nothing_is_named():
    result = run_text("""
        qdisc.kind = "noqueue"
        traffic = [{name = "parked", pattern = "closed_loop"}, {name = "other"}]
        app = [{name = "parked", kind = "source"}, {name = "other"}]
    """)
    assert result["streams.parked.delivered_pps"] == 0
    assert said(result).startswith("the stream parked delivered nothing")
    assert "other" not in said(result)


def test_flows_that_deliver_nothing_are_named():
    echo = {"app.kind": "echo", "traffic.pattern": "closed_loop", "traffic.flows": 64}
    warning = said(run(echo | {"app.so_rcvbuf": "8KiB", "profile": "nominal"}))
    assert "57 of 64 flows of the traffic delivered nothing in the measured time (0-23, " in warning
    assert "traffic.retry" in warning
    assert not said(run(echo))


def test_flows_that_get_no_message_by_chance_are_not():
    assert not said(run({"traffic.pattern": "poisson", "traffic.flows": 20_000}))


def test_busy_pollers_that_keep_each_other_asleep_get_a_warning():
    slow, fast = (
        run({"app.busy_poll": poll, "nic.rx_usecs": 100}, "busypoll-ixgbe")
        for poll in ("50us", "250us")
    )
    assert "busy poll runs out" in said(slow)
    assert "busy poll runs out" not in said(fast)
    assert fast["transactions_per_s"] > 10 * slow["transactions_per_s"]


def test_with_few_flows_the_rss_key_decides():
    flood = {"cpu.cores": 4, "nic.queues": 2, "traffic.action": "filter_drop", "duration": "10ms"}
    flood |= {"traffic.rate": "8Mpps", "traffic.flows": 2}
    lucky, unlucky = run(flood), run(flood | {"seed": 3})
    assert lucky["delivered_pps"] == pytest.approx(2 * unlucky["delivered_pps"], rel=0.01)
    assert "the RSS key decides" in said(lucky)
    assert "the RSS key decides" in said(unlucky)
    for sound in [{"traffic.flows": 1000}, {"traffic.rate": "1Mpps"}, {"nic.steering": "flow"}]:
        assert "RSS" not in said(run(flood | sound))


def test_small_zero_copy_writes_do_not_wait_for_delayed_acks():
    source = {"app.socket": "tcp", "app.kind": "source", "app.msg_zerocopy": True}
    source |= {"traffic.pattern": "closed_loop"}
    result = run(source)
    assert result["latency_us.max"] < 1000
    assert result["delivered_pps"] == run(source | {"peer.quickack": True})["delivered_pps"]


def test_a_long_path_is_limited_by_the_window_that_is_named():
    path = {"duration": "2s", "warmup": "1s", "link.speed": "1Gbit/s", "link.delay": "25ms"}
    path |= {"app.socket": "tcp", "traffic.rate": "line", "traffic.payload": "128KiB"}
    # In each round trip, what tcp_rmem's 6 MiB hold of 1448 bytes in every 2304 of truesize.
    result = run(path)
    assert result["delivered_gbps"] == pytest.approx(6 * 2**20 * 1448 / 2304 * 8 / 0.05e9, rel=0.05)
    assert "receive window (kernel.tcp_rmem" in result["bottleneck"]

    path |= {"kernel.tcp_rmem": "32MiB", "kernel.tcp_wmem": "32MiB"}
    assert run(path)["delivered_gbps"] == pytest.approx(0.94, abs=0.005)
    # To within one window of the forty that the run holds.
    locked = run(path | {"kernel.tcp_cwnd": 512})
    assert locked["delivered_gbps"] == pytest.approx(512 * 1448 * 8 / 0.05e9, rel=0.03)
    assert "congestion window of 512 segments" in locked["bottleneck"]


def test_tcp_delivers_what_the_receiving_app_got():
    transfer = nicsim.Scenario.parse("""
        duration = "30ms"
        warmup = "10ms"
        link = {speed = "100Gbit/s", delay = "50us"}
        cpu = {cores = 16, max_cstate = "C1"}
        nic = {driver = "mlx5", queues = 8, gro = false}
        profile = "nominal"
        kernel = {tcp_cwnd = 8192, tcp_wmem = "32MiB", tcp_rmem = "64MiB"}
        qdisc.kind = "fq"
        app = {kind = "source", socket = "tcp", cpus = [8]}
        traffic = {pattern = "closed_loop", payload = "128KiB", outstanding = 64}
        peer.model = "mirror"
    """)
    lossy = nicsim.run(transfer)
    # The same receiver takes in no more than this with a window that its ring can hold.
    lossless = nicsim.run(transfer.with_({"kernel.tcp_cwnd": 600}))
    assert lossless["tcp_segments_lost"] == 0
    assert 0.9 < lossy["delivered_gbps"] / lossless["delivered_gbps"] < 1.4
    assert lossy["loss_pct"] == 0 and lossy["retransmits_per_s"] > 0
    assert lossy["bottleneck"].startswith("The peer's CPU")
    assert "at the peer, the NIC's receive ring overflows" in lossy["bottleneck"]


def test_datagrams_that_the_peer_drops_get_a_warning():
    source = {"app.kind": "source", "peer.model": "mirror"}
    assert "the peer or the path dropped 5" in said(run(source | {"peer.app.work": "20us"}))
    assert not said(run(source))


def test_a_mirror_that_drops_what_it_sends_is_not_said_to_overflow_its_receive_ring():
    flood = {"app.socket": "tcp", "traffic.rate": "line", "traffic.payload": "16KiB"}
    mirror = {
        "profile": "nominal",
        "peer.model": "mirror",
        "qdisc.kind": "noqueue",
        "nic.driver": "mlx5",
        "nic.gro": False,
    }
    assert "at the peer, the transmit ring overflows" in run(flood | mirror)["bottleneck"]


def test_a_client_that_blocks_is_explained_by_what_holds_its_connection():
    echo = {"app.kind": "echo", "app.socket": "tcp", "peer.model": "mirror", "link.delay": "200us"}
    flood = {"traffic.rate": "line", "traffic.payload": "16KiB", "kernel.tcp_cwnd": 16}
    assert "congestion window of 16 segments" in run(echo | flood)["bottleneck"]
