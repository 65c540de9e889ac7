"""The queues, and where their work runs. New queues know nothing of the old ones' settings."""

import re
from shlex import quote

from nicsim.tuning.commands.move import Move
from nicsim.tuning.host import flag

_PRIORITY = "kernel.napi_priority"


def channels(move: Move) -> list[str]:
    """`ethtool -L`, with the RSS table around it."""
    commands = []
    spread = move.new.rss_spread()
    # A table that `ethtool -x` showed may be the driver's own or a user's, which Linux would keep.
    stated = spread and any(each.numbers("rss_table") for each in (move.old, move.new))
    if move.changes("queues"):
        options = move.new.driver["ethtool.channels"]
        words = ["combined"] if "combined" in options else options
        # A user's table can block the change (ethtool_check_max_channel). It is set again below,
        # since a driver may keep even this one (i40e_reconfig_rss_queues).
        if stated:
            commands.append(move.ethtool("-X", "default"))
        commands.append(move.ethtool("-L", " ".join(f"{word} {move.new.queues}" for word in words)))
    if stated and move.changes("queues", "rss_table"):
        commands.append(move.ethtool("-X", str(spread)))
    return commands


def affinity(move: Move) -> list[str]:
    """Finds each interrupt by the driver's name for it, unless a variable gives its number."""
    placed = move.changes("queues") and move.new.numbers("irq_cpus")
    if move.new.is_virtual or not (placed or move.changes("irq_cpus")):
        return []
    finder = _interrupt_finder(move)
    lines = [finder] if finder else []
    for queue, cpu in enumerate(move.new.irq_cpus()):
        otherwise = f"-$(irq_of {queue})" if finder else "?"
        lines.append(
            f'echo {cpu} > /proc/irq/"${{IRQ{move.label}_{queue}:{otherwise}}}"/smp_affinity_list'
        )
    return lines


def _interrupt_finder(move: Move) -> str | None:
    parts = {
        "{interface}": move.interface,
        "{queue}": '"$1"',
        "{pci}": f'"$(basename "$(readlink {move.sysfs("device")})")"',
    }
    names = [
        "".join(parts.get(part) or quote(part) for part in re.split(r"(\{\w+\})", name) if part)
        for name in move.new.driver["interrupts.names"]
    ]
    if not names:
        return None
    # The first name that is there counts: e1000_request_msix gives its second to link changes.
    search = """awk -v n="$n" '$NF == n { print $1 + 0 }' /proc/interrupts | grep . && break"""
    # Numbers that do not start at 0 are those of the card's vectors, and not of the queues.
    return (
        f"irq_named() {{ for n in {' '.join(names)}; do {search}; done; }}\n"
        'irq_of() { [ "$(irq_named 0)" ] && irq_named "$1" || echo "set_IRQ_$1"; }'
    )


def rps(move: Move) -> list[str]:
    """The same mask for each receive queue."""
    cpus = move.new.numbers("kernel.rps_cpus")
    if not move.changes("kernel.rps_cpus") and not (cpus and move.changes("queues")):
        return []
    # Linux takes a mask in groups of 32 bits.
    mask = re.sub(r"(?<=.)(?=(.{8})+$)", ",", f"{sum(1 << cpu for cpu in set(cpus)):x}")
    return [_on_queues(move, "rx-*/rps_cpus", mask)]


def bql(move: Move) -> list[str]:
    """It has no switch, so a floor at the highest limit stands for off."""
    on = flag(move.new.scenario, "kernel.bql")
    if move.new.is_virtual or not (move.changes("kernel.bql") or move.changes("queues") > on):
        return []
    return [_on_queues(move, "tx-*/byte_queue_limits/limit_min", "0" if on else "max")]


def _on_queues(move: Move, files: str, value: str) -> str:
    return f'for f in {move.sysfs("queues/" + files)}; do echo {value} > "$f"; done'


def napi(move: Move) -> list[str]:
    """Who polls. `napi_kthread_create` leaves a thread free to move, and the model pins it."""
    mode, commands = move.new.comparable("kernel.napi"), []
    busy = mode == "threaded_busy_poll"
    if move.changes("kernel.napi") or (busy and move.changes("queues")):
        threaded = f"echo {int(mode == 'threaded')} > {move.sysfs('threaded')}"
        commands.append(_on_napis(move, "threaded", '\\"busy-poll\\"') if busy else threaded)
    moved = move.old.napi_cpus() != move.new.napi_cpus()
    if str(mode).startswith("threaded") and (commands or moved or move.changes(_PRIORITY)):
        commands.append(_pin_threads(move))
    return commands


def _pin_threads(move: Move) -> str:
    """A thread is named after its NAPI's id, and a driver numbers them in its queues' order."""
    threads = f"grep -sHF napi/{move.interface}- /proc/[0-9]*/comm | sort -t: -k2V | cut -d/ -f3"
    work = 'taskset -pc "$1" "$pid"'
    if priority := move.new.count(_PRIORITY):
        work += f'; chrt -fp {priority} "$pid"'
    elif move.changes(_PRIORITY):
        work += '; chrt -op 0 "$pid"'
    cpus = " ".join(map(str, move.new.napi_cpus()))
    return f'(set -- {cpus}; for pid in $({threads}); do {work}; set -- "$@" "$1"; shift; done)'


def suspension(move: Move) -> list[str]:
    """It belongs to each NAPI, and has no file in sysfs."""
    key = "kernel.irq_suspend_timeout"
    nanoseconds = round(1e3 * (move.new.usecs(key) or 0))
    if move.changes(key) or (nanoseconds and move.changes("queues")):
        return [_on_napis(move, "irq-suspend-timeout", str(nanoseconds))]
    return []


def _on_napis(move: Move, attribute: str, value: str) -> str:
    wanted = f'"{{\\"ifindex\\": $(cat {move.sysfs("ifindex")})}}"'
    listing = f"ynl --family netdev --output-json --dump napi-get --json {wanted}"
    request = f'"{{\\"id\\": $id, \\"{attribute}\\": {value}}}"'
    return (
        f"for id in $({listing} | jq '.[].id'); "
        f"do ynl --family netdev --do napi-set --json {request}; done"
    )
