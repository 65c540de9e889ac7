"""TCP: a full accept queue, a small window, loss on the path, and a lack of memory."""

from collections.abc import Iterator
from typing import Any

from nicsim.diagnosing import shell
from nicsim.diagnosing.evidence import Evidence
from nicsim.diagnosing.figures import Figure, added
from nicsim.diagnosing.finding import Drops, Finding, Fix, ladder
from nicsim.diagnosing.rules import quota

# Probing for bandwidth costs a healthy sender a few segments in ten thousand.
_USUAL_RETRANSMISSIONS = 1e-3
_WINDOW = 2**25


def findings(host: Evidence) -> Iterator[Finding]:
    yield from _accept_queue(host)
    yield from _windows(host)
    yield from _path(host)
    yield from _receivers(host)


def listener(host: Evidence) -> str | None:
    """The one that has dropped most, or else the fullest, or else that with the least backlog."""
    counters = host.counters

    def strain(name: str) -> tuple[float, float, float]:
        drops = counters.get("socket", name, "drops")
        backlog = counters.level("socket", name, "send_q") or 1
        return (
            drops.amount if drops else 0,
            max(counters.levels("socket", name)["recv_q"]) / backlog,
            -backlog,
        )

    return max(host.sockets("listener"), key=strain, default=None)


def _accept_queue(host: Evidence) -> Iterator[Finding]:
    name = listener(host)
    backlog = int(host.counters.level("socket", name, "send_q") or 0) if name else 0
    queued = (name and host.counters.level("socket", name, "recv_q")) or 0
    lost = host.snmp("TcpExtListenOverflows")
    drops = Drops.of("accept", lost, host.snmp("TcpPassiveOpens"), None, [name] if name else [])
    if not drops and not queued > backlog > 0:
        return
    cap = host.setting("kernel.somaxconn")
    evidence = (
        [
            f"The listener on port {name.split()[1]} has a backlog of {backlog:,}, "
            f"and {queued:,.0f} waiting."
        ]
        if name and backlog
        else []
    )
    # Before Linux 5.4 the cap was 128, so a backlog of just that may be the cap's.
    capped = backlog == cap if cap else backlog in (0, 128, 4096)
    rungs = []
    for size in [each for each in (1024, 4096, 16384, 65535) if each >= 4 * backlog]:
        raised = size > cap if cap else capped or size > 4096
        what = f"Have the program pass a backlog of {size:,} to listen()"
        what += (
            ", which somaxconn must allow."
            if raised
            else ", if somaxconn allows that."
            if not cap
            else "."
        )
        commands = shell.sysctls(*[("net.core.somaxconn", size, cap)] * raised)
        changes = {"app.backlog": size, "kernel.somaxconn": max(size, cap or 0)}
        rungs.append(Fix(what, **commands, changes=changes))
    fixes = [
        *ladder(rungs),
        Fix("Accept sooner: give accept() a thread of its own, or add workers."),
    ]
    if (throttling := quota.throttling(host, [name] if name else [])) and throttling.share >= 0.1:
        evidence += throttling.evidence
    rest: dict[str, Any] = {
        "fixes": fixes,
        "will_not_help": ["A larger net.core.somaxconn alone: the program asks for less."]
        * (not capped)
        + ["A larger tcp_max_syn_backlog, or SYN cookies: they are for half-open connections."],
        "missing": ["ss -lnt"] * (not backlog) + ["sysctl net.core.somaxconn"] * (not cap),
    }
    summary = (
        "A listener's accept queue is full, so new connections wait a second or more to retry."
    )
    if drops:
        yield Finding.of("accept_queue", drops, summary, *evidence, **rest)
    else:
        yield Finding("accept_queue", "loss", summary, evidence, weight=0.01, **rest)


def busiest_connection(host: Evidence, by: str) -> str | None:
    """The one with the most of a counter, if any has some."""
    figures = {name: host.counters.get("socket", name, by) for name in host.sockets("tcp")}
    amounts = {name: each.amount for name, each in figures.items() if each and each.amount}
    return max(amounts, key=lambda name: amounts[name], default=None)


def _windows(host: Evidence) -> Iterator[Finding]:
    """By the times that tcp_chrono_start keeps."""
    for counter, key, whose in (
        ("rwnd_limited_ms", "tcp_rmem", "the receiver's window"),
        ("sndbuf_limited_ms", "tcp_wmem", "its send buffer"),
    ):
        if not (name := busiest_connection(host, counter)):
            continue
        figures = host.counters.figures("socket", name)
        limited, busy = figures[counter], figures.get("busy_ms")
        share = limited.amount / max(busy.amount if busy else 0, limited.amount)
        if share < 0.2 or limited.amount < 500:
            continue
        rtt_ms = host.counters.level("socket", name, "rtt_ms")
        receiver = key == "tcp_rmem"
        start = 131072 if receiver else 16384
        what = (
            f"{'On the receiver, let' if receiver else 'Let'} the buffer grow to "
            f"{shell.size(_WINDOW)}. "
        )
        what += (
            f"A program that sets {'SO_RCVBUF' if receiver else 'SO_SNDBUF'} must stop doing so."
        )
        commands = shell.sysctls((f"net.ipv4.{key}", f'"4096 {start} {_WINDOW}"', None))
        yield Finding(
            "tcp_window",
            "risk",
            f"A TCP sender loses nothing by it, but waits for {whose}.",
            [
                f"The connection from port {name.split()[1]} was held back for {share:.0%} of its "
                "busy time (ss)."
            ]
            + [f"Its round trip takes {rtt_ms:g} ms."] * bool(rtt_ms),
            [Fix(what, **commands, changes={f"kernel.{key}": _WINDOW})]
            + [Fix("If the receiver's Recv-Q is full, make its program read faster.")] * receiver,
            ["Another congestion controller, or a larger ring: the window is what holds it back."],
            ["ss -tmi  # on the receiver"] * receiver,
            weight=share,
        )


def _dropped_here(host: Evidence) -> Figure | None:
    roots = (name for name in host.counters.owners("qdisc") if name.endswith(" root"))
    return added(host.counters.get("qdisc", name, "dropped") for name in roots)


def _path(host: Evidence) -> Iterator[Finding]:
    again, sent = host.snmp("TcpRetransSegs"), host.snmp("TcpOutSegs")
    name = busiest_connection(host, "retrans")
    if name and not (again and sent):
        again, sent = (host.counters.get("socket", name, each) for each in ("retrans", "segs_out"))
    if not again or not again.amount:
        return
    # What this host's qdisc dropped is counted there. A DSACK shows that nothing was lost.
    spurious = host.snmp("TcpExtTCPDSACKRecv")
    rest = again.less(_dropped_here(host), spurious, host.snmp("TcpExtTCPSynRetrans"))
    drops = Drops.of("path", rest, sent, None, [name] if name else [])
    if (
        not drops
        or drops.stopped
        or rest.amount < 20
        or (drops.share or 1) < _USUAL_RETRANSMISSIONS
    ):
        return
    sure = (
        drops.share is not None
        and drops.share >= (2 if rest.fresh else 10) * _USUAL_RETRANSMISSIONS
    )
    old = host.setting("kernel.tcp_congestion_control")
    bbr = Fix(
        "Use BBR, which keeps its rate under random loss. Connect again afterwards.",
        **shell.sysctls(("net.ipv4.tcp_congestion_control", "bbr", None)),
        changes={"kernel.tcp_congestion_control": "bbr"},
    )
    yield Finding.of(
        "path_loss",
        drops,
        "TCP sends segments again that were lost on the path, or at the other host.",
        *([f"Some arrived after all: {spurious.text}"] if spurious and spurious.amount else []),
        severity="loss" if sure else "risk",
        fixes=[
            Fix(
                "Find the hop that drops, with mtr and the other host's counters, and mend it.",
                changes={"path.loss": 0},
            )
        ]
        + [bbr] * (old != "bbr"),
        will_not_help=["This host's rings and buffers: the segments had left it."],
        missing=["tc -s qdisc"] * (not _dropped_here(host))
        + ["nicsim snapshot  # on the other host"],
    )


def _receivers(host: Evidence) -> Iterator[Finding]:
    segments = host.snmp("TcpInSegs")
    short = host.snmp("TcpExtTCPMemoryPressures", "TcpExtTCPAbortOnMemory")
    pruned = Drops.of(
        "memory", host.snmp("TcpExtTCPRcvQDrop", "TcpExtTCPOFODrop", "TcpExtOfoPruned"), segments
    )
    if short and short.amount:
        summary = "All TCP sockets together have reached net.ipv4.tcp_mem, so their buffers shrink."
        fixes = [
            Fix("Raise net.ipv4.tcp_mem, or the cgroup's memory limit, or close idle sockets.")
        ]
        futile = ["A larger tcp_rmem or tcp_wmem: they use the memory up sooner."]
        if pruned:
            yield Finding.of(
                "memory_pressure", pruned, summary, short.text, fixes=fixes, will_not_help=futile
            )
        else:
            yield Finding(
                "memory_pressure", "risk", summary, [short.text], fixes, futile, weight=1e-3
            )
    elif pruned and pruned.severity == "loss":
        summary = "A TCP socket's buffer overflows with segments that its window had allowed."
        fixes = [Fix("Stop setting SO_RCVBUF in the program, or raise net.ipv4.tcp_rmem.")]
        yield Finding.of("socket_buffer", pruned, summary, fixes=fixes, missing=["ss -tmi"])
    closed = Drops.of("window", host.snmp("TcpExtTCPToZeroWindowAdv"), segments)
    if closed and not closed.stopped and closed.severity == "loss" and (closed.share or 0) >= 1e-3:
        yield Finding(
            "reader_overload",
            "risk",
            "A program reads more slowly than TCP delivers, so its window closes and senders wait.",
            closed.evidence,
            [
                Fix(
                    "Find the connections with a full Recv-Q in ss -tnp, "
                    "and speed up their program."
                )
            ],
            ["A larger tcp_rmem, unless the program only pauses: the buffer fills too."],
            weight=closed.share or 0,
        )
