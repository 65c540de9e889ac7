"""The commands of fixes. Only numbers and checked names get into them."""

from typing import Any

from nicsim.diagnosing.evidence import Nic


def device(nic: Nic | None) -> str:
    """Its name, or a variable that the user must set."""
    return nic.name if nic and nic.name else '"${IF:?}"'


def on(nic: Nic | None) -> str:
    """For a sentence."""
    return f" on {nic.name}" if nic and nic.name else ""


def size(amount: float) -> str:
    """Bytes, in the largest unit that keeps them whole."""
    for unit, scale in (("MiB", 2**20), ("KiB", 2**10)):
        if amount % scale == 0 and amount > 0:
            return f"{int(amount) // scale:,} {unit}"
    return f"{int(amount):,} bytes"


def sysctls(*settings: tuple[str, int | str, int | None]) -> dict[str, Any]:
    """From each name, new value and old value. The shell keeps an old value that is not known."""
    commands, undo = [], []
    for name, new, old in settings:
        kept = "old_" + name.rpartition(".")[2]
        if old is None:
            commands.append(f"{kept}=$(sysctl -n {name})")
        commands.append(f"sysctl -w {name}={new}")
        undo.append(f"sysctl -w {name}=" + (f'"${{{kept}:?}}"' if old is None else str(int(old))))
    return {"commands": commands, "undo": undo}


def changing(template: str, new: object, old: object | None, unknown: str) -> dict[str, Any]:
    """A command with `{}` for its value. `unknown` says where to look for the old one."""
    note = [f"# Note the old value first: {unknown}"] if old is None else []
    return {
        "commands": [*note, template.replace("{}", str(new))],
        "undo": [template.replace("{}", '"${OLD:?}"' if old is None else str(old))],
    }


def mask(cpus: list[int]) -> str:
    """As Linux takes it, in groups of 32 bits."""
    bits = sum(1 << cpu for cpu in set(cpus))
    words = [(bits >> shift) & 0xFFFFFFFF for shift in range(0, max(bits.bit_length(), 1), 32)]
    return ",".join([f"{words[-1]:x}", *(f"{word:08x}" for word in reversed(words[:-1]))])
