"""Writes the page on strangers' hosts as Markdown."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from nicsim_calibration.fit.validation import Comparison, coverage_of
from testbeds.page import pair, pooled_ordering, table
from testbeds.scoring import Scored

_OPENING = """\
# A stranger's host

<!-- Written by scripts/strangers.py. -->

This page shows the errors to expect on your own host, by treating each testbed as a machine that
nicsim has never met. The check rows, the measures and the caveat are those of
[Accuracy](accuracy.md#method), whose fits were set up with knowledge of each testbed."""

_UNMEASURED = """\
## With no measurements

[`generic`](machines.md#generic) is learned again without the testbed's machine, and given settings
that an owner could look up, such as the clock and the driver. It also gets the fitted app's work
and client's delay, so you will do worse if you must guess those."""

_PLAIN = """\
## With a plain `calibrate`

The fit starts from the same profile and gets only the fit rows, with no options and nothing about
the app's work or the client. The last two columns cover only the figures for which interpolation
gives an answer."""


def strangers_page(unmeasured: Sequence[Scored], plain: Sequence[Scored]) -> str:
    """Each list has a result for every testbed."""
    blocks = [_OPENING, _UNMEASURED, _table(unmeasured, False), _PLAIN, _table(plain, True)]
    return "\n\n".join(blocks) + "\n"


def _table(results: Sequence[Scored], with_interpolation: bool) -> str:
    header = ["Testbed", "Figures", "Error", "Pairs in order", "In their 90% interval", "Its width"]
    header += ["Error", "Interpolation"] if with_interpolation else []
    rows = [_row(each.testbed.name, [each]) for each in results] + [_row("All", results)]
    return table(header, [row[: len(header)] for row in rows])


def _row(name: str, results: Sequence[Scored]) -> list[str]:
    comparisons = [each for scored in results for each in scored.counted]
    ordering, coverage = pooled_ordering(results), coverage_of(comparisons)
    both = [each for each in comparisons if each.interpolation_error_pct is not None]
    return [
        name,
        f"{len(comparisons):,}",
        _errors(comparisons, "error_pct"),
        f"{ordering.correct_pct:.1f}%" if ordering else "-",
        f"{coverage.held_pct:.0f}%" if coverage else "-",
        f"{coverage.median_width_pct:.0f}%" if coverage else "-",
        _errors(both, "error_pct"),
        _errors(both, "interpolation_error_pct"),
    ]


def _errors(comparisons: Sequence[Comparison], field: str) -> str:
    errors = [abs(getattr(each, field)) for each in comparisons]
    return pair(*np.percentile(errors, [50, 90])) if errors else "-"
