"""One NIC on its way from one scenario to another. The undo is the same move backwards."""

import re
from dataclasses import dataclass

from nicsim.tuning.device import Device


@dataclass(frozen=True)
class Move:
    """From the settings of `old` to those of `new`."""

    old: Device
    new: Device
    interface: str
    """Its name, quoted for the shell."""
    label: str
    """Sets its shell variables apart from those of other NICs."""
    undoes: bool = False

    def backwards(self) -> "Move":
        return Move(self.new, self.old, self.interface, self.label, not self.undoes)

    def changes(self, *leaves: str) -> bool:
        return any(self.old.comparable(leaf) != self.new.comparable(leaf) for leaf in leaves)

    def ethtool(self, option: str, words: str) -> str:
        return f"ethtool {option} {self.interface} {words}"

    def sysfs(self, path: str) -> str:
        return f"/sys/class/net/{self.interface}/{path}"

    def variable(self, key: str) -> str:
        """Where the shell keeps a value of the host's that the scenario does not know."""
        return "old_" + re.sub(r"\W", "_", key)
