"""Writes a SimGrid platform whose messages take as long as they do between two modelled hosts."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from xml.etree import ElementTree

from nicsim._core import InputError, __version__, message_curve
from nicsim.core import intervals
from nicsim.core.progress import as_progress
from nicsim.core.result import Progress
from nicsim.core.scenario import PathOrName, Scenario, as_scenario
from nicsim.files.output import check_destination, replacing

_MOST_HOSTS = 1_000_000
# SMPI adds this to each message before it looks up the factors.
_ENVELOPE_BYTES = 16
# Only a unit: SimGrid multiplies a route's latency by the factor for the message's size.
_ROUTE_LATENCY_S = 1e-6
# SimGrid's parser wants this very line, and fetches nothing.
_PROLOGUE = """\
<?xml version='1.0'?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
"""
_FIXED_SETTINGS = {
    "network/model": "SMPI",
    # The factors already hold TCP's window, its ACKs, and the cost of sending and receiving.
    "network/TCP-gamma": "1e30",
    "network/crosstraffic": "0",
    "smpi/os": "0:0:0",
    "smpi/ois": "0:0:0",
    "smpi/or": "0:0:0",
    # Otherwise the speed of whatever machine runs SimGrid would enter the result.
    "smpi/simulate-computation": "no",
}


def export_simgrid(
    scenario: Scenario | PathOrName,
    output: PathOrName,
    *,
    hosts: int,
    progress: Progress | bool | None = None,
) -> list[str]:
    """Write a platform of `hosts` such hosts on one switch, and return the warnings.

    SimGrid need not be installed.
    """
    progress = as_progress(progress, "export_simgrid")
    if isinstance(hosts, bool) or not hasattr(hosts, "__index__") or not 2 <= hosts <= _MOST_HOSTS:
        raise InputError(f"hosts: {hosts!r} is not a whole number from 2 to {_MOST_HOSTS:,}")
    scenario = as_scenario(scenario)
    path = Path(os.fspath(output))
    check_destination(path, [scenario.source, scenario.profile_name])
    pieces, link_bytes_per_s, clock_hz, cores, warnings = message_curve(
        scenario._native, _ENVELOPE_BYTES, progress and (lambda share: progress(share, 1))
    )
    warnings += [w for w in intervals.range_warnings(scenario) if not w.startswith("traffic.")]

    platform = ElementTree.Element("platform", version="4.1")
    factors = {
        "smpi/lat-factor": _factors((at, s / _ROUTE_LATENCY_S) for at, s, _ in pieces),
        "smpi/bw-factor": _factors((at, rate / link_bytes_per_s) for at, _, rate in pieces),
    }
    _add_properties(ElementTree.SubElement(platform, "config"), _FIXED_SETTINGS | factors)
    cluster = ElementTree.SubElement(
        platform,
        "cluster",
        id="nicsim",
        prefix="host-",
        suffix="",
        radical=f"0-{hosts - 1}",
        speed=f"{clock_hz:.0f}f",
        core=str(cores),
        bw=f"{link_bytes_per_s:.12g}Bps",
        lat=f"{_ROUTE_LATENCY_S / 2:g}s",
        sharing_policy="SPLITDUPLEX",
    )
    origin = {
        "nicsim/version": __version__,
        "nicsim/scenario": scenario.source,
        "nicsim/profile": scenario.profile_name,
        "nicsim/variant": str(scenario.value("variant")),
    }
    _add_properties(cluster, origin)
    ElementTree.indent(platform)
    with replacing(path) as file:
        file.write(f"{_PROLOGUE}{ElementTree.tostring(platform, 'unicode')}\n".encode())
    return warnings


def _factors(steps: Iterable[tuple[int, float]]) -> str:
    """`SIZE:FACTOR;...`, where a factor is for messages larger than its size."""
    kept: list[tuple[int, str]] = []
    for size, factor in steps:
        text = f"{factor:.4g}"
        if not kept or kept[-1][1] != text:
            kept.append((size, text))
    return ";".join(f"{size}:{text}" for size, text in kept)


def _add_properties(parent: ElementTree.Element, properties: Mapping[str, str]) -> None:
    for name, text in properties.items():
        # XML cannot hold these at all, even escaped.
        legal = re.sub(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]", "?", text)
        ElementTree.SubElement(parent, "prop", id=name, value=legal)
