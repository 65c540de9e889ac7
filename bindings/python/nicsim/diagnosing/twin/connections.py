"""Twins of TCP's faults: connections that are refused, and transfers that are slow."""

from collections.abc import Callable
from functools import partial

from nicsim.core.result import Result
from nicsim.diagnosing.evidence import Evidence
from nicsim.diagnosing.finding import Drops, Finding
from nicsim.diagnosing.rules import tcp
from nicsim.diagnosing.twin.hosts import add_stream, host_settings
from nicsim.diagnosing.twin.stories import Case, Run, Story, stalls
from nicsim.importing.reading import Settings


def _counted(name: str) -> Callable[[Result, Settings], float]:
    """A counter's growth in a second. These stories lose nothing in the warm-up."""
    return lambda result, settings: (
        result[f"counters.{name}"] / (float(settings["duration"][:-2]) / 1e6)
    )


def _connections(case: Case) -> None:
    """Those that were dropped came again, and were counted when they got in."""
    case.rate -= case.target
    add_stream(case, 100, int(min(max(4 * case.rate, 1000), 30_000)), requests_per_connection=1)
    case.base |= {"app.kind": "echo", "app.socket": "tcp", "app.wait": "epoll", "link.delay": 100}
    case.base |= {"costs.scale": round(min(1, 5000 / case.rate), 4)}


def at_accept_queue(case: Case, host: Evidence, drops: Drops, _: Run | None) -> None:
    backlog = drops.owners and host.counters.level("socket", drops.owners[0], "send_q")
    if not backlog:
        return
    _connections(case)
    case.gauge = _counted("ListenOverflows")
    case.base |= {
        "app.backlog": int(backlog),
        "kernel.somaxconn": max(int(backlog), case.base.get("kernel.somaxconn", 0)),
    }
    case.stories += stalls(case, "app", "the program stops accepting")


def at_conntrack(case: Case, host: Evidence, _: Drops, __: Run | None) -> None:
    if not (most := host.counters.level("conntrack", "", "max")):
        return
    _connections(case)
    case.gauge = _counted("conntrack_drop")
    case.base |= {"kernel.conntrack": True, "kernel.nf_conntrack_max": int(most)}
    lifetime = {"kernel.nf_conntrack_tcp_timeout_time_wait": f"{min(most / case.rate, 86400):.3f}s"}
    lengths = {"warmup": "0us", "duration": f"{min(0.9, 5000 / case.rate) * 1e6:.0f}us"}
    case.stories.append(
        Story(
            "{:,.0f} connections a second are opened, which is more than expire".format,
            lambda rate: lengths | lifetime | {"traffic.steady.rate": rate},
            (case.rate, 2 * (case.rate + case.target)),
            case.rate + case.target,
            1,
        )
    )


def _retransmitted(result: Result, _: Settings) -> float:
    return float(result["retransmits_per_s"])


def _transfer(host: Evidence, name: str | None) -> tuple[Case, float] | None:
    """A connection as `ss` shows it, and its rate in bits a second."""
    if not name:
        return None
    acked = host.counters.get("socket", name, "bytes_acked")
    rtt_ms = host.counters.level("socket", name, "minrtt_ms") or host.counters.level(
        "socket", name, "rtt_ms"
    )
    if not (acked and acked.per_s and rtt_ms):
        return None
    own = host_settings(host, host.busiest_nic)
    base = {k: v for k, v in own.items() if k.startswith(("kernel.tcp", "kernel.version", "link."))}
    seconds = min(max(rtt_ms / 20, 0.05), 2)
    base |= {"app.kind": "source", "app.socket": "tcp", "link.delay": f"{rtt_ms * 500:.1f}us"}
    base |= {"traffic.payload": 65536, "traffic.rate": "line", "cpu.max_cstate": "C1"}
    base |= {"warmup": f"{seconds / 2 * 1e6:.0f}us", "duration": f"{seconds * 1e6:.0f}us"}
    case = Case(base, acked.per_s / 1448, 0, acked.seconds or 1, lost=_retransmitted)
    return case, 8 * acked.per_s


def of_window(host: Evidence, finding: Finding) -> Case | None:
    """No counter shows how much more the path would carry: a little, or all that the link can."""
    (key,) = finding.fixes[0].changes
    counter = "rwnd_limited_ms" if key.endswith("rmem") else "sndbuf_limited_ms"
    if not (found := _transfer(host, tcp.busiest_connection(host, counter))):
        return None
    case, bits_per_s = found
    case.target = bits_per_s / 1e9
    case.gauge = lambda result, _: result["delivered_gbps"]
    guess = bits_per_s / 8 * 4e-6 * float(case.base["link.delay"][:-2])
    for words, path in (
        ("the link's rate", {}),
        ("a little more", {"path.rate": round(1.5 * bits_per_s / 1e6, 3)}),
    ):
        text = f"the buffer is {{:,.0f}} bytes, and the path carries {words}"
        case.stories.append(Story(text.format, partial(_sized, key, path), (4096, 2**30), guess))
    return case


def _sized(key: str, path: Settings, size: float) -> Settings:
    return path | {key: round(size)}


def of_path(host: Evidence, drops: Drops) -> Case | None:
    """A connection that loses as large a share of its segments as the host does."""
    if not drops.share or not (found := _transfer(host, next(iter(drops.owners), None))):
        return None
    case, bits_per_s = found
    case.target = drops.share
    case.gauge = case.lost = _share_retransmitted
    seconds = min(max(200 / drops.share / case.rate, 0.1), 300_000 / case.rate, 30)
    case.base |= {"duration": f"{seconds * 1e6:.0f}us", "path.rate": round(4 * bits_per_s / 1e6, 3)}
    text = "the path loses {:.2%} of the frames at random"
    case.stories.append(
        Story(text.format, lambda loss: {"path.loss": loss}, (1e-6, 0.5), drops.share, 1)
    )
    return case


def _share_retransmitted(result: Result, _: Settings) -> float:
    return float(result["counters.TcpRetransSegs"] / max(result["counters.tx_packets"], 1))
