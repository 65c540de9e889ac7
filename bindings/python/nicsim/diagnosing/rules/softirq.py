"""A CPU that has no time left for receiving, and why its work is not spread."""

import re
from collections import Counter
from dataclasses import replace

from nicsim.core.drivers import driver_named
from nicsim.diagnosing import shell
from nicsim.diagnosing.evidence import Evidence, Nic
from nicsim.diagnosing.finding import Finding, Fix, ladder
from nicsim.importing.counters import cards

_BUDGET = "A larger net.core.netdev_budget: the CPU has no time to give."
_BUFFERS = "A larger ring or backlog, unless the senders back off: it fills too, only later."
# A softirq that never catches up is squeezed once in netdev_budget packets, which is 300.
_SQUEEZES_A_PACKET = 1e-3


def receiving_pct(modes: dict[str, float]) -> float:
    return modes.get("softirq", 0) + modes.get("irq", 0)


def saturated(host: Evidence) -> list[int]:
    """ksoftirqd shares its CPU with threads, so half of a full CPU is enough."""
    return [
        cpu
        for cpu, modes in host.cpus.items()
        if receiving_pct(modes) >= (40 if modes["idle"] <= 3 else 90)
    ]


def queue_shares(host: Evidence, nic: Nic) -> list[float]:
    """Of the queues in use. ixgbe lists its unused ones too."""
    counts = cards.by_queue({name: each.amount for name, each in nic.card.items()}, "received")
    used = max((queue + 1 for queue, count in counts.items() if count), default=0)
    queues = host.setting("nic.queues", nic) or (used if nic.driver == "ixgbe" else len(counts))
    whole = sum(counts.values())
    shown = all(queue in counts for queue in range(queues))
    return [counts[queue] / whole for queue in range(queues)] if whole and shown else []


def is_skewed(shares: list[float]) -> bool:
    return len(shares) > 1 and max(shares) >= min(0.5 + 0.5 / len(shares), 4 / len(shares))


def explained(host: Evidence, found: list[Finding]) -> list[Finding]:
    """Adds these causes. One that is seen while the drops grow takes them over from their place."""
    nic, full = host.busiest_nic, saturated(host)
    at_input = [each for each in found if each.drops and each.drops.place in ("nic", "backlog")]
    worst = min(at_input, key=lambda each: each.rank, default=None)
    if worst and worst.drops and worst.drops.nic:
        nic = worst.drops.nic
    pressed = bool(full or (worst and worst.severity == "loss"))
    causes = [_affinity(host, nic, full), _skew(host, nic, pressed)] if nic else []
    if not (seen := [each for each in (*causes, _cpu(host, nic, full)) if each]):
        return found
    first, *others = seen
    drops = worst.drops if worst else None
    if not (worst and drops and full and drops.lost.fresh):
        return [*found, *seen]
    evidence = [
        *worst.evidence,
        *first.evidence,
        *_busy(host, full) * (first.cause != "softirq_cpu"),
    ]
    fixes = [*first.fixes, *(fix for each in others for fix in each.fixes), *worst.fixes]
    first = replace(
        first,
        severity=worst.severity,
        drops=drops,
        evidence=evidence,
        fixes=list({fix.what: fix for fix in fixes}.values()),
    )
    where = ["These are the drops of the finding above, and are not counted again."]
    place = replace(worst, severity="risk", drops=None, evidence=where, fixes=(), weight=1)
    return [*(place if each is worst else each for each in found), first, *others]


def _busy(host: Evidence, full: list[int]) -> list[str]:
    return [
        f"CPU {cpu} spends {receiving_pct(host.cpus[cpu]):.0f}% of its time in interrupts and "
        f"softirqs, and is {host.cpus[cpu]['idle']:.0f}% idle."
        for cpu in full[:4]
    ]


def _spare(host: Evidence) -> list[int]:
    if not host.cpus:
        return [*range(1, host.cores or 0)]
    return [cpu for cpu, modes in sorted(host.cpus.items()) if modes["idle"] > 50]


def _cpu(host: Evidence, nic: Nic | None, full: list[int]) -> Finding | None:
    evidence = _busy(host, full)
    for owner in host.counters.owners("softnet") if not host.cpus else ():
        squeezes, packets = (
            host.counters.get("softnet", owner, n) for n in ("time_squeeze", "processed")
        )
        if (
            squeezes
            and packets
            and squeezes.amount >= max(100, _SQUEEZES_A_PACKET * packets.amount)
        ):
            evidence.append(f"{squeezes.text}, for {packets.amount:,.0f} packets on one CPU")
    if not evidence:
        return None
    return Finding(
        "softirq_cpu",
        "risk",
        "A CPU has no time left for receiving, which caps the rate.",
        evidence[:4],
        [*_more_queues(host, nic), *_rps(host, nic), *_CHEAPER],
        [_BUDGET, _BUFFERS] if full else [],
        ["mpstat -P ALL 1 5"] * (not host.cpus)
        + ["cat /proc/interrupts"] * (not host.setting("nic.irq_cpus", nic)),
        weight=0.1 if full else 1e-3,
    )


_CHEAPER = [
    Fix("Find what each packet costs with perf top: firewall rules, a tunnel or a capture.")
]


def _more_queues(host: Evidence, nic: Nic | None) -> list[Fix]:
    now = host.setting("nic.queues", nic)
    most = int(min(host.cores or 0, (nic and host.most("queues", nic)) or 64))
    if not now or now >= most or (nic and nic.driver == "veth"):
        return []
    template = f"ethtool -L {shell.device(nic)} combined {{}}"
    return ladder(
        [
            Fix(
                f"Use {queues} queues, each on a CPU of its own. It needs many flows.",
                **shell.changing(template, queues, int(now), ""),
                changes={"nic.queues": queues, "nic.irq_cpus": "auto", "nic.rss_table": "auto"},
            )
            for queues in dict.fromkeys([min(4 * now, most), most])
        ]
    )


def _rps(host: Evidence, nic: Nic | None) -> list[Fix]:
    old = host.setting("kernel.rps_cpus")
    cpus = sorted({*_spare(host)[:16], *(old or ())})
    if not cpus or cpus == old:
        return []
    files = f"/sys/class/net/{shell.device(nic)}/queues/rx-*/rps_cpus"
    commands = shell.changing(
        f'for f in {files}; do echo {{}} > "$f"; done',
        shell.mask(cpus),
        None if old is None else shell.mask(old),
        f"cat {files}",
    )
    what = "Hand the protocols' work to idle CPUs with RPS."
    return [Fix(what, **commands, changes={"kernel.rps_cpus": cpus})]


def _affinity(host: Evidence, nic: Nic, full: list[int]) -> Finding | None:
    cpus, cores = host.setting("nic.irq_cpus", nic), host.cores
    if not cpus or not cores:
        return None
    cpu, queues = Counter(cpus).most_common(1)[0]
    if queues < 2 * -(-len(cpus) // cores) or (full and cpu not in full):
        return None
    spread = [queue % cores for queue in range(len(cpus))]
    numbers = _interrupts(host, nic)
    old = [(numbers[queue], now) for queue, now in enumerate(cpus) if queue in numbers]
    new = [(numbers[queue], now) for queue, now in enumerate(spread) if queue in numbers]
    commands, undo = (
        [f"echo {int(now)} > /proc/irq/{int(irq)}/smp_affinity_list" for irq, now in each]
        for each in (new, old)
    )
    what = "Give each queue's interrupt a CPU of its own. Stop irqbalance, or it moves them again."
    return Finding(
        "irq_affinity",
        "risk",
        f"The queues{shell.on(nic)} share one CPU, while others could take them.",
        [f"{queues} of {len(cpus)} queues interrupt CPU {cpu}, and the host has {cores} CPUs."],
        [Fix(what, commands, undo, {"nic.irq_cpus": spread})],
        ["More queues: they would share that CPU too.", _BUDGET],
        weight=0.2 if full else 1e-6,
    )


def _interrupts(host: Evidence, nic: Nic) -> dict[int, int]:
    """Each receive queue's interrupt."""
    rows = [row for each in host.imported.readings for row in each.values.get("queue_irqs", ())]
    rows = [row for row in rows if not re.search(r"-tx-\d|output\.", row["name"])]
    bus = host.bus(nic)
    own = [
        row for row in rows if any(mark and mark in row["name"] for mark in (f"{nic.name}-", bus))
    ]
    first = min((row["queue"] for row in own or rows), default=0)
    return {row["queue"] - first: row["irq"] for row in own or rows}


def hashes_addresses_only(host: Evidence, nic: Nic) -> bool:
    """Whether UDP's ports may be left out of the hash."""
    return host.setting("nic.udp_hash", nic) != "sdfn" and not (
        host.setting("nic.udp_hash", nic) is None
        and nic.driver
        and driver_named(nic.driver).defaults.get("udp_hash", "sdfn") == "sdfn"
    )


def _skew(host: Evidence, nic: Nic, pressed: bool) -> Finding | None:
    shares, received = queue_shares(host, nic), nic.received
    # A quiet host has few flows, which never spread evenly.
    loaded = (
        received and (received.per_s or 0 if received.fresh else received.amount / 500) > 20_000
    )
    if not is_skewed(shares) or not (pressed or loaded):
        return None
    name, fixes = shell.device(nic), []
    table = host.setting("nic.rss_table", nic)
    if table and len(set(table)) < len(shares):
        weights = " ".join(str(table.count(queue)) for queue in range(len(shares)))
        commands = shell.changing(f"ethtool -X {name} {{}}", "default", f"weight {weights}", "")
        what = f"Spread the RSS table, which uses {len(set(table))} of the queues, over them all."
        fixes.append(Fix(what, **commands, changes={"nic.rss_table": "auto"}))
    if hashes_addresses_only(host, nic):
        commands = shell.changing(f"ethtool -N {name} rx-flow-hash udp4 {{}}", "sdfn", "sd", "")
        what = "Hash UDP on ports as well as addresses."
        fixes.append(Fix(what, **commands, changes={"nic.udp_hash": "sdfn"}))
    return Finding(
        "rss_skew",
        "risk",
        f"One queue{shell.on(nic)} gets most of the packets: a large flow, "
        "or many that hash alike.",
        [
            f"Queue {shares.index(max(shares))} of {len(shares)} got {max(shares):.0%} "
            "of the packets."
        ],
        [*fixes, *_rps(host, nic), Fix("Have the sender use more source ports, or more tunnels.")],
        ["More queues, or moving interrupts: one flow always reaches one queue."],
        [f"ethtool -n {nic.name or 'IF'} rx-flow-hash udp4"]
        * (not host.setting("nic.udp_hash", nic)),
        weight=0.15 if saturated(host) else 1e-6,
    )
