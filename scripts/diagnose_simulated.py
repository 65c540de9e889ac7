#!/usr/bin/env python3
"""Scores `nicsim diagnose` on random faulty scenarios, whose counters are printed as tools do."""

import argparse
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from random import Random

import nicsim
from diagnoses.faults import faulty_host
from diagnoses.printing import snapshot


@dataclass(frozen=True)
class Score:
    """Of one host."""

    cause: str
    cause_first: bool
    cured: bool
    in_range: bool | None
    text: str


def score(seed: int) -> Score:
    """The first fix is applied to the scenario itself, and not to the twin."""
    fault, result = faulty_host(seed)
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as directory:
        (path := Path(directory, "snapshot.txt")).write_text(snapshot(fault, result, Random(seed)))
        found = nicsim.diagnose(path, jobs=1)
    seconds = time.monotonic() - began
    first = next(iter(found.findings), None)
    fix = next(iter(first.fixes), None) if first else None
    before = after = fault.loss(result)
    if fix and fix.changes:
        after = fault.loss(fault.run(fix.changes))
    predicted = fix and fix.predicted and fix.predicted.loss_pct
    in_range = predicted[0] <= after <= predicted[1] if predicted and not fault.counter else None
    text = (
        f"{seed} {fault.cause}: {first and first.cause}, {before:.2f}% to {after:.2f}% by "
        f"{fix and fix.changes}; {len(found.explanations)} explanations in {seconds:.1f} s"
    )
    return Score(
        fault.cause,
        bool(first and first.cause == fault.cause),
        after <= before / 10,
        in_range,
        text,
    )


def main() -> None:
    """Prints each host, and then the totals."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=10_000, help="the first")
    parser.add_argument("--cases", type=int, default=200)
    options = parser.parse_args()
    totals: Counter[str] = Counter()
    with ProcessPoolExecutor() as pool:
        for each in pool.map(score, range(options.seed, options.seed + options.cases)):
            print("   " if each.cause_first and each.cured else "MISS", each.text, flush=True)
            totals["the true cause is first"] += each.cause_first
            totals["the first fix removes nine tenths of the loss"] += each.cured
            totals["that fix has a predicted loss of datagrams"] += each.in_range is not None
            totals["the loss is in that range"] += bool(each.in_range)
    for text, count in totals.items():
        print(f"{count} of {options.cases}: {text}")


if __name__ == "__main__":
    main()
