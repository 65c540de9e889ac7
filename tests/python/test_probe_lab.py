"""The kit's lab. Noise may get a series rejected, so these tests look at counts, never at times."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from probe_rig import Kits, finish, needs_namespaces, records, until

from nicsim_calibration.traces.trial import NETWORKS

pytestmark = needs_namespaces

# A count, and a time far longer than it takes, make each run the same however slow the machine.
COUNTED = "pattern=constant rate=20000 count=100 warmup_ms=0 duration_ms=10000"


@pytest.fixture
def lab(workdir):
    kits = Kits()

    def start(plan, *arguments):
        Path("plan").write_text(plan)
        return kits.start("--lab", "--plan", "plan", "-o", "trace", *arguments)

    yield start
    kits.close()


def first_runs():
    return {run["trial"]: run for run in reversed(records("trace", "run"))}


def namespace_of(pid):
    try:
        return Path(f"/proc/{pid}/ns/net").readlink()
    except OSError:
        return None


def host_state():
    return Path("/proc/self/mounts").read_text(), sorted(Path("/sys/class/net").iterdir())


@pytest.mark.slow
def test_every_way_to_read_gets_every_datagram(lab):
    ways = [
        "wait=block",
        "wait=epoll",
        "wait=spin",
        "batch=8 send_batch=8",
        "busy_poll_us=50",
        "same_core=1",
        "rps=1",
        "napi_defer_hard_irqs=10 gro_flush_timeout=100000",
        "socket=packet_v2",
        "socket=packet_v3 wait=spin block_timeout_ms=10",
        "socket=xdp_copy",
        "zerocopy=1",
    ]
    finish(lab("".join(f"way {COUNTED} {way}\n" for way in ways), "--repeats", "1"))
    runs = first_runs()
    assert len(runs) + len(records("trace", "skip")) == len(ways)
    assert {0, 1, 2, 3, 5} <= set(runs)
    for index, run in runs.items():
        seen = run["reflector"]
        assert (run["driver"]["sent"], seen["received"]) == (100, 100), ways[index]
        assert 0 < seen["latency_ns"]["p10"] <= seen["latency_ns"]["p99"]
        assert (seen["cpu"] == run["driver"]["cpu"]) == (ways[index] == "same_core=1")
    assert runs[0]["reflector"]["napi"]
    assert runs[0]["reflector"]["counters"]["InDatagrams"] == 100


def test_tracepoints_count_this_interface_alone(lab):
    finish(lab(f"polls {COUNTED} kind=echo tracepoints=1\n", "--repeats", "1"))
    if skips := records("trace", "skip"):
        pytest.skip(skips[0]["reason"])
    # The driver's interface takes as many packets again, and none of them may count.
    counts = first_runs()[0]["reflector"]["tracepoints"]
    assert counts["napi_poll_work"] == counts["netif_receive_skb"] == 100
    assert counts["net_dev_start_xmit"] == 100


def test_stages_are_stamped_and_what_is_missing_says_why(lab):
    finish(lab(f"stages {COUNTED} kind=echo stamps=1\nring rx_ring=512\n", "--repeats", "1"))
    stages = first_runs()[0]["driver"]["stages_ns"]
    assert stages["call_to_qdisc"]["p50"] > 0
    assert stages["qdisc_to_driver"]["p50"] > 0
    assert "NIC" in stages["port_to_port"]["skipped"]
    [skip] = records("trace", "skip")
    assert (skip["trial"], "rx_ring" in skip["reason"]) == (1, True)


@pytest.mark.slow
def test_every_network_carries_every_round_trip_and_leaves_nothing(lab):
    before = host_state()
    plan = "".join(f"hop {COUNTED} kind=echo network={network}\n" for network in NETWORKS)
    finish(lab(plan, "--repeats", "1"))
    runs = first_runs()
    # A kernel may lack a device, and the skip then says so.
    assert len(runs) + len(records("trace", "skip")) == len(NETWORKS)
    assert NETWORKS.index("bridge") in runs
    for index, run in runs.items():
        assert run["driver"]["measured"] == run["reflector"]["replies"] == 100, NETWORKS[index]
    assert host_state() == before


def test_a_quota_throttles_the_reader_and_its_cgroup_is_removed(lab):
    limits = "quota_us=2000 period_us=20000"
    kit = lab(f"quota kind=echo work_ns=500000 duration_ms=300 {limits}\n", "--repeats", "1")
    finish(kit)
    if skips := records("trace", "skip"):
        pytest.skip(skips[0]["reason"])
    seen = first_runs()[0]["reflector"]
    assert 0 < seen["nr_throttled"] <= seen["nr_periods"]
    assert list(Path("/sys/fs/cgroup").glob("**/nicsim-probe-*")) == []


def test_the_machine_probe_times_a_migration_and_lists_its_waits(lab):
    finish(lab("machine kind=machine duration_ms=100\n", "--repeats", "1"))
    seen = first_runs()[0]["reflector"]
    assert seen["spun_ns"] >= 100_000_000
    assert sum(seen["background_ns"]) < seen["spun_ns"]
    assert 0 <= seen["migration_ns"]["p10"] <= seen["migration_ns"]["p99"] > 0


def test_a_busy_machine_is_rejected(lab):
    spin = "import time\nend = time.time() + 60\nwhile time.time() < end: pass"
    cpu = min(os.sched_getaffinity(0))
    with subprocess.Popen([sys.executable, "-c", spin]) as rival:
        try:
            os.sched_setaffinity(rival.pid, {cpu})
            status, errors = finish(lab("flood duration_ms=50\n", "--repeats", "1"))
        finally:
            rival.kill()
    assert (status, "too noisy" in errors) == (1, True)
    assert len(records("trace", "run")) > 1
    assert "rejected" in records("trace", "verdict")[-1]["series"][0]


@pytest.mark.parametrize(
    ("victim", "number", "ending"),
    [
        ("driver", signal.SIGINT, ["interrupted"]),
        ("driver", signal.SIGTERM, ["interrupted"]),
        ("driver", signal.SIGKILL, []),
        ("reflector", signal.SIGKILL, ["failed"]),
    ],
)
@pytest.mark.slow
def test_nothing_outlives_a_stopped_lab(lab, victim, number, ending):
    before = host_state()
    driver = lab("slow pattern=constant rate=1000 duration_ms=300\n", "--repeats", "100")
    until(lambda: records("trace", "run"), "a run is recorded")
    reflector = int(Path(f"/proc/{driver.pid}/task/{driver.pid}/children").read_text())
    namespaces = {namespace_of(driver.pid), namespace_of(reflector)}
    assert len(namespaces - {namespace_of("self"), None}) == 2
    assert host_state() == before

    os.kill(driver.pid if victim == "driver" else reflector, number)
    assert finish(driver)[0] != 0
    # A namespace with no name lasts only as long as a process is in it.
    until(lambda: namespace_of(reflector) not in namespaces, "the reflector ends")
    assert host_state() == before
    assert records("trace", "run")
    assert [end["status"] for end in records("trace", "end")] == ending
