"""What the kernel drops between the driver and the sockets."""

from collections.abc import Iterator
from typing import Any

from nicsim.diagnosing import shell
from nicsim.diagnosing.evidence import Evidence, Nic
from nicsim.diagnosing.figures import Figure, added
from nicsim.diagnosing.finding import Drops, Finding, Fix, ladder
from nicsim.diagnosing.rules.card import lost_in_card

_NO_QUEUE_IS_FULL = [
    "A larger ring, net.core.netdev_max_backlog or netdev_budget: no queue overflowed."
]
# Spanning tree, LLDP and other VLANs' broadcasts come a few to the second.
_CHATTER_PER_S = 20
_LEAST_SHARE = 1e-3


def findings(host: Evidence) -> Iterator[Finding]:
    yield from _backlog(host)
    for nic in filter(host.is_wanted, host.nics):
        yield from _unexplained(host, nic)
    yield from _conntrack(host)
    yield from _protocols(host)


def _backlog(host: Evidence) -> Iterator[Finding]:
    lost = host.counters.summed("softnet", "dropped", "the second column of softnet_stat")
    nic = host.busiest_nic
    # `processed` counts a packet again on each device, and after RPS has steered it.
    passed = host.counters.summed("softnet", "processed")
    if nic and nic.received and lost and (nic.received.over(lost) or 0) > lost.amount:
        passed = nic.received.less(lost)
    if not (drops := Drops.of("backlog", lost, passed)):
        return
    now = host.setting("kernel.netdev_max_backlog")
    limited = host.counters.summed("softnet", "flow_limit_count")
    yield Finding.of(
        "backlog",
        drops,
        "A CPU's backlog overflows. RPS, veth, tunnels and loopback use that queue.",
        *([f"The flow limit refused some: {limited.text}"] if limited and limited.amount else []),
        fixes=ladder(
            [
                Fix(
                    f"Let each backlog hold {size:,} packets.",
                    **shell.sysctls(("net.core.netdev_max_backlog", size, now)),
                    changes={"kernel.netdev_max_backlog": size},
                )
                for size in (max(int(now or 0), 1000) * factor for factor in (4, 16, 64))
            ]
        ),
        will_not_help=["A larger ring or socket buffer: the queue between the two is full."],
        missing=["mpstat -P ALL 1 5"] * (not host.cpus),
    )


def _unexplained(host: Evidence, nic: Nic) -> Iterator[Finding]:
    """rx_dropped, less what the card and the backlog account for (`__netif_receive_skb_core`)."""
    ring, fifo = lost_in_card(host, nic)
    apart = "rx_dropped" in nic.link
    dropped = nic.link.get("rx_dropped" if apart else "rx_dropped_or_missed")
    if not dropped:
        return
    missed, backlog = nic.link.get("rx_missed_errors"), host.counters.summed("softnet", "dropped")
    in_card = added([ring, fifo])
    rest = dropped.less(in_card and in_card.less(missed if apart else None), backlog)
    rest = rest.less(nic.of_card("xdp_drop") if nic.driver in ("ena", "virtio", "veth") else None)
    if not (drops := Drops.of("unhandled", rest, nic.received, nic)):
        return
    card_is_shown = bool(nic.of_card("ring") or nic.peer or nic.name == "lo")
    slow = rest.per_s is not None and rest.per_s <= _CHATTER_PER_S
    if (card_is_shown and backlog) or slow:
        yield Finding.of(
            "unhandled_protocol",
            drops,
            f"The dropped count{shell.on(nic)} is of frames that nothing here listens for, "
            "such as a "
            "switch's broadcasts or another VLAN's.",
            "They come no faster than a switch's chatter."
            if slow
            else "No ring or backlog accounts for them.",
            severity="harmless",
            will_not_help=_NO_QUEUE_IS_FULL,
        )
        return
    yield Finding.of(
        "unhandled_protocol" if card_is_shown or apart else "undecided",
        drops,
        f"The dropped count{shell.on(nic)} may be of harmless frames of unknown protocols. These "
        "counters cannot rule out a full ring or backlog.",
        severity="risk",
        fixes=[
            Fix("Run tcpdump for a minute. If the count stops meanwhile, the frames are harmless.")
        ],
        missing=[f"ethtool -S {nic.name or 'IF'}"] * (not card_is_shown)
        + ["cat /proc/net/softnet_stat"] * (not backlog),
    )


def _conntrack(host: Evidence) -> Iterator[Finding]:
    counters = host.counters
    count, most, logged = (
        counters.level("conntrack", "", n) for n in ("count", "max", "table_full")
    )
    evicted = counters.summed("conntrack", "early_drop")
    lost = counters.summed("conntrack", "drop", "conntrack's drop")
    # A clash between two CPUs counts as a drop and as a failed insert, and needs no full table.
    lost = lost and lost.less(counters.summed("conntrack", "insert_failed"))
    drops = Drops.of("conntrack", lost, _new_flows(host))
    fill = count / most if count and most else None
    if not (drops or logged or (fill or 0) >= 0.9 or (evicted and evicted.amount)):
        return
    evidence = [f"The table has {count:,.0f} entries of {most:,.0f}."] if fill else []
    evidence += [evicted.text] if evicted and evicted.amount else []
    evidence += ["The kernel's log says that the table is full."] if logged else []
    sizes = [int(max(most or 0, count or 0, 65536) * factor) for factor in (4, 16, 64)]
    fixes = ladder(
        [
            Fix(
                f"Let the table hold {size:,} connections.",
                **shell.sysctls(
                    ("net.netfilter.nf_conntrack_max", size, (most and int(most)) or None)
                ),
                changes={"kernel.nf_conntrack_max": size},
            )
            for size in sizes
            if size < 2**31
        ]
    )
    rest: dict[str, Any] = {
        "fixes": [*fixes, Fix("Reuse connections, or exempt the busy port with a notrack rule.")],
        "will_not_help": ["A larger backlog in listen(), or somaxconn: the SYNs never reach it."],
        "missing": ["conntrack -S"] * (not lost)
        + ["sysctl net.netfilter.nf_conntrack_max"] * (not most),
    }
    summary = (
        "The connection tracking table is full, so the first packets of new flows are dropped."
    )
    if drops:
        severity = "loss" if logged else drops.severity
        yield Finding.of("conntrack_full", drops, summary, *evidence, severity=severity, **rest)
    elif logged or (fill or 0) >= 0.99:
        yield Finding("conntrack_full", "loss", summary, evidence, weight=0.01, **rest)
    else:
        summary = "The connection tracking table is nearly full, or has been."
        yield Finding("conntrack_full", "risk", summary, evidence, weight=0.01, **rest)


def _new_flows(host: Evidence) -> Figure | None:
    return added([host.snmp("TcpPassiveOpens"), host.snmp("TcpActiveOpens")], "connections")


def _protocols(host: Evidence) -> Iterator[Finding]:
    packets = host.snmp("IpInReceives", "Ip6InReceives")
    datagrams = host.snmp("UdpInDatagrams", "Udp6InDatagrams")
    failed = Drops.of(
        "reassembly",
        host.snmp("IpReasmFails", "Ip6ReasmFails"),
        host.snmp("IpReasmOKs", "Ip6ReasmOKs"),
    )
    if failed and failed.severity == "loss":
        yield Finding.of(
            "ip_reassembly",
            failed,
            "Fragments are given up: others were lost, or they fill net.ipv4.ipfrag_high_thresh.",
            severity="risk",
            fixes=[Fix("Keep datagrams within the MTU, or raise net.ipv4.ipfrag_high_thresh.")],
        )
    reverse = Drops.of("rp_filter", host.snmp("TcpExtIPReversePathFilter"), packets)
    if reverse and reverse.severity == "loss" and (reverse.share or 1) >= 10 * _LEAST_SHARE:
        yield Finding.of(
            "rp_filter",
            reverse,
            "The reverse path filter drops packets whose replies would leave by another interface.",
            severity="risk",
            fixes=[
                Fix("If routes are asymmetric on purpose, set that interface's rp_filter to 2.")
            ],
        )
    checksums = Drops.of(
        "checksum",
        host.snmp("UdpInCsumErrors", "Udp6InCsumErrors", "TcpInCsumErrors"),
        packets or datagrams,
    )
    if checksums and checksums.severity == "loss":
        yield Finding.of(
            "bad_checksum",
            checksums,
            "Packets arrive with wrong checksums, from a faulty offload, tunnel or middlebox.",
            fixes=[Fix("Turn off checksum offload at the sender or in the tunnel, to find which.")],
        )
    unbound = Drops.of("no_socket", host.snmp("UdpNoPorts", "Udp6NoPorts"), packets or datagrams)
    if unbound and not unbound.stopped and (unbound.share or 0) >= _LEAST_SHARE:
        yield Finding.of(
            "no_listener",
            unbound,
            "Datagrams arrive for ports that nothing has bound: scans, or late replies.",
            severity="risk"
            if (unbound.share or 0) > 0.1 and unbound.lost.amount > 100
            else "harmless",
            will_not_help=_NO_QUEUE_IS_FULL,
        )
