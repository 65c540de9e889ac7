"""A change with its undo, and the script that a list of them makes."""

from collections.abc import Sequence
from dataclasses import dataclass

from nicsim._core import units
from nicsim.core.scenario import Parameter, Scenario
from nicsim.tables.writer import cell_text
from nicsim.tuning.host import flag

_HINTS = {
    "${IF:": "Set IF to the interface's name.",
    "${CGROUP:": "Set CGROUP to the app's directory in /sys/fs/cgroup, or change its pod's limit.",
    "smp_affinity": "Stop irqbalance, or it will move the interrupts again.",
    "${IRQ": "IRQ_N is the number of queue N's interrupt in /proc/interrupts. Set it if asked.",
    "taskset": "Linux does not pin NAPI threads, and the figures are for pinned ones.",
    "mem_default=": "A socket keeps the buffer that it was made with, so start the app again.",
    "tcp_congestion_control=": "A connection keeps its controller, so connect again.",
    "gso_ipv4_max_size": "BIG TCP needs iproute2 6.3.",
    "ynl ": "This needs jq, and ynl from the kernel's tools.",
    "old_": "The undo needs this same shell, which keeps the old values.",
}


@dataclass(frozen=True)
class Step:
    """A change and its undo. Steps are undone in reverse order."""

    key: str
    do: str
    undo: str
    shell: bool = True
    """If not, it is a change to make by hand, such as a socket option."""


def script(steps: Sequence[Step], undo: bool) -> list[str]:
    """Lines to paste into a shell. What must be done by hand is in comments."""
    steps = steps[::-1] if undo else steps
    commands = "\n".join(step.undo if undo else step.do for step in steps if step.shell)
    lines = [f"# {hint}" for mark, hint in _HINTS.items() if mark in commands and not undo]
    lines += commands.splitlines()
    for step in steps:
        if not step.shell:
            place = "In the app" if step.key.startswith("app.") else "By hand"
            lines.append(f"# {place}: {' '.join((step.undo if undo else step.do).split())}")
    return lines


def by_hand(key: str, linux: str, before: Scenario, after: Scenario) -> Step:
    """For a change that has no command."""
    where = f" ({linux})" if linux else ""
    do, undo = (f"set {key} to {cell_text(each.value(key))}{where}" for each in (after, before))
    return Step(key, do, undo, shell=False)


def linux_value(scenario: Scenario, key: str, parameter: Parameter) -> str | None:
    """The value as Linux takes it, or None for `auto`."""
    value, number = scenario.comparable(key), scenario.quantity(key).number
    if value == "auto":
        return None
    if parameter.kind == "flag":
        return "1" if flag(scenario, key) else "0"
    if number is None:
        return str(value)
    if parameter.kind == "duration":
        number /= units()["duration"][parameter.unit]
    if parameter.key == "app.max_pacing_rate":
        number /= 8
    return str(round(number))
