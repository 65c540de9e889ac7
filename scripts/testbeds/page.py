"""Writes the accuracy page as Markdown."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from nicsim.tables.writer import cell_text
from nicsim_calibration.fit.validation import Coverage, Ordering, coverage_of, ordering_of
from testbeds.scoring import COVERAGE_TARGET_PCT, ORDERING_TARGET_PCT, Outcome, Scored, factor_of
from testbeds.testbed import COVERAGE, ORDERING

PLOTS = "accuracy"
"""The directory beside the page."""

_MOST_ROWS_LISTED = 40

_METHOD = """\
## Method

Each testbed is a published set of measurements of real hardware, split into fit rows and check
rows. One model serves them all. A testbed has a scenario, which states its assumptions, and a
profile that is [fitted](calibrating.md) to its fit rows alone. Every figure here is from the check
rows. No fit used them, but the model's mechanisms and some of the scenarios' assumptions were
chosen with them in view, so expect somewhat larger errors on new rows.
[A stranger's host](strangers.md) gives the errors without our knowledge of each testbed.

Error is |predicted / measured - 1|, in percent. Interpolation is what one would do without a
simulator: linear between the fit rows, and the nearest row outside them. Entries to idle states are
listed, but left out of the overall figures: many are measured as 0 or 1 a second, and a ratio to
that says nothing.

```sh
scripts/refit NAME     # fits a testbed's profile again
scripts/accuracy.py    # writes this page
```

Some tables may not be copied. Both commands look for those in `--measurements DIR`; see
[Testbeds](testbeds.md)."""


def page(results: Sequence[Scored], skipped: Mapping[str, str]) -> str:
    """`skipped` gives the reason for each testbed that has no result."""
    blocks = [
        "# Accuracy",
        "<!-- Written by scripts/accuracy.py. -->",
        wrapped(headline(results)),
        *(f"`{name}` is not scored: {reason}." for name, reason in skipped.items()),
        _METHOD,
        "## Errors",
        errors_table(results),
        *_exclusions(results),
        "## Ordering and intervals",
        wrapped(
            "A pair is two check rows of a testbed whose figure differs by over 10%. The model "
            f"should order {ORDERING_TARGET_PCT}% of them correctly. The [90% intervals]"
            f"(calibrating.md#intervals) should hold {_coverage_target()} of all check figures. "
            "Their width is from end to end, as a share of the prediction."
        ),
        trust_table(results),
        "## Misses",
        "\n".join(wrapped(f"- {miss}", "  ") for miss in misses(results)) or "None.",
        "## Testbeds",
        "The plots show predicted / measured - 1 for each check row. An error beyond 100% is drawn "
        "at 100%.",
        *(block for scored in results for block in _section(scored)),
    ]
    return "\n\n".join(blocks) + "\n"


def headline(results: Sequence[Scored]) -> str:
    """The whole page in a few sentences."""
    comparisons = [each for scored in results for each in scored.counted]
    targets = [each for scored in results for each in scored.outcomes if each.has_target]
    median, p90 = np.percentile([abs(each.error_pct) for each in comparisons], [50, 90])
    plain = [abs(e) for each in comparisons if (e := each.interpolation_error_pct) is not None]
    far = sum(factor_of(each) > 2 for each in comparisons)
    text = (
        f"On {len(comparisons):,} figures from {len(results)} testbeds, none of which the fits "
        f"saw, the median error is {median:.1f}% and the 90th percentile {p90:.1f}%. "
        + (f"Interpolation's median is {np.median(plain):.1f}%. " if plain else "")
        + f"{far} figures are off by over a factor of two. "
        + f"The model meets {sum(each.met for each in targets)} of {len(targets)} targets."
    )
    if ordering := pooled_ordering(results):
        text += f" It orders {ordering.correct_pct:.1f}% of clearly different pairs correctly."
    if coverage := coverage_of(comparisons):
        text += (
            f" Its 90% intervals hold {coverage.held_pct:.1f}% of the figures, with a median "
            f"width of {coverage.median_width_pct:.0f}%."
        )
    return text


def errors_table(results: Sequence[Scored]) -> str:
    """Each score against its target and against interpolation."""
    header = ["Testbed", "Figure", "Rows", "Median / 90th pct", "Target", "Interpolation", "Met"]
    rows = [
        [
            "" if index else f"[{scored.testbed.name}](#{scored.testbed.name})",
            each.score.name,
            str(each.error.rows),
            _found(each),
            _target(each),
            pair(each.error.interpolation_median_pct, each.error.interpolation_p90_pct),
            ("yes" if each.met else "**no**") if each.has_target else "",
        ]
        for scored in results
        for index, each in enumerate(scored.outcomes)
    ]
    return table(header, rows)


def trust_table(results: Sequence[Scored]) -> str:
    """Ordering and coverage, by testbed and in all."""

    def row(name: str, ordering: Ordering | None, coverage: Coverage | None) -> list[str]:
        return [
            name,
            share(ordering.correct, ordering.pairs) if ordering else "-",
            share(coverage.held, coverage.figures) if coverage else "-",
            f"{coverage.median_width_pct:.0f}%" if coverage else "-",
        ]

    rows = [
        row(each.testbed.name, ordering_of(each.counted), coverage_of(each.counted))
        for each in results
    ]
    everything = [each for scored in results for each in scored.counted]
    rows.append(row("All", pooled_ordering(results), coverage_of(everything)))
    return table(["Testbed", "Pairs in order", "Figures in their interval", "Median width"], rows)


def misses(results: Sequence[Scored]) -> Iterator[str]:
    """Each target that is not met, with its testbed's explanation."""

    def explained(scored: Scored, subject: str, finding: str) -> str:
        reason = scored.testbed.misses.get(subject, "The cause is not known.")
        return f"**{scored.testbed.name}, {subject}:** {finding}. {reason}"

    for scored in results:
        for each in scored.outcomes:
            if not each.met:
                yield explained(scored, each.score.name, f"{_found(each)} against {_target(each)}")
        ordering = ordering_of(scored.counted)
        if ordering and ordering.correct_pct < ORDERING_TARGET_PCT:
            yield explained(scored, ORDERING, share(ordering.correct, ordering.pairs))

    least, most = COVERAGE_TARGET_PCT
    overall = coverage_of([each for scored in results for each in scored.counted])
    if overall and not least <= overall.held_pct <= most:
        yield f"**Intervals:** they hold {overall.held_pct:.1f}%, against {_coverage_target()}."
    for scored in results:
        # A few figures can all be held by chance, so only too few count against one testbed.
        coverage = coverage_of(scored.counted)
        if coverage and coverage.held_pct < least:
            yield explained(scored, COVERAGE, share(coverage.held, coverage.figures))


def _exclusions(results: Sequence[Scored]) -> Iterator[str]:
    for scored in results:
        for each in scored.outcomes:
            if left := each.score.p90_without:
                rows = " and ".join(f"`{key}` {cell_text(value)}" for key, value in left.items())
                yield wrapped(
                    f"As its target does, the 90th percentile of {scored.testbed.name}'s "
                    f"{each.score.name} leaves out the rows with {rows}. With them it is "
                    f"{each.error.p90_pct:.1f}."
                )


def _section(scored: Scored) -> Iterator[str]:
    testbed = scored.testbed
    yield f"### {testbed.name}"
    yield wrapped(testbed.credit)
    yield f"[Scenario and assumptions](../calibration/testbeds/{testbed.name}/scenario.toml)"
    yield f"![Errors on the check rows of {testbed.name}]({PLOTS}/{testbed.name}.svg)"
    if testbed.copyable and len(scored.comparisons) <= _MOST_ROWS_LISTED:
        varied = list(dict.fromkeys(key for each in scored.comparisons for key in each.settings))
        rows = [
            [
                *(cell_text(each.settings.get(key)) for key in varied),
                f"{each.measured:,.0f}",
                f"{each.predicted or 0:,.0f}",
                f"{each.error_pct:+z.1f}%",
            ]
            for each in scored.comparisons
        ]
        yield table([*(f"`{key}`" for key in varied), "Measured", "Predicted", "Error"], rows)


def pooled_ordering(results: Sequence[Scored]) -> Ordering | None:
    found = [each for scored in results if (each := ordering_of(scored.counted))]
    pairs, correct = sum(each.pairs for each in found), sum(each.correct for each in found)
    return Ordering(pairs, correct, 100 * correct / pairs) if pairs else None


def _found(outcome: Outcome) -> str:
    if outcome.score.factor is not None:
        return f"a factor of {outcome.factor:.2f}"
    return pair(outcome.error.median_pct, outcome.p90_pct)


def _target(outcome: Outcome) -> str:
    score = outcome.score
    if score.factor is not None:
        return f"a factor of {score.factor:g}"
    return " / ".join("-" if t is None else f"{t:g}" for t in (score.median, score.p90))


def pair(median: float | None, p90: float | None) -> str:
    return "-" if median is None else f"{median:.1f} / {p90:.1f}"


def share(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,} ({100 * part / whole:.1f}%)"


def _coverage_target() -> str:
    return "{}% to {}%".format(*COVERAGE_TARGET_PCT)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def wrapped(text: str, indent: str = "") -> str:
    words = " ".join(text.split())
    return textwrap.fill(
        words, 100, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
