"""`nicsim calibrate` and `nicsim validate`."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer

from nicsim._core import InputError
from nicsim.cli import options, probing
from nicsim.cli.display import Page, print_json
from nicsim.cli.messages import Meter, say, warn, warn_of_rows
from nicsim.cli.options import Texts, destination, option, repeated
from nicsim.files import catalog
from nicsim.files.inputs import decode
from nicsim.files.output import check_destination
from nicsim.files.wording import counted

_SOURCE_HELP = "A scenario, with tables after it; or what `nicsim probe` wrote, alone."
_TABLE_HELP = "Measurements: a CSV or Parquet file, or a name from `nicsim list`."
_TABLES_HELP = _TABLE_HELP + " Further scenarios of the same machine may follow, with their tables."


def calibrate(
    scenario: Annotated[str, typer.Argument(metavar="SCENARIO|TRACE_DIR", help=_SOURCE_HELP)],
    output: Annotated[Path, destination("PROFILE", "The profile to write.")],
    tables: Annotated[Texts, typer.Argument(metavar="TABLE", help=_TABLES_HELP)] = None,
    fit: Annotated[
        Texts,
        repeated(
            "KEY",
            "A key to fit, or `machine` for all of the machine's. The default is the scenario's "
            "[fit] table, or else whatever the rows are sensitive to.",
        ),
    ] = None,
    settings: options.SetOption = None,
    profile: options.ProfileOption = None,
    plugins: options.PluginOption = None,
    figures: options.FigureOption = None,
    where: options.WhereOption = None,
    noise: Annotated[
        float | None, option("PERCENT", "The error to expect of a good fit: 2, or 4 for a trace.")
    ] = None,
    evaluations: Annotated[
        int | None, option("N", "How often the search may simulate all the rows.")
    ] = None,
    seed: Annotated[int | None, option("N", "Seeds the search, not the runs.")] = None,
    suggestion: Annotated[
        bool, typer.Option(help="Name the measurement that would help most next.")
    ] = True,
    jobs: options.JobsOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Fit a profile to tables of measurements, or to a trace."""
    import nicsim_calibration
    from nicsim.cli.fit_summary import print_calibration
    from nicsim_calibration.fit.journal import journal_beside

    check_destination(output, [scenario, *(tables or ()), *(plugins or ())])
    search: dict[str, Any] = {
        "noise": noise,
        "evaluations": evaluations,
        "seed": seed,
        "jobs": jobs,
    }
    if not tables:
        if fit or settings or profile or plugins or figures or where:
            raise InputError("--fit, --set, --profile, --plugin, --figure and --where need a TABLE")
        calibration = probing.calibrate_trace(scenario, output, search)
    else:
        if profile is None and _awaits_profile(Path(scenario), output):
            profile = "generic"
        first, *others = [
            (options.load_scenario(name, profile, settings, plugins), own)
            for name, own in _by_scenario(scenario, tables)
        ]
        with Meter("calibrating") as meter:
            calibration = nicsim_calibration.calibrate(
                *first,
                others=others,
                fit=fit or (),
                figures=figures or (),
                where=options.conditions(where),
                suggestion=suggestion,
                checkpoint=journal_beside(output),
                progress=meter,
                **search,
            )
    calibration.save(output)
    if calibration.resumed:
        say(f"resumed: {counted(calibration.resumed, 'evaluation')} came from an interrupted fit")
    if as_json:
        print_json(calibration.to_dict())
    else:
        print_calibration(Page(), calibration)
    warn_of_rows(calibration.validation.warnings)
    if calibration.misfit:
        warn(calibration.misfit)
    say(f"wrote {output}")


def validate(
    scenario: options.ScenarioArgument,
    table: Annotated[str, typer.Argument(metavar="TABLE", help=_TABLE_HELP)],
    settings: options.SetOption = None,
    profile: options.ProfileOption = None,
    plugins: options.PluginOption = None,
    fit_table: Annotated[
        str | None,
        option(
            "TABLE",
            "The rows that the profile was fitted to, to score interpolation between them. "
            "The default is a fit.csv beside a check.csv.",
        ),
    ] = None,
    figures: options.FigureOption = None,
    where: options.WhereOption = None,
    interval: options.IntervalOption = False,
    jobs: options.JobsOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Print predicted beside measured."""
    import nicsim_calibration
    from nicsim.cli.fit_summary import print_validation

    loaded = options.load_scenario(scenario, profile, settings, plugins)
    with Meter("validating") as meter:
        validation = nicsim_calibration.validate(
            loaded,
            table,
            fit_table=fit_table,
            figures=figures or (),
            where=options.conditions(where),
            interval=interval,
            jobs=jobs,
            progress=meter,
        )
    if as_json:
        print_json(validation.to_dict())
    else:
        print_validation(Page(), validation)
    warn_of_rows(validation.warnings)


def _by_scenario(first: str, rest: list[str]) -> list[tuple[str, list[str]]]:
    """Each table belongs to the last scenario before it."""
    found: list[tuple[str, list[str]]] = [(first, [])]
    for name in rest:
        if name.lower().endswith(".toml") or (
            name in catalog.scenarios() and not Path(name).is_file()
        ):
            found.append((name, []))
        else:
            found[-1][1].append(name)
    for name, tables in found:
        if not tables:
            raise InputError(f"{name}: no table follows this scenario")
    return found


def _awaits_profile(scenario: Path, output: Path) -> bool:
    """Whether the scenario names the very profile that its first calibration is to create."""
    if output.exists() or not scenario.is_file():
        return False
    try:
        named = tomllib.loads(decode(scenario.read_bytes(), str(scenario))).get("profile")
    except (OSError, ValueError):
        return False  # The loader explains it better.
    return isinstance(named, str) and (scenario.parent / named).resolve() == output.resolve()
