"""`nicsim demo`: the whole workflow on published measurements."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from nicsim._core import InputError
from nicsim.cli.display import Page
from nicsim.cli.messages import Meter, say, warn_of_rows
from nicsim.cli.options import JobsOption, destination
from nicsim.cli.sweeps import carry_out
from nicsim.core.scenario import Scenario
from nicsim.files import catalog
from nicsim.files.output import check_destination
from nicsim.files.wording import suggestion

_OUT = Path("out")


def demo(
    testbed: Annotated[
        str, typer.Argument(metavar="TESTBED", help="A bundled testbed that ships its tables.")
    ] = "busypoll-ixgbe",
    directory: Annotated[Path, destination("DIR", "For the profile, sweep and report.")] = _OUT,
    jobs: JobsOption = None,
) -> None:
    """Calibrate on real measurements, sweep, then check on others."""
    from nicsim.cli.fit_summary import print_calibration, print_validation
    from nicsim.reporting import report
    from nicsim.sweeping.plan import plan_grid
    from nicsim.sweeping.sweeper import Method
    from nicsim_calibration import calibrate, validate

    _check_testbed(testbed)
    fit_table, check_table = f"{testbed}/fit.csv", f"{testbed}/check.csv"
    profile, swept, drawn = _prepare(directory, "profile.toml", "sweep.csv", "report.html")
    page = Page()

    page.heading(f"1. nicsim calibrate {testbed} {fit_table} -o {_word(profile)}")
    with Meter("calibrating") as meter:
        calibration = calibrate(testbed, fit_table, jobs=jobs, progress=meter)
    calibration.save(profile)
    print_calibration(page, calibration)
    warn_of_rows(calibration.validation.warnings)
    say(f"wrote {profile}")

    scenario = Scenario.load(testbed, profile)
    # The sweep reaches slower settings than the measured ones, which need longer runs.
    times = {
        key: f"{2000 * (scenario.quantity(key).number or 0):g}ms" for key in ("warmup", "duration")
    }
    longer = scenario.with_(times)
    options = " ".join(f"--set {key}={time}" for key, time in times.items())
    page.heading(
        f"2. nicsim sweep {testbed} --profile {_word(profile)} {options} -o {_word(swept)}"
    )
    page.gap()
    carry_out(longer, plan_grid(longer, longer.sweep_axes), Method(jobs=jobs), swept, page)

    page.heading(f"3. nicsim validate {testbed} {check_table} --profile {_word(profile)}")
    with Meter("validating") as meter:
        validation = validate(scenario, check_table, jobs=jobs, progress=meter)
    print_validation(page, validation, "Predicted beside measured, on rows that the fit never saw")
    warn_of_rows(validation.warnings)

    names = [check_table, swept.name, fit_table]
    report(validation, swept, calibration, output=drawn, names=names, title=testbed)
    say(f"wrote {drawn}")


def _word(path: Path) -> str:
    """As a shell would take it."""
    return shlex.quote(str(path))


def _check_testbed(name: str) -> None:
    tables = catalog.tables().keys()
    ready = [
        each for each in catalog.scenarios() if {f"{each}/fit.csv", f"{each}/check.csv"} <= tables
    ]
    if name not in ready:
        raise InputError(
            f"{name}: is not a bundled testbed with its tables; allowed: {', '.join(ready)}"
            + suggestion(name, ready)
        )


def _prepare(directory: Path, *names: str) -> list[Path]:
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{directory}: cannot be a directory: {error.strerror}") from None
    paths = [directory / name for name in names]
    for path in paths:
        check_destination(path)
    return paths
