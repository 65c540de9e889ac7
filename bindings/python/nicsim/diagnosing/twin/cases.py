"""Chooses the twin for a finding."""

from collections.abc import Callable

from nicsim.diagnosing.evidence import Evidence
from nicsim.diagnosing.finding import Drops, Finding
from nicsim.diagnosing.twin import connections, receiving, sending
from nicsim.diagnosing.twin.hosts import host_settings
from nicsim.diagnosing.twin.stories import Case, Run

_BY_PLACE: dict[str, Callable[[Case, Evidence, Drops, Run | None], None]] = {
    "socket": receiving.at_socket,
    "nic": receiving.at_input,
    "backlog": receiving.at_input,
    "qdisc": sending.at_qdisc,
    "tun": sending.at_tun,
    "accept": connections.at_accept_queue,
    "conntrack": connections.at_conntrack,
}


def _quiet_s(drops: Drops) -> float | None:
    """A snapshot glances at /proc/net/dev, and not at the card, whose drops that may include."""
    alike = drops.nic and drops.nic.link.get("rx_dropped_or_missed")
    if (
        drops.place == "nic"
        and alike
        and abs((alike.over(drops.lost) or 0) / drops.lost.amount - 1) < 0.1
    ):
        return alike.quiet_s
    return drops.lost.quiet_s


def case_of(host: Evidence, finding: Finding, run: Run | None) -> Case | None:
    """None without a rate, or for a cause that the model lacks. `run` is for matching CPU time."""
    drops = finding.drops
    if finding.cause == "tcp_window":
        return connections.of_window(host, finding)
    if not drops or not (drops.lost.per_s and drops.lost.seconds):
        return None
    if drops.place == "path":
        return connections.of_path(host, drops)
    if drops.place not in _BY_PLACE or not (drops.passed and drops.passed.per_s):
        return None
    base = host_settings(host, drops.nic or host.busiest_nic)
    rate = drops.passed.per_s + drops.lost.per_s
    rarest_s = max(drops.lost.seconds, 1)
    if quiet_s := _quiet_s(drops):
        rarest_s = min(rarest_s, quiet_s * rate / drops.passed.per_s)
    case = Case(base, rate, drops.lost.per_s, rarest_s)
    _BY_PLACE[drops.place](case, host, drops, run)
    return case
