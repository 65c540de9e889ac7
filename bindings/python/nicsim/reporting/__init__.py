"""Draws results in one HTML file that needs no network."""

import os
from collections.abc import Sequence
from pathlib import Path

from nicsim._core import InputError
from nicsim.core.arguments import texts
from nicsim.files.output import check_destination, replacing
from nicsim.reporting import diagnoses, fits, runs, series, sweeps, tunings
from nicsim.reporting.page import Section, render
from nicsim.reporting.sheet import TIME, Sheet
from nicsim.reporting.sources import Document, Kind, Reportable, read

__all__ = ["report"]


def report(
    *results: Reportable,
    output: str | os.PathLike[str],
    names: Sequence[str] = (),
    title: str = "nicsim report",
) -> None:
    """Writes a page with the charts that the results allow. Equal results give equal bytes.

    A result is what `run`, `capacity`, `tune`, `calibrate`, `validate`, `diagnose` or `sweep`
    returned, a run's series, a file that a command wrote, or a table of measurements. `names`
    labels each.
    """
    if not results:
        raise InputError("a report needs at least one result")
    # `nicsim report -o *.json` would otherwise replace the first result.
    if Path(output).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{output}: a report is HTML; end the name with .html")
    names = texts(names)
    if names and len(names) != len(results):
        raise InputError(f"names: has {len(names)}, and needs one for each of {len(results)}")
    files = [os.fspath(each) if isinstance(each, str | os.PathLike) else None for each in results]
    check_destination(path := Path(output), files)
    labels = names or [file or f"result {place}" for place, file in enumerate(files, start=1)]
    sections = _sections([read(each, name) for each, name in zip(results, labels, strict=True)])
    with replacing(path) as file:
        file.write(render(title, sections).encode(errors="replace"))


def _sections(sources: Sequence[Document | Sheet]) -> list[Section]:
    """In the order given, but for runs, which share a section so that they can be compared."""
    sheets = [each for each in sources if isinstance(each, Sheet)]
    measured = [each for each in sheets if each.measured]
    compared = [each for each in sources if isinstance(each, Document) and each.kind is Kind.RUN]
    sections = []
    for source in sources:
        if isinstance(source, Sheet) and TIME in source.figures:
            sections.append(series.section(source.name, source.figures))
        elif isinstance(source, Sheet):
            sections.append(sweeps.section(source, [] if source.measured else measured))
        elif source.kind is Kind.TUNING:
            sections.append(tunings.section(source))
        elif source.kind is Kind.DIAGNOSIS:
            sections.append(diagnoses.section(source))
        elif source.kind is Kind.VALIDATION:
            sections.append(fits.section(source))
        elif source is compared[0]:
            sections.append(runs.section(compared))
    return sections
