"""`tc qdisc`, always from a clean root."""

import functools

from nicsim.core.scenario import Scenario
from nicsim.importing.tc import QDISCS
from nicsim.tuning.commands.move import Move
from nicsim.tuning.device import Device
from nicsim.tuning.host import flag

KEYS = tuple(
    dict.fromkeys(
        f"qdisc.{leaf}" for leaves in [("kind", "mq"), *QDISCS.values()] for leaf in leaves
    )
)
_UNITS = {"duration": ("ns", 1e9), "bit_rate": ("bit", 1)}


def has_commands(device: Device) -> bool:
    """Replacing htb would take its classes and filters with it."""
    return device.comparable("qdisc.kind") != "htb"


def qdisc(move: Move) -> list[str]:
    """Replacing a qdisc by its own kind keeps the options that are not given (`qdisc_change`)."""
    commands = []
    if (length := _txqueuelen(move.new)) != _txqueuelen(move.old):
        commands.append(f"ip link set dev {move.interface} txqueuelen {length}")
    # The kernel's default cannot be deleted, and is what a deletion brings back.
    commands.append(f"tc qdisc del dev {move.interface} root 2>/dev/null || true")
    if move.undoes and not _is_known(move.new):
        return commands
    kind, words = move.new.comparable("qdisc.kind"), _words(move)
    replace = f"tc qdisc replace dev {move.interface}"
    # The undo comes before that of the queues, and mq has a class for an unused queue too.
    queues = max(move.old.queues, move.new.queues)
    mq = flag(move.new.scenario, "qdisc.mq") or (
        move.new.comparable("qdisc.mq") == "auto" and kind != "tbf"
    )
    if move.new.queues == 1 or kind == "noqueue" or not mq:
        return [*commands, f"{replace} root {words}"]
    leaves = (f"{replace} parent 1:{queue + 1:x} {words}" for queue in range(queues))
    return [*commands, f"{replace} root handle 1: mq", *leaves]


def _words(move: Move) -> str:
    kind = str(move.new.comparable("qdisc.kind"))
    options = {}
    for option in QDISCS.get(kind, ()):
        quantity = move.new.scenario.quantity(key := f"qdisc.{option}")
        if quantity.number is not None and move.new.comparable(key) != _blank().comparable(key):
            unit, scale = _UNITS.get(quantity.kind, ("", 1))
            amount = round(quantity.number * scale)
            whole_us = unit == "ns" and amount % 1000 == 0
            options[option] = f"{amount // 1000}us" if whole_us else f"{amount}{unit}"
    if {"limit", "latency"} <= options.keys():
        # tc takes one or the other, and the model takes the one that was set last.
        del options["limit" if move.changes("qdisc.latency") else "latency"]
    name = "pfifo_fast" if kind == "mq" else kind
    return " ".join([name, *(f"{option} {value}" for option, value in options.items())])


def _txqueuelen(device: Device) -> int:
    """pfifo_fast takes no options, and its limit is the device's."""
    fixed = device.comparable("qdisc.kind") in ("pfifo_fast", "mq")
    return (fixed and device.count("qdisc.limit")) or device.count("txqueuelen")


def _is_known(device: Device) -> bool:
    """Whether the scenario or its profile says anything of the qdisc."""
    unusual = any(device.comparable(key) != _blank().comparable(key) for key in KEYS)
    return unusual or device.states("qdisc.kind", "fq", "pfifo")


@functools.cache
def _blank() -> Scenario:
    return Scenario.parse('profile = ""')
