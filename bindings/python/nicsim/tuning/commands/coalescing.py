"""`ethtool -C`, in the words and the order that the driver takes."""

from nicsim.core.scenario import Scenario
from nicsim.tuning.commands.move import Move
from nicsim.tuning.device import Device

KEYS = {
    direction: (f"adaptive_{direction}", f"{direction}_usecs", f"{direction}_frames")
    for direction in ("rx", "tx")
}


def moderation(move: Move, direction: str) -> list[str]:
    """The delay has a command of its own, given while adaptive mode is off.

    Some drivers refuse a delay in adaptive mode, and others ignore one that comes with its end.
    """
    driver = move.new.driver
    if direction == "rx" and driver["usecs.modes"]:
        old, new = _mode_or_delay(move.old), _mode_or_delay(move.new)
        words = [f"rx-usecs {new}"] * (old != new or _is_reset(move, direction))
        if "rx-frames" in driver["ethtool.coalesce"] and move.changes("rx_frames"):
            words.append(f"rx-frames {move.new.count('rx_frames')}")
        return [move.ethtool("-C", " ".join(words))] if words else []

    switch = f"adaptive-{direction}"
    has_switch = switch in driver["ethtool.coalesce"]
    was, becomes = (has_switch and each.is_adaptive(direction) for each in (move.old, move.new))
    reset = _is_reset(move, direction)
    if was and becomes and not reset:
        return []
    # Leaving adaptive mode resets the values, or keeps whichever it chose last.
    saving, values = _values(move, direction, every=(was or reset) and not becomes)
    leaves = has_switch and (was or reset) and bool(values or not becomes)
    commands = [f"{switch} off"] * leaves + [values] * bool(values) + [f"{switch} on"] * becomes
    return saving + [move.ethtool("-C", words) for words in commands]


def _mode_or_delay(device: Device) -> int:
    modes, usecs = device.driver["usecs.modes"], round(device.usecs("rx_usecs") or 0)
    return int(modes[0]) if device.is_adaptive("rx") and usecs not in modes else usecs


def _values(move: Move, direction: str, every: bool) -> tuple[list[str], str]:
    """What must be saved first, and the words that set the delay and the frame limit."""
    takes, saving, words = move.new.driver["ethtool.coalesce"], [], []
    _, usecs, frames = KEYS[direction]
    option, variable = f"{direction}-usecs", move.variable(move.new.key(usecs))
    if option in takes and (every or move.changes(usecs)):
        old, new = move.old.usecs(usecs), move.new.usecs(usecs)
        if new is not None:
            words.append(f"{option} {new:.0f}")
        elif old is not None and move.undoes:
            words.append(f'{option} "${{{variable}:?}}"')
        if old is None and new is not None and not move.undoes:
            reader = f"ethtool -c {move.interface} | sed -n 's/^{option}:\\s*//p'"
            saving.append(f"{variable}=$({reader})")
    limit = move.new.count(frames)
    if f"{direction}-frames" in takes and (move.changes(frames) or (every and limit)):
        words.append(f"{direction}-frames {limit}")
    return saving, " ".join(words)


def _is_reset(move: Move, direction: str) -> bool:
    """Whether it matters that new queues may start from the defaults (`i40e_alloc_rings`)."""
    if not move.changes("queues"):
        return False
    given = {"nic.driver": move.new.driver.setting}
    fresh = Device(Scenario.parse("").with_(given), "nic")
    return Move(fresh, move.new, "", "").changes(*KEYS[direction]) or move.changes(*KEYS[direction])
