"""Importing what the installed tools print now, in a network namespace that ends with the test."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import nicsim

pytestmark = pytest.mark.alone

LINK = "ip link set lo up; ip link add va numrxqueues 3 numtxqueues 3 type veth peer name vb\n"
LISTENING = "for i in $(seq 200); do ss -Hlntu | grep -q :{} && break; sleep 0.02; done\n"


@pytest.fixture
def shell(workdir):
    """Runs a script in private network and process namespaces, so no server outlives it."""

    def run(script, *tools):
        if os.geteuid() != 0:
            pytest.skip("needs root, to make a network namespace")
        if missing := [tool for tool in ("unshare", "ip", "ss", *tools) if not shutil.which(tool)]:
            pytest.skip(f"needs {', '.join(missing)}")
        private = ["unshare", "--net", "--pid", "--kill-child", "bash", "-ec"]
        if subprocess.run([*private, LINK], capture_output=True).returncode:
            pytest.skip("cannot make a network namespace with a veth pair here")
        done = subprocess.run([*private, LINK + script], capture_output=True, text=True, timeout=60)
        if "qdisc kind is unknown" in done.stderr:
            pytest.skip("this kernel lacks that qdisc")
        assert done.returncode == 0, done.stderr

    return run


def test_ethtool(shell):
    shell(
        "ethtool -K va gro on tso off; ethtool -L va rx 2 tx 2; ethtool --json -k va > json\n"
        "(set -x; ethtool va; for o in -i -k -l -c -g -x; do ethtool $o va || true; done) &> all\n"
        "ethtool -g va &> rings || true",
        "ethtool",
    )
    features = nicsim.import_files("json").settings
    assert (features["nic.gro"], features["nic.tso"]) == (True, False)
    assert nicsim.import_files("all").settings == features | {
        "nic.driver": "veth",
        "nic.queues": 2,
        "link.speed": 10000,
    }
    with pytest.raises(nicsim.InputError, match="not supported"):
        nicsim.import_files("rings")


@pytest.mark.parametrize(
    ("qdisc", "expected"),
    [
        ("tbf rate 8mbit burst 10000 latency 5ms", {"rate": 8e6, "burst": 10000, "latency": 5000}),
        ("pfifo limit 50", {"limit": 50, "mq": False}),
        ("fq_codel limit 99 target 2ms", {"limit": 99, "target": 2000}),
        ("fq maxrate 1gbit flow_limit 7", {"maxrate": 1e9, "flow_limit": 7, "timer_slack": 10000}),
    ],
)
def test_tc(shell, qdisc, expected):
    shell(f"tc qdisc add dev va root {qdisc}; tc -s -d qdisc > text; tc -s -j qdisc > json", "tc")
    for name in ("text", "json"):
        settings = nicsim.import_files(name, interface="va").settings
        assert settings["qdisc.kind"] == qdisc.split()[0]
        assert {key: settings[f"qdisc.{key}"] for key in expected} == pytest.approx(expected, 2e-3)


def test_tc_classes(shell):
    shell(
        "tc qdisc add dev va root handle 1: htb\n"
        "tc class add dev va parent 1: classid 1:1 htb rate 9mbit\n"
        "tc class add dev va parent 1:1 classid 1:a htb rate 1mbit ceil 5mbit prio 2\n"
        "(tc -s qdisc show dev va; tc -s class show dev va) > out",
        "tc",
    )
    scenario = nicsim.import_files("out").scenario
    leaf = [scenario.value(f"htb_class.c1_a.{key}") for key in ("parent", "rate", "ceil", "prio")]
    assert leaf == ["c1_1", 1e6, 5e6, 2]


def test_sysctl_and_interrupts(shell):
    shell("sysctl -a &> sysctl || true; cat /proc/interrupts > irqs; uname -a > uname", "sysctl")
    settings = nicsim.import_files("sysctl", "irqs", "uname").settings
    assert os.uname().release.startswith(settings["kernel.version"])
    assert settings["cpu.cores"] == os.sysconf("SC_NPROCESSORS_ONLN")
    assert f"\t{settings['kernel.tcp_rmem']}\n" in Path("sysctl").read_text()


def test_iperf3(shell):
    client = "iperf3 -c 127.0.0.1 -t 1 -l 100 -b 800k"
    shell(
        "for p in 5201 5202 5203 5204; do iperf3 -s -1 -B 127.0.0.1 -p $p > /dev/null & done\n"
        + "".join(LISTENING.format(port) for port in range(5201, 5205))
        + f"{client} -p 5201 -u -J > udp.json & {client} -p 5202 -u > udp.txt &\n"
        f"{client} -p 5203 -P 2 -J > tcp.json & {client} -p 5204 -P 2 > tcp.txt & wait\n"
        f"{client} -J > refused || true",
        "iperf3",
    )
    for form in ("json", "txt"):
        udp, tcp = nicsim.import_files(f"udp.{form}"), nicsim.import_files(f"tcp.{form}")
        assert udp.measured["offered_pps"] == pytest.approx(1000, rel=0.3)
        assert tcp.measured["delivered_gbps"] == pytest.approx(0.0016, rel=0.3)
        assert tcp.settings["traffic.flows"] == 2
    end = json.loads(Path("tcp.json").read_text())["end"]
    sent = end["sum_sent"]
    assert nicsim.import_files("tcp.json").measured == {
        "delivered_gbps": pytest.approx(end["sum_received"]["bits_per_second"] / 1e9),
        "retransmits_per_s": pytest.approx(sent["retransmits"] / sent["seconds"]),
    }
    with pytest.raises(nicsim.InputError, match="Connection refused"):
        nicsim.import_files("refused")


def test_sockperf(shell):
    shell(
        "sockperf server -i 127.0.0.1 > /dev/null &\n"
        + LISTENING.format(11111)
        + "sockperf ping-pong -i 127.0.0.1 -t 1 -m 64 --mps 500 --full-log log > half &\n"
        "sockperf under-load -i 127.0.0.1 -t 1 --mps 500 --reply-every 1 --full-rtt > full\n"
        "wait $!",
        "sockperf",
    )
    half, log, full = (nicsim.import_files(name) for name in ("half", "log", "full"))
    samples = log.readings[0].values["rtt_samples_us"]
    assert half.measured["latency_us.mean"] == pytest.approx(sum(samples) / len(samples), rel=0.01)
    assert log.settings["traffic.payload"] == 64
    assert f"avg-rtt={full.measured['latency_us.mean']:.3f}" in Path("full").read_text()
    assert full.settings["traffic.pattern"] == "constant"


def test_netperf(shell):
    client = "netperf -H 127.0.0.1 -l -500 -t TCP_RR -- -r 7,9"
    shell(
        "netserver -D -4 -L 127.0.0.1 > /dev/null &\n"
        + LISTENING.format(12865)
        + f"{client} > classic; {client} -o request_size,response_size,mean_latency > chosen",
        *("netperf", "netserver"),
    )
    for name in ("classic", "chosen"):
        imported = nicsim.import_files(name)
        assert (imported.settings["traffic.payload"], imported.settings["app.reply"]) == (7, 9)
        assert imported.measured["latency_us.mean"] > 0
