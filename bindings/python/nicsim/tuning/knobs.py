"""What an administrator can try. The values come from the driver's facts where it has any."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from nicsim._core import InputError
from nicsim.core.drivers import Driver
from nicsim.core.scenario import Scenario, parameters
from nicsim.core.settings import spelled
from nicsim.files.wording import suggestion
from nicsim.sweeping.plan import Axes, plan_grid
from nicsim.tuning.device import Device
from nicsim.tuning.host import Host, flag, numbers, plain_key

Settings = dict[str, Any]

_BUFFERS = ("1MiB", "4MiB", "32MiB")
_TCP_BUFFERS_MIB = (32, 256)
_LARGEST_SYSCTL_MIB = 2047
_BIG_TCP = 185000
_MANY_POLLS = 100
_MOST_RPS_CPUS = 8

TCP_SENDER_KEYS = {
    *("kernel.tcp_congestion_control", "kernel.tcp_slow_start_after_idle", "kernel.tcp_wmem"),
    *("app.max_pacing_rate", "app.tcp_nodelay", "nic.gso_max_size"),
}


@dataclass(frozen=True)
class Knob:
    """One mechanism. An option sets every key that the mechanism needs to work."""

    name: str
    options: list[Settings]

    @property
    def is_buffer(self) -> bool:
        """Whether it sizes something that packets wait in."""
        sizes = ("_ring", "_backlog", ".rmem_default", ".so_rcvbuf", ".buffer_size", "_rmem")
        return any(key.endswith(sizes) for option in self.options for key in option)

    @property
    def is_limit(self) -> bool:
        """Whether it bounds something, and so does nothing while that stays within the bound."""
        bounds = (".somaxconn", "_conntrack_max", ".txqueuelen", ".netdev_budget", "_budget_usecs")
        return self.is_buffer or any(key.endswith(bounds) for each in self.options for key in each)


def knobs(
    host: Host, only: Sequence[str], keep: Sequence[str], vary: Axes, power: bool = False
) -> list[Knob]:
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
        names = (f"{key}.", f"{plain_key(key)}.")
        chosen = not wanted or any(name.startswith(tuple(wanted)) for name in names)
        return chosen and not any(name.startswith(tuple(kept)) for name in names)

    def within_reach(option: Settings) -> Settings:
        """The allowed keys, if the others have their values already or follow from these."""
        part = {key: value for key, value in option.items() if allowed(key)}
        return part if part and not host.differences(option, part) else {}

    found = []
    groups = (
        _of_nics(host),
        _polling(host),
        _placement(host),
        _queues(host),
        _apps(),
        _threads(host),
        _containers(host),
        _tcp(host),
        _clock(host, power),
    )
    for knob in chain.from_iterable(groups):
        if options := [part for option in knob.options if (part := within_reach(option))]:
            found.append(Knob(knob.name, options))
    return [Knob(knob.name, [_respread(host, o) for o in knob.options]) for knob in found + own]


def _respread(host: Host, option: Settings) -> Settings:
    """`ethtool -L` spreads a default RSS table over the new queues (`netif_is_rxfh_configured`)."""
    for key in [key for key in option if plain_key(key) == "nic.queues"]:
        for name, own in host.copies(key).items():
            device = Device(host.scenario, name)
            stated = device.numbers("rss_table") and device.rss_spread() == "default"
            if stated and host.differences({own: option[key]}):
                table = device.key("rss_table") if host.names("nic")[1:] else "nic.rss_table"
                option = option | {table: "auto"}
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


def _of_nics(host: Host) -> Iterator[Knob]:
    """NICs with one driver are tuned together, and otherwise each has knobs of its own."""
    devices = [Device(host.scenario, name) for name in host.names("nic")]
    apart = len({device.driver.setting for device in devices}) > 1
    for device in devices if apart else devices[:1]:
        for name, options in _of_nic(host, device):
            prefix = f"nic.{device.name}." if apart else "nic."
            distinct = {str(option): option for option in options}.values()
            yield Knob(
                f"{name} of {device.name}" if apart else name,
                [{prefix + leaf: value for leaf, value in each.items()} for each in distinct],
            )


def _of_nic(host: Host, device: Device) -> Iterator[tuple[str, list[Settings]]]:
    driver = device.driver

    def delays(direction: str, *wishes: int) -> list[Settings]:
        switch, usecs = f"adaptive_{direction}", f"{direction}_usecs"
        fixed = [{switch: False, usecs: _delay(driver, wish)} for wish in wishes]
        return [*fixed, {switch: True}]

    def rings(direction: str, *wishes: int) -> list[Settings]:
        return [{f"{direction}_ring": _ring(driver, direction, wish)} for wish in wishes]

    yield "interrupt delay", delays("rx", 0, 8, 20, 50, 125, 250)
    yield "interrupt frame limit", [{"rx_frames": min(n, driver["frames.max"])} for n in (8, 64)]
    yield "transmit interrupt delay", delays("tx", 16, 128)
    most = min(driver["queues.max"], driver["ethtool.channels_max"])
    yield "queues", [{"queues": min(count, most)} for count in _queue_counts(host)]
    yield "receive ring", rings("rx", 256, 1024, 4096)
    yield "transmit ring", rings("tx", 256, 4096)
    yield "RSS on UDP ports", [{"udp_hash": "sdfn"}]
    if str(device.rss_spread()).startswith("equal"):
        yield "RSS over all queues", [{"rss_table": "auto"}]
    yield "GRO", [{"gro": True}, {"gro": False}]
    yield "TSO", [{"tso": True}, {"tso": False}]
    if host.uses_tcp():
        size = int(min(_BIG_TCP, driver["features.tso_max_size"]))
        yield "BIG TCP", [{"gso_max_size": size, "gro_max_size": _BIG_TCP}]


def _delay(driver: Driver, wish: int) -> int:
    """The next delay from `wish` on that the driver takes as a time, and does not round."""
    step = max(math.ceil(driver["usecs.step"]), 1)
    other_meanings = {*driver["usecs.modes"], *driver["usecs.refused"]}
    times = range(0, int(driver["usecs.max"]) + 1, step)
    upwards, downwards = times[math.ceil(wish / step) :], reversed(times)
    return next((usecs for usecs in chain(upwards, downwards) if usecs not in other_meanings), 0)


def _ring(driver: Driver, direction: str, wish: int) -> int:
    """The size that the driver would make of `wish`, within its limits."""
    size = max(wish, driver[f"rings.{direction}_min"])
    size = math.ceil(size / driver["rings.step"]) * driver["rings.step"]
    if driver["rings.power_of_two"]:
        size = 1 << (size - 1).bit_length()
    return int(min(size, driver[f"rings.{direction}_max"]))


def _polling(host: Host) -> Iterator[Knob]:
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
    # The budget is counted in ticks, and the sysctl refuses fewer than two.
    ticks = (math.ceil(count * 1e6 / host.count("kernel.hz")) for count in (2, 5))
    yield _each("softirq time budget", "kernel.netdev_budget_usecs", *ticks)
    yield _each("idle states", "cpu.max_cstate", "C0", "C1", "C6")


def _clock(host: Host, power: bool) -> Iterator[Knob]:
    """A lower clock is worth a try only where power counts."""
    if power:
        yield _each(
            "clock governor", "cpu.governor", "performance", "schedutil", "ondemand", "powersave"
        )
    elif host.scenario.comparable("cpu.governor") not in ("fixed", "performance"):
        yield _each("clock governor", "cpu.governor", "performance")


def _readers_and_others(host: Host) -> tuple[list[int], list[int]]:
    cores = host.count("cpu.cores")
    readers = [
        cpu
        for app in host.servers()
        for cpu in numbers(host.scenario, f"{app}cpus")
        or range(cores - (min(host.threads(app), cores) if host.floats(app) else 1), cores)
    ]
    return list(dict.fromkeys(readers)), [cpu for cpu in range(cores) if cpu not in readers]


def _queue_counts(host: Host) -> list[int]:
    cores, doubled = host.count("cpu.cores"), 2 * host.count("nic.queues")
    return sorted({1, min(doubled, cores), *map(len, _readers_and_others(host)), cores} - {0})


def _placement(host: Host) -> Iterator[Knob]:
    readers, others = _readers_and_others(host)
    yield _each("interrupt placement", "nic.irq_cpus", *filter(None, (readers, others)))
    spread = [cpus for cpus in (readers, others[1:][:_MOST_RPS_CPUS]) if cpus]
    yield _each("RPS", "kernel.rps_cpus", [], *spread)


def _queues(host: Host) -> Iterator[Knob]:
    yield _each("backlog", "kernel.netdev_max_backlog", 10000)
    yield _each("default receive buffer", "kernel.rmem_default", *_BUFFERS)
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


def _threads(host: Host) -> Iterator[Knob]:
    """An app whose sockets are bound to queues has as many threads as those."""
    scenario, cores = host.scenario, host.count("cpu.cores")
    for app in host.servers():
        if scenario.comparable(f"{app}socket") not in ("udp", "tcp"):
            continue
        whose = "" if app == "app." else f" of {app.split('.')[1]}"
        count, own = host.threads(app), numbers(scenario, f"{app}cpus")
        free = [cpu for cpu in reversed(range(cores)) if cpu not in own]
        more = sorted({n for n in (2 * count, 4 * count, cores) if count < n <= cores})
        if host.floats(app):
            yield _each(f"threads{whose}", f"{app}threads", *more)
            if count <= len(places := own or free):
                pinned = {f"{app}threads": "auto", f"{app}cpus": sorted(places[:count])}
                yield Knob(f"pinning{whose}", [pinned])
        else:
            if not flag(scenario, f"{app}multicast"):
                yield _each(
                    f"threads{whose}", f"{app}cpus", *(sorted((own + free)[:n]) for n in more)
                )
            yield Knob(f"pinning{whose}", [{f"{app}threads": count, f"{app}cpus": "auto"}])
        if quota := scenario.quantity(f"{app}cpu_quota").number:
            larger = (f"{round(factor * quota * 1e6)}us" for factor in (1.5, 2, 4))
            yield _each(f"CPU quota{whose}", f"{app}cpu_quota", *larger, "auto")


def _containers(host: Host) -> Iterator[Knob]:
    networks = {host.scenario.comparable(f"{app}network") for app in host.servers()}
    if "bridge" in networks or flag(host.scenario, "kernel.conntrack"):
        entries = host.count("kernel.nf_conntrack_max")
        larger = (min(factor * entries, 2**31 - 1) for factor in (4, 16, 64))
        yield _each("connection tracking table", "kernel.nf_conntrack_max", *larger)
    if "tun" in networks:
        yield _each("tun's queue", "app.txqueuelen", 2000, 10000)


def _path_rate(scenario: Scenario) -> float:
    return min(scenario.quantity(key).number or math.inf for key in ("link.speed", "path.rate"))


def _tcp_buffers_mib(scenario: Scenario) -> list[int]:
    """A long path needs twice what it holds, since a buffer also pays for its packets' overhead."""
    held = _path_rate(scenario) / 8 * 2 * (scenario.quantity("link.delay").number or 0)
    enough = min(math.ceil(2 * held / 2**20), _LARGEST_SYSCTL_MIB)
    return [*_TCP_BUFFERS_MIB, *([enough] if enough > max(_TCP_BUFFERS_MIB) else [])]


def _tcp(host: Host) -> Iterator[Knob]:
    if not host.uses_tcp():
        return
    scenario = host.scenario

    def grown(key: str, size: str) -> str:
        """Of sysctl's three sizes, only the last changes."""
        return " ".join([*spelled(scenario, key).split()[:-1], size])

    keys = ("kernel.tcp_rmem", "kernel.tcp_wmem")
    sizes = [f"{size}MiB" for size in _tcp_buffers_mib(scenario)]
    yield Knob("TCP buffers", [{key: grown(key, size) for key in keys} for size in sizes])
    # A buffer that the app sets does not grow.
    yield Knob("buffer autotuning", [{"app.so_rcvbuf": "auto", "app.so_sndbuf": "auto"}])
    # A fixed window is the scenario's premise, and no host's setting.
    if (
        not any(
            scenario.comparable(key) != Scenario.parse("").comparable(key)
            for key in ("kernel.tcp_cwnd", "kernel.tcp_policy")
        )
        and scenario.comparable("kernel.tcp_congestion_control") != "fixed"
    ):
        yield _each("congestion control", "kernel.tcp_congestion_control", "cubic", "bbr")
    yield _each("slow start after idle", "kernel.tcp_slow_start_after_idle", False)
    yield _each("TCP_NODELAY", "app.tcp_nodelay", True)
    yield _each("accept queue limit", "kernel.somaxconn", 65535)
    yield Knob("listen backlog", [{"app.backlog": 65535, "kernel.somaxconn": 65535}])
    share = _path_rate(scenario) / host.count("traffic.flows")
    mbits = (float(f"{part * share / 1e6:.3g}") for part in (0.9, 0.7, 0.5, 0.25))
    yield _each("pacing", "app.max_pacing_rate", *(f"{each:g}Mbit/s" for each in mbits))
