"""Writes the accuracy page as Markdown."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from nicsim.tables.writer import cell_text
from nicsim_calibration.fit.validation import Coverage, Ordering, coverage_of, ordering_of
from testbeds.scoring import (
    COVERAGE_TARGET_PCT,
    ORDERING_TARGET_PCT,
    Outcome,
    Scored,
    counts,
    factor_of,
)
from testbeds.testbed import CHECK, COVERAGE, ORDERING, Testbed

PLOTS = "accuracy"
"""The directory beside the page."""

_OPENING = """\
# Accuracy

<!-- Written by scripts/accuracy.py. -->

This page compares nicsim's predictions with published measurements of real hardware."""

_METHOD = """\
## Method

Each [testbed](testbeds.md) is split into fit rows, to which its profile is fitted, and check rows,
which give every figure here. The model's mechanisms and some assumptions were chosen with the check
rows in view, so expect somewhat larger errors on [a new host](strangers.md).

An error is |predicted / measured - 1| in percent, given as median / 90th percentile. Interpolation
is what you would do without a simulator: linear between the fit rows, and the nearest row outside
them. `scripts/accuracy.py` writes this page, and also prints each testbed's secondary figures."""

_TRUST = """\
## Ordering and intervals

A pair is two check rows whose measurements differ by over 10%. The width of a
[90% interval](calibrating.md#intervals) is from end to end, as a share of the prediction."""


def page(results: Sequence[Scored], skipped: Mapping[str, str]) -> str:
    """`skipped` gives the reason for each testbed that has no result."""
    weaknesses = (
        wrapped(f"- **{scored.testbed.name}, {subject}.** {_cause(scored, subject)}", "  ")
        for scored in results
        for subject, _ in _missed(scored)
    )
    blocks = [
        _OPENING,
        wrapped(headline(results)),
        *(f"`{name}` is not scored: {reason}." for name, reason in skipped.items()),
        _METHOD,
        "## Errors",
        _main_errors(results),
        *_exclusions(results),
        *_uncounted(results),
        _TRUST,
        trust_table(results),
        "## Where the model is off",
        "\n".join(weaknesses) or "No error stands out.",
        "## Sources",
        "Each name links to the testbed's scenario, which states its assumptions.",
        "\n".join(_source(scored.testbed) for scored in results),
    ]
    return "\n\n".join(blocks) + "\n"


def headline(results: Sequence[Scored]) -> str:
    """The whole page in a few sentences."""
    comparisons = [each for scored in results for each in scored.counted]
    median, p90 = np.percentile([abs(each.error_pct) for each in comparisons], [50, 90])
    plain = [abs(e) for each in comparisons if (e := each.interpolation_error_pct) is not None]
    far = sum(factor_of(each) > 2 for each in comparisons)
    text = (
        f"On {len(comparisons):,} figures from {len(results)} testbeds, none of which the fits "
        f"saw, the median error is {median:.1f}% and the 90th percentile {p90:.1f}%. "
        + (f"Interpolation's median is {np.median(plain):.1f}%. " if plain else "")
        + f"{far} figures are off by over a factor of two."
    )
    if ordering := pooled_ordering(results):
        text += f" The model puts {ordering.correct_pct:.1f}% of pairs in the right order."
    if coverage := coverage_of(comparisons):
        text += (
            f" Its 90% intervals hold {coverage.held_pct:.1f}% of the figures, with a median "
            f"width of {coverage.median_width_pct:.0f}%."
        )
    return text


def errors_table(results: Sequence[Scored]) -> str:
    """Each score against its target and against interpolation, for whoever works on the model."""
    header = ["Testbed", "Figure", "Rows", "Median / 90th pct", "Target", "Interpolation", "Met"]
    rows = [
        [
            "" if index else scored.testbed.name,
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


def _main_errors(results: Sequence[Scored]) -> str:
    rows = [
        [
            "" if index else f"[{scored.testbed.name}]({PLOTS}/{scored.testbed.name}.svg)",
            each.score.name,
            str(each.error.rows),
            _found(each),
            pair(each.error.interpolation_median_pct, each.error.interpolation_p90_pct),
        ]
        for scored in results
        for index, each in enumerate(scored.outcomes)
        if each.has_target
    ]
    return table(["Testbed and plot", "Figure", "Rows", "Error", "Interpolation"], rows)


def trust_table(results: Sequence[Scored]) -> str:
    """Ordering and coverage, by testbed and in all."""

    def row(name: str, ordering: Ordering | None, coverage: Coverage | None) -> list[str]:
        return [
            name,
            f"{ordering.correct_pct:.1f}%" if ordering else "-",
            f"{coverage.held:,} of {coverage.figures:,}" if coverage else "-",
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
    for scored in results:
        for subject, finding in _missed(scored):
            yield f"{scored.testbed.name}, {subject}: {finding}. {_cause(scored, subject)}"
    least, most = COVERAGE_TARGET_PCT
    overall = coverage_of([each for scored in results for each in scored.counted])
    if overall and not least <= overall.held_pct <= most:
        yield f"The intervals hold {overall.held_pct:.1f}%, against {least}% to {most}%."


def _missed(scored: Scored) -> Iterator[tuple[str, str]]:
    """The subject of each target that a testbed misses, and what was found."""
    for each in scored.outcomes:
        if not each.met:
            yield each.score.name, f"{_found(each)} against {_target(each)}"
    ordering = ordering_of(scored.counted)
    if ordering and ordering.correct_pct < ORDERING_TARGET_PCT:
        yield ORDERING, share(ordering.correct, ordering.pairs)
    # A few figures can all be held by chance, so only too few count against one testbed.
    coverage = coverage_of(scored.counted)
    if coverage and coverage.held_pct < COVERAGE_TARGET_PCT[0]:
        yield COVERAGE, share(coverage.held, coverage.figures)


def _cause(scored: Scored, subject: str) -> str:
    return scored.testbed.misses.get(subject, "The cause is not known.")


def _exclusions(results: Sequence[Scored]) -> Iterator[str]:
    for scored in results:
        for each in scored.outcomes:
            if left := each.score.p90_without:
                rows = " and ".join(f"`{key}` {cell_text(value)}" for key, value in left.items())
                yield wrapped(
                    f"The 90th percentile of {scored.testbed.name}'s "
                    f"{each.score.name} leaves out the rows with {rows}. With them it is "
                    f"{each.error.p90_pct:.1f}."
                )


def _uncounted(results: Sequence[Scored]) -> Iterator[str]:
    medians = [
        each.error.median_pct
        for scored in results
        for each in scored.outcomes
        if not counts(each.comparisons[0])
    ]
    if medians:
        yield wrapped(
            f"Entries to idle states have median errors of up to {max(medians):.1f}%. The overall "
            "figures leave them out, because many are measured as 0 or 1 a second."
        )


def _source(testbed: Testbed) -> str:
    folder = f"../calibration/testbeds/{testbed.name}"
    rows = f" [Rows]({folder}/{CHECK})." if testbed.copyable else ""
    return wrapped(f"- [{testbed.name}]({folder}/scenario.toml): {testbed.credit}{rows}", "  ")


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


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def wrapped(text: str, indent: str = "") -> str:
    words = " ".join(text.split())
    return textwrap.fill(
        words, 100, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
