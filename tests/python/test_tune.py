"""Tuning: what it finds, what it leaves alone, and the commands that it prints."""

import json

import pytest

import nicsim
from nicsim.tuning.figures import amount
from nicsim.tuning.host import Host, numbers
from nicsim.tuning.knobs import knobs

SLOW = {"nic.rx_usecs": 100}


def verdicts(tuning):
    return {finding.knob: finding.verdict for finding in tuning.findings}


def test_a_limit_on_cpu_keeps_some_coalescing(sink):
    slow, only = sink.with_(SLOW), ["nic.rx_usecs"]
    assert nicsim.tune(slow, "p99", only=only).changes == {"nic.rx_usecs": 0}
    limited = nicsim.tune(slow, "p99", "irqs<=25k", only=only)
    assert (limited.changes, limited.unmet) == ({"nic.rx_usecs": 50}, [])
    front = [each.figures["as given"] for each in limited.tradeoffs]
    latency, cpu = ([each[key] for each in front] for key in ("latency_us.p99", "cpu_busy_pct"))
    assert len(front) > 2 and latency == sorted(latency) and cpu == sorted(cpu, reverse=True)


def test_more_idle_time_and_more_delivered_packets_are_better(sink):
    idle = nicsim.tune(sink, "cpus.0.idle_pct", only="nic.rx_usecs")
    assert idle.changes["nic.rx_usecs"] >= 50
    flood = sink.with_(SLOW | {"traffic.rate": "1.5Mpps"})
    tuning = nicsim.tune(flood, "packets.delivered", "loss=100", only="nic.rx_usecs")
    before, best = (
        c.figures["as given"]["packets.delivered"] for c in (tuning.before, tuning.best)
    )
    assert best > before


@pytest.mark.parametrize(("bound", "gbps"), [("1GB/s", 8), ("1Gb/s", 1), ("1E1", 10)])
def test_a_limit_in_bytes_is_not_one_in_bits(bound, gbps):
    assert amount("delivered_gbps", bound) == gbps


@pytest.mark.parametrize(("cpus", "wanted"), [("0x1", [1]), ("0-1", [0, 1]), ("auto", [])])
def test_a_list_of_cpus_is_read_as_the_model_reads_it(sink, cpus, wanted):
    assert numbers(sink.with_({"app.cpus": cpus}), "app.cpus") == wanted


def test_a_stalling_reader_needs_a_buffer_and_not_a_ring(sink):
    stalls = {"duration": "20ms", "app.stall": "3ms", "app.stall_every": "8ms"}
    tuning = nicsim.tune(
        sink.with_(stalls | {"app.so_rcvbuf": "64KiB", "kernel.version": "6.1"}), "loss"
    )
    assert tuning.changes.keys() == {"app.so_rcvbuf", "kernel.rmem_max"}
    assert tuning.before.figures["as given"]["loss_pct"] > 10
    assert nicsim.run(tuning.scenario)["packets.dropped"] == 0
    assert verdicts(tuning)["default receive buffer"] == "no effect"
    assert verdicts(tuning)["receive ring"] in ("no effect", "no gain")


def test_latency_is_not_bought_with_loss(sink):
    stalls = sink.with_({"duration": "20ms", "app.stall": "500us", "app.stall_every": "3ms"})
    options = {"vary": {"kernel.rmem_default": [16384]}, "only": "kernel.rmem_default"}
    assert nicsim.tune(stalls, "mean", **options).changes == {}
    assert nicsim.tune(stalls, "mean", "loss<=50%", **options).changes


def test_a_tie_goes_to_the_cheaper_and_safer_change():
    crowded = nicsim.Scenario.parse(
        'profile = "nominal"\nduration = "3ms"\nwarmup = "2ms"\ncpu.cores = 8\n'
        "nic = { queues = 4, irq_cpus = [0], rx_ring = 256 }\n"
        'app = { cpus = "4-7", reuseport = true }\n'
        'traffic = { pattern = "poisson", rate = "2.6Mpps", flows = 500 }'
    )
    tuning = nicsim.tune(crowded, "loss", evaluations=90)
    (polling,) = (each.best for each in tuning.findings if each.knob == "busy polling")
    spread, polled = tuning.best.figures["as given"], polling.figures["as given"]
    assert tuning.changes.keys() == {"nic.irq_cpus"}
    assert spread["loss_pct"] == polled["loss_pct"] == 0
    assert spread["cpu_busy_pct"] < 43 < 55 < polled["cpu_busy_pct"]


@pytest.mark.parametrize("how", [{"only": "nic.queues"}, {"vary": {"nic.queues": [4]}}])
def test_more_queues_spread_a_default_table_again(how):
    imported = nicsim.Scenario.parse(
        'profile = "nominal"\nduration = "3ms"\nwarmup = "1ms"\ncpu.cores = 8\n'
        f'nic = {{ driver = "i40e", queues = 2, rss_table = {[0, 1] * 64} }}\n'
        'traffic = { flows = 256, rate = "8Mpps", action = "filter_drop" }'
    )
    tuning = nicsim.tune(imported, "loss", **{"only": "nic.queues"} | how)
    assert tuning.changes == {"nic.queues": 4, "nic.rss_table": "auto"}
    assert nicsim.run(imported.with_(tuning.changes))["loss_pct"] == 0
    # The short run still fills its queues, and a longer one has shown that they settle.
    assert not any("pile up" in text for text in tuning.warnings)
    assert any(text.startswith("the queues settle") for text in tuning.warnings)


def test_advice_for_a_veth_pair_has_its_commands(sink):
    stalls = {"duration": "20ms", "app.stall": "4ms", "app.stall_every": "10ms"}
    veth = sink.with_(stalls | {"nic.driver": "veth", "traffic.payload": 1200})
    (step,) = nicsim.tune(veth, "loss", only="kernel.rmem_default").steps
    assert step.do == "sysctl -w net.core.rmem_default=1048576"
    assert step.undo == "sysctl -w net.core.rmem_default=212992"


def test_a_rate_is_not_bought_with_lost_tcp_segments():
    transfer = nicsim.Scenario.parse(
        'duration = "8ms"\nwarmup = "4ms"\nlink = { speed = "100Gbit/s", delay = "50us" }\n'
        'cpu = { cores = 16, max_cstate = "C1" }\npeer.model = "mirror"\nqdisc.kind = "fq"\n'
        'nic = { driver = "mlx5", queues = 8, adaptive_rx = true, gro = false, rx_ring = 8192 }\n'
        'kernel = { tcp_cwnd = 4096, tcp_wmem = "32MiB", tcp_rmem = "64MiB" }\n'
        'app = { kind = "source", socket = "tcp", cpus = [8] }\n'
        'traffic = { pattern = "closed_loop", payload = "128KiB", outstanding = 64 }'
    )
    tuning = nicsim.tune(transfer, "rate@as given", only="nic.rx_ring")
    assert tuning.changes == {}
    lossy = nicsim.tune(transfer.with_({"nic.rx_ring": 1024}), "rate", only="nic.rx_ring")
    assert lossy.changes.get("nic.rx_ring", 1024) >= 1024


def test_a_long_path_is_offered_buffers_that_fill_it():
    transfer = nicsim.Scenario.parse(
        'link = { speed = "100Gbit/s", delay = "25ms" }\n'
        'app = { kind = "source", socket = "tcp" }\ntraffic.payload = "128KiB"'
    )
    (buffers,) = [
        knob.options
        for knob in knobs(Host(transfer), ["kernel.tcp_rmem", "kernel.tcp_wmem"], [], {})
    ]
    # The path holds 625 MB.
    assert buffers[-1]["kernel.tcp_wmem"].split()[-1] == "1193MiB"


@pytest.mark.parametrize(("payload", "shown"), [("64KiB", True), ("1000", False)])
def test_a_bulk_transfer_is_shown_in_bits(cli, payload, shown):
    settings = ["app.kind=source", "app.socket=tcp", f"traffic.payload={payload}"]
    options = [f"--set={each}" for each in settings]
    done = cli("tune", "sink.toml", *options, "--goal", "rate", "--only", "nic.tso")
    assert ("Gbit/s" in done.stdout) == shown


def test_a_growing_backlog_fails_whatever_loss_is_allowed(sink):
    filling = sink.with_({"duration": "20ms", "app.work": "12us", "kernel.rmem_default": "64MiB"})
    tuning = nicsim.tune(filling, "cpu", "loss<=50%", only="nic.rx_usecs")
    assert tuning.unmet == ["queue_growth_pct <= 0"]


def test_the_json_has_the_goals_figure_and_the_whole_script(sink):
    found = nicsim.tune(sink, "irqs", "p99<=1ns", only="nic.rx_usecs").to_dict()
    assert found["goal_figures"] == [{"key": "irqs_per_s", "load": "as given"}]
    assert found["unmet"] == ["p99 <= 0.001"] and found["now"].keys() == {"nic.rx_usecs"}
    assert found["apply"][0].startswith("# Set IF") and found["undo"] == [found["steps"][0]["undo"]]
    figures = found["best"]["loads"]["as given"]
    assert figures["cpu_busy_pct"] < figures["busiest_cpu_pct"] <= 100


def test_nothing_is_advised_that_the_kernel_or_driver_refuses(sink):
    old = sink.with_(SLOW | {"kernel.version": "4.9", "nic.driver": "ixgbe"})
    tuning = nicsim.tune(old, keep=["app", "cpu"], jobs=1)
    assert {verdicts(tuning)[k] for k in ("IRQ deferral", "interrupt frame limit")} == {"refused"}
    assert tuning.changes and not any(key.startswith(("app", "cpu")) for key in tuning.changes)
    for candidate in tuning.tradeoffs:
        old.with_(candidate.changes).check()
    assert nicsim.tune(old, keep=["app", "cpu"], jobs=3).to_dict() == tuning.to_dict()


def test_the_command_runs_nothing_and_prints_the_undo(cli, monkeypatch):
    monkeypatch.setattr("subprocess.Popen", None)
    arguments = ("tune", "sink.toml", "--set", "nic.rx_usecs=100", "--only", "nic.rx_usecs")
    lines = cli(*arguments, "--interface", "a;b").stdout.splitlines()
    assert [line for line in lines if line.startswith("ethtool")] == [
        "ethtool -C 'a;b' rx-usecs 0",
        "ethtool -C 'a;b' rx-usecs 100",
    ]
    unmet = cli(*arguments, "--limit", "p99=1ns", "--json")
    assert (unmet.returncode, json.loads(unmet.stdout)["unmet"]) == (1, ["p99 <= 0.001"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--goal", "p98"], "unknown figure"),
        (["--goal", "drops.nowhere"], "no figure drops.nowhere"),
        (["--limit", "cpu"], "write FIGURE<=VALUE"),
        (["--load", "fast"], "traffic.rate"),
        (["--keep", "nics"], "did you mean 'nic'"),
        (["--vary", "nic.rx_ring=big"], "nic.rx_ring"),
        (["--only", "link"], "nothing is left"),
        (["--interface", "../x"], "cannot be the name"),
    ],
)
def test_bad_options_are_refused(cli, options, message):
    done = cli("tune", "sink.toml", *options)
    assert (done.returncode, done.stdout, message in done.stderr) == (2, "", True)


@pytest.mark.slow
def test_irq_suspension_is_found_for_memcached():
    quarter = {"cpu.cores": 2, "nic.queues": 2, "app.cpus": [0, 1], "traffic.flows": 960}
    short = {"duration": "15ms", "warmup": "10ms"}
    scenario = nicsim.Scenario.load("memcached-mlx5").with_(quarter | short)
    tuning = nicsim.tune(scenario, ["p99", "rate"], "cpu<=50%", ["50kpps", "peak"], evaluations=60)
    assert {"kernel.irq_suspend_timeout", "app.prefer_busy_poll"} <= tuning.changes.keys()
    before, after = tuning.before.figures, tuning.best.figures
    deferral = tuning.without["kernel.irq_suspend_timeout"].figures
    assert after["50kpps"]["latency_us.p99"] < 0.9 * before["50kpps"]["latency_us.p99"]
    for other in (before, deferral):
        assert after["peak"]["delivered_pps"] > 1.05 * other["peak"]["delivered_pps"]
