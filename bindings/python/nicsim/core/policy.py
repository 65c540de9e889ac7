"""What to derive from for your own moderation, qdisc, congestion control or host controller.

The constructor's arguments are the policy's parameters. Each needs a default, whose type (bool,
int, float or str) is the parameter's. Each queue or connection of each run makes its own instance.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar, NamedTuple

if TYPE_CHECKING:
    from collections.abc import Mapping
    from random import Random

    from nicsim.core.figures import Result


class QueueActivity(NamedTuple):
    """What the driver has taken from one queue since the last update."""

    now_us: float
    elapsed_us: float
    """May be zero."""
    packets: int
    bytes: int
    tx_packets: int
    tx_bytes: int


class QueuedPacket(NamedTuple):
    """A packet as a qdisc sees it."""

    id: int
    """Tells it from any other in the qdisc."""
    bytes: int
    """As tc counts: with each segment's headers, and without FCS."""
    stream: int
    flow: int
    priority: int
    hash: int
    """Of its flow."""
    enqueued_us: float


class TcpFlow(NamedTuple):
    """One TCP connection's sender, as its last ACK has left it. Counts are in segments."""

    now_us: float
    mss: int
    cwnd: float
    ssthresh: int
    """Very large until the first reduction."""
    in_flight: int
    cwnd_limited: bool
    """The window was in use, so that a larger one could help."""
    acked: int
    """By that ACK."""
    marked: int
    """Acknowledged with an ECN echo since the last `cong_avoid`."""
    rtt_us: float
    min_rtt_us: float
    delivery_rate_bps: float
    """Of payload. Zero if the ACK gave no sample."""


class _Policy(ABC):
    random: Random
    """This instance's own, which follows the scenario's seed. Set before `__init__`."""
    queue: int
    """The number of its queue. Set before `__init__`."""


class ModerationPolicy(_Policy):
    """Chooses `(usecs, frames)` for one queue's interrupts. `nic.policy` selects it."""

    def start(self, usecs: float, frames: int) -> tuple[float, int]:
        """The setting until the first update, given `nic.rx_usecs` and `nic.rx_frames`."""
        return usecs, frames

    @abstractmethod
    def update(self, activity: QueueActivity) -> tuple[float, int]:
        """The setting for the next interrupt. Called each time the driver unmasks."""


class CongestionPolicy(_Policy):
    """Sets one TCP connection's window. `kernel.tcp_policy` selects it.

    TCP itself finds losses, repairs them, and brings the window down to what `ssthresh` says.
    """

    @abstractmethod
    def cong_avoid(self, flow: TcpFlow) -> float:
        """The window after an ACK of new data, outside recovery. Fractions are kept."""

    @abstractmethod
    def ssthresh(self, flow: TcpFlow) -> float:
        """The window to come down to, after a loss or an ECN mark."""

    def pacing_rate(self, flow: TcpFlow) -> float:
        """In bits a second, after each ACK. Zero leaves pacing as it is for Reno."""
        return 0


class QdiscPolicy(_Policy):
    """A qdisc, which gives each packet back once: from `dequeue`, or to `drop`.

    `qdisc.policy` selects it.
    """

    can_bypass: ClassVar[bool] = False
    """Whether a packet may skip it while it is empty and the device is idle."""
    _nicsim_dropped: list[QueuedPacket]
    _nicsim_wake: list[float]

    @abstractmethod
    def enqueue(self, packet: QueuedPacket, now_us: float) -> None:
        """Keep the packet, or drop it."""

    @abstractmethod
    def dequeue(self, now_us: float) -> QueuedPacket | None:
        """Called only while it holds packets. To send none and keep some, call `wake_at`."""

    @abstractmethod
    def __len__(self) -> int:
        """The packets that it holds."""

    def drop(self, packet: QueuedPacket) -> None:
        """From `enqueue` or `dequeue`, for any packet that it holds."""
        self._nicsim_dropped.append(packet)

    def wake_at(self, time_us: float) -> None:
        """From a `dequeue` that sends nothing: when to try again. Infinity: at the next packet."""
        self._nicsim_wake.append(time_us)


class Controller(_Policy):
    """Watches the host and changes its settings, as a daemon would. `control.policy` selects it."""

    @abstractmethod
    def update(self, sample: Result) -> Mapping[str, object] | None:
        """Called with the figures of each `control.period`. Returns what to set, if anything."""


Policy = ModerationPolicy | QdiscPolicy | CongestionPolicy | Controller
