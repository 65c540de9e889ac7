"""How long a run must be to show that a rate holds."""

from nicsim.running.lengths import measured_s, planned_s
from nicsim.tuning.host import Host

LONGER = 10
# A slight overload of random arrivals shows only among many messages.
_LONGEST, _MANY_MESSAGES = 100, 20_000
# An overload by a share x stands so many standard deviations clear among (this / x)^2 arrivals.
_CLEAR = 3.5
_COARSEST = 0.005
# The model's own slow parts, such as governors, CoDel and TCP's timeout, have all had their turn.
_LEAST_S = 1.0
_PERIODS, _ROUND_TRIPS = 10, 1000


def confirming_s(host: Host, rate_pps: float, resolution: float) -> float:
    """Ten times the duration. A scenario that is long already needs less, but at least twice."""
    seconds = measured_s(host.scenario)
    usual = min(max(_MANY_MESSAGES / rate_pps, LONGER * seconds), _LONGEST * seconds)
    messages = (_CLEAR / min(resolution, _COARSEST)) ** 2 * _messages_an_arrival(host)
    return min(usual, max(2 * seconds, _LEAST_S, messages / rate_pps, _slowest_s(host)))


def _messages_an_arrival(host: Host) -> float:
    bursts = "burst" in map(host.scenario.comparable, host.copies("traffic.pattern").values())
    return _largest(host, "traffic.burst") if bursts else 1


def _slowest_s(host: Host) -> float:
    """The time in which all that the scenario sets going has happened several times."""
    scenario = host.scenario
    if scenario.comparable("control.policy") != "none":
        return float("inf")
    periods = {
        "cpu.stall": "cpu.stall_every",
        "peer.cpu.stall": "peer.cpu.stall_every",
        "app.stall": "app.stall_every",
        "peer.app.stall": "peer.app.stall_every",
        "app.cpu_quota": "app.cpu_period",
        "traffic.requests_per_connection": "kernel.nf_conntrack_tcp_timeout_time_wait",
    }
    times = [_PERIODS * _largest(host, key) for on, key in periods.items() if _largest(host, on)]
    cycle = sum(_largest(host, f"traffic.{leaf}") for leaf in ("start", "on_time", "off_time"))
    times += [_PERIODS * cycle, _PERIODS * _largest(host, "cpu.background_every")]
    return max(*times, planned_s(scenario), _ROUND_TRIPS * 2 * _largest(host, "link.delay"))


def _largest(host: Host, key: str) -> float:
    return max(
        (host.scenario.quantity(k).number or 0 for k in host.copies(key).values()), default=0
    )
