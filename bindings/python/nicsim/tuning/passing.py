"""What makes a run fail although no message is lost. `run` warns of the same things."""

from collections.abc import Mapping
from typing import Any

from nicsim.tuning.figures import GROWTH

TCP_LOSS = "tcp_loss_pct"

FAULTS = {
    # A buffer only puts off the loss, or the delay, that an overload brings. None is allowed.
    GROWTH: "a backlog keeps growing",
    # The model's TCP does not slow down after a loss, so the rate would be one that no host gives.
    # It is held to the limit on loss.
    TCP_LOSS: "TCP loses segments",
}

SLIGHT_GROWTH_PCT = 5
"""Less may be a queue that settles, as under adaptive moderation, which a longer run shows."""


def with_tcp_loss(figures: Mapping[str, Any]) -> dict[str, Any]:
    """Adds the lost segments as a share of the frames in the busier direction."""
    lost = figures["tcp_segments_lost"]
    frames = max(figures["counters.rx_packets"], figures["counters.tx_packets"], lost, 1)
    return {**figures, TCP_LOSS: 100 * lost / frames}
