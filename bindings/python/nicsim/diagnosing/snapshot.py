"""Takes a snapshot, by the same script that a user can run without nicsim."""

import re
import subprocess
from pathlib import Path

from nicsim._core import InputError
from nicsim.importing.counters.count import INTERFACE

MAX_SECONDS = 3600


def script(interface: str | None, seconds: int) -> str:
    """POSIX shell, with these as its defaults."""
    if interface is not None and not re.fullmatch(INTERFACE, interface):
        raise InputError(f"--interface: '{interface[:40]}' is not the name of an interface")
    if not 1 <= seconds <= MAX_SECONDS:
        raise InputError(f"--seconds: {seconds} is out of range; allowed: 1 to {MAX_SECONDS}")
    text = Path(__file__).with_suffix(".sh").read_text("utf-8")
    return text.replace("@INTERFACE@", interface or "").replace("@SECONDS@", str(seconds))


def take(interface: str | None, seconds: int) -> bytes:
    """Returns after that time."""
    done = subprocess.run(["/bin/sh", "-c", script(interface, seconds)], capture_output=True)
    if done.returncode != 0:
        reason = done.stderr.decode(errors="replace").strip()
        raise (InputError if done.returncode == 2 else RuntimeError)(f"snapshot: {reason}")
    return done.stdout
