#!/usr/bin/env python3
"""Writes docs/reference.md from the model's table of parameters. `--check` only compares."""

import argparse
import json
import sys
from itertools import groupby
from pathlib import Path

import nicsim
from nicsim.tables.writer import cell_text

PAGE = Path(__file__).resolve().parent.parent / "docs" / "reference.md"
INTRODUCTION = """\
# Parameter reference

Every key that a scenario, a profile, `--set` or a table's column may set. `nicsim explain KEY`
prints one entry. `scripts/reference.py` writes this page from the model's own declarations.

The default is that of the `generic` profile, with the built-in one in brackets where they differ.
"""
DRIVER_FILES = """\
## Driver files

These are not keys of a scenario, but the facts that [a driver's file](drivers.md) may state. A bare
number is in microseconds, bytes or Mbit/s.
"""
HEADER = ("Key", "Meaning", "Default", "Allowed", "On Linux")


def page() -> str:
    """The whole page, with a section for each table of a scenario."""
    generic = {each.key: each.value for each in nicsim.Scenario.parse("").profile_settings()}
    parameters = nicsim.parameters()
    tables = list(dict.fromkeys(map(_table_of, parameters)))
    parameters.sort(key=lambda parameter: tables.index(_table_of(parameter)))

    lines = [INTRODUCTION]
    for table, members in groupby(parameters, _table_of):
        lines += [f"## `[{table}]`" if table else "## Top level", ""]
        rows = [_cells(parameter, generic.get(parameter.key)) for parameter in members]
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


def _cells(parameter: nicsim.Parameter, in_generic: object) -> tuple[str, ...]:
    default = _code(parameter.default)
    if in_generic is not None and _code(cell_text(in_generic)) != default:
        default = f"{_code(cell_text(in_generic))} ({default})"
    key, linux = _code(parameter.key), _code(parameter.linux)
    return key, parameter.help, default, parameter.allowed, linux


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
