"""Turns the benchmarks' readings into rows of measurements."""

from collections.abc import Sequence
from dataclasses import dataclass

from nicsim.importing.host import Host
from nicsim.importing.reading import DEFAULT_BUFFER, Reading, Settings

# Each of these sees one side of an experiment, so neighbours among them make one row.
_PARTIAL = {"pktgen", "xdpsock", "MoonGen histogram", "MoonGen summary"}


@dataclass
class Run:
    """One measurement: what sets it apart, and its figures."""

    settings: Settings
    measured: dict[str, float]


def collect(readings: Sequence[Reading], host: Host) -> list[Run]:
    """The runs in order, each with its workload and the host's settings that changed."""
    groups: list[tuple[Settings, list[Reading]]] = []
    for position, reading in enumerate(readings):
        if not reading.measured:
            continue
        state = host.changed_at(position, reading.source)
        if groups and groups[-1][0] == state and _belongs(reading, groups[-1][1]):
            groups[-1][1].append(reading)
        else:
            groups.append((state, [reading]))
    runs = [_merged(state, group) for state, group in groups]
    for run in runs:
        _settle_buffer(run.settings, host.settings | run.settings)
    return runs


def _settle_buffer(own: Settings, settings: Settings) -> None:
    """A benchmark's receive buffer is either the host's default, or one that the host granted."""
    asked = own.get("app.so_rcvbuf", 0)
    if 2 * asked == settings.get("kernel.rmem_default"):
        del own["app.so_rcvbuf"]
    elif asked > DEFAULT_BUFFER and "kernel.rmem_max" not in settings:
        own["kernel.rmem_max"] = asked


def _belongs(reading: Reading, group: list[Reading]) -> bool:
    if not {each.tool for each in [reading, *group]} <= _PARTIAL:
        return False
    return all(_other_thread(reading, each) for each in group if each.tool == reading.tool)


def _other_thread(one: Reading, other: Reading) -> bool:
    """pktgen writes a file for each thread, named as `eth0@1`."""
    names = [str(each.values.get("device")) for each in (one, other)]
    alike = all(one.values.get(key) == other.values.get(key) for key in ("packet_bytes", "burst"))
    return alike and names[0] != names[1] and len({name.partition("@")[0] for name in names}) == 1


def _merged(state: Settings, group: list[Reading]) -> Run:
    run = Run(dict(state), {})
    for reading in group:
        run.settings |= reading.settings
        run.measured |= reading.measured
    if threads := [each.measured["offered_pps"] for each in group if each.tool == "pktgen"]:
        run.settings["traffic.rate"] = run.measured["offered_pps"] = sum(threads)
    return run
