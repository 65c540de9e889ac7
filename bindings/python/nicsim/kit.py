"""Finds the probe kit: one static program, which ships inside the package."""

from pathlib import Path

from nicsim import _core


def kit_path() -> Path:
    """The program. It runs on any Linux host of this architecture, with or without Python."""
    # Beside the compiled module, which an editable install keeps apart from the sources.
    path = Path(_core.__file__).with_name("nicsim-probe")
    if not path.is_file():
        raise RuntimeError("this build has no probe kit; it needs Linux, and NICSIM_PROBE on")
    return path
