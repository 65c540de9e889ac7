"""`scripts/accuracy.py` and `scripts/refit`."""

import argparse
import json
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from nicsim import InputError
from nicsim.cli.messages import Meter, say, warn
from nicsim.files.output import replacing
from testbeds import page
from testbeds.plot import plot
from testbeds.scoring import Scored, record_of, score
from testbeds.testbed import default_measurements, named, read_testbeds


def main(command: Callable[[Path, Sequence[str]], None], checkout: Path) -> None:
    """Runs a command with the process's arguments, and exits as `nicsim` does."""
    try:
        command(checkout, sys.argv[1:])
    except (InputError, OSError) as error:
        say(f"error: {error}")
        sys.exit(2 if isinstance(error, InputError) else 1)
    except KeyboardInterrupt:
        sys.exit(130)


def accuracy(checkout: Path, arguments: Sequence[str]) -> None:
    """Scores each testbed on its check rows, and writes docs/accuracy.md."""
    parser = _parser(accuracy.__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these, and no page")
    parser.add_argument("--quick", action="store_true", help="no intervals, and write nothing")
    parser.add_argument("--jobs", "-j", type=int, metavar="N", help="runs at a time")
    options = parser.parse_args(arguments)
    measurements = _measurements(options.measurements, checkout)
    testbeds = read_testbeds(checkout)

    results, unwritten, absent = [], {}, []
    for testbed in [named(testbeds, name) for name in options.names or testbeds]:
        tables = testbed.tables(measurements)
        if tables and testbed.scenario.is_file():
            with Meter(testbed.name) as meter:
                scored = score(
                    testbed,
                    tables,
                    interval=not options.quick,
                    cache=checkout / "build" / "accuracy",
                    jobs=options.jobs,
                    progress=meter,
                )
            results.append(scored)
            fitted = (tables / "fit.csv").is_file()
            if fitted and not options.quick and all(c.low is None for c in scored.comparisons):
                warn(f"{testbed.name} has no intervals until `scripts/refit {testbed.name}` is run")
            continue
        say(f"skipped {testbed.name}: {testbed.lacks(measurements)}")
        if testbed.scenario.is_file():
            absent.append(testbed.name)
        else:
            unwritten[testbed.name] = testbed.lacks(measurements)
    if not results:
        raise InputError("no testbed can be scored")

    print(page.errors_table(results), page.trust_table(results), sep="\n\n", end="\n\n")
    print(*page.misses(results), page.headline(results), sep="\n")
    if absent:
        say(f"nothing is written without the tables of {', '.join(absent)}; see --measurements")
    elif not options.quick:
        for scored in results:
            _record(scored, checkout)
        if not options.names:
            _write(checkout / "docs" / "accuracy.md", page.page(results, unwritten))


def refit(checkout: Path, arguments: Sequence[str]) -> None:
    """Fits a testbed's profile to its fit.csv. Other options go to `nicsim calibrate`."""
    parser = _parser(refit.__doc__)
    parser.add_argument("name", metavar="NAME", help="a directory of calibration/testbeds")
    options, others = parser.parse_known_args(arguments)
    measurements = _measurements(options.measurements, checkout)
    testbed = named(read_testbeds(checkout), options.name)
    tables = testbed.tables(measurements)
    if not tables or not testbed.scenario.is_file():
        raise InputError(f"cannot refit {testbed.name}: {testbed.lacks(measurements)}")
    if not (tables / "fit.csv").is_file():
        raise InputError(f"cannot refit {testbed.name}: it has no fit.csv")
    files = [testbed.scenario, tables / "fit.csv", "-o", testbed.directory / "profile.toml"]
    command = [sys.executable, "-m", "nicsim", "calibrate", *map(str, files), *others]
    os.execv(sys.executable, command)


def _parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, allow_abbrev=False)
    parser.add_argument(
        "--measurements",
        type=Path,
        metavar="DIR",
        help="holds NAME/fit.csv and NAME/check.csv where the checkout may not; the default is "
        "$NICSIM_MEASUREMENTS, or else ../shared/measurements beside the checkout",
    )
    return parser


def _measurements(given: Path | None, checkout: Path) -> Path:
    if given and not given.is_dir():
        raise InputError(f"--measurements {given}: no such directory")
    return given or default_measurements(checkout)


def _record(scored: Scored, checkout: Path) -> None:
    _write(scored.testbed.recorded, json.dumps(record_of(scored), indent=2) + "\n")
    _write(checkout / "docs" / page.PLOTS / f"{scored.testbed.name}.svg", plot(scored))


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write(text.encode())
    say(f"wrote {os.path.relpath(path)}")
