"""The emulator, between private namespaces. Delays have lower bounds only: any machine can stall.

scripts/emulator_accuracy.py measures how close they are.
"""

import json
import os
import re
import shutil
import signal
import socket
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from ctypes import CDLL
from pathlib import Path

import pytest
from probe_rig import PATIENCE_S, until

from nicsim.files.kit import emulator_path
from nicsim.running.emulation import Emulator

CLONE_NEWNET = 0x40000000
ETH_P_ALL = 3
PORT = 9000
TBF = {"app.kind": "source", "qdisc.kind": "tbf", "qdisc.burst": "2000", "app.so_sndbuf": "2MiB"}


def _why_no_taps():
    if missing := [tool for tool in ("ip", "nsenter", "ping", "unshare") if not shutil.which(tool)]:
        return f"needs {', '.join(missing)}"
    trial = ["unshare", "--net", "ip", "tuntap", "add", "mode", "tap"]
    failed = subprocess.run(trial, capture_output=True).returncode
    return "needs root, to make a network namespace with a TAP device" if failed else ""


needs_taps = pytest.mark.alone(skip=_why_no_taps())


class Rig:
    """An emulator, and sockets at its ends."""

    def __init__(self, stack, scenario, settings, **options):
        self.stack = stack
        pairs = [(key, str(value)) for key, value in settings.items()]
        self.emulator = stack.enter_context(Emulator(scenario, pairs, **options))

    def socket(self, end, *kind):
        def make():
            with Path(self.emulator.enter(end)[1].removeprefix("--net=")).open() as space:
                assert CDLL(None).setns(space.fileno(), CLONE_NEWNET) == 0
            return socket.socket(*kind)

        with ThreadPoolExecutor(1) as thread:
            made = self.stack.enter_context(thread.submit(make).result())
        made.settimeout(PATIENCE_S)
        made.setsockopt(socket.SOL_SOCKET, 33, 1 << 24)  # SO_RCVBUFFORCE
        return made

    def udp(self, port=PORT):
        """The host's socket and the peer's, connected."""
        ends = {
            end: self.socket(end, socket.AF_INET, socket.SOCK_DGRAM) for end in ("host", "peer")
        }
        for end, other in (("host", "peer"), ("peer", "host")):
            ends[end].bind((self.emulator.address(end), port))
            ends[end].connect((self.emulator.address(other), port))
        return ends["host"], ends["peer"]


@pytest.fixture
def rig(workdir):
    with ExitStack() as stack:
        yield lambda settings, scenario="sink.toml", **options: Rig(
            stack, scenario, settings, **options
        )


def one_way_s(sender, receiver, data=b"x"):
    start = time.monotonic()
    sender.send(data)
    assert receiver.recv(1 << 16) == data
    return time.monotonic() - start


def flood(sender, receiver, count, size):
    """The numbers of the datagrams that arrive. A last one, repeated, shows when all have."""
    one_way_s(sender, receiver)
    for number in range(count):
        sender.send(struct.pack("I", number).ljust(size))
    receiver.settimeout(0.1)
    arrived = []
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        try:
            data = receiver.recv(1 << 16)
        except TimeoutError:
            sender.send(b"end")
            continue
        if data == b"end":
            return arrived
        arrived.append(struct.unpack_from("I", data)[0])
    raise AssertionError("the last datagram never came")


def check_balance(result):
    for way in ("to_host", "to_peer"):
        own, model = result[f"emulator.{way}"], result[f"streams.{way}.packets"]
        lost = own["lost"]["buffer"] + own["lost"]["write"]
        assert own["read"] == own["written"] + own["dropped"] + own["in_flight"] + lost
        assert model["offered"] == own["read"] - own["bypassed"] - own["lost"]["buffer"]
        assert model["dropped"] == own["dropped"]


@needs_taps
def test_coalescing_delays_frames_towards_the_host_alone(rig):
    made = rig({"nic.rx_usecs": "30ms", "nic.tx_usecs": 0, "warmup": 0})
    host, peer = made.udp()
    assert one_way_s(peer, host) > 0.03
    one_way_s(host, peer)
    result = made.emulator.stop()
    assert result["streams.to_host.latency_us.min"] > 30_000
    assert result["streams.to_peer.latency_us.max"] < 100
    assert result["emulator.to_host.bypassed"] > 0
    check_balance(result)


@needs_taps
def test_the_cable_and_the_margin_count_both_ways(rig):
    host, peer = rig({"link.delay": "20ms"}, margin_us=10_000).udp()
    assert min(one_way_s(peer, host), one_way_s(host, peer)) > 0.03


@needs_taps
@pytest.mark.parametrize(
    ("kind", "way"), [("echo", "to_peer"), ("source", "to_peer"), ("sink", "")]
)
def test_work_is_paid_once(rig, kind, way):
    made = rig({"app.kind": kind, "app.work": "5ms", "warmup": 0})
    host, peer = made.udp()
    one_way_s(peer, host)
    one_way_s(host, peer)
    result = made.emulator.stop()
    modelled_s = result["packets.offered"] / result["offered_pps"]
    assert result["cpus.1.user_pct"] / 100 * modelled_s == pytest.approx(0.005, rel=0.3)
    for name, stream in result["streams"].items():
        assert stream["stages_us"]["work"] == pytest.approx(5000 * (name == way), rel=0.03)


@needs_taps
def test_a_shaper_drops_in_the_model_and_keeps_order(rig):
    made = rig(TBF | {"qdisc.rate": "2Mbit/s", "qdisc.limit": 20_000})
    start = time.monotonic()
    arrived = flood(*made.udp(), count=2000, size=958)
    assert len(arrived) * 1000 <= 2000 + 250_000 * (time.monotonic() - start)
    assert arrived == sorted(set(arrived))
    assert arrived[:20] == list(range(20))
    result = made.emulator.stop()
    assert result["drops.qdisc"] >= 2000 - len(arrived) > 0
    assert result["emulator.lost"] == 0
    check_balance(result)


@needs_taps
def test_frame_memory_is_bounded(rig):
    made = rig({"link.delay": "10s"}, buffer_mib=1)
    _, peer = made.udp()
    raw = made.socket("peer", socket.AF_PACKET, socket.SOCK_RAW)
    os.kill(made.emulator.pid, signal.SIGSTOP)
    for _ in range(31_000):
        raw.sendto(bytes(1000), ("nicsim0", 0))
    os.kill(made.emulator.pid, signal.SIGCONT)

    def knows_the_host():
        """ARP skips the cable, so its answer shows that the frames before it were read."""
        peer.send(b"x")
        table = subprocess.check_output([*made.emulator.enter("peer"), "ip", "neighbour"])
        return re.search(rb"198.18.0.1 .*lladdr", table)

    until(knows_the_host, "an answer to ARP")
    result = made.emulator.stop()
    own = result["emulator.to_host"]
    assert own["lost"]["buffer"] > 20_000
    assert own["in_flight"] * 1000 <= 1 << 20
    assert own["lost"]["tap_queue"] >= 1000
    assert result["emulator.lost"] == own["lost"]["tap_queue"] + own["lost"]["buffer"]
    assert any("lost outside the model" in text for text in result["warnings"])
    check_balance(result)


@needs_taps
def test_it_says_when_it_ran_late(rig):
    made = rig({})
    host, peer = made.udp()
    one_way_s(peer, host)
    os.kill(made.emulator.pid, signal.SIGSTOP)
    until(lambda: ") T " in Path(f"/proc/{made.emulator.pid}/stat").read_text(), "a stop")
    for _ in range(10):
        peer.send(b"x")
    time.sleep(0.3)
    os.kill(made.emulator.pid, signal.SIGCONT)
    host.recv(1)
    result = made.emulator.stop()
    assert result["emulator.unread_us.max"] > 150_000
    assert any("could not keep up" in text for text in result["warnings"])


@needs_taps
def test_real_flows_spread_over_the_models_queues(rig):
    settings = {"nic.queues": 4, "cpu.cores": 5, "nic.steering": "flow", "traffic.flows": 4}
    made = rig(settings | {"warmup": 0})
    for port in range(PORT, PORT + 3):
        host, peer = made.udp(port)
        one_way_s(peer, host)
        one_way_s(peer, host)
    result = made.emulator.stop()
    # The app's core sends nothing, so only receiving interrupts the others.
    assert [cpu["hardirq_pct"] > 0 for cpu in result["cpus"][:4]] == [True, True, True, False]


@needs_taps
def test_fq_codel_lets_a_sparse_conversation_overtake_a_bulk_one(rig):
    # The bulk takes 16 s to leave. In one flow with it, the ping would come after 200 datagrams.
    slow = {"app.kind": "source", "link.speed": "100kbit/s", "app.so_sndbuf": "2MiB"}
    made = rig(slow | {"kernel.wmem_max": "2MiB", "qdisc.kind": "fq_codel", "qdisc.target": "10s"})
    peer = made.socket("peer", socket.AF_INET, socket.SOCK_DGRAM)
    peer.bind((made.emulator.address("peer"), PORT))
    bulk, sparse = (made.socket("host", socket.AF_INET, socket.SOCK_DGRAM) for _ in range(2))
    bulk.connect(peer.getsockname())
    one_way_s(bulk, peer)
    for _ in range(200):
        bulk.send(bytes(958))
    sparse.sendto(b"ping", peer.getsockname())
    ahead = next(count for count in range(201) if peer.recv(1000) == b"ping")
    assert ahead < 100
    assert not [text for text in made.emulator.stop()["warnings"] if "flows" in text]


@needs_taps
def test_conversations_that_must_share_a_flow_draw_a_warning(rig):
    made = rig({"traffic.flows": 2})
    for port in range(PORT, PORT + 3):
        one_way_s(*made.udp(port))
    assert any("3 real conversations" in text for text in made.emulator.stop()["warnings"])


@needs_taps
@pytest.mark.parametrize(
    "settings",
    [
        {"traffic.rate": "2Gbit/s", "link.speed": "1Gbit/s"},
        {"link.speed": "100kbit/s"},
        {"traffic.pattern": "burst", "traffic.burst": 8},
        {"traffic.pattern": "closed_loop", "traffic.outstanding": 64, "app.kind": "echo"},
        {"app.kind": "source", "cpu.cores": 2, "app.cpus": "0-1"},
    ],
)
def test_what_real_frames_replace_draws_no_warning(rig, settings):
    warnings = rig(settings).emulator.stop()["warnings"]
    assert [text for text in warnings if "traffic." in text or "flows" in text] == []


@needs_taps
def test_the_rate_of_simulated_load_still_counts(rig):
    Path("two.toml").write_text(
        'link.speed = "10Mbit/s"\n[[traffic]]\nname = "real"\nrate = "50Mbit/s"\n'
        '[[traffic]]\nname = "load"\nrate = "20Mbit/s"\n'
    )
    warnings = rig({}, "two.toml").emulator.stop()["warnings"]
    assert any("asks for 200%" in text for text in warnings)


@needs_taps
def test_odd_frames_arrive_intact(rig):
    made = rig({})
    sender = made.socket("peer", socket.AF_PACKET, socket.SOCK_RAW)
    receiver = made.socket("host", socket.AF_PACKET, socket.SOCK_RAW, socket.htons(ETH_P_ALL))
    receiver.bind(("nicsim0", ETH_P_ALL))
    addresses = bytes.fromhex("020000000001 020000000002")
    for rest in (
        "88b5",
        "0800 45",
        "0800 4f" + "00" * 8 + "11" + "00" * 10,
        "86dd" + "60" + "00" * 40,
        "86dd" + "60" + "00" * 40 + "ff",
        "88b5" + "ab" * 1500,
    ):
        frame = addresses + bytes.fromhex(rest)
        sender.sendto(frame, ("nicsim0", 0))
        while (arrived := receiver.recv(1 << 16))[:12] != addresses:
            pass
        assert arrived == frame


@needs_taps
def test_tcp_crosses_a_tcp_scenario(rig):
    made = rig({}, "tcp-request-response")
    listener = made.socket("host", socket.AF_INET, socket.SOCK_STREAM)
    listener.bind(("", PORT))
    listener.listen()
    client = made.socket("peer", socket.AF_INET, socket.SOCK_STREAM)
    client.connect((made.emulator.address("host"), PORT))
    data = os.urandom(1 << 20)
    with listener.accept()[0] as server, ThreadPoolExecutor(1) as thread:
        thread.submit(client.sendall, data)
        server.settimeout(PATIENCE_S)
        with server.makefile("rb") as stream:
            assert stream.read(len(data)) == data
    assert any("as a datagram" in text for text in made.emulator.stop()["warnings"])


TWO_PORTS = "nic = [{name = 'a'}, {name = 'b'}]\ncpu.max_cstate = 'C1'\nwarmup = 0\n"


@needs_taps
@pytest.mark.parametrize(
    "settings",
    [
        {"app.kind": "forward"},
        {"app.kind": "forward", "app.socket": "xdp_zerocopy", "app.wait": "spin"},
        {"traffic.action": "ip_forward"},
        {"traffic.action": "xdp_redirect"},
    ],
)
def test_a_forwarder_goes_from_port_to_port(rig, settings):
    Path("router.toml").write_text(TWO_PORTS)
    made = rig(settings | {"nic.a.rx_usecs": "2ms", "nic.b.rx_usecs": "8ms"}, "router.toml")
    host, peer = made.udp()
    assert one_way_s(host, peer) > 0.008
    one_way_s(peer, host)
    streams = made.emulator.stop()["streams"]
    assert streams["to_host"]["latency_us"]["max"] < 2100
    assert streams["to_host"]["stages_us"]["wire"] > 0


@needs_taps
@pytest.mark.parametrize(
    ("kind", "kind_of_socket"),
    [
        ("source", "pktgen"),
        ("source", "xdp_zerocopy"),
        ("echo", "xdp_copy"),
        ("sink", "packet_v3"),
        ("sink", "xdp_zerocopy"),
    ],
)
def test_every_socket_carries_both_ways(rig, kind, kind_of_socket):
    made = rig({"app.kind": kind, "app.socket": kind_of_socket})
    host, peer = made.udp()
    one_way_s(peer, host, bytes(4000))
    one_way_s(host, peer, bytes(4000))
    check_balance(made.emulator.stop())


@needs_taps
def test_other_streams_go_on_as_load(rig):
    made = rig({"link.speed": "10Mbit/s", "warmup": 0}, "qdisc-sparse-flow", stream="light")
    host, peer = made.udp()
    time.sleep(0.05)
    assert one_way_s(host, peer) > 0.05  # 80 frames of 1.2 ms are ahead of it.
    assert made.emulator.stop()["streams.bulk.packets.delivered"] > 40


@needs_taps
def test_it_runs_commands_and_keeps_json_apart(cli):
    done = cli(
        *("emulate", "sink.toml", "--set", "nic.rx_usecs=3ms", "--json"),
        *("--host", "echo $$ >host.pid; exec sleep 60"),
        *("--peer", "until [ -s host.pid ]; do sleep 0.01; done; ping -c 2 -i 0.05 198.18.0.1"),
    )
    assert done.returncode == 0
    assert json.loads(done.stdout)["streams"]["to_host"]["packets"]["delivered"] == 2
    assert not Path("/proc", Path("host.pid").read_text().strip()).exists()


@needs_taps
def test_a_failed_command_fails_the_run_after_the_report(cli):
    done = cli("emulate", "sink.toml", "--peer", "exit 3")
    assert done.returncode == 1
    assert "How late" in done.stdout
    assert "--peer command ended with status 3" in done.stderr


@needs_taps
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.slow
def test_no_device_outlives_it(spawn, ending):
    process = spawn("emulate", "sink.toml", "--duration", "60s")
    path = re.search(r"--net=(\S+)", process.stderr.readline())[1]
    while "emulating" not in process.stderr.readline():
        assert process.poll() is None
    # As a program that the user left running there would.
    with Path(path).open() as space:
        look = ["nsenter", f"--net=/proc/{os.getpid()}/fd/{space.fileno()}", "ip", "link"]
        assert b"nicsim0" in subprocess.check_output(look)
        process.send_signal(ending)
        output = process.communicate(timeout=PATIENCE_S)[0]
        until(lambda: b"nicsim0" not in subprocess.check_output(look), "the device's removal")
    assert ending == signal.SIGKILL or (process.returncode == 0 and "How late" in output)


@needs_taps
def test_the_duration_ends_it(cli):
    done = cli("emulate", "sink.toml", "--duration", "50ms", "--json")
    assert json.loads(done.stdout)["emulator"]["elapsed_s"] >= 0.05
    assert not Path(re.search(r"--net=(\S+)", done.stderr)[1]).exists()


@pytest.fixture
def namespaces():
    """Two named namespaces. Each has an addressed TAP, a TUN and a veth pair."""
    names = [f"nicsim-test-{os.getpid()}-{end}" for end in "ab"]
    with ExitStack() as stack:
        for number, name in enumerate(names, 1):
            subprocess.run(["ip", "netns", "add", name], check=True)
            stack.callback(subprocess.run, ["ip", "netns", "del", name])
            script = f"""\
                tuntap add tap0 mode tap
                address add 198.18.9.{number}/24 dev tap0
                link set tap0 up
                tuntap add tun0 mode tun
                link add veth0 type veth peer name veth1
                """
            batch = ["ip", "-n", name, "-batch", "-"]
            subprocess.run(batch, input=script.strip(), text=True, check=True)
        yield names


def devices(namespace):
    return [
        (link["ifname"], link["mtu"], link.get("txqlen"), "UP" in link["flags"])
        for link in json.loads(subprocess.check_output(["ip", "-n", namespace, "-j", "link"]))
    ]


@needs_taps
def test_given_devices_are_used_and_left_in_place(workdir, namespaces):
    a, b = namespaces
    before = devices(a)
    with Emulator("sink.toml", taps={"host": f"{a}/tap0", "peer": f"{b}/tap0"}) as emulator:
        ping = ["ip", "netns", "exec", b, "ping", "-c", "1", "-w", str(PATIENCE_S), "198.18.9.1"]
        subprocess.run(ping, check=True, capture_output=True)
        assert emulator.stop()["streams.to_peer.packets.delivered"] >= 1
    assert devices(a) == before


@needs_taps
def test_a_deleted_device_ends_it_with_a_report(workdir, namespaces):
    with Emulator("sink.toml", taps={"host": f"{namespaces[0]}/tap0"}) as emulator:
        subprocess.run(["ip", "-n", namespaces[0], "link", "del", "tap0"], check=True)
        assert emulator.ended(PATIENCE_S)
        assert emulator.stop()["emulator.elapsed_s"] > 0
        assert emulator.failure == "tap0: the device was deleted"


@needs_taps
def test_other_devices_are_refused_and_untouched(cli, namespaces):
    a = namespaces[0]
    before = devices(a)
    for device, message in {
        f"{a}/veth0": "is not a TAP device",
        f"{a}/tun0": "is not a TAP device",
        f"{a}/lo": "is not a TAP device",
        f"{a}/absent": "no such device",
        f"{a}/": "no such device",
        f"{a}/tap0": "already in use",
        f"{a}-absent/tap0": "no such network namespace",
    }.items():
        taps = ("--host-tap", f"{a}/tap0", "--peer-tap", device)
        done = cli("emulate", "sink.toml", *taps, "--duration", "1ms")
        assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert devices(a) == before


def test_lacking_privileges_is_explained(workdir):
    drop = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    options = ["--scenario=sink.toml", "--buffer=1", "--margin=0", "--duration=1ms"]
    done = subprocess.run([*drop, emulator_path(), *options], capture_output=True, text=True)
    if "setpriv:" in done.stderr:
        pytest.skip("cannot give up privileges here")
    assert done.returncode == 1
    assert "needs root" in json.loads(done.stdout)["error"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "nic.rx_usec=1"], "rx_usecs"),
        (["--set", "traffic.action=xdp_drop"], "no frame would get through"),
        (["--set", "nic.driver=veth"], "peer is real"),
        (["--stream", 'a"b'], 'nothing is called "a'),
        (["--duration", "soon"], "--duration"),
        (["--duration", "auto"], '--duration: real traffic has no "auto"'),
        (["--set", "duration=auto"], '"auto" works only where nicsim makes the traffic'),
        (["--host", "true", "--host-tap", "x"], "makes none"),
    ],
)
def test_bad_input_is_refused(cli, options, message):
    done = cli("emulate", "sink.toml", *options)
    assert done.returncode == 2
    assert message in done.stderr
