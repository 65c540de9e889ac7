"""`nicsim snapshot` and `nicsim diagnose`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nicsim._core import InputError
from nicsim.cli.display import Page, print_json
from nicsim.cli.messages import Meter, say
from nicsim.cli.options import JobsOption, JsonOption, destination
from nicsim.files.output import check_destination, replacing
from nicsim.files.wording import number

if TYPE_CHECKING:
    from nicsim.diagnosing import Diagnosis
    from nicsim.diagnosing.finding import Finding

InterfaceOption = Annotated[
    str | None, typer.Option(metavar="IF", help="The interface to look at.")
]


def snapshot(
    output: Annotated[Path | None, destination("FILE", "Write the snapshot here.")] = None,
    interface: InterfaceOption = None,
    seconds: Annotated[int, typer.Option(metavar="N", help="The time between the readings.")] = 10,
    script: Annotated[
        bool, typer.Option("--script", help="Give a shell script that does the same.")
    ] = False,
) -> None:
    """Save this host's settings and counters. It changes nothing."""
    from nicsim.diagnosing import snapshot as taking

    text = taking.script(interface, seconds).encode()
    if output:
        check_destination(output)
    elif not script:
        raise InputError("give -o FILE, or --script")
    if not script:
        say(f"taking two readings, {seconds} s apart")
        text = taking.take(interface, seconds)
    if not output:
        sys.stdout.buffer.write(text)
        return
    with replacing(output) as file:
        file.write(text)
    say(f"wrote {output}")


def diagnose(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="A snapshot, or pasted counters.")
    ],
    output: Annotated[Path | None, destination("SCENARIO", "Write the twin's scenario.")] = None,
    after: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A later snapshot: did the fix work?")
    ] = None,
    interface: InterfaceOption = None,
    seconds: Annotated[
        float | None,
        typer.Option(metavar="S", help="The time between readings that show no clock."),
    ] = None,
    twin: Annotated[bool, typer.Option(help="Simulate the fixes, given two readings.")] = True,
    jobs: JobsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find why a host loses packets, and what a fix will do."""
    from nicsim.diagnosing import diagnosis
    from nicsim.diagnosing.evidence import Evidence

    if output:
        check_destination(output, [*files, after])
    found = diagnosis.read(files, interface, seconds)
    later = Evidence([after], interface, seconds) if after else None
    page = None if as_json else Page()
    if page:
        _print_findings(page, found)
        sys.stdout.flush()
    with Meter("fitting the twin") as meter:
        found = diagnosis.simulated(found, later, twin, jobs, meter)
    if page:
        _print_advice(page, found)
    else:
        print_json(found.to_dict())
    for note in found.notes:
        say(f"note: {note}")
    if output:
        found.save(output)
        say(f"wrote {output}")


def _print_findings(page: Page, found: Diagnosis) -> None:
    if not any(each.severity == "loss" for each in found.findings):
        page.heading("These counters show no loss that matters.")
    for index, each in enumerate(found.findings, start=1):
        share = each.drops and each.drops.share
        amount = f", {number(100 * share)}% of the packets there" if share else ""
        page.heading(f"{index}. {each.cause} ({each.severity}{amount})")
        page.text(each.summary)
        for text in each.evidence:
            page.text(f"  {text}")


def _print_advice(page: Page, found: Diagnosis) -> None:
    if found.explanations:
        page.heading("A simulated twin gives the same counters if")
        for text in found.explanations:
            page.text(f"  {text}")
    for each in found.findings:
        _print_fixes(page, each)
    if found.missing:
        page.heading("To settle the rest, add the output of")
        for command in found.missing:
            page.text(f"  {command}")
    if found.after:
        page.heading("Afterwards")
        page.text(found.after.summary)


def _print_fixes(page: Page, finding: Finding) -> None:
    from nicsim.diagnosing.finding import prediction_text

    if finding.fixes:
        page.heading(f"Fixes for {finding.cause}")
    for index, fix in enumerate(finding.fixes, start=1):
        page.text(f"{index}. {fix.what}")
        if predicted := fix.to_dict()["predicted"]:
            page.text(f"   Predicted: {prediction_text(predicted, finding.cause)}")
        for label, lines in (("As root:", fix.commands), ("To undo:", fix.undo)):
            if lines:
                page.text("\n     ".join([f"   {label}", *lines]))
    if finding.will_not_help:
        page.heading(f"Will not help with {finding.cause}")
    for text in finding.will_not_help:
        page.text(f"  {text}")
