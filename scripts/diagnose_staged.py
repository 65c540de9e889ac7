#!/usr/bin/env python3
"""Stages faults on this kernel, diagnoses each, applies the first fix, and measures again.

It needs root, ethtool, nftables, and version 1 of the cpu cgroup controller.
"""

import argparse
from pathlib import Path

import nicsim
from diagnoses.staging import STAGES, Stage, snapshot_of


def try_stage(stage: Stage, directory: Path, seconds: int) -> tuple[bool, bool | None]:
    """Whether the cause was right, and whether the loss afterwards was in the predicted range."""
    name = stage.name.removeprefix("a ").replace("'s", "").replace(" ", "-").lower()
    before, after = (directory / f"{name}{ending}.txt" for ending in ("", "-fixed"))
    before.write_bytes(snapshot_of(stage, seconds))
    found = [each for each in nicsim.diagnose(before).findings if each.severity != "harmless"]
    causes = ", ".join(f"{each.cause} ({each.severity})" for each in found)
    print(f"{stage.name}: {causes or 'nothing'}")
    if stage.cause is None:
        return not any(each.severity == "loss" for each in found), None
    if not found or not found[0].fixes:
        return False, False
    after.write_bytes(snapshot_of(stage.fixed(found[0].fixes[0]), seconds))
    later = nicsim.diagnose(before, after=after).after
    assert later
    print(f"  {found[0].fixes[0].what}\n  {later.summary}", flush=True)
    return found[0].cause == stage.cause, bool(later.as_predicted) if found[0].drops else None


def main() -> None:
    """Prints each stage, and then the totals."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="for the snapshots")
    parser.add_argument("--seconds", type=int, default=5, help="of each snapshot")
    parser.add_argument("--only", default="", help="a word of the stages' names")
    options = parser.parse_args()
    options.directory.mkdir(parents=True, exist_ok=True)
    stages = [each for each in STAGES if options.only in each.name]
    scores = [try_stage(each, options.directory, options.seconds) for each in stages]
    ranges = [held for _, held in scores if held is not None]
    print(f"{sum(right for right, _ in scores)} of {len(scores)}: the diagnosis is right")
    print(f"{sum(ranges)} of {len(ranges)}: the loss afterwards is in the predicted range")


if __name__ == "__main__":
    main()
