"""`nicsim probe`, `nicsim prove`, and `nicsim calibrate` of a trace."""

import os
import statistics
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nicsim._core import InputError
from nicsim.cli.display import Page, print_json
from nicsim.cli.messages import Meter, say, warn
from nicsim.cli.options import JsonOption
from nicsim.files.kit import kit_path
from nicsim.files.wording import counted, number, percent

if TYPE_CHECKING:
    from nicsim_calibration import Calibration
    from nicsim_calibration.traces import Proof


def probe(context: typer.Context) -> None:
    """Measure a host, for `nicsim calibrate`."""
    kit = kit_path()
    if context.args == ["--path"]:
        print(kit)
        return
    # Replacing this process leaves signals, the exit status and the clean-up to the kit alone.
    os.execv(kit, [kit.name, *context.args])


def calibrate_trace(directory: str, output: Path, search: Mapping[str, Any]) -> "Calibration":
    """Fits to a trace, and says what in it could not be used."""
    from nicsim.files.output import check_destination
    from nicsim_calibration import traces
    from nicsim_calibration.traces.host import doubts

    if not Path(directory).is_dir():
        raise InputError(
            f"{directory}: is not a trace directory; a scenario needs a TABLE after it"
        )
    trace = traces.read_trace(directory)
    check_destination(output, [str(trace.path)])
    for text in [*trace.warnings, *doubts(trace)]:
        warn(text)
    for trial, reason in trace.rejected:
        warn(f"left out {trial.name}: {trial.configuration()}: {reason}")
    with Meter("calibrating") as meter:
        return traces.calibrate_trace(trace, progress=meter, **search)


def _for_kit(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=f"{text}, as for `nicsim probe`.")


def prove(
    profile: Annotated[
        str, typer.Argument(metavar="PROFILE", help="What `nicsim calibrate TRACE_DIR` wrote.")
    ],
    lab: Annotated[bool, typer.Option("--lab", help="Measure a private veth pair.")] = False,
    drive: Annotated[str | None, _for_kit("ADDRESS:PORT", "Measure this reflector")] = None,
    recorded: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Measure nothing: use what -o kept.")
    ] = None,
    token_file: Annotated[str | None, _for_kit("FILE", "The reflector's token")] = None,
    repeats: Annotated[int | None, _for_kit("N", "Undisturbed runs wanted")] = None,
    time: Annotated[int | None, _for_kit("SECONDS", "When to stop measuring")] = None,
    cpu: Annotated[int | None, _for_kit("N", "The driver's CPU")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Keep the trace here.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Predict what a profile's fit did not use, then measure it."""
    from nicsim_calibration.traces import Prover, read_trace

    if lab + (drive is not None) + (recorded is not None) != 1:
        raise InputError("give one of --lab, --drive and --recorded")
    options = {
        "--drive": drive,
        "--token-file": token_file,
        "--repeats": repeats,
        "--time": time,
        "--cpu": cpu,
    }
    given = [f"{name}={value}" for name, value in options.items() if value is not None]
    if recorded and (given or output):
        raise InputError("--recorded measures nothing, so it takes no option but --json")

    prover = Prover(profile)
    if recorded:
        proof = prover.score(read_trace(recorded))
    else:
        say("the predictions are made; measuring")
        proof = prover.measure(["--lab", *given] if lab else given, output)

    if as_json:
        print_json(proof.to_dict())
    else:
        _print_proof(Page(), proof, prover.is_veth)
    for text in proof.warnings:
        warn(text)
    if proof.failures:
        raise RuntimeError("not proved: " + "; ".join(proof.failures))


def _print_proof(page: Page, proof: "Proof", veth: bool) -> None:
    page.heading("Predicted, then measured" + (" on a veth pair: not hardware" if veth else ""))
    rows, previous = [], None
    for each in proof.checks:
        label = each.configuration if each.configuration != previous else ""
        previous = each.configuration
        error = percent(each.error_pct, signed=True)
        rows.append([label, each.figure, number(each.predicted), number(each.measured), error])
    page.table(["configuration", "figure", "predicted", "measured", "error"], rows, "<<>>>")
    if proof.unmeasured:
        page.heading("Not measured")
        page.table([], list(proof.unmeasured.items()), "<<")

    page.heading("Error, |predicted / measured - 1|")
    summary = [
        [
            subject,
            figure,
            number(len(errors)),
            *map(percent, (statistics.median(errors), max(errors))),
        ]
        for subject, figure in proof.groups
        if (errors := proof.errors_pct(figure, subject))
    ]
    page.table(["of", "figure", "configurations", "median", "worst"], summary, "<<>>>")
    if proof.capacity_miss is not None:
        page.text(f"Socket capacity is out by at most {counted(proof.capacity_miss, 'datagram')}.")
    if not proof.failures:
        page.text("The profile is proved.")
