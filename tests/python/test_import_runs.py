"""Importing benchmarks' results, from the versions and options that people run."""

import pytest
from saved_output import SAMPLES, assert_holds, load, text

IPERF = sorted(path.stem for path in SAMPLES.glob("loopback/iperf*"))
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


@pytest.mark.parametrize("name", IPERF)
@pytest.mark.parametrize("with_command", [True, False])
def test_true_output_of_iperf_gives_what_was_sent(name, with_command):
    saved = text(f"loopback/{name}.")
    imported = load(saved if with_command or saved[0] != "$" else saved.partition("\n")[2])
    streams = 2 if "parallel" in name else 1
    sent = {"delivered_gbps": 0.04 * streams}
    if "udp" in name:
        sent = {"offered_pps": 1000 * streams, "traffic.payload": 1000}
    assert len(imported.table) == (2 if "both" in name else 1)
    for row in imported.table:
        assert {key: row[key] for key in sent} == pytest.approx(sent, rel=0.05)
        assert row["traffic.flows"] == streams and row.get("loss_pct", 0) < 0.1
    assert "kernel.version" not in imported.settings
    assert not [note for note in imported.notes if "skipped" in note]


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("lossy_iperf-2.1", {"loss_pct": 100 * 714 / 3003}),
        ("netperf-2.7_udp_cpu", {"offered_pps": 82248, "delivered_pps": 41385}),
        ("netperf-2.7_rr_verbose", {"transactions_per_s": 36869.2, "traffic.payload": 1}),
        ("netperf-2.7_rr_columns", {"latency_us.mean": 22.24, "latency_us.p99": 35}),
        ("netperf-2.7_rr_all", {"transactions_per_s": 39047.261, "latency_us.p99": 46}),
        ("netperf-2.7_rr_cannot_pace", {"traffic.pattern": "closed_loop"}),
        ("netperf-2.7_tcp_buffers", {"app.so_rcvbuf": 131072, "traffic.payload": 65536}),
    ],
)
def test_true_output_gives_its_row(name, row):
    assert_holds(load(text(f"loopback/{name}")).table, [row])


def test_the_losses_of_omitted_seconds_are_not_counted():
    # This client prints 37%. Its server counted 29% after the omitted second.
    loss = load(text("loopback/lossy_iperf3")).measured["loss_pct"]
    assert loss == pytest.approx(29, abs=1.5)


@pytest.mark.parametrize(
    ("saved", "rows"),
    [
        (
            "[ ID] Interval Transfer Bandwidth Jitter Lost/Total Datagrams\n"
            "[  4] 0.00-10.00 sec 118 MBytes 99.1 Mbits/sec 0.050 ms 1512/15120 (10%)\n"
            "[  4] Sent 15120 datagrams\n"
            "[  6] 0.00-10.00 sec 118 MBytes 99.1 Mbits/sec 0.050 ms 4536/15120 (30%)\n"
            "[  6] Sent 15120 datagrams\n"
            "[SUM] 0.00-10.00 sec 236 MBytes 198 Mbits/sec 0.050 ms 6048/30240 (20%)\n",
            [udp(3024, 20) | {"traffic.payload": 8192, "traffic.flows": 2}],
        ),
        (
            "$ iperf -s -u -w 4K\nServer listening on UDP port 5001\n"
            "[  3] local 192.0.2.2 port 5001 connected with 192.0.2.1 port 4000\n"
            "[  3]  0.0-10.0 sec 108 MBytes 90.4 Mbits/sec 0.02 ms 8547/85470 (10%)\n"
            "[  4] local 192.0.2.2 port 5001 connected with 192.0.2.1 port 4001\n"
            "[  4]  0.0-10.0 sec 120 MBytes 101 Mbits/sec 0.02 ms 0/85470 (0%)\n",
            [
                udp(8547, loss) | {"app.so_rcvbuf": 4096, "traffic.payload": 1470}
                for loss in (10, 0)
            ],
        ),
        (
            "$ for i in 1 2; do iperf3 -c h | grep receiver; done\n"
            "[  5] 0.00-10.04 sec 10.9 GBytes 9.37 Gbits/sec receiver\n"
            "[  5] 0.00-10.04 sec 10.0 GBytes 8.60 Gbits/sec receiver\n",
            [{"delivered_gbps": 9.37}, {"delivered_gbps": 8.6}],
        ),
        (
            "C:\\tools>iperf3.exe -c h --bitrate=2M --parallel 4 --length 1000\n"
            "[SUM] 0.00-10.00 sec 9.54 MBytes 8.00 Mbits/sec receiver\n",
            [{"traffic.rate": 1000, "traffic.flows": 4}],
        ),
        (
            "20240101120000;192.0.2.1;4000;192.0.2.2;5001;1;0.0-2.0;1800000;7200000;0,006;200;2000;"
            "10,000;0\n",
            [udp(1000, 10) | {"traffic.payload": 1000}],
        ),
        (
            "> UDP UNIDIRECTIONAL SEND TEST from 0.0.0.0 (0.0.0.0) port 0 AF_INET to\n"
            "> 192.0.2.2 () port 0 AF_INET\n> Socket Message Elapsed Messages\n>\n"
            "> 212992 1472 10.00 8000000 0 9420.00\n> 4608 10.00 4000000 4710.00\n",
            [udp(800_000, 50) | {"app.so_rcvbuf": 2304}],
        ),
    ],
    ids=["3.1 parallel", "2 server", "grep", "windows", "spreadsheet", "old netperf in mail"],
)
def test_other_pastes_give_their_rows(saved, rows):
    assert_holds(load(saved).table, rows)


@pytest.mark.parametrize(
    ("saved", "reason"),
    [
        (text("loopback/refused_iperf"), "adds up both directions"),
        ("TCP Connect/Request/Response TEST from a to b\n1 1 1 1 10.00 900.0", "not in the model"),
        ("sockperf: [SERVER] listen on:\nsockperf: Total 9 messages received", "only its client"),
    ],
    ids=["iperf", "netperf", "sockperf"],
)
def test_a_run_that_cannot_be_used_is_skipped_with_the_reason(saved, reason):
    imported = load(saved, text("pasted/quoted"))
    assert imported.table == [] and reason in imported.notes[0]


def test_a_change_between_runs_needs_the_value_before_it():
    run, key = text("netperf_tcp_rr"), "net.core.netdev_budget"
    log = f"{run}$ sudo sysctl -w {key}=600\n{key} = 600\n{run}"
    assert "show the settings before the first run" in load(log).notes[0]
    whole = load(f"{key} = 300\n{log}")
    assert [row["kernel.netdev_budget"] for row in whole.table] == [300, 600]
    assert "first run" not in whole.notes[0]


def test_runs_at_two_rates_leave_a_scenario_that_a_slow_card_can_run():
    paced = text("pasted/iperf3-tcp-bitrate")
    imported = load(text("pasted/igb"), paced, paced.replace("-b 100M", "-b 200M"))
    imported.scenario.check()
    assert [row["traffic.payload"] for row in imported.table] == [131072, 131072]
