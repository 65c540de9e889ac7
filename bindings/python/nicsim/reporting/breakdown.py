"""Where the time and the packets of a few runs went: quantiles, stages, CPU time and drops."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from nicsim.files.wording import number
from nicsim.reporting import charts
from nicsim.reporting.page import Chart, Key, Table

# Each quantile's place on an axis that gives every further nine the same room.
_QUANTILES = {"min": 0.0, "p50": 0.5, "p90": 1.2, "p99": 2.2, "p99_9": 3.2, "max": 4.0}
_MODES = ("hardirq", "softirq", "kernel", "user", "polling")
_CORES_SHOWN = 24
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
        "tp_drops": "PACKET_STATISTICS, or tcpdump's 'dropped by kernel'",
        "xsk_rx_ring_full": "XDP_STATISTICS",
        "xsk_rx_dropped": "XDP_STATISTICS",
    },
    "no_socket": {"UdpNoPorts": "nstat"},
    "sndbuf": {"UdpSndbufErrors": "nstat"},
    "qdisc": {"qdisc_drops": "tc -s qdisc, as dropped"},
    "tx_ring": {"tx_dropped": "ip -s link, as dropped", "rx_xdp_tx_full": "ethtool -S"},
}


class Point(NamedTuple):
    """A run, a stream or a table's row."""

    name: str
    figures: Mapping[str, Any]

    def group(self, prefix: str) -> dict[str, float]:
        """The members that are above zero."""
        found = self.figures.items()
        return {k.removeprefix(prefix): v for k, v in found if k.startswith(prefix) and v}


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
            known = WHERE_LINUX_COUNTS.get(place, {"-": "the other host"})
            for counter in [name for name in known if name in counters] or known:
                rows.append([place, counter, known[counter], number(round(count)), point.name])
    header = ["Place", "Counter", "Shown by", "Dropped there", "In"]
    return Table("Where Linux shows these drops", header, rows, "<<<><")


def cpu_time(points: Sequence[Point], each_core: bool, note: str = "") -> Chart | None:
    """A bar for each core that works, or only for each point's busiest one."""
    bars: list[tuple[str, dict[str, float]]] = []
    for point in points:
        cores: dict[str, dict[str, float]] = {}
        for key, share in point.group("cpus.").items():
            if (found := re.fullmatch(r"(\d+)\.(\w+)_pct", key)) and found[2] in _MODES:
                cores.setdefault(found[1], {})[found[2]] = share
        loads = {core: sum(modes.values()) for core, modes in cores.items()}
        most = max(1, _CORES_SHOWN // len(points)) if each_core else 1
        busiest = sorted(loads, key=loads.__getitem__, reverse=True)[:most]
        prefix = f"{point.name}: " if len(points) > 1 else ""
        bars += [(f"{prefix}CPU\xa0{core}", cores[core]) for core in sorted(busiest, key=int)]
    if not bars:
        return None
    parts = {
        Key(mode, charts.colour(index), "box"): [modes.get(mode, 0) for _, modes in bars]
        for index, mode in enumerate(_MODES)
        if any(mode in modes for _, modes in bars)
    }
    note = f"The busiest {'cores' if each_core else 'core of each'}; the rest is idle. {note}"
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
