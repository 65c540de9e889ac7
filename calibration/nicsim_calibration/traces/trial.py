"""One configuration that the probe kit measures."""

from __future__ import annotations

from dataclasses import asdict, dataclass, fields

KEEP = -1
"""For a setting that stays as the host has it."""

BATCHINGS = ("udp_gro", "udp_segment", "io_uring")
ADDED_LATER = ("network", "neighbour", "floating", "quota_us", "period_us", *BATCHINGS)
"""Keys that a trace of release 0.1.0 lacks."""

NETWORKS = ("conntrack", "macvlan", "bridge", "nat", "vxlan", "tun")


@dataclass(frozen=True)
class Trial:
    """A line of a plan. docs/probe-trace.md explains the fields."""

    name: str
    kind: str = "sink"
    socket: str = "udp"
    wait: str = "block"
    pattern: str = "flood"
    rate: int = 0
    payload: int = 64
    count: int = 1_000_000
    warmup_ms: int = 5
    duration_ms: int = 25
    batch: int = 1
    send_batch: int = 1
    work_ns: int = 0
    same_core: int = 0
    busy_poll_us: int = 0
    so_rcvbuf: int = 0
    block_timeout_ms: int = 1
    zerocopy: int = 0
    stamps: int = 0
    tracepoints: int = 0
    rps: int = 0
    napi_defer_hard_irqs: int = KEEP
    gro_flush_timeout: int = KEEP
    rx_usecs: int = KEEP
    rx_ring: int = KEEP
    network: str = "host"
    neighbour: int = 0
    floating: int = 0
    quota_us: int = 0
    period_us: int = 100_000
    udp_segment: int = 0
    udp_gro: int = 0
    io_uring: int = 0

    @property
    def batching(self) -> str:
        """The first of the offloads and of io_uring that it uses, if any."""
        return next((name for name in BATCHINGS if getattr(self, name)), "")

    @property
    def is_scheduled(self) -> bool:
        """Whether it asks how the reader gets its CPU, and not what a packet costs."""
        return bool(self.neighbour or self.floating or self.quota_us)

    def plan_line(self) -> str:
        """With every field, so that it does not depend on the kit's defaults."""
        pairs = (f"{key}={value}" for key, value in asdict(self).items() if key != "name")
        return " ".join([self.name, *pairs])

    def configuration(self) -> str:
        """What sets it apart from the defaults. Equal texts measure the same thing."""
        words = [
            value if isinstance(value, str) else f"{field.name}={value}"
            for field in fields(self)
            if field.name not in ("name", "count", "warmup_ms", "duration_ms")
            and (value := getattr(self, field.name)) != field.default
        ]
        return " ".join(words) or self.pattern
