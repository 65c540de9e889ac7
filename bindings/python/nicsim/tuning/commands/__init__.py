"""Spells changes as shell commands, from the driver's facts and the parameters. It runs nothing."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from shlex import quote

from nicsim.core.scenario import Parameter, Scenario, parameters
from nicsim.core.settings import spelled
from nicsim.tuning.commands import coalescing, placement, qdiscs
from nicsim.tuning.commands.move import Move
from nicsim.tuning.commands.sockets import in_app
from nicsim.tuning.commands.step import Step, by_hand, linux_value, script
from nicsim.tuning.device import Device
from nicsim.tuning.host import Host, plain_key

__all__ = ["Step", "script", "steps"]

_UNNAMED = '"${IF:?}"'

# Settings that belong together, in the order in which they are made. Each gives the commands for a
# move, and none if the move leaves it alone.
_Group = tuple[tuple[str, ...], Callable[[Move], list[str]]]
_OF_QUEUES: list[_Group] = [
    (("queues", "rss_table"), placement.channels),
    (coalescing.KEYS["rx"], partial(coalescing.moderation, direction="rx")),
    # Where the driver has no default for it, adaptive_tx follows adaptive_rx.
    ((*coalescing.KEYS["tx"], "adaptive_rx"), partial(coalescing.moderation, direction="tx")),
    (("irq_cpus",), placement.affinity),
    (("kernel.rps_cpus",), placement.rps),
    (("kernel.bql",), placement.bql),
    (("kernel.napi", "kernel.napi_cpus", "kernel.napi_priority", "irq_cpus"), placement.napi),
    (("kernel.irq_suspend_timeout",), placement.suspension),
]


def steps(host: Host, changes: Mapping[str, object], interface: str | None) -> list[Step]:
    """Without a name for the interface, the commands take it from the shell's `IF`."""
    before, after = host.scenario, host.scenario.with_(changes)
    moves = {}
    for name in host.names("nic"):
        device = quote(interface) if interface else _UNNAMED if name == "nic" else quote(name)
        label = "_" + re.sub(r"\W", "_", name) if host.names("nic")[1:] else ""
        moves[name] = Move(Device(before, name), Device(after, name), device, label)

    grouped, covered = [], set()
    for move in moves.values():
        for step, keys in _grouped(move):
            grouped.append(step)
            covered |= keys
    single = []
    for key in changes:
        parameter = _parameters().get(plain_key(key))
        for name, own in host.copies(key).items():
            if own in covered or before.comparable(own) == after.comparable(own):
                continue
            shown = own if name and host.names(key.partition(".")[0])[1:] else plain_key(key)
            if parameter and key.startswith("app."):
                single.append(in_app(shown, parameter, before, after))
            elif parameter and not key.startswith("traffic."):
                for move in [moves[name]] if name else moves.values():
                    known = _single(own, parameter, move)
                    single.append(known or by_hand(shown, parameter.linux, before, after))
            else:
                single.append(by_hand(shown, parameter.linux if parameter else "", before, after))
    # A change of rings resets the card, so the queues are set up after it.
    return list({(step.do, step.undo): step for step in single + grouped}.values())


@cache
def _parameters() -> dict[str, Parameter]:
    return {parameter.key: parameter for parameter in parameters()}


def _grouped(move: Move) -> Iterator[tuple[Step, set[str]]]:
    """Each step, with the keys that it looks after."""
    groups = [group for group in _OF_QUEUES if _has_commands(move, group[0])]
    # Going back to the old queues loses their settings too, so all of it is one step.
    batches = [groups] if move.changes("queues") else [[group] for group in groups]
    if qdiscs.has_commands(move.old) and qdiscs.has_commands(move.new):
        batches.append([(qdiscs.KEYS, qdiscs.qdisc)])
    for batch in batches:
        leaves = [leaf for group, _ in batch for leaf in group]
        if not (changed := [leaf for leaf in leaves if move.changes(leaf)]):
            continue
        do, undo = (
            "\n".join(line for _, commands in batch for line in commands(way))
            for way in (move, move.backwards())
        )
        if do and undo:
            yield Step(move.new.key(changed[0]), do, undo), set(map(move.new.key, leaves))


def _has_commands(move: Move, leaves: tuple[str, ...]) -> bool:
    if "kernel.napi" in leaves:
        return "off" not in (each.comparable("kernel.napi") for each in (move.old, move.new))
    if "rss_table" in leaves and move.changes("rss_table"):
        return all(each.rss_spread() for each in (move.old, move.new))
    return True


def _single(key: str, parameter: Parameter, move: Move) -> Step | None:
    """A setting that stands alone, by its Linux equivalent."""
    before, after = move.old.scenario, move.new.scenario
    if parameter.key == "cpu.max_cstate":
        return Step(key, _idle_states(parameter, after), _idle_states(parameter, before))
    if parameter.key == "cpu.governor":
        return _governor(key, move)
    new, old = (linux_value(each, key, parameter) for each in (after, before))
    if parameter.key in ("kernel.tcp_rmem", "kernel.tcp_wmem"):
        # Of the three sizes, the shell keeps those that the scenario does not state.
        kept, sysctl = move.variable(key), f"sysctl -w {parameter.linux}"
        first = spelled(after, key).split()[1:-1]
        if first != spelled(before, key).split()[1:-1]:
            return None
        grow = f'{kept}=$(sysctl -n {parameter.linux}); {sysctl}="${{{kept}%[[:space:]]*}} {new}"'
        return Step(key, grow, f'{sysctl}="${{{kept}:?}}"')
    if parameter.key in ("nic.gso_max_size", "nic.gro_max_size"):
        sized, back = (
            _offload_size(each, parameter, move.interface) for each in (move.new, move.old)
        )
        return Step(key, sized, back)
    if parameter.key == "nic.udp_hash" and old is None:
        # The change had an effect, so the driver's default is the other choice.
        old = min(set(parameter.choices) - {new})
    if new is None or parameter.kind == "list" or not (do := _set(parameter, move, new)):
        return None
    if old is None and do.startswith("sysctl"):
        # The scenario does not know the host's value, so the shell keeps it.
        variable = move.variable(key)
        do, old = f"{variable}=$(sysctl -n {parameter.linux}); {do}", f'"${{{variable}:?}}"'
    undo = old and _set(parameter, move, old)
    return Step(key, do, undo) if undo else None


def _set(parameter: Parameter, move: Move, value: str) -> str | None:
    linux = parameter.linux
    # Drivers differ in what they take of the others, such as a speed or TCP's hash.
    if ethtool := re.fullmatch(r"ethtool (-[AGK]|-N(?=.*udp4)) (.+)", linux):
        word = ("off", "on")[int(value)] if parameter.kind == "flag" else value
        return move.ethtool(ethtool[1], f"{ethtool[2]} {word}")
    if link := re.fullmatch(r"ip link set (\w+)", linux):
        return f"ip link set dev {move.interface} {link[1]} {value}"
    # RFS needs more than its one number, and Linux has no controller called fixed.
    if linux.startswith("net.") and "flow_entries" not in linux and value != "fixed":
        return f"sysctl -w {linux}={value}"
    if linux.startswith("/sys/class/net/IF/") and value.isdecimal():
        return f"echo {value} > {linux.replace('IF', move.interface)}"
    return None


def _offload_size(device: Device, parameter: Parameter, interface: str) -> str:
    """IPv6's limit, and then IPv4's."""
    leaf = parameter.key.removeprefix("nic.")
    size = int(device.scenario.quantity(device.key(leaf)).number or 65536)
    return f"ip link set dev {interface} {leaf} {size} {leaf.replace('_', '_ipv4_', 1)} {size}"


def _governor(key: str, move: Move) -> Step:
    """The scenario's `fixed` does not say which governor the host has, so the shell keeps it."""
    name = str(move.new.scenario.comparable(key)).replace("fixed", "performance")
    kept, cpus = move.variable(key), "/sys/devices/system/cpu"
    every = f"tee {cpus}/cpufreq/policy*/scaling_governor"
    do = f"{kept}=$(cat {cpus}/cpu0/cpufreq/scaling_governor); echo {name} | {every}"
    return Step(key, do, f'echo "${{{kept}:?}}" | {every}')


def _idle_states(parameter: Parameter, scenario: Scenario) -> str:
    states = parameter.choices
    deepest = [state.lower() for state in states].index(str(scenario.comparable(parameter.key)))
    names = "|".join(["POLL", *(f"{state}|{state}[_-]*" for state in states[1 : deepest + 1])])
    choice = f'case $(cat "$s"/name) in {names}) echo 0;; *) echo 1;; esac'
    if deepest == len(states) - 1:
        choice = "echo 0"
    return f'for s in /sys/devices/system/cpu/cpu*/cpuidle/state*; do {choice} > "$s"/disable; done'
