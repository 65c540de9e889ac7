"""What an administrator can try. The model, not this list, says what a host accepts."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from nicsim._core import InputError
from nicsim.core.keys import suggestion
from nicsim.core.scenario import parameters
from nicsim.sweeping.plan import Axes, plan_grid
from nicsim.tuning.host import Host, cpu_list

Settings = dict[str, Any]

_BUFFERS = ("1MiB", "4MiB", "32MiB")
_MANY_POLLS = 100
_MOST_RPS_CPUS = 8


@dataclass(frozen=True)
class Knob:
    """One mechanism. An option sets every key that the mechanism needs to work."""

    name: str
    options: list[Settings]


def knobs(host: Host, only: Sequence[str], keep: Sequence[str], vary: Axes) -> list[Knob]:
    """The options that change nothing in `keep` and, if it is given, nothing outside `only`."""
    wanted, kept = _prefixes(host, only), _prefixes(host, keep)
    own = []
    for key, values in vary.items():
        plan = plan_grid(host.scenario, {key: values})
        own.append(Knob(plan.varied[0], [point.settings for point in plan.points]))
        for option in own[-1].options:
            host.scenario.with_(option, "--vary")
    # A key that has values of the user's own takes no others.
    kept += [f"{knob.name}." for knob in own]

    def allowed(key: str) -> bool:
        chosen = not wanted or f"{key}.".startswith(tuple(wanted))
        return chosen and not f"{key}.".startswith(tuple(kept))

    found = []
    for knob in (*_interrupts(), *_polling(), *_placement(host), *_queues(host), *_apps()):
        options = [
            {key: value for key, value in option.items() if allowed(key)}
            for option in knob.options
            if all(map(allowed, host.differences(option))) and any(map(allowed, option))
        ]
        if options:
            found.append(Knob(knob.name, options))
    return [Knob(knob.name, [_respread(host, o) for o in knob.options]) for knob in found + own]


def _respread(host: Host, option: Settings) -> Settings:
    """`ethtool -L` spreads a default RSS table over the new queues (`netif_is_rxfh_configured`)."""
    for key in [key for key in option if re.fullmatch(r"nic\.(.+\.)?queues", key)]:
        for name, own in host.copies(key).items():
            table = f"nic.{name}.rss_table"
            queues, entries = host.count(own), cpu_list(host.scenario.value(table)) or []
            moves = own in host.differences({own: option[key]})
            if moves and entries and entries == [i % queues for i in range(len(entries))]:
                option = option | {table if host.names("nic")[1:] else "nic.rss_table": "auto"}
    return option


def _prefixes(host: Host, names: Iterable[str]) -> list[str]:
    tables = {each.key.partition(".")[0] for each in parameters() if "." in each.key}
    prefixes = []
    for name in names:
        if "." not in name and name.lower() not in tables:
            valid = [*tables, *(each.key for each in parameters())]
            raise InputError(f"{name}: is neither a table nor a key{suggestion(name, valid)}")
        prefixes.append((host.scenario.canonical_key(name) if "." in name else name.lower()) + ".")
    return prefixes


def _each(name: str, key: str, *values: object) -> Knob:
    return Knob(name, [{key: value} for value in values])


def _interrupts() -> Iterator[Knob]:
    # Intel's drivers give the values from 1 to 4 other meanings.
    fixed = [
        {"nic.adaptive_rx": False, "nic.rx_usecs": usecs} for usecs in (0, 8, 20, 50, 125, 250)
    ]
    yield Knob("interrupt delay", [*fixed, {"nic.adaptive_rx": True}])
    yield _each("interrupt frame limit", "nic.rx_frames", 8, 64)
    yield _each("transmit interrupt delay", "nic.tx_usecs", 16, 128)
    yield _each("idle states", "cpu.max_cstate", "C0", "C1", "C6")


def _polling() -> Iterator[Knob]:
    """The ways to take packets that Linux's napi.rst describes."""

    def deferred(polls: int, period_us: int) -> Settings:
        return {"kernel.napi_defer_hard_irqs": polls, "kernel.gro_flush_timeout": f"{period_us}us"}

    def polled(usecs: int, prefer: bool, suspend_ms: int = 0) -> Settings:
        return {
            "app.busy_poll": f"{usecs}us",
            "app.prefer_busy_poll": prefer,
            "app.busy_poll_budget": 64 if prefer else 8,
            "kernel.irq_suspend_timeout": f"{suspend_ms}ms",
        }

    periods = [(0, 0), (2, 20), *((_MANY_POLLS, period) for period in (10, 20, 50, 200))]
    yield Knob("IRQ deferral", [deferred(*each) | polled(0, False) for each in periods])
    yield Knob("busy polling", [polled(usecs, False) for usecs in (0, 50, 200)])
    yield Knob(
        "preferred busy polling",
        [deferred(_MANY_POLLS, 4 * usecs) | polled(usecs, True) for usecs in (50, 1000)],
    )
    yield Knob(
        "IRQ suspension",
        [
            polled(0, True, suspend_ms=20) | deferred(_MANY_POLLS, period) | {"app.wait": "epoll"}
            for period in (10, 20, 50)
        ],
    )
    yield _each("threaded NAPI", "kernel.napi", "softirq", "threaded", "threaded_busy_poll")
    yield _each("softirq packet budget", "kernel.netdev_budget", 64, 1200)
    yield _each("softirq time budget", "kernel.netdev_budget_usecs", 2000, 20000)


def _placement(host: Host) -> Iterator[Knob]:
    cores = host.count("cpu.cores")
    readers = [
        cpu
        for key in host.copies("app.cpus").values()
        for cpu in cpu_list(host.scenario.value(key)) or [cores - 1]
    ]
    readers = list(dict.fromkeys(readers))
    others = [cpu for cpu in range(cores) if cpu not in readers]
    queues = host.count("nic.queues")
    counts = sorted({1, min(2 * queues, cores), len(readers), len(others), cores} - {0})
    yield _each("queues", "nic.queues", *counts)
    places = [cpus[: max(counts)] for cpus in (readers, others) if cpus]
    yield _each("interrupt placement", "nic.irq_cpus", *places)
    spread = [cpus for cpus in (readers, others[1:][:_MOST_RPS_CPUS]) if cpus]
    yield _each("RPS", "kernel.rps_cpus", [], *spread)
    yield _each("RSS on UDP ports", "nic.udp_hash", "sdfn")


def _queues(host: Host) -> Iterator[Knob]:
    yield _each("receive ring", "nic.rx_ring", 256, 1024, 4096)
    yield _each("transmit ring", "nic.tx_ring", 256, 4096)
    yield _each("backlog", "kernel.netdev_max_backlog", 10000)
    yield _each("default receive buffer", "kernel.rmem_default", *_BUFFERS)
    yield _each("GRO", "nic.gro", True, False)
    yield _each("TSO", "nic.tso", True, False)
    yield _each("byte queue limits", "kernel.bql", True)
    # A shaper is a policy, and not a matter of speed.
    if host.scenario.comparable("qdisc.kind") not in ("tbf", "htb"):
        fresh = {"qdisc.limit": "auto", "qdisc.quantum": "auto"}
        yield Knob("qdisc", [{"qdisc.kind": kind} | fresh for kind in ("fq_codel", "fq")])


def _apps() -> Iterator[Knob]:
    yield Knob("SO_RCVBUF", [{"app.so_rcvbuf": size, "kernel.rmem_max": size} for size in _BUFFERS])
    yield _each("SO_REUSEPORT", "app.reuseport", True)
    yield _each("messages a call", "app.batch", 8, 64)
    yield _each("capture buffer", "app.buffer_size", "32MiB")
    yield _each("capture block timeout", "app.block_timeout", "1ms")
