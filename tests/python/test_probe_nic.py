"""The kit against a fake NIC that resets slowly. These tests count; none measures hardware."""

import json
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from fake_nic import QUEUES, Coalesce, FakeNic, build_kit, write
from probe_rig import DRIVER, REFLECTOR, finish, needs_namespaces, records, until

pytestmark = [
    needs_namespaces,
    pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler"),
]

# A socket that overflows holds the same number however busy the machine is, so every run is kept.
EXACT = "exact kind=hold count=40 so_rcvbuf=4096"
COUNTED = "counted pattern=constant rate=20000 count=50 warmup_ms=0 duration_ms=10000"
TUNED = [Coalesce(), Coalesce(10, 20, 0), Coalesce(84, 50, 1), Coalesce(30, 8, 0)]


@pytest.fixture(scope="session")
def kit(tmp_path_factory):
    return build_kit(tmp_path_factory.mktemp("kit") / "nicsim-probe")


@pytest.fixture
def nic(workdir, kit):
    rig = FakeNic(kit)
    try:
        rig.build()
        yield rig
    finally:
        rig.close()


def probe(nic, lines, *arguments):
    """The driver's exit status and messages, once the reflector has ended well."""
    reflector = nic.reflector("--allow-changes", "undo")
    ending = finish(nic.driver("\n".join(lines), "--repeats", "1", *arguments))
    status, errors = finish(reflector)
    assert (status, records("trace", "skip")) == (0, []), errors
    return ending


def reflected(key):
    return [run["reflector"][key] for run in records("trace", "run")]


def snapshot():
    return records("trace", "hosts")[0]["reflector"]["device"]


def stack(nic, *commands):
    """Moves the reflector's address to the interface `top`, which the commands make."""
    moved = [f"ip address add {REFLECTOR}/24 dev top", "ip link set top up"]
    own_arp = "echo 1 > /proc/sys/net/ipv4/conf/all/arp_ignore"  # Of this namespace alone.
    nic.run(nic.far, " && ".join(["ip address flush dev eth0", own_arp, *commands, *moved]))


@pytest.mark.slow
def test_a_reset_serves_every_run_that_needs_it(nic):
    setups = ["", "rx_ring=256", "rx_ring=4096", "rx_usecs=0"]
    plan = [f"{EXACT} {setup} payload={size}" for setup in setups for size in (64, 500)]
    assert probe(nic, plan, "--repeats", "6")[0] == 0
    assert Counter(run["trial"] for run in records("trace", "run")) == dict.fromkeys(range(8), 6)
    # Each of three set-ups is entered and left once. In shuffled rounds the plan took 60 resets.
    assert nic.resets <= 6
    assert (nic.ring, nic.coalesce) == (2048, [Coalesce()] * QUEUES)


@pytest.mark.slow
def test_resets_do_not_use_up_the_time(nic):
    nic.reset_s = 2
    assert probe(nic, [f"{EXACT} rx_ring=256", f"{EXACT} rx_ring=512"], "--time", "2")[0] == 0
    series = records("trace", "verdict")[-1]["series"]
    assert [len(each["rounds"]) for each in series] == [1, 1]


def test_a_plan_that_is_too_long_is_not_blamed_on_noise(nic):
    status, errors = probe(nic, [EXACT, COUNTED, f"{COUNTED} batch=2"], "--time", "5")
    assert (status, "needs more --time" in errors, "noisy" in errors) == (1, True, False)


@pytest.mark.slow
def test_af_xdp_has_frames_for_the_ring_and_one_program_for_all_runs(nic):
    plan = [f"{COUNTED} socket={mode}" for mode in ("xdp_copy", "xdp_zerocopy")]
    probe(nic, plan, "--repeats", "2")
    assert set(reflected("received")) == {50}
    # One socket a run, on the flow's queue, whichever of the four that is.
    assert nic.frames == [(4096, 2048)] * len(reflected("received"))
    assert nic.resets == 2


def test_every_queue_gets_the_trials_coalescing_and_then_its_own_back(nic):
    # Queue 0 alone has the trial's values already.
    before = [Coalesce(20, 50, 0), *TUNED[1:]]
    nic.coalesce = list(before)
    probe(nic, [f"{EXACT} rx_usecs=20"])
    assert {(each.rx_usecs, each.adaptive_rx) for each in nic.seen_coalesce[-1]} == {(20, 0)}
    assert nic.coalesce == before


def test_pinning_holds_while_xdp_is_attached_and_after(nic):
    nic.pin([6, 2, 5, 7])
    nic.run(nic.far, "echo 2 > /sys/class/net/eth0/queues/tx-1/xps_cpus")
    xps = nic.queue_files("tx-*/xps_cpus")
    reflector = nic.reflector("--allow-changes", "undo")
    driver = nic.driver("endless pattern=constant rate=1000 duration_ms=10000 socket=xdp_copy")
    until(lambda: nic.frames, "the run begins")
    assert (nic.resets, nic.pinning()) == (1, [6, 2, 5, 7])
    driver.terminate()
    finish(reflector)
    assert (nic.resets, nic.pinning(), nic.queue_files("tx-*/xps_cpus")) == (2, [6, 2, 5, 7], xps)


def test_the_undo_file_has_every_queue_and_interrupt(nic):
    nic.pin([6, 2, 5, 7])
    nic.coalesce = list(TUNED)
    nic.run(nic.far, "echo 1 > /sys/class/net/eth0/queues/rx-2/rps_cpus")
    rps = nic.queue_files("rx-*/rps_cpus")
    reflector = nic.reflector("--allow-changes", "undo", "--cpu", "1")
    changes = "socket=xdp_copy rx_usecs=100 rx_ring=512 rps=1"
    nic.driver(f"endless pattern=constant rate=1000 duration_ms=10000 {changes}")
    until(lambda: nic.frames, "the run begins")
    reflector.kill()
    finish(reflector)
    nic.change_xdp()  # The kernel detaches a dead process's program.
    assert (nic.ring, nic.pinning(), len(set(nic.coalesce))) == (512, [0] * QUEUES, 1)

    assert finish(nic.on(nic.far, "--undo", "undo")) == (0, "")
    assert (nic.ring, nic.pinning(), nic.coalesce) == (2048, [6, 2, 5, 7], TUNED)
    assert nic.queue_files("rx-*/rps_cpus") == rps


def test_an_undo_file_of_the_first_release_still_applies(nic):
    index = nic.run(nic.far, "cat /sys/class/net/eth0/ifindex").strip()
    lines = [f"nicsim-probe-undo-1 eth0 {index}", "rx_ring 512", "adaptive_rx 1", "rx_usecs 8"]
    Path("undo").write_text("\n".join([*lines, "rps_cpus 1", ""]))
    nic.coalesce = [Coalesce(100, 50, 0)] * QUEUES
    assert finish(nic.on(nic.far, "--undo", "undo")) == (0, "")
    assert (nic.ring, set(nic.coalesce)) == (512, {Coalesce(8, 50, 1)})
    assert [int(mask, 16) for mask in nic.queue_files("rx-*/rps_cpus")] == [1, 0, 0, 0]


@pytest.mark.parametrize(
    ("irq_cpu", "siblings", "cache", "reader"),
    [(4, "4,12", "", 6), (15, "7,15", "", 1), (4, "4,6", "", 8), (4, "4,12", "2,4,10,12", 10)],
)
def test_the_reader_is_on_another_core_of_the_interrupts_node(
    nic, irq_cpu, siblings, cache, reader
):
    nic.pin([irq_cpu] * QUEUES)
    write(f"sys/devices/system/cpu/cpu{irq_cpu}/topology/thread_siblings_list", siblings)
    write(f"sys/devices/system/cpu/cpu{irq_cpu}/cache/index3/shared_cpu_list", cache)
    probe(nic, [EXACT])
    assert (reflected("incoming_cpu"), reflected("cpu")) == ([irq_cpu], [reader])


def test_the_driver_of_another_host_is_on_its_interrupts_node_too(nic):
    if subprocess.run(["unshare", "--time", "true"], check=False).returncode:
        pytest.skip("needs a time namespace")
    nic.pin([5] * QUEUES)
    nic.reflector()
    Path("plan").write_text(EXACT)
    other_host = ["ip", "netns", "exec", nic.near, "unshare", "--time", "--monotonic=1000"]
    arguments = f"--drive {REFLECTOR}:9000 --token-file token --plan plan --repeats 1 -o trace"
    assert finish(nic.start(*arguments.split(), prefix=other_host, kit=nic.kit))[0] == 0
    assert [run["driver"]["cpu"] for run in records("trace", "run")] == [7]


def test_rps_is_probed_on_every_queue_and_restored(nic):
    nic.run(nic.far, "echo 1 > /sys/class/net/eth0/queues/rx-2/rps_cpus")
    before = nic.queue_files("rx-*/rps_cpus")
    reflector = nic.reflector("--allow-changes", "undo", "--cpu", "1")
    driver = nic.driver("endless pattern=constant rate=1000 duration_ms=10000 rps=1")
    until(
        lambda: [int(mask, 16) for mask in nic.queue_files("rx-*/rps_cpus")] == [2] * QUEUES,
        "every queue steers to the reader",
    )
    driver.terminate()
    finish(reflector)
    assert nic.queue_files("rx-*/rps_cpus") == before


# Many kernels for tests have neither bonding nor 8021q. A macvlan and a bridge are linked to their
# ports in the same way (netdev_upper_dev_link).
BRIDGE = [
    "ip link add spare index 1000 type veth peer name spare-peer",
    "ip link add low type bridge",
    "ip link set spare master low up",
    "ip link set eth0 master low",
    "ip link set low up",
]


@pytest.mark.parametrize(
    "commands",
    [
        ["ip link add top link eth0 type macvlan"],
        [*BRIDGE, "ip link add top link low type macvlan"],
    ],
    ids=["one port", "two layers and two ports"],
)
@pytest.mark.slow
def test_an_address_above_the_nic_selects_the_nic(nic, commands):
    stack(nic, *commands)
    sockets = [f"{COUNTED} socket={kind}" for kind in ("packet_v2", "xdp_copy")]
    probe(nic, [EXACT, *sockets])
    runs = [run for run in records("trace", "run") if run["trial"] > 0]
    assert {(run["trial"], run["reflector"]["received"]) for run in runs} == {(1, 50), (2, 50)}
    assert (snapshot()["driver"], snapshot()["rx_ring"]) == ("veth", 2048)


def test_an_address_on_loopback_selects_the_nic_that_receives(nic):
    nic.run(nic.far, "ip address flush dev eth0")
    nic.run(nic.far, f"ip link set lo up && ip address add {REFLECTOR}/32 dev lo")
    nic.run(nic.far, f"ip route add {DRIVER} dev eth0")
    probe(nic, [f"{COUNTED} socket=packet_v2"])
    assert (snapshot()["rx_ring"], set(reflected("received"))) == (2048, {50})


# Sends a tagged copy of each datagram of 300 bytes. VLAN 0 needs no 8021q at the receiver.
TAGGER = """
import socket
tap = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
tap.bind(("eth0", 3))
print(flush=True)
for _ in range(1000):
    try:
        frame = tap.recv(2000)
    except OSError:  # The link has reset.
        continue
    if len(frame) == 342 and frame[23] == socket.IPPROTO_UDP:
        tap.send(frame[:12] + bytes.fromhex("81000000") + frame[12:])
"""


def test_af_xdp_reads_frames_that_keep_their_vlan_tag(nic):
    nic.run(nic.near, "ethtool -L eth0 tx 1")
    command = ["ip", "netns", "exec", nic.near, sys.executable, "-c", TAGGER]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as tagger:
        try:
            tagger.stdout.readline()
            nic.reflector("--allow-changes", "undo")
            slow = "pattern=constant rate=20 count=5 duration_ms=2000"
            nic.driver(f"tagged {slow} payload=300 socket=xdp_copy")
            until(lambda: max(reflected("received"), default=0) > 5, "a tagged copy is read")
        finally:
            tagger.kill()


def test_of_several_ports_the_one_that_has_the_flow_is_measured(nic):
    stack(nic, *BRIDGE, "ip link add top link low type macvlan")
    # As for a bond, whose active port the kit takes first. The flow shows that guess to be wrong.
    write("sys/class/net/low/bonding/active_slave", "spare")
    guess = json.loads(nic.run(nic.far, f"{nic.kit} --snapshot top"))["device"]
    assert "skipped" in guess["rx_ring"]
    probe(nic, [f"{EXACT} rx_ring=256"])
    assert (snapshot()["rx_ring"], nic.resets) == (2048, 2)
