"""Prints what a calibration or a validation found."""

from collections.abc import Sequence

from nicsim.cli.display import Page, stacked
from nicsim.files.wording import cell_text, counted, fitted_text, number, percent, settings_text
from nicsim_calibration import Calibration, Comparison, Fitted, Validation

# Up to this many comparisons, the eye finds the worst without a list of them.
_SHORT_TABLE = 12


def print_calibration(page: Page, calibration: Calibration) -> None:
    """The fitted values against their priors, then the errors on the fit rows."""
    if calibration.misfit:
        page.heading("Do not trust this profile yet")
        page.text(calibration.misfit)
    page.heading("Fitted values")
    page.table(
        ["parameter", "prior", "fitted", "factor", "within", "by the data"],
        _parameter_rows(calibration.parameters),
        "<<<>><",
    )
    page.text(
        f"The data fix {calibration.directions} of {counted(calibration.unknowns, 'direction')}"
        + ("; the priors hold the rest" if calibration.directions < calibration.unknowns else "")
        + f". The search took {counted(calibration.evaluations, 'evaluation')}."
    )
    print_validation(page, calibration.validation, "Fit rows")
    heading = "Outliers: these disagree with the rest, and had little say in the fit"
    _print_places(page, heading, calibration.outliers)
    page.block(
        "Error to expect on other rows, nine times in ten",
        ["figure", "with exact\nparameters", "with a row\nleft out"],
        [[figure, *map(percent, error)] for figure, error in calibration.errors.items()],
        "<>>",
    )
    if advice := calibration.suggestion:
        page.heading("The measurement that would help most next")
        page.text(settings_text(advice.settings, " "))
        page.text(
            f"There, acceptable fits put {advice.figure} anywhere from {number(advice.low)} to "
            f"{number(advice.high)}."
        )


def _parameter_rows(parameters: Sequence[Fitted]) -> list[list[str]]:
    """A tied group has one factor, so its first key stands for it."""
    groups: dict[str, list[Fitted]] = {}
    for each in parameters:
        groups.setdefault(each.tie or each.name, []).append(each)
    return [
        [
            first.name + (f" and {len(rest)} more" if rest else ""),
            fitted_text(first.prior),
            fitted_text(first.value),
            f"{first.factor:.2f}",
            f"x{first.within:.2f}",
            _finding(first),
        ]
        for first, *rest in groups.values()
    ]


def print_validation(
    page: Page, validation: Validation, heading: str = "Predicted beside measured"
) -> None:
    """Every comparison, the worst of them, and the errors by figure."""
    page.heading(heading)
    _print_comparisons(page, validation)
    if len(validation.comparisons) > _SHORT_TABLE:
        _print_places(page, "Worst rows", validation.worst)

    figures = validation.figures
    header = ["figure", "rows", "median", "90th pct", "worst"]
    if any(error.interpolation_median_pct is not None for error in figures.values()):
        header += ["interpolation\nmedian", "interpolation\n90th pct"]
    rows = [
        [
            figure,
            number(error.rows),
            *map(percent, (error.median_pct, error.p90_pct, error.max_pct)),
            *map(percent, (error.interpolation_median_pct, error.interpolation_p90_pct)),
        ][: len(header)]
        for figure, error in figures.items()
    ]
    page.block("Error, |predicted / measured - 1|", header, rows, "<" + ">" * (len(header) - 1))
    if ordering := validation.ordering:
        page.gap()
        page.text(
            f"The model orders {ordering.correct:,} of {counted(ordering.pairs, 'pair')} correctly "
            f"({percent(ordering.correct_pct)}), where two rows differ by over 10%."
        )
    _print_coverage(page, validation)


def _print_coverage(page: Page, validation: Validation) -> None:
    parts = {figure: error.coverage for figure, error in validation.figures.items()}
    if len(parts) > 1:
        parts["all"] = validation.coverage
    rows = [
        [
            name,
            f"{each.held:,} of {each.figures:,}",
            percent(each.held_pct),
            percent(each.median_width_pct),
        ]
        for name, each in parts.items()
        if each
    ]
    page.block("90% intervals", ["figure", "held", "coverage", "median width"], rows, "<>>>")


def _print_comparisons(page: Page, validation: Validation) -> None:
    comparisons = validation.comparisons
    varied = [key for key in validation.varied if any(key in c.settings for c in comparisons)]
    several = len(validation.figures) > 1
    ends = ["low", "high"] if validation.coverage else []
    notes = _notes_heading(comparisons)
    rows, previous = [], None
    for each in comparisons:
        # A row's settings and notes are printed once, with the first of its figures.
        settings, remark = (each.settings, each.notes) if each.source != previous else ({}, "")
        previous = each.source
        rows.append(
            [
                *(cell_text(settings.get(key)) for key in varied),
                *([each.figure] if several else []),
                *_outcome(each),
                *(number(getattr(each, end)) for end in ends),
                *(remark for _ in notes),
            ]
        )
    labels = [*map(stacked, varied), *(["figure"] if several else [])]
    numbers = ["measured", "predicted", "error", *ends]
    alignment = "<" * len(labels) + ">" * len(numbers) + "<" * len(notes)
    page.table([*labels, *numbers, *notes], rows, alignment)


def _print_places(page: Page, heading: str, comparisons: Sequence[Comparison]) -> None:
    notes = _notes_heading(comparisons)
    page.block(
        heading,
        ["row", "figure", "measured", "predicted", "error", *notes],
        [[c.source, c.figure, *_outcome(c), *(c.notes for _ in notes)] for c in comparisons],
        "<<>>>" + "<" * len(notes),
    )


def _notes_heading(comparisons: Sequence[Comparison]) -> list[str]:
    return ["notes"] if any(each.notes for each in comparisons) else []


def _outcome(comparison: Comparison) -> list[str]:
    error = percent(comparison.error_pct, signed=True)
    return [number(comparison.measured), number(comparison.predicted), error]


def _finding(parameter: Fitted) -> str:
    text = str(parameter.verdict)
    if parameter.partners:
        text += f" with {', '.join(parameter.partners)}"
    if parameter.tie:
        text += f", as '{parameter.tie}'"
    return text + (", at its limit" if parameter.at_limit else "")
