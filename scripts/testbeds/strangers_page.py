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

[Accuracy](accuracy.md) gives the errors of fits that we set up by hand. This page gives those that
a user can expect, by treating each fitted testbed as a host that nicsim has never met. Every figure
is from the check rows. Errors are |predicted / measured - 1| in percent, as median / 90th
percentile. The model's mechanisms were chosen with these rows in view."""

_UNMEASURED = """\
## With no measurements

[`generic`](machines.md#generic) is learned again without the testbed's machine. On top of it go
the settings that an owner could look up, such as the clock, the driver and the kernel's version,
but no cost. The app's work and the client's delay are given, as we fitted them. A user who must
guess those will do worse."""

_PLAIN = """\
## With a plain `calibrate`

The fit starts from the same profile, and is told nothing of the app's work or the client. It gets
the testbed's fit rows, no `[fit]` table and no options. Interpolation is between the same rows,
and the last two columns cover the figures for which it gives an answer."""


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
