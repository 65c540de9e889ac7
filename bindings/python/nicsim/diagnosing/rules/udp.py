"""UDP sockets that overflow: a buffer that is too small, or a reader that is too slow."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from nicsim.diagnosing import shell
from nicsim.diagnosing.evidence import Evidence
from nicsim.diagnosing.figures import added
from nicsim.diagnosing.finding import Drops, Finding, Fix, ladder
from nicsim.diagnosing.rules import quota
from nicsim.importing.reading import DEFAULT_BUFFER

_EARLIER_QUEUES = "A larger ring, netdev_max_backlog or netdev_budget: the packets get past those."
_SIZES = (2**20, 2**22, 2**24, 2**26)
TINY = 2**14
FULL_TIME = 0.93


@dataclass(frozen=True)
class Buffer:
    """That of the socket which loses most."""

    size: int | None
    asked_for: bool
    """Whether the program has set SO_RCVBUF, so that rmem_default does not count."""


def buffer_of(host: Evidence, sockets: Sequence[str]) -> Buffer:
    default = host.setting("kernel.rmem_default") or DEFAULT_BUFFER
    shown = host.counters.level("socket", sockets[0], "rcvbuf") if sockets else None
    if shown:
        return Buffer(int(shown), shown != default)
    request = host.setting("app.so_rcvbuf")
    return Buffer(2 * request, True) if request else Buffer(None, False)


def findings(host: Evidence) -> Iterator[Finding]:
    received = host.snmp("UdpInDatagrams", "Udp6InDatagrams")
    memory = host.snmp("UdpMemErrors", "Udp6MemErrors")
    if drops := Drops.of("memory", memory, received):
        yield Finding.of(
            "memory_pressure",
            drops,
            "All UDP sockets together hold more than net.ipv4.udp_mem allows.",
            fixes=[Fix("Raise net.ipv4.udp_mem, or find the sockets that nothing reads.")],
            will_not_help=["A larger buffer for each socket: that uses the memory up sooner."],
        )
    each = {name: host.counters.get("socket", name, "drops") for name in host.sockets("udp")}
    amounts = {name: figure.amount for name, figure in each.items() if figure and figure.amount}
    sockets = sorted(amounts, key=lambda name: -amounts[name])
    lost = host.snmp("UdpRcvbufErrors", "Udp6RcvbufErrors")
    if not lost and (errors := host.snmp("UdpInErrors", "Udp6InErrors")):
        lost = errors.less(host.snmp("UdpInCsumErrors", "Udp6InCsumErrors"), memory)
    lost = lost or added(each.values(), "the sockets' drops")
    if drops := Drops.of("socket", lost, received, None, sockets):
        yield _overflow(host, drops)


def _overflow(host: Evidence, drops: Drops) -> Finding:
    buffer = buffer_of(host, drops.owners)
    evidence = []
    if drops.owners:
        evidence.append(f"Most are at the socket on port {drops.owners[0].split()[1]}.")
    if buffer.size:
        origin = "which the program asked for" if buffer.asked_for else "the default"
        evidence.append(f"Its buffer is {shell.size(buffer.size)}, {origin}.")
    larger = _larger(host, buffer)

    throttling = quota.throttling(host, drops.owners)
    if throttling and throttling.share >= 0.1 and throttling.throttled.fresh >= drops.lost.fresh:
        return Finding.of(
            "cpu_quota",
            drops,
            f"{quota.SUMMARY}, while its UDP socket fills.",
            *throttling.evidence,
            *evidence,
            fixes=[*throttling.fixes, *larger],
            will_not_help=[*quota.WILL_NOT_HELP, _EARLIER_QUEUES],
        )
    overloaded, seen = _overload(host, drops, buffer)
    if overloaded and (buffer.size or DEFAULT_BUFFER) > TINY:
        return Finding.of(
            "reader_overload",
            drops,
            "The program reads more slowly than datagrams arrive.",
            *seen,
            *evidence,
            fixes=_faster(host, drops),
            will_not_help=["A larger buffer: it fills too, and adds delay.", _EARLIER_QUEUES],
        )
    overridden = (
        "A larger net.core.rmem_default, or rmem_max alone: the program's request overrides them."
    )
    undecided = overloaded is None and (buffer.size or DEFAULT_BUFFER) > TINY
    return Finding.of(
        "socket_buffer",
        drops,
        "A UDP socket's buffer overflows"
        + (
            ". These counters cannot tell a burst or a pause from a reader that is too slow."
            if undecided
            else " in a burst, or while its reader pauses."
        ),
        *evidence,
        *seen,
        fixes=[*larger, *_faster(host, drops) * undecided],
        will_not_help=[overridden] * buffer.asked_for + [_EARLIER_QUEUES],
        missing=["ss -uanmp"] * (not buffer.size) + ["pidstat -t 1 5"] * undecided,
    )


def _overload(host: Evidence, drops: Drops, buffer: Buffer) -> tuple[bool | None, list[str]]:
    """None if the counters cannot tell."""
    if threads := host.threads(drops.owners):
        ran, waited = max(threads, key=sum)
        text = f"Its busiest thread ran {ran:.0%} of the time, and waited {waited:.0%} for a CPU."
        return ran + waited >= FULL_TIME, [text]
    busy = {
        cpu: modes.get("user", 0) + modes.get("system", 0)
        for cpu, modes in host.cpus.items()
        if modes["idle"] <= 3 and modes.get("user", 0) + modes.get("system", 0) >= 40
    }
    if busy:
        cpu = max(busy, key=lambda each: busy[each])
        return True, [f"CPU {cpu} is never idle, and runs a program {busy[cpu]:.0f}% of the time."]
    queued = (
        host.counters.levels("socket", drops.owners[0]).get("recv_q", []) if drops.owners else []
    )
    # Linux frees a UDP socket's memory a quarter of the buffer at a time (udp_rmem_release).
    if (
        buffer.size
        and queued
        and min(queued) >= 0.7 * buffer.size
        and (queued[1:] or buffer.size >= _SIZES[1])
    ):
        return True, ["The socket was full each time that it was shown."]
    if host.cpus and sum(100 - modes["idle"] for modes in host.cpus.values()) < 90:
        return False, ["All CPUs together were busy for less than one CPU's time."]
    return None, []


def _larger(host: Evidence, buffer: Buffer) -> list[Fix]:
    default, most = (host.setting(f"kernel.rmem_{each}") for each in ("default", "max"))
    now = buffer.size or default or DEFAULT_BUFFER
    rungs = []
    if buffer.asked_for and 4 * now <= (default or DEFAULT_BUFFER):
        what = (
            "Remove SO_RCVBUF from the program, "
            f"which gives it {shell.size(default or DEFAULT_BUFFER)}."
        )
        rungs.append(Fix(what, changes={"app.so_rcvbuf": 0}))
    for size in [each for each in _SIZES if each >= 4 * now] or [min(4 * now, 2**30)]:
        # Linux doubles a request, after capping it at rmem_max.
        raised = [("net.core.rmem_max", size // 2, most)] * ((most or 0) < size // 2)
        if buffer.asked_for:
            what = f"Have the program ask for {shell.size(size // 2)} with SO_RCVBUF."
            changes = {"app.so_rcvbuf": size // 2, "kernel.rmem_max": max(size // 2, most or 0)}
            rungs.append(Fix(what, **shell.sysctls(*raised), changes=changes))
        else:
            what = f"Make the default buffer {shell.size(size)}, and start the program again."
            if not buffer.size:
                what += " If it sets SO_RCVBUF, raise that, which rmem_max caps and Linux doubles."
            commands = shell.sysctls(
                ("net.core.rmem_default", size, default), *raised * (not buffer.size)
            )
            rungs.append(Fix(what, **commands, changes={"kernel.rmem_default": size}))
    return ladder(rungs)


def readers(host: Evidence, drops: Drops) -> int:
    """How many threads read."""
    return len(host.threads(drops.owners)) or len(drops.owners) or 1


def _faster(host: Evidence, drops: Drops) -> list[Fix]:
    now, threads = readers(host, drops), host.threads(drops.owners)
    needed = 1.25 * now / max(1 - (drops.share or 0.3), 0.01)
    counts = [min(-int(-needed * factor // 1), host.cores or 64) for factor in (1, 2)]
    fixes = ladder(
        [
            Fix(
                f"Read with {count} threads. With many senders, "
                "give each a socket by SO_REUSEPORT.",
                changes={"app.threads": count},
            )
            for count in dict.fromkeys(counts)
            if count > now
        ]
    )
    if threads and threads[0][1] > 0.2:
        fixes.insert(
            0, Fix("Give the reader a CPU of its own, away from interrupts and other programs.")
        )
    if threads and drops.passed and drops.passed.per_s and drops.share:
        each_us = 1e6 * sum(ran for ran, _ in threads) / drops.passed.per_s
        aim_us = 0.7 * each_us * (1 - drops.share)
        what = f"Cut the CPU time of a datagram from {each_us:.3g} us to {aim_us:.3g}."
        return [*fixes, Fix(what, changes={"app.work": f"{max(aim_us - 1, 0):.3f}us"})]
    return [
        *fixes,
        Fix("Make the reader cheaper: use recvmmsg, and hand slow work to other threads."),
    ]
