"""Why a host would refuse a change. The model runs more than a driver or a kernel lets one set."""

import re
from collections.abc import Iterator, Mapping

from nicsim._core import InputError
from nicsim.core import drivers
from nicsim.core.scenario import Scenario
from nicsim.tuning.device import Device
from nicsim.tuning.host import Host, flag, has_release, plain_key

_SYSCTLS_SINCE = {"kernel.netdev_budget_usecs": (4, 12), "kernel.gro_normal_batch": (5, 4)}
_BIG_TCP_ON_IPV4 = (6, 3)
# SOCK_MIN_RCVBUF and SOCK_MIN_SNDBUF, which bound these in net_core_table.
_SMALLEST = {
    "kernel.rmem_default": 2304,
    "kernel.rmem_max": 2304,
    "kernel.wmem_default": 4608,
    "kernel.wmem_max": 4608,
}
_FACTS = {
    "rx_ring": ("ethtool.rings", "-G"),
    "tx_ring": ("ethtool.rings", "-G"),
    "queues": ("ethtool.channels", "-L"),
    "udp_hash": ("ethtool.udp_hash", "-N"),
}
_OF_A_CARD = ("irq_cpus", "flow_control", "rss_table", "kernel.bql")


def refusal(host: Host, changes: Mapping[str, object]) -> str | None:
    """None if the host has a command for each of the changes, and would accept it."""
    try:
        after = host.scenario.with_(changes, "tune")
        warnings = drivers.refusals(after)
    except InputError as error:
        return re.sub(r"^tune: ", "", str(error))
    # Each starts with its key. Those about the scenario's own settings are not about a command.
    plain = set(map(plain_key, changes))
    reasons = [each for each in warnings if plain_key(each.partition(" ")[0]) in plain]
    reasons += _by_kernel(after, changes)
    named = {own for key in changes for own in host.copies(key).values()}
    for name in host.names("nic"):
        old, new = Device(host.scenario, name), Device(after, name)
        changed = {key for key in named if old.comparable(key) != new.comparable(key)}
        reasons += _by_driver(new, {key.removeprefix(f"nic.{name}.") for key in changed})
    return reasons[0] if reasons else None


def _by_kernel(after: Scenario, changes: Mapping[str, object]) -> Iterator[str]:
    for key, release in _SYSCTLS_SINCE.items():
        if key in changes and not has_release(after, *release):
            yield f"{key}: the sysctl needs Linux {release[0]}.{release[1]}"
    for key, least in _SMALLEST.items():
        if key in changes and (after.quantity(key).number or least) < least:
            yield f"{key}: Linux allows {least} or more"


def _by_driver(device: Device, changed: set[str]) -> Iterator[str]:
    driver = device.driver
    for leaf, (fact, option) in _FACTS.items():
        if leaf in changed and not driver[fact]:
            yield f"nic.{leaf}: {driver.name} has no ethtool {option}"
    if "queues" in changed and device.queues > (most := driver["ethtool.channels_max"]):
        yield f"nic.queues: ethtool -L sets at most {most} on {driver.name}"
    for direction in ("rx", "tx"):
        for leaf in (f"adaptive_{direction}", f"{direction}_usecs", f"{direction}_frames"):
            option = leaf.replace("_", "-")
            by_value = option == "adaptive-rx" and driver["usecs.modes"]
            if leaf in changed and option not in driver["ethtool.coalesce"] and not by_value:
                yield f"nic.{leaf}: {driver.name} has no {option}"
        leaf = f"{direction}_usecs"
        if leaf in changed and (device.usecs(leaf) or 0) % 1:
            yield f"nic.{leaf}: ethtool takes whole microseconds"
    if changed & {"gso_max_size", "gro_max_size"} and not has_release(
        device.scenario, *_BIG_TCP_ON_IPV4
    ):
        yield "nic.gso_max_size: ip link sets it for IPv4 from Linux 6.3"
    if not device.is_virtual:
        return
    for leaf in _OF_A_CARD:
        if leaf in changed:
            yield f"{leaf if '.' in leaf else 'nic.' + leaf}: {driver.name} has no card behind it"
    if "gro" in changed and not flag(device.scenario, device.key("gro")):
        yield f"nic.gro: without it {driver.name} has no NAPI, which is not modelled"
