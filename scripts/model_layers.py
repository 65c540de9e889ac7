"""Checks that each folder of model/ includes only itself and the folders before it."""

import re
import sys
from pathlib import Path

LAYERS = (
    "nicsim",  # The public headers.
    "base", "config", "packet", "cpu", "wire", "nic", "qdisc", "kernel", "socket", "app", "host",
    "report", "scenario", "run",
)  # fmt: skip


def breaches(model: Path) -> list[str]:
    found = []
    for path in sorted(model.rglob("*.[ch]pp")):
        name = path.relative_to(model).as_posix()
        folder = name.removeprefix("include/").partition("/")[0]
        if folder not in LAYERS:
            found.append(f"{name}: {folder} has no place in the layers")
            continue
        allowed = LAYERS[: LAYERS.index(folder) + 1]
        for header in re.findall(r'^\s*#include "(.*)"', path.read_text("utf-8"), re.MULTILINE):
            if header.partition("/")[0] not in allowed:
                found.append(f"{name}: {folder} may not include {header}")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(breaches(Path(__file__).resolve().parent.parent / "model")) or None)
