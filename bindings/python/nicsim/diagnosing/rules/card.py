"""What is lost before the kernel has it: at the ring, in the card, on the link and in a cloud."""

from collections.abc import Iterator
from dataclasses import replace

from nicsim.core.drivers import driver_named
from nicsim.diagnosing import shell
from nicsim.diagnosing.evidence import Evidence, Nic
from nicsim.diagnosing.figures import Figure, added
from nicsim.diagnosing.finding import Drops, Finding, Fix, ladder
from nicsim.importing.counters import cards

VETH_RING = 256

_LATER_BUFFERS = [
    "A larger net.core.rmem_default or rmem_max: these packets never reach a socket.",
    "A larger net.core.netdev_max_backlog: a NIC's packets pass that queue only with RPS.",
]
_FEWEST_PAUSES = 100
# Drivers whose rx_missed_errors is the card's own buffer, and those that count a full ring as
# rx_dropped, which the stack also adds to.
_MISSED_IS_FIFO = ("ixgbe", "igb", "igc")
_DROPPED_IS_RING = ("ena", "ice", "mlx4")


def findings(host: Evidence) -> Iterator[Finding]:
    for nic in filter(host.is_wanted, host.nics):
        ring, fifo = lost_in_card(host, nic)
        if drops := Drops.of("nic", ring, nic.received, nic):
            yield _ring(host, nic, drops)
        if drops := Drops.of("nic", fifo, nic.received, nic):
            yield _fifo(host, nic, drops)
        yield from _link_errors(nic, ring)
        yield from _pauses(nic)
        yield from _allowances(nic)
        if drops := Drops.of("memory", nic.of_card("no_memory"), nic.received, nic):
            yield Finding.of(
                "memory_pressure",
                drops,
                f"The driver{shell.on(nic)} could not allocate receive buffers.",
                severity="risk",
                fixes=[
                    Fix("Free memory, or raise vm.min_free_kbytes, which such buffers come from.")
                ],
            )


def veth_peer(host: Evidence, nic: Nic) -> Nic | None:
    """The other end, if it is shown too."""
    return next(
        (each for each in host.nics if each.name == nic.peer and each.peer == nic.name), None
    )


def lost_in_card(host: Evidence, nic: Nic) -> tuple[Figure | None, Figure | None]:
    """At the ring, and in the card's own buffer."""
    if peer := veth_peer(host, nic):
        # veth_xmit counts a full ring, or a full backlog, at the end that sends.
        lost = peer.link.get("tx_dropped")
        lost = lost and replace(lost, name=f"tx_dropped of {peer.name}")
        return lost and lost.less(host.counters.summed("softnet", "dropped")), None
    ring, fifo = nic.of_card("ring"), nic.of_card("fifo")
    if ring or fifo:
        waited = nic.of_card("ring_empty")
        return (added([ring, fifo]), None) if waited and waited.amount and fifo else (ring, fifo)
    missed = nic.link.get("rx_missed_errors")
    if nic.driver in _MISSED_IS_FIFO:
        overruns = nic.link.get("rx_fifo_errors")
        return overruns and overruns.less(missed), missed
    names = ["rx_missed_errors", "rx_fifo_errors", "rx_over_errors"]
    names += ["rx_dropped", "rx_dropped_or_missed"] * (nic.driver in _DROPPED_IS_RING)
    shown = [nic.link[name] for name in names if name in nic.link]
    return max(shown, key=lambda each: (each.fresh, each.amount), default=None), None


def _ring(host: Evidence, nic: Nic, drops: Drops) -> Finding:
    virtual = veth_peer(host, nic) is not None
    size = VETH_RING if virtual else host.setting("nic.rx_ring", nic)
    return Finding.of(
        "nic_ring",
        drops,
        f"The receive ring{shell.on(nic)} fills before the kernel empties it.",
        *([f"The ring holds {size:,} frames."] if size else []),
        fixes=[*([] if virtual else larger_rings(host, nic)), *_sooner_polls(host, nic), *_AWAKE],
        will_not_help=_LATER_BUFFERS,
        missing=[f"ethtool -g {nic.name or 'IF'}"] * (not size)
        + ["mpstat -P ALL 1 5"] * (not host.cpus),
    )


def _fifo(host: Evidence, nic: Nic, drops: Drops) -> Finding:
    return Finding.of(
        "nic_fifo",
        drops,
        f"The card's own buffer{shell.on(nic)} overflows: PCIe is too slow, "
        "or a full ring holds it up.",
        fixes=[
            *larger_rings(host, nic),
            Fix(
                "Compare LnkSta with LnkCap in lspci -vv, and move the card if it has fewer lanes."
            ),
            *_sooner_polls(host, nic),
            *_AWAKE,
        ],
        will_not_help=_LATER_BUFFERS,
        missing=["lspci -vv"] + ["mpstat -P ALL 1 5"] * (not host.cpus),
    )


_AWAKE = [
    Fix(
        "Keep the CPUs out of deep sleep, which costs power.",
        ["cpupower idle-set -D 10"],
        ["cpupower idle-set -E"],
        {"cpu.max_cstate": "C1"},
    )
]


def larger_rings(host: Evidence, nic: Nic) -> list[Fix]:
    """The largest comes first, since a ring costs little and a change resets the link."""
    now = host.setting("nic.rx_ring", nic)
    most = host.most("ring", nic)
    if not most and nic.driver:
        most = driver_named(nic.driver)["rings.rx_max"]
    size = int(min(most or 4096, 8192))
    if now and now >= size:
        return []
    name = shell.device(nic)
    commands = shell.changing(f"ethtool -G {name} rx {{}}", size, now, f"ethtool -g {name}")
    what = f"Enlarge the ring to {size:,}. The link goes down for a moment."
    return ladder([Fix(what, **commands, changes={"nic.rx_ring": size})])


def _sooner_polls(host: Evidence, nic: Nic) -> Iterator[Fix]:
    name = shell.device(nic)
    if (deferrals := host.setting("kernel.napi_defer_hard_irqs")) and (
        timeout := host.setting("kernel.gro_flush_timeout")
    ):
        template = f"echo {{}} > /sys/class/net/{name}/napi_defer_hard_irqs"
        yield Fix(
            f"Stop deferring interrupts, which leaves the ring alone for {timeout / 1000:,.0f} us.",
            **shell.changing(template, 0, int(deferrals), ""),
            changes={"kernel.napi_defer_hard_irqs": 0},
        )
    usecs = host.setting("nic.rx_usecs", nic)
    if usecs and usecs > 100 and not host.setting("nic.adaptive_rx", nic):
        yield Fix(
            f"Interrupt after 50 us, and not {usecs:g}.",
            **shell.changing(f"ethtool -C {name} rx-usecs {{}}", 50, int(usecs), ""),
            changes={"nic.rx_usecs": 50},
        )


def _link_errors(nic: Nic, ring: Figure | None) -> Iterator[Finding]:
    named = [nic.link.get(f"rx_{name}_errors") for name in ("crc", "length")]
    errors = nic.of_card("damaged")
    if not (errors and errors.amount):
        # Some drivers add their overruns to the errors.
        rest = nic.link.get("rx_errors") or nic.link.get("rx_frame_errors")
        errors = next((each for each in named if each and each.amount), rest and rest.less(ring))
    if not (drops := Drops.of("link", errors, nic.received, nic)):
        return
    long = "length" in drops.lost.name
    yield Finding.of(
        "link_errors",
        drops,
        f"Frames arrive{shell.on(nic)} " + ("with a wrong length." if long else "damaged."),
        fixes=[
            Fix("Give both ends of the link the same MTU.")
            if long
            else Fix(
                "Replace the cable or the optics, and compare speed, duplex and FEC at both ends."
            )
        ],
        will_not_help=["Any ring, buffer or sysctl: the frames are bad when they arrive."],
        missing=[f"ethtool -S {nic.name or 'IF'}"] * (not nic.card),
    )


def _pauses(nic: Nic) -> Iterator[Finding]:
    meanings = {
        "pause_sent": "asks the switch to pause, which hides an overload and moves its loss there",
        "pause_received": "is told to pause by the switch, which holds up all that it sends",
    }
    for what, text in meanings.items():
        if (pauses := nic.of_card(what)) and pauses.amount >= (
            1 if pauses.fresh else _FEWEST_PAUSES
        ):
            fix = Fix("Read the switch port's discards, which count what the pauses cost.")
            summary = f"The card{shell.on(nic)} {text}."
            yield Finding("pause", "risk", summary, [pauses.text], [fix], weight=1e-5)


def _allowances(nic: Nic) -> Iterator[Finding]:
    amounts = {name: each.amount or each.total or 0 for name, each in nic.card.items()}
    exceeded = [
        nic.card[name] for name, n in cards.named(amounts, "shaped", driver=None).items() if n
    ]
    if not exceeded:
        return
    worst, *others = sorted(exceeded, key=lambda each: -each.amount)
    drops = Drops.of("allowance", worst, nic.received, nic)
    assert drops
    queues = worst.name.startswith(("pps", "bw"))
    sure = drops.lost.fresh and (drops.share or 0) >= 0.01
    fix = Fix("Move to an instance type with a larger allowance, or spread the load over several.")
    if worst.name.startswith("pps") and worst.per_s and nic.received and nic.received.per_s:
        sent = nic.link.get("tx_packets")
        needed = round(1.5 * (worst.per_s + nic.received.per_s + ((sent and sent.per_s) or 0)), -3)
        what = f"Move to an instance type that allows {needed:,.0f} packets a second."
        fix = Fix(what, changes={"nic.pps_allowance": needed})
    yield Finding.of(
        "cloud_allowance",
        drops,
        f"The cloud {'queues or drops' if queues else 'drops'} packets over this "
        "instance's allowance.",
        *(each.text for each in others),
        severity="risk" if queues and not sure else drops.severity,
        fixes=[fix],
        will_not_help=["Any setting in the guest: the limit is enforced outside it."],
    )
