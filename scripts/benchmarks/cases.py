"""What the benchmark simulates, all with the generic profile."""

from typing import NamedTuple


class Case(NamedTuple):
    """A scenario that loses nothing, and how long to simulate it."""

    seconds: float
    settings: str
    interrupt_per_packet: bool = False

    def text(self, length: float = 1) -> str:
        """As TOML, so many times as long."""
        return f"duration = {self.seconds * length:g}\n{self.settings}"


def _coalesced(flows: int) -> Case:
    return Case(
        2,
        f"""nic.rx_usecs = 50
        app.so_rcvbuf = "2MiB"
        traffic = {{ pattern = "poisson", rate = "1Mpps", flows = {flows} }}""",
    )


def _light_queues(queues: int) -> Case:
    return Case(
        5,
        f"""cpu = {{ cores = {queues}, max_cstate = "C1" }}
        nic = {{ queues = {queues}, rx_usecs = 0, steering = "app" }}
        app = {{ reuseport = true, cpus = "0-{queues - 1}" }}
        traffic = {{ pattern = "constant", rate = "100kpps", flows = 4096 }}""",
        interrupt_per_packet=True,
    )


def _busy_queues(queues: int) -> Case:
    return Case(
        2 / queues,
        f"""warmup = "200us"
        link.speed = "100Gbit/s"
        cpu.cores = {queues}
        nic = {{ queues = {queues}, rx_usecs = 50, steering = "app" }}
        app = {{ reuseport = true, so_rcvbuf = "2MiB", cpus = "0-{queues - 1}" }}
        traffic = {{ pattern = "poisson", rate = "{500 * queues}kpps", flows = 4096 }}""",
    )


CASES = {
    "coalesced": _coalesced(1),
    "interrupts": Case(
        10,
        """nic.rx_usecs = 0
        traffic = { pattern = "constant", rate = "100kpps" }""",
        interrupt_per_packet=True,
    ),
    "af_xdp": Case(
        0.5,
        """app = { socket = "xdp_zerocopy", batch = 64 }
        traffic = { pattern = "poisson", rate = "5Mpps" }""",
    ),
    "tcp_rr": Case(
        0.25,
        """cpu.cores = 16
        nic.queues = 16
        traffic = { pattern = "closed_loop", flows = 64, payload = 64 }
        app = { kind = "echo", socket = "tcp", wait = "epoll", cpus = "0-15" }""",
    ),
    "busy_queues": _busy_queues(64),
}

GROWTH = {
    "100,000 flows": (_coalesced(1), _coalesced(100_000)),
    "64 light queues": (_light_queues(1), _light_queues(64)),
    "64 busy queues": (_busy_queues(1), _busy_queues(64)),
}
"""A case with one of something, and with many."""
