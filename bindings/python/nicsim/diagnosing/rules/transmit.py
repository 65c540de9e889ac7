"""What is lost on the way out: in a qdisc, a device's queue or a socket's send buffer."""

from collections.abc import Iterator, Sequence

from nicsim.diagnosing import shell
from nicsim.diagnosing.evidence import Evidence, Nic
from nicsim.diagnosing.figures import Figure, added
from nicsim.diagnosing.finding import Drops, Finding, Fix, ladder
from nicsim.diagnosing.rules.card import veth_peer

_RECEIVE_SIDE = (
    "A larger receive ring or net.core.rmem_default: these packets are on their way out."
)
_CONTAINERS = ("mq", "mqprio", "ingress", "clsact")
_AQM = ("fq_codel", "codel", "cake", "pie", "fq_pie", "red")
_FACTORS = (4, 16, 64)


def findings(host: Evidence) -> Iterator[Finding]:
    found = []
    for nic in filter(host.is_wanted, host.nics):
        found += [*_qdiscs(host, nic), *_device(host, nic)]
    yield from found
    # udp_send_skb counts a qdisc's drop too.
    refused = host.snmp("UdpSndbufErrors", "Udp6SndbufErrors")
    rest = refused and refused.less(*(each.drops.lost for each in found if each.drops))
    if drops := Drops.of("sndbuf", rest, host.snmp("UdpOutDatagrams", "Udp6OutDatagrams")):
        shown = bool(host.counters.owners("qdisc"))
        yield Finding.of(
            "send_buffer",
            drops,
            "UDP sends fail at a full send buffer" + ("." if shown else ", or at a full qdisc."),
            fixes=[Fix("Raise SO_SNDBUF and net.core.wmem_max, or let the sender block.")],
            missing=["tc -s qdisc"] * (not shown),
        )


def _sum(host: Evidence, owners: Sequence[str], name: str) -> Figure | None:
    return added(host.counters.get("qdisc", owner, name) for owner in owners)


def _qdiscs(host: Evidence, nic: Nic) -> Iterator[Finding]:
    """A root's counts include those of its children."""
    own = [each for each in host.counters.owners("qdisc") if each.split(" ")[0] in (nic.name, "")]
    queues = [each for each in own if each.split(" ")[1] not in _CONTAINERS]
    roots = [each for each in own if each.endswith(" root")] or queues
    dropped, sent = _sum(host, roots, "dropped"), _sum(host, roots, "packets")
    losing = [
        each
        for each in queues
        if (lost := _sum(host, [each], "dropped")) and (lost.amount or lost.total)
    ]
    if not (drops := Drops.of("qdisc", dropped, sent, nic, losing or queues)):
        return
    by_flow, of_leaves = _sum(host, queues, "flows_plimit"), _sum(host, queues, "dropped")
    if (
        by_flow
        and of_leaves
        and 2 * (by_flow.over(drops.lost) or 0) > (of_leaves.over(drops.lost) or 0)
    ):
        fqs = [each for each in queues if " fq " in each]
        yield Finding.of(
            "fq_flow_limit",
            drops,
            f"fq{shell.on(nic)} drops packets of a flow that already has its flow_limit queued.",
            by_flow.text + ", in the queues that are shown",
            fixes=[
                *_raised(host, nic, fqs, "flow_limit"),
                Fix("Pace the sender, or have it send smaller bursts."),
            ],
            will_not_help=[
                "A larger limit or txqueuelen: the qdisc as a whole is not full.",
                _RECEIVE_SIDE,
            ],
        )
        return
    kinds = [each.split(" ")[1] for each in drops.owners]
    kind = kinds[-1] if kinds else "the qdisc"
    overflow = _sum(host, queues, "drop_overlimit")
    if kind in _AQM and 2 * ((overflow and overflow.over(drops.lost)) or 0) < drops.lost.amount:
        yield Finding.of(
            "qdisc_limit",
            drops,
            f"{kind}{shell.on(nic)} drops on purpose, "
            "to slow senders down and keep its queue short.",
            severity="risk" if (drops.share or 0) > 0.01 else "harmless",
            will_not_help=["A larger limit or txqueuelen: the queue is not full."],
        )
        return
    last = [each for each in drops.owners if each.split(" ")[1] == kind]
    yield Finding.of(
        "qdisc_limit",
        drops,
        f"{kind}{shell.on(nic)} is full: "
        "packets come faster than the link or the shaper sends them.",
        fixes=[
            *_raised(host, nic, last, "limit"),
            *_faster_shaper(host, nic, queues, drops),
            Fix("Pace the senders, or send less."),
        ],
        will_not_help=[_RECEIVE_SIDE],
    )


def _change(nic: Nic, owner: str, words: str) -> str:
    _, kind, parent = owner.split(" ")
    place = "root" if parent == "root" else f"parent {parent}"
    return f"tc qdisc replace dev {shell.device(nic)} {place} {kind} {words}"


def tbf_of(host: Evidence, owner: str) -> dict[str, int]:
    """tc shows a latency in the place of its limit. Empty if options are missing."""
    rate, burst, latency_us, limit = (
        host.counters.level("qdisc", owner, name) for name in ("rate", "burst", "latency", "limit")
    )
    if " tbf " not in owner or not (rate and burst):
        return {}
    return {
        "rate": int(rate),
        "burst": int(burst),
        "limit": int(limit or burst + rate / 8e6 * (latency_us or 0)),
    }


def _tbf(nic: Nic, owner: str, old: dict[str, int], what: str, **new: int) -> Fix:
    words = "rate {rate}bit burst {burst} limit {limit}"
    commands, undo = ([_change(nic, owner, words.format(**each))] for each in (old | new, old))
    return Fix(what, commands, undo, {f"qdisc.{name}": value for name, value in new.items()})


def _raised(host: Evidence, nic: Nic, owners: Sequence[str], option: str) -> list[Fix]:
    if not owners:
        return []
    if tbf := tbf_of(host, owners[0]):
        sizes = (tbf["limit"] * factor for factor in _FACTORS)
        return ladder(
            [
                _tbf(nic, owners[0], tbf, f"Let it queue {size:,} bytes.", limit=size)
                for size in sizes
                if size < 2**31
            ]
        )
    if " pfifo_fast " in owners[0]:
        return _longer_queues(host, nic, "qdisc.limit")
    if not (now := int(host.counters.level("qdisc", owners[0], option) or 0)):
        return []
    return ladder(
        [
            Fix(
                f"Raise its {option} from {now:,} to {now * factor:,}, on every queue.",
                [_change(nic, owner, f"{option} {now * factor}") for owner in owners],
                [_change(nic, owner, f"{option} {now}") for owner in owners],
                {f"qdisc.{option}": now * factor},
            )
            for factor in _FACTORS
            if now * factor < 2**31
        ]
    )


def _faster_shaper(host: Evidence, nic: Nic, queues: Sequence[str], drops: Drops) -> Iterator[Fix]:
    for owner in queues:
        if tbf := tbf_of(host, owner):
            factor = 1.25 / max(1 - (drops.share or 0.4), 0.01)
            what = (
                f"Raise the shaper's rate to {tbf['rate'] * factor / 1e6:.3g} Mbit/s, "
                "if it may go faster."
            )
            yield _tbf(nic, owner, tbf, what, rate=int(tbf["rate"] * factor))
        elif " htb " in owner:
            yield Fix(
                "Raise the rate or the ceil of the class that drops, which tc -s class shows."
            )


def txqueuelen(host: Evidence, nic: Nic) -> int | None:
    shown = nic.marks.get("txqueuelen")
    return int(shown[-1]) if shown else host.setting("nic.txqueuelen", nic)


def _longer_queues(host: Evidence, nic: Nic, key: str) -> list[Fix]:
    now, name = txqueuelen(host, nic), shell.device(nic)
    template = f"ip link set dev {name} txqueuelen {{}}"
    sizes = [size for size in (1000, 4000, 16000, 64000) if size >= 2 * (now or 1000)]
    return ladder(
        [
            Fix(
                f"Lengthen txqueuelen to {size:,}.",
                **shell.changing(template, size, now, f"ip link show {name}"),
                changes={key: size},
            )
            for size in sizes
        ]
    )


def _device(host: Evidence, nic: Nic) -> Iterator[Finding]:
    drops = Drops.of("tun", nic.link.get("tx_dropped"), nic.link.get("tx_packets"), nic)
    if not drops or veth_peer(host, nic):
        return
    if nic.name.startswith(("tun", "tap", "vnet", "macvtap")) or "POINTOPOINT" in nic.marks:
        length = txqueuelen(host, nic)
        yield Finding.of(
            "tx_queue",
            drops,
            f"The queue{shell.on(nic)} overflows while the VPN or the guest behind it "
            "is not reading.",
            *([f"It holds {length:,} packets."] if length else []),
            fixes=[
                *_longer_queues(host, nic, "app.txqueuelen"),
                Fix("Give the program that reads it more CPU time."),
            ],
            will_not_help=[_RECEIVE_SIDE],
        )
        return
    other = (
        "The other end's ring or backlog was full, or it was down."
        if nic.peer
        else "That happens while it is down, or has no queue."
    )
    yield Finding.of(
        "tx_queue",
        Drops("device", drops.lost, drops.passed, nic, stopped=drops.stopped),
        f"The device{shell.on(nic)} refuses packets. {other}",
        will_not_help=[_RECEIVE_SIDE],
        missing=[f"ethtool -S {nic.name or 'IF'}", "dmesg"],
    )
