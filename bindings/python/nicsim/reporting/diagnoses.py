"""A diagnosis, as a page to attach to a ticket."""

from collections.abc import Mapping
from typing import Any

from nicsim.diagnosing.finding import prediction_text
from nicsim.files.wording import number, printable
from nicsim.reporting.page import Notice, Script, Section, Table, Tile
from nicsim.reporting.sources import Document


def section(document: Document) -> Section:
    """The answer, the findings, and then each one's fixes."""
    content = document.content
    findings, explanations, after = (
        content["findings"],
        content["explanations"],
        content.get("after"),
    )
    found = Section(
        f"Diagnosis: {document.name}", ["measured"] + ["simulated"] * bool(explanations)
    )
    losses = [each for each in findings if each["severity"] == "loss"]
    found.answers += [each["summary"] for each in losses] or [
        "These counters show no loss that matters."
    ]
    found.answers += [after["summary"]] if after else []
    found.tiles = [
        Tile(each["cause"], f"{number(each['loss_pct'])}%", "of the packets there")
        for each in losses
        if each["loss_pct"] is not None
    ]
    if explanations:
        text = (
            "The counts are measured. The predictions come from a simulated twin, "
            "with assumed costs."
        )
        found.notices.append(Notice("assumed", text))
    found.warn(content["notes"])
    rows = [
        [
            f["cause"],
            f["severity"],
            number(f["lost"]),
            number(f["loss_pct"]),
            f["summary"],
            "; ".join(t.rstrip(".") for t in f["evidence"]),
        ]
        for f in findings
    ]
    header = ["Cause", "Severity", "Lost", "Share, %", "Meaning", "Evidence"]
    found.add(Table("Findings", header, rows, "<<>><<", sortable=False))
    rows = [[text] for text in explanations]
    found.add(
        Table("A twin gives the same counters if", ["Explanation"], rows, "<", sortable=False)
    )
    for each in findings:
        _add_fixes(found, each)
    if content["missing"]:
        found.add(
            Script("To settle the rest, add the output of", [*map(printable, content["missing"])])
        )
    return found


def _add_fixes(found: Section, finding: Mapping[str, Any]) -> None:
    cause, fixes = finding["cause"], finding["fixes"]
    rows = [
        [
            str(index),
            fix["what"],
            prediction_text(fix["predicted"], cause) if fix.get("predicted") else "",
        ]
        for index, fix in enumerate(fixes, start=1)
    ]
    found.add(Table(f"Fixes for {cause}", ["", "Fix", "Predicted"], rows, "><<", sortable=False))
    for index, fix in enumerate(fixes, start=1):
        for key, title in (("commands", f"Fix {index}, as root"), ("undo", f"To undo fix {index}")):
            found.add(Script(title, [*map(printable, fix[key])]) if fix[key] else None)
    rows = [[text] for text in finding["will_not_help"]]
    found.add(Table(f"Will not help with {cause}", ["Change"], rows, "<", sortable=False))
