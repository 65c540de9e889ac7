"""Where the time and the packets of a few runs went: quantiles, stages, CPU time and drops."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from nicsim.core.drivers import bundled_drivers
from nicsim.core.keys import COST_GROUP
from nicsim.files.wording import counted, number
from nicsim.reporting import charts
from nicsim.reporting.page import Chart, Key, Table
from nicsim.tuning.figures import idle_keys

# Each quantile's place on an axis that gives every further nine the same room.
_QUANTILES = {"min": 0.0, "p50": 0.5, "p90": 1.2, "p99": 2.2, "p99_9": 3.2, "max": 4.0}
_MODES = ("hardirq", "softirq", "kernel", "user", "polling", "steal")
_CORES_SHOWN = 32
_STAGES_SHOWN = 10

WHERE_LINUX_COUNTS = {
    "link": {"link_partner_discards": "the switch"},
    "nic": {
        "rx_no_dma_resources": "ethtool -S (the name varies by driver)",
        "rx_missed_errors": "ip -s link, as missed",
        "tx_dropped": "ip -s link, as dropped",
    },
    "backlog": {"softnet_dropped": "/proc/net/softnet_stat, column 2"},
    "socket": {
        "UdpRcvbufErrors": "nstat",
        "ListenOverflows": "nstat",
        "tp_drops": "PACKET_STATISTICS, or tcpdump's 'dropped by kernel'",
        "xsk_rx_ring_full": "XDP_STATISTICS",
        "xsk_rx_dropped": "XDP_STATISTICS",
    },
    "no_socket": {"UdpNoPorts": "nstat"},
    "sndbuf": {"UdpSndbufErrors": "nstat"},
    "qdisc": {"qdisc_drops": "tc -s qdisc, as dropped"},
    "tx_ring": {"tx_dropped": "ip -s link, as dropped", "rx_xdp_tx_full": "ethtool -S"},
    "conntrack": {"conntrack_drop": "conntrack -S, as drop"},
    "tun": {"tun_tx_dropped": "ip -s link of the tun device, as dropped"},
    "allowance": {"pps_allowance_exceeded": "ethtool -S", "bw_in_allowance_exceeded": "ethtool -S"},
    "vhost": {"tap_tx_dropped": "ip -s link of the tap device, on the hypervisor"},
}


class Point(NamedTuple):
    """A run, a stream or a table's row."""

    name: str
    figures: Mapping[str, Any]

    def group(self, prefix: str) -> dict[str, Any]:
        """The members that are above zero."""
        found = self.figures.items()
        return {k.removeprefix(prefix): v for k, v in found if k.startswith(prefix) and v}

    @property
    def loads(self) -> dict[int, float]:
        """How busy each core is, in percent."""
        idle = {core: self.figures[key] for core, key in idle_keys(self.figures).items()}
        return {core: 100 - share for core, share in idle.items() if share is not None}


def quantiles(points: Sequence[Point], note: str = "") -> Chart | None:
    """A result holds quantiles and no histogram, so only the markers are data."""
    series = []
    for index, (name, figures) in enumerate(points):
        known = {q: v for q in _QUANTILES if (v := figures.get(f"latency_us.{q}")) is not None}
        if len(known) > 1:
            hover = [f"{name}: {q.replace('_', '.')} {number(v)} µs" for q, v in known.items()]
            places = [_QUANTILES[q] for q in known]
            key = Key(name, charts.colour(index), "dot")
            series.append(charts.Series(key, places, [*known.values()], hover))
    if not series:
        return None
    x = charts.categories([q.replace("_", ".") for q in _QUANTILES])
    x["tickvals"] = [*_QUANTILES.values()]
    y = charts.scale("µs", (value for each in series for value in each.y))
    note = f"Markers are the result's quantiles; the lines only join them. {note}"
    return charts.plot("Latency distribution", series, x, y, note)


def stages(points: Sequence[Point], note: str = "") -> Chart | None:
    """Among several runs the smallest stages are joined, or colours would repeat."""
    groups = [point.group("stages_us.") for point in points]
    shares: Counter[str] = Counter()
    for group in groups:
        shares.update(
            {name: value / sum(map(abs, group.values())) for name, value in group.items()}
        )
    if len(points) > 1 and len(shares) > _STAGES_SHOWN + 1:
        kept = dict(shares.most_common(_STAGES_SHOWN))
        for group in groups:
            group["others"] = sum(group.pop(name) for name in [*group] if name not in kept)
    order = [key.removeprefix("stages_us.") for point in points for key in point.figures]
    means = [sum(group.values()) for group in groups]
    if 0 < 10 * min(means) < max(means):  # The short bars would be too thin to read.
        rows = list(zip(points, groups, means, strict=True))
        points = [Point(f"{p.name} ({number(mean)}\xa0µs)", p.figures) for p, _, mean in rows]
        groups = [{name: 100 * us / mean for name, us in group.items()} for _, group, mean in rows]
        note = f"In the order of the path, as shares of the mean latency. {note}"
        return _parts("Mean time by stage", points, groups, [*order, "others"], "%", note)
    note = f"In the order of the path. They add up to the mean latency. {note}"
    return _parts("Mean time by stage", points, groups, [*order, "others"], "µs", note)


def costs(points: Sequence[Point], note: str = "") -> Chart | None:
    """What the busy time was spent on, with the smallest costs joined."""
    groups = [
        {name: share * len(point.loads) for name, share in point.group(COST_GROUP).items()}
        for point in points
    ]
    totals: Counter[str] = Counter()
    for group in groups:
        totals.update(group)
    kept = [name for name, _ in totals.most_common(_STAGES_SHOWN)]
    for group in groups:
        if rest := [name for name in group if name not in kept]:
            group["others"] = sum(map(group.pop, rest))
    note = f"The manual's reference says what each cost stands for. {note}"
    return _parts("CPU time by cost", points, groups, [*kept, "others"], "% of one core", note)


def drops(points: Sequence[Point], note: str = "") -> Chart | None:
    groups = [point.group("drops.") for point in points]
    order = [*WHERE_LINUX_COUNTS, *(place for group in groups for place in group)]
    return _parts("Drops by place", points, groups, order, "messages", f"With the warm-up. {note}")


def drop_counters(points: Sequence[Point]) -> Table:
    """For each place that dropped, the counters that moved and the tool that shows them."""
    rows = []
    for point in points:
        counters = point.group("counters.")
        for place, count in point.group("drops.").items():
            elsewhere = "the switch or router" if place == "path" else "the other host"
            known = WHERE_LINUX_COUNTS.get(place, {"-": elsewhere})
            for counter in [name for name in known if name in counters] or known:
                own = counter == "rx_no_dma_resources" and _ring_counter(point)
                shown = [own, "ethtool -S"] if own else [counter, known[counter]]
                rows.append([place, *shown, number(round(count)), point.name])
    header = ["Place", "Counter", "Shown by", "Dropped there", "In"]
    return Table("Where Linux shows these drops", header, rows, "<<<><")


def _ring_counter(point: Point) -> str:
    """What the run's own driver calls a full ring, if its settings name a bundled one."""
    settings = point.group("settings.").values()
    named = (each for each in bundled_drivers() if f"nic.driver={each.name}" in settings)
    return next((str(driver["counters.ring_full"]) for driver in named), "")


def cpu_time(points: Sequence[Point], note: str = "") -> Chart | None:
    """A bar for each core that works. Where they are too many, one stands for the least busy."""
    bars: list[tuple[str, dict[str, float]]] = []
    most = max(3, _CORES_SHOWN // len(points))
    for point in points:
        loads = {core: load for core, load in point.loads.items() if load > 1e-9}
        ranked = sorted(loads, key=lambda core: -loads[core])
        names = {
            core: f"CPU\xa0{core}" for core in sorted(ranked[: most - 1]) + ranked[most - 1 : most]
        }
        if len(ranked) > most:
            names[ranked[most - 1]] += f", and {len(ranked) - most} no busier"
        prefix = f"{point.name}: " if len(points) > 1 else ""
        bars += [(prefix + name, point.group(f"cpus.{core}.")) for core, name in names.items()]
    parts = {
        Key(mode, charts.colour(index), "box"): [each.get(f"{mode}_pct", 0) for _, each in bars]
        for index, mode in enumerate(_MODES)
        if any(f"{mode}_pct" in each for _, each in bars)
    }
    if not parts:
        return None
    cores = {len(point.loads) for point in points}
    whole = f"The host has {counted(min(cores), 'core')}. " if len(cores) == 1 else ""
    note = f"{whole}A core that is neither named nor counted here is idle. {note}"
    return charts.bars("CPU time", [name for name, _ in bars], parts, "% of a core", note, most=100)


def _parts(
    title: str,
    points: Sequence[Point],
    groups: Sequence[Mapping[str, float]],
    order: Sequence[str],
    unit: str,
    note: str,
) -> Chart | None:
    """A bar for each part of one point, or a stacked bar for each of several."""
    names = [name for name in dict.fromkeys(order) if any(name in group for group in groups)]
    if not names:
        return None
    if len(points) == 1:
        alone = {Key("", charts.colour(0)): [groups[0][name] for name in names]}
        return charts.bars(title, names, alone, unit, note)
    parts = {
        Key(name, charts.colour(index), "box"): [group.get(name, 0) for group in groups]
        for index, name in enumerate(names)
    }
    most = 100 if unit == "%" else None
    return charts.bars(title, [point.name for point in points], parts, unit, note, most=most)
