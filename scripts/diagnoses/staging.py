"""Real faults between two private network namespaces. No setting of the whole host changes."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from diagnoses import programs
from diagnoses.programs import FAR, FAR_MAC, NEAR, NEAR_MAC, Options
from nicsim.diagnosing.finding import Fix
from nicsim.diagnosing.snapshot import script

_HOST_WIDE = re.compile(r"net\.core\.([rw]mem|netdev)|cpupower|/proc/irq")
_CPU_CONTROLLER = Path("/sys/fs/cgroup/cpu")


@dataclass(frozen=True)
class Stage:
    """The near end sends to the far end. Commands are given after the end at which they run."""

    name: str
    cause: str | None
    server: tuple[str, Options]
    client: tuple[str, Options]
    commands: Sequence[tuple[str, str]] = ()
    watched: str = "far"
    interface: str = ""
    one_namespace: bool = False
    quota_us: int = 0
    repair: Sequence[tuple[str, str]] = field(default=())
    """What a fix that is made elsewhere, and so has no commands, stands for."""

    def fixed(self, fix: Fix) -> "Stage":
        """A buffer's sysctl is the whole host's, so the program asks for that size instead."""
        changes, options = fix.changes, dict(self.server[1])
        if "app.so_rcvbuf" in changes or "kernel.rmem_default" in changes:
            options["rcvbuf"] = (
                changes.get("app.so_rcvbuf") or changes.get("kernel.rmem_default", 212992) / 2
            )
        options |= {
            name: changes[key]
            for name in ("threads", "backlog")
            if (key := f"app.{name}") in changes
        }
        if "app.work" in changes:
            options["work_s"] = float(changes["app.work"].removesuffix("us")) / 1e6
        end = "far" if "kernel.tcp_rmem" in changes else self.watched
        own = "\n".join(line for line in fix.commands if not _HOST_WIDE.search(line))
        commands = [*self.commands, (end, own), *(self.repair if "path.loss" in changes else ())]
        return replace(self, server=(self.server[0], options), commands=commands)


_STEADY = ("send", {"rate": 10_000.0, "burst": 10.0})
_AMPLE = ("read", {"rcvbuf": 2.0**23})
_NAPI = "ethtool -K near tso off; ethtool -K far gro on; cd /sys/class/net/far"
_LOSS = (
    "add table lab; add chain lab in { type filter hook prerouting priority 0; }; "
    "add rule lab in numgen random mod 100 < 2 drop"
)
_TUN = (
    "ip tuntap add tun0 mode tun; ip address add 198.19.0.1/24 dev tun0; "
    "ip link set tun0 up txqueuelen 100"
)

STAGES = (
    Stage("a small socket buffer", "socket_buffer", ("read", {"rcvbuf": 4096}), _STEADY),
    Stage(
        "a slow reader",
        "reader_overload",
        ("read", {"work_s": 250e-6}),
        ("send", {"rate": 5000, "burst": 5}),
    ),
    Stage(
        "a stalling reader", "socket_buffer", ("read", {"stall_s": 0.06, "every_s": 0.4}), _STEADY
    ),
    Stage(
        "a full ring",
        "nic_ring",
        _AMPLE,
        ("send", {"rate": 20_000, "burst": 20, "raw": 1}),
        [("far", f"{_NAPI}; echo 100 > napi_defer_hard_irqs; echo 20000000 > gro_flush_timeout")],
        one_namespace=True,
    ),
    Stage(
        "a qdisc's limit",
        "qdisc_limit",
        _AMPLE,
        ("send", {"rate": 4000, "burst": 200}),
        [("near", "tc qdisc add dev near root tbf rate 100mbit burst 15000 limit 60000")],
        "near",
    ),
    Stage(
        "a full accept queue",
        "accept_queue",
        ("accept", {"backlog": 8, "stall_s": 0.1, "every_s": 0.7}),
        ("connect", {"rate": 250}),
    ),
    Stage(
        "a CPU quota",
        "cpu_quota",
        ("read", {"work_s": 100e-6}),
        ("send", {"rate": 4000, "burst": 4}),
        quota_us=30_000,
    ),
    Stage(
        "path loss",
        "path_loss",
        ("download", {}),
        ("upload", {"bytes_per_s": 12e6}),
        [("far", f"nft '{_LOSS}'"), ("near", "ip link set near gso_max_segs 1")],
        "near",
        repair=[("far", "nft delete table lab")],
    ),
    Stage(
        "a small TCP window",
        "tcp_window",
        ("download", {}),
        ("upload", {"bytes_per_s": 500e6}),
        [("far", "sysctl -w net.ipv4.tcp_rmem='4096 8192 8192'")],
        "near",
    ),
    Stage(
        "a short tun queue",
        "tx_queue",
        ("relay", {"stall_s": 0.03, "every_s": 0.2}),
        ("send", {"rate": 10_000, "burst": 10, "tun": 1}),
        [("far", _TUN)],
        interface="tun0",
        one_namespace=True,
    ),
    Stage("a healthy host", None, _AMPLE, _STEADY),
)


def _shell(namespace: str, text: str, cgroup: Path | None = None) -> bytes:
    """`ip netns exec` mounts a /sys that has the namespace's devices, and no cgroups."""
    enter = (
        ["nsenter", f"--net=/run/netns/{namespace}"]
        if cgroup
        else ["ip", "netns", "exec", namespace]
    )
    environment = os.environ | {"CGROUP": str(cgroup or "")}
    return subprocess.run(
        [*enter, "sh", "-c", text], env=environment, stdout=subprocess.PIPE, check=True
    ).stdout


@contextmanager
def _namespace(name: str) -> Iterator[str]:
    subprocess.run(["ip", "netns", "add", name], check=True)
    try:
        _shell(name, "echo 1 > /proc/sys/net/ipv6/conf/default/disable_ipv6 || true")
        yield name
    finally:
        subprocess.run(["ip", "netns", "delete", name], check=True)


@contextmanager
def _cgroup(quota_us: int) -> Iterator[Path]:
    (path := _CPU_CONTROLLER / f"nicsim-staged-{os.getpid()}").mkdir()
    try:
        (path / "cpu.cfs_quota_us").write_text(str(quota_us))
        yield path
    finally:
        path.rmdir()


@contextmanager
def _running(namespace: str, program: tuple[str, Options], seconds: int) -> Iterator[int]:
    words = [program[0], str(seconds), *(f"{key}={value}" for key, value in program[1].items())]
    with subprocess.Popen(
        ["ip", "netns", "exec", namespace, sys.executable, programs.__file__, *words]
    ) as child:
        try:
            yield child.pid
        finally:
            child.kill()


def snapshot_of(stage: Stage, seconds: int) -> bytes:
    """Sets the stage, takes a snapshot under load, and removes it all."""
    with ExitStack() as stack:
        far = stack.enter_context(_namespace(f"nicsim-{os.getpid()}-far"))
        near = (
            far
            if stage.one_namespace
            else stack.enter_context(_namespace(f"nicsim-{os.getpid()}-near"))
        )
        ends = {"near": near, "far": far}
        _shell(
            near,
            f"ip link add near address {NEAR_MAC} up type veth peer name far address "
            f"{FAR_MAC} netns {far}",
        )
        _shell(far, f"ip address add {FAR}/24 dev far && ip link set far up")
        if not stage.one_namespace:
            _shell(near, f"ip address add {NEAR}/24 dev near")
        cgroup = stack.enter_context(_cgroup(stage.quota_us)) if stage.quota_us else None
        for end, text in stage.commands:
            _shell(ends[end], "set -e\n" + text, cgroup)
        server = stack.enter_context(_running(far, stage.server, seconds + 10))
        time.sleep(0.7)
        if cgroup:
            (cgroup / "cgroup.procs").write_text(str(server))
        stack.enter_context(_running(near, stage.client, seconds + 9))
        time.sleep(1.3)
        return _shell(
            ends[stage.watched], script(stage.interface or stage.watched, seconds), cgroup
        )
