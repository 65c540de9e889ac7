"""TCP as Python and the commands meet it. The protocol's own tests are in C++."""

import json
import math
import subprocess

import pytest
from pytest import approx
from saved_output import load

import nicsim
from nicsim.tuning.commands import script, steps
from nicsim.tuning.host import Host

UPLOAD = nicsim.Scenario.parse("""
    duration = "4s"
    warmup = "1s"
    link = { speed = "1Gbit/s", delay = "5ms" }
    path.rate = "50Mbit/s"
    app = { kind = "source", socket = "tcp" }
    traffic = { pattern = "closed_loop", outstanding = 16, payload = "64KiB" }
""")


class Aimd(nicsim.CongestionPolicy):
    def __init__(self, keep=0.5):
        self.keep = keep

    def cong_avoid(self, flow):
        if not flow.cwnd_limited:
            return flow.cwnd
        return flow.cwnd + flow.acked / (1 if flow.cwnd < flow.ssthresh else flow.cwnd)

    def ssthresh(self, flow):
        return max(2, flow.cwnd * self.keep)


def run_with(policy, settings=None):
    chosen = {"kernel.tcp_policy": "mine"} | (settings or {})
    return nicsim.run(UPLOAD.with_policy("mine", policy).with_(chosen))


def test_a_copy_of_reno_in_python_gets_what_reno_gets():
    lossy = {"path.loss": "0.5%", "duration": "20s"}
    reno = nicsim.run(UPLOAD.with_(lossy | {"kernel.tcp_congestion_control": "reno"}))
    assert run_with(Aimd, lossy)["delivered_gbps"] == approx(reno["delivered_gbps"], rel=0.15)
    gentle = run_with(Aimd, lossy | {"policy.mine.keep": 0.9})
    assert gentle["delivered_gbps"] > 1.5 * reno["delivered_gbps"]


def test_a_controller_sets_the_pace():
    class Paced(Aimd):
        def pacing_rate(self, flow):
            return 20e6

    result = run_with(Paced)
    assert result["delivered_gbps"] == approx(0.02, rel=0.06)
    assert "The controller's pacing is the limit" in result["bottleneck"]


@pytest.mark.parametrize("window", [math.nan, math.inf, -1, "ten", None])
def test_a_window_that_is_nonsense_names_its_policy(window):
    class Broken(Aimd):
        def cong_avoid(self, flow):
            return window

    with pytest.raises(nicsim.InputError, match="mine"):
        run_with(Broken)


@pytest.mark.parametrize("sizes", ["4096 131072 262144", "4096\t131072  262144", "256KiB"])
def test_buffer_sizes_may_be_typed_as_sysctl_prints_them(sizes):
    mirrored = UPLOAD.with_({"peer.model": "mirror", "duration": "100ms", "warmup": "0s"})
    given, plain = (
        nicsim.run(mirrored.with_({"kernel.tcp_rmem": each})) for each in (sizes, 262144)
    )
    assert given["fingerprint"] == plain["fingerprint"]


@pytest.mark.parametrize("sizes", ["4096 131072", "1 2 3 4", "4096 lots 262144"])
def test_other_lists_of_sizes_are_refused(sizes):
    with pytest.raises(nicsim.InputError, match="tcp_rmem"):
        nicsim.run(UPLOAD.with_({"kernel.tcp_rmem": sizes}))


@pytest.mark.parametrize("kind", ["sink", "echo"])
def test_the_wait_behind_a_hole_is_not_blamed_on_the_host(kind):
    lossy = {"app.kind": kind, "path.loss": "1%", "cpu.max_cstate": "C1"}
    stages = nicsim.run(UPLOAD.with_(lossy))["stages_us"]
    assert stages["retransmit"] > 500
    assert stages["stack"] + stages["wakeup"] < 10


def test_big_tcp_needs_a_driver_that_has_it():
    with pytest.raises(nicsim.InputError, match="gso_max_size"):
        nicsim.run(UPLOAD.with_({"nic.driver": "ixgbe", "nic.gso_max_size": 185000}))


def test_the_timeline_shows_the_window_fall_and_the_repairs(tmp_path):
    lossy = UPLOAD.with_({"path.loss": "1%", "duration": "1s"})
    result = nicsim.run(lossy, trace=tmp_path / "t.json")
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]

    def track(name):
        counts = (each for each in events if each["ph"] == "C" and each["name"].startswith(name))
        return [each["args"]["segments"] for each in counts]

    window, repeated = track("cwnd"), track("retransmitted")
    assert window != sorted(window) and min(window) >= 1
    assert repeated[-1] - repeated[0] == approx(result["retransmits_per_s"], abs=1)
    assert result["retransmits_per_s"] > 2


def test_import_reads_the_sysctls(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    imported = load(
        "net.ipv4.tcp_congestion_control = bbr\n"
        "net.ipv4.tcp_rmem = 4096\t1048576\t33554432\n"
        "net.ipv4.tcp_wmem = 4096\t16384\t8388608\n"
        "net.ipv4.tcp_slow_start_after_idle = 0\n"
        "net.ipv4.tcp_ecn = 1\n"
        "net.core.somaxconn = 1024\n"
    )
    assert imported.settings == {
        "kernel.tcp_congestion_control": "bbr",
        "kernel.tcp_rmem": "4096 1048576 33554432",
        "kernel.tcp_wmem": 8388608,
        "kernel.tcp_slow_start_after_idle": False,
        "kernel.tcp_ecn": 1,
        "kernel.somaxconn": 1024,
    }


def test_import_says_that_it_lacks_a_controller(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    imported = load("net.ipv4.tcp_congestion_control = htcp\nnet.core.somaxconn = 1024\n")
    assert "kernel.tcp_congestion_control" not in imported.settings
    assert "tcp_congestion_control" in " ".join(imported.notes)


def test_import_reads_the_retransmissions_of_iperf3(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (row,) = load("""\
$ iperf3 -c 192.0.2.1 -C bbr --fq-rate 800M
Connecting to host 192.0.2.1, port 5201
[ ID] Interval           Transfer     Bitrate         Retr
[  5]   0.00-10.00  sec   942 MBytes   790 Mbits/sec  125             sender
[  5]   0.00-10.00  sec   940 MBytes   788 Mbits/sec                  receiver
""").table
    assert row["retransmits_per_s"] == 12.5
    assert row["kernel.tcp_congestion_control"] == "bbr"
    assert row["app.max_pacing_rate"] == 100_000_000


def test_tune_finds_the_buffers_that_a_long_path_needs():
    download = nicsim.Scenario.parse("""
        duration = "300ms"
        warmup = "1s"
        link = { speed = "1Gbit/s", delay = "25ms" }
        app.socket = "tcp"
        traffic = { pattern = "closed_loop", outstanding = 256, payload = "128KiB" }
    """)
    tuning = nicsim.tune(download, "rate@as given", only=["kernel.tcp_rmem", "kernel.tcp_wmem"])
    assert nicsim.run(tuning.scenario)["delivered_gbps"] > 0.9


def test_tune_answers_random_loss_with_bbr():
    lossy = UPLOAD.with_({"path.loss": "1%", "duration": "2s"})
    tuning = nicsim.tune(lossy, "rate@as given", only="kernel.tcp_congestion_control")
    assert tuning.changes == {"kernel.tcp_congestion_control": "bbr"}
    assert "sysctl -w net.ipv4.tcp_congestion_control=bbr" in tuning.to_dict()["apply"]


def commands(changes, undo=False):
    return "\n".join(script(steps(Host(UPLOAD), changes, "eth0"), undo))


def test_the_command_for_a_buffer_keeps_the_hosts_first_two_sizes():
    changes = {"kernel.tcp_rmem": "32MiB"}
    stand_in = r"""sysctl() { [ $1 = -n ] && printf '4096\t87380\t6291456' || echo "$2"; }"""
    whole = "\n".join([stand_in, commands(changes), commands(changes, undo=True)])
    done = subprocess.run(["sh", "-ec", whole], capture_output=True, text=True, check=True)
    assert done.stdout.split() == [
        *("net.ipv4.tcp_rmem=4096", "87380", "33554432"),
        *("net.ipv4.tcp_rmem=4096", "87380", "6291456"),
    ]


def test_the_commands_for_big_tcp_and_pacing():
    big = commands({"nic.gso_max_size": 185000})
    assert "ip link set dev eth0 gso_max_size 185000 gso_ipv4_max_size 185000" in big
    paced = commands({"app.max_pacing_rate": "40Mbit/s"})
    assert "SO_MAX_PACING_RATE, &(uint64_t){5000000}" in paced


def test_a_rate_that_still_falls_is_warned_of_beside_the_backlog():
    transfer = nicsim.Scenario.parse(
        'duration = "8s"\nwarmup = "1s"\nlink.delay = "25ms"\npath.loss = "0.002%"\n'
        'kernel = { tcp_rmem = "256MiB", tcp_wmem = "256MiB" }\nnic.mtu = 9000\n'
        'app = { kind = "source", socket = "tcp" }\n'
        'traffic = { rate = "line", payload = "128KiB", flows = 4 }'
    )
    early = nicsim.run(transfer)
    late = nicsim.run(transfer.with_({"warmup": "40s"}))
    assert late["delivered_gbps"] < 0.7 * early["delivered_gbps"]
    assert any("pile up" in text for text in early["warnings"])
    assert any("delivered_pps" in text for text in early["warnings"])
