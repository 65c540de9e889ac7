"""Finds the programs that ship inside the package."""

import os
from pathlib import Path

from nicsim._core import __file__ as core_file


def kit_path() -> Path:
    """The probe kit. It runs on any Linux host of this architecture, with or without Python."""
    if other := os.environ.get("NICSIM_KIT"):  # The tests' way to run a build with sanitizers.
        return Path(other)
    return _program("nicsim-probe", "probe kit; it needs Linux, and NICSIM_PROBE on")


def emulator_path() -> Path:
    """The program behind `nicsim emulate`."""
    return _program("nicsim-emulator", "emulator; it needs Linux")


def _program(name: str, lacking: str) -> Path:
    # Beside the compiled module, which an editable install keeps apart from the sources.
    path = Path(core_file).with_name(name)
    if not path.is_file():
        raise RuntimeError(f"this build has no {lacking}")
    return path
