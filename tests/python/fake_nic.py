"""A NIC that resets slowly, with the awkward habits of several real drivers. It is not hardware.

It answers the calls that fake_nic.c diverts, and takes the veth pair's carrier away for a reset.
"""

import errno
import re
import shutil
import socket
import struct
import subprocess
import threading
from dataclasses import dataclass, replace
from pathlib import Path

from probe_rig import TwoHosts

QUEUES = 4
GCOALESCE, SCOALESCE, GRINGPARAM, SRINGPARAM, PERQUEUE = 0xE, 0xF, 0x10, 0x11, 0x4B
# Places in `struct ethtool_coalesce` and `struct ethtool_ringparam`, in words.
COALESCE_FIELDS = {"rx_usecs": 1, "tx_usecs": 5, "adaptive_rx": 10}
COALESCE_WORDS, RX_PENDING = 23, 5


def build_kit(program, sources=Path(__file__).parents[2] / "calibration/probe"):
    """The probe kit's own sources, linked with the shim."""
    shim = Path(__file__).with_suffix(".c")
    wraps = [f"-Wl,--wrap={name}" for name in re.findall(r"^WRAP\((\w+)", shim.read_text(), re.M)]
    flags = ["-std=c11", "-D_GNU_SOURCE", "-U_FORTIFY_SOURCE", f"-I{sources}", *wraps]
    files = [shim, *sources.glob("*.c"), *sources.glob("*/*.c")]
    subprocess.run(["cc", *flags, *files, "-lm", "-o", program], check=True)
    return program


@dataclass(frozen=True)
class Coalesce:
    rx_usecs: int = 50
    tx_usecs: int = 50
    adaptive_rx: int = 1


def write(path, text):
    file = Path("fake", path)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"{text}\n")


class FakeNic(TwoHosts):
    """The reflector's `eth0`, on a host with two NUMA nodes whose CPU numbers interleave."""

    def __init__(self, kit):
        super().__init__()
        self.kit = kit
        self.reset_s = 0.3
        self.resets = 0
        self.ring = 2048
        self.coalesce = [Coalesce()] * QUEUES
        self.seen_coalesce = []
        self.frames = []
        """For each AF_XDP socket: its frames, and the ring at the time."""
        self.irqs = []
        self._link_up = None
        self._server = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._thread = threading.Thread(target=self._serve)

    def build(self):
        super().build(QUEUES)
        for node in (0, 1):
            cpus = ",".join(map(str, range(node, 16, 2)))
            write(f"sys/devices/system/node/node{node}/cpulist", cpus)
        for cpu in range(16):
            folder = f"sys/devices/system/cpu/cpu{cpu}"
            write(f"{folder}/topology/thread_siblings_list", f"{cpu % 8},{cpu % 8 + 8}")
            write(f"{folder}/cache/index3/shared_cpu_list", "")
        self._allocate_irqs()
        self.pin([4] * QUEUES)
        self._server.bind("fake/socket")
        self._server.listen()
        self._thread.start()

    def close(self):
        for process in self._started:
            process.kill()
        if self._thread.is_alive():
            self._server.shutdown(socket.SHUT_RDWR)
            self._thread.join()
        self._server.close()
        if self._link_up:
            self._link_up.join()
        super().close()

    def on(self, name, *arguments):
        kit = self.kit if name == self.far else None
        return self.start(*arguments, prefix=["ip", "netns", "exec", name], kit=kit)

    def pin(self, cpus):
        for irq, cpu in zip(self.irqs, cpus, strict=True):
            write(f"proc/irq/{irq}/smp_affinity", f"{1 << cpu:04x}")

    def pinning(self):
        """The first CPU of each interrupt's mask."""
        masks = [int(Path(f"fake/proc/irq/{n}/smp_affinity").read_text(), 16) for n in self.irqs]
        return [(mask & -mask).bit_length() - 1 for mask in masks]

    def queue_files(self, pattern):
        return self.run(self.far, f"cat /sys/class/net/eth0/queues/{pattern}").split()

    def change_xdp(self):
        """As ixgbe_setup_tc(), which frees the interrupts and the rings."""
        self._allocate_irqs()
        self.run(self.far, "echo 0 | tee /sys/class/net/eth0/queues/tx-*/xps_cpus")
        self._reset()

    def _allocate_irqs(self):
        first = self.irqs[-1] + 1 if self.irqs else 98
        self.irqs = range(first, first + QUEUES)
        for folder in ("sys/class/net/eth0/device", "proc/irq"):
            shutil.rmtree(Path("fake", folder), ignore_errors=True)
        for irq in self.irqs:
            write(f"sys/class/net/eth0/device/msi_irqs/{irq}", "msix")
            write(f"proc/irq/{irq}/smp_affinity", "ffff")

    def _reset(self):
        self.resets += 1
        if self._link_up:
            self._link_up.cancel()
            self._link_up.join()
        self.run(self.near, "ip link set eth0 down")
        self._link_up = threading.Timer(self.reset_s, self.run, [self.near, "ip link set eth0 up"])
        self._link_up.start()

    def _serve(self):
        while True:
            try:
                client = self._server.accept()[0]
            except OSError:
                return
            with client:
                line, _, data = client.recv(1024).partition(b"\n")
                if not line:
                    continue
                words = list(struct.unpack(f"{len(data) // 4}I", data))
                error = self._answer(*line.decode().split(), words)
                try:
                    client.send(struct.pack(f"=B{len(words)}I", error or 0, *words))
                except BrokenPipeError:
                    continue  # The test has killed the kit.

    def _answer(self, verb, interface, words):
        if interface != "eth0":
            return errno.EOPNOTSUPP
        if verb == "ethtool":
            return self._ethtool(words)
        if verb == "xdp":
            self.change_xdp()
        elif verb == "frames":
            self.frames.append((words[0], self.ring))
        else:
            words[0] = self.pinning()[0]
            self.seen_coalesce.append(list(self.coalesce))
        return None

    def _ethtool(self, words):
        if words[0] == GRINGPARAM:
            words[RX_PENDING] = self.ring
        elif words[0] == SRINGPARAM:
            self.ring = words[RX_PENDING]
            self._reset()
        elif words[0] == PERQUEUE:
            return self._coalesce(words, len(words) - COALESCE_WORDS, [words[2].bit_length() - 1])
        else:
            # As __i40e_get_coalesce() and __i40e_set_coalesce(): reads queue 0, and writes all.
            return self._coalesce(words, 0, range(QUEUES))
        return None

    def _coalesce(self, words, start, queues):
        old = self.coalesce[queues[0]]
        if words[start and 1] == GCOALESCE:
            for name, place in COALESCE_FIELDS.items():
                words[start + place] = getattr(old, name)
            return None
        new = replace(old, **{name: words[start + at] for name, at in COALESCE_FIELDS.items()})
        if new.adaptive_rx and new.rx_usecs != old.rx_usecs:
            return errno.EINVAL
        for queue in queues:
            self.coalesce[queue] = new
        if not start and (old.rx_usecs == 0) != (new.rx_usecs == 0):
            self._reset()  # As ixgbe_set_coalesce().
        return None
