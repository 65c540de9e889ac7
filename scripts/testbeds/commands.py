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
from testbeds.strangers import Strangers
from testbeds.strangers_page import strangers_page
from testbeds.testbed import FACTS, default_measurements, named, read_testbeds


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
            unsure = all(each.low is None for each in scored.comparisons)
            if testbed.is_fitted and not options.quick and unsure:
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


def learn_generic(checkout: Path, arguments: Sequence[str]) -> None:
    """Writes the profile `generic` from the fitted machines. Build again to bundle it."""
    hosts, _ = _strangers(checkout, _parser(learn_generic.__doc__), arguments)
    _write(checkout / "calibration/profiles/generic.toml", hosts.generic())


def strangers(checkout: Path, arguments: Sequence[str]) -> None:
    """Scores each testbed with no measurements and with a plain calibrate: docs/strangers.md."""
    parser = _parser(strangers.__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these, and no page")
    hosts, options = _strangers(checkout, parser, arguments)
    by_name = {each.name: each for each in hosts.testbeds}
    unmeasured, plain = [], []
    for testbed in [named(by_name, name) for name in options.names or by_name]:
        with Meter(testbed.name) as meter:
            unmeasured.append(hosts.unmeasured(testbed, meter))
            plain.append(hosts.plainly_fitted(testbed, meter))
    text = strangers_page(unmeasured, plain)
    print(text)
    if not options.names:
        _write(checkout / "docs" / "strangers.md", text)


def _strangers(
    checkout: Path, parser: argparse.ArgumentParser, arguments: Sequence[str]
) -> tuple[Strangers, argparse.Namespace]:
    parser.add_argument("--jobs", "-j", type=int, metavar="N", help="runs at a time")
    options = parser.parse_args(arguments)
    measurements = _measurements(options.measurements, checkout)
    found = Strangers(
        read_testbeds(checkout), measurements, checkout / "build/strangers", options.jobs
    )
    for testbed in found.testbeds:
        if reason := testbed.lacks(measurements):
            raise InputError(f"every fitted testbed is needed, but for {testbed.name} {reason}")
    return found, options


def refit(checkout: Path, arguments: Sequence[str]) -> None:
    """Fits a testbed's profile to its fit rows. Other options go to `nicsim calibrate`."""
    parser = _parser(refit.__doc__)
    parser.add_argument("name", metavar="NAME", help="a directory of calibration/testbeds")
    options, others = parser.parse_known_args(arguments)
    measurements = _measurements(options.measurements, checkout)
    testbeds = read_testbeds(checkout)
    sharing = {each.machine: each for each in testbeds.values() if each.machine}
    testbed = named(testbeds | sharing, options.name)
    together = [each for each in testbeds.values() if each.profile == testbed.profile]

    words: list[object] = []
    for each in together:
        if reason := each.lacks(measurements):
            raise InputError(f"cannot refit {each.name}: {reason}")
        if not each.fit_tables(measurements) or not each.is_fitted:
            raise InputError(f"cannot refit {each.name}: it has nothing to fit")
        words += [each.scenario, *each.fit_tables(measurements)]
    start = testbed.home / ("profile.toml" if testbed.on_top_of else FACTS)
    if testbed.machine:
        # No one scenario could fit the machine, so its keys are added only to the joint fit.
        texts = [
            path.read_text("utf-8") for path in (together[0].scenario, testbed.home / "fit.toml")
        ]
        words[0] = joint = checkout / "build" / f"{together[0].name}.toml"
        _write(joint, "".join(texts))
    words += ["--profile", start, "-o", testbed.profile, *others]
    os.execv(sys.executable, [sys.executable, "-m", "nicsim", "calibrate", *map(str, words)])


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
