"""Prints the benchmark's tables. scripts/benchmark builds what they need, and then calls this."""

import argparse
import sys
from pathlib import Path

from benchmarks import runs, searches

TABLES = {
    table.__name__: table
    for table in (runs.speed, runs.instructions, runs.memory, runs.growth, runs.in_ns3)
}
PARTS = [*TABLES, "searches"]


def main() -> None:
    """Nothing here passes or fails on time."""
    parser = argparse.ArgumentParser(prog="scripts/benchmark")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--released", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    built = options.build / "tests/benchmarks"
    programs = runs.Programs(
        options.released / "time_run", built / "nicsim_time_run", built / "nicsim_time_ns3"
    )
    for part in options.only:
        if part == "searches":
            current = Path(sys.executable).with_name("nicsim")
            searches.report(options.released, current, options.rounds)
        else:
            TABLES[part](programs, options.rounds)
        print(flush=True)


if __name__ == "__main__":
    main()
