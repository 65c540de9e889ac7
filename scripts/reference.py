#!/usr/bin/env python3
"""Writes docs/reference.md from the model's table of parameters. `--check` only compares."""

import argparse
import json
import sys
from collections.abc import Iterable, Mapping
from itertools import groupby
from pathlib import Path

import nicsim
from nicsim.tables.writer import cell_text

PAGE = Path(__file__).resolve().parent.parent / "docs" / "reference.md"
INTRODUCTION = """\
# Parameter reference

This page lists every key that a scenario, a profile, `--set` or a table's column may set, with its
default in the `generic` profile. `scripts/reference.py` writes it from the model's declarations.

Values take [the usual forms and units](scenarios.md#values). A number without a unit has the unit
that Linux uses for that setting. `nicsim explain KEY` prints that unit, the exact range, and the
built-in default that applies without a profile. Where a key has choices, they come first.
"""
NOTES = {
    "costs": """\
Apart from `scale` and `noise`, each is CPU time, such as `"900cycles + 150ns"`, or a histogram
`[[cost, weight], ...]`. A cost that no profile sets is zero, unless it has an automatic value.
""",
}
DRIVER_FILES = """\
## Driver files

These are the facts that [a driver's file](drivers.md) may state. A bare number is in microseconds,
bytes or Mbit/s.
"""
HEADER = ("Key", "Meaning", "Default", "On Linux")


def page() -> str:
    """The whole page, with a section for each table of a scenario."""
    generic = {each.key: each.value for each in nicsim.Scenario.parse("").profile_settings()}
    parameters = nicsim.parameters()
    tables = list(dict.fromkeys(map(_table_of, parameters)))
    parameters.sort(key=lambda parameter: tables.index(_table_of(parameter)))

    lines = [INTRODUCTION]
    for table, members in groupby(parameters, _table_of):
        lines += [f"## `[{table}]`" if table else "## Top level", ""]
        lines += [NOTES[table]] if table in NOTES else []
        rows = [_cells(alike, generic) for alike in _grouped(members)]
        used = [index for index in range(len(HEADER)) if any(row[index] for row in rows)]
        for row in (HEADER, ("---",) * len(HEADER), *rows):
            lines.append("| " + " | ".join(row[index].replace("|", r"\|") for index in used) + " |")
        lines.append("")
    return "\n".join(lines + _driver_facts())


def _driver_facts() -> list[str]:
    lines = [DRIVER_FILES, "| Fact | Meaning | In `generic` |", "| --- | --- | --- |"]
    facts = [fact for fact in nicsim.Scenario.parse("")._driver_facts("nic.driver") if fact.note]
    for fact in sorted(facts, key=lambda each: _first_word(each.key)):
        value = "auto" if fact.value is None else json.dumps(fact.value)
        lines.append(f"| {_code(fact.key)} | {fact.note} | {_code(value)} |")
    return [*lines, ""]


def _first_word(key: str) -> str:
    return key.partition(".")[0]


def _table_of(parameter: nicsim.Parameter) -> str:
    table, dot, _ = parameter.key.partition(".")
    return table if dot else ""


def _grouped(parameters: Iterable[nicsim.Parameter]) -> Iterable[list[nicsim.Parameter]]:
    """Keys that differ only in their middle part, as each idle state's do, share a row."""
    groups: dict[tuple[str, ...], list[nicsim.Parameter]] = {}
    for each in parameters:
        groups.setdefault((each.key.rpartition(".")[2], each.help, each.linux), []).append(each)
    return groups.values()


def _cells(alike: list[nicsim.Parameter], generic: Mapping[str, object]) -> tuple[str, ...]:
    keys = ", ".join(_code(each.key) for each in alike)
    defaults = ", ".join(_code(cell_text(generic.get(each.key, each.default))) for each in alike)
    first = alike[0]
    choices = f"{', '.join(map(_code, first.choices))}. " if first.choices else ""
    return keys, choices + first.help, defaults, _code(first.linux)


def _code(text: str) -> str:
    return f"`{text}`" if text else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if the page is out of date")
    if not parser.parse_args().check:
        PAGE.write_text(page(), encoding="utf-8")
    elif not PAGE.exists() or PAGE.read_text(encoding="utf-8") != page():
        sys.exit("docs/reference.md is out of date; run scripts/reference.py")


if __name__ == "__main__":
    main()
