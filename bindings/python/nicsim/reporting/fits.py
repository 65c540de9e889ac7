"""Predicted against measured."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import median
from typing import Any, NamedTuple

from nicsim.files.wording import counted, fitted_text, number, percent, settings_text
from nicsim.reporting import charts
from nicsim.reporting.figures import amount, name_of, title_of
from nicsim.reporting.page import Chart, Key, Section, Table, Tile, is_out_of_range
from nicsim.reporting.sources import Document

_POINTS_DRAWN = 2000
_FIGURES_DRAWN = 12


class Pair(NamedTuple):
    """One figure of one row, both ways."""

    row: str
    figure: str
    measured: float
    predicted: float | None
    error_pct: float | None
    low: float | None
    high: float | None
    out_of_range: bool
    notes: str = ""


def section(document: Document) -> Section:
    """A validation, or a calibration with the errors on its own rows."""
    content = document.content
    fitted = content.get("parameters")
    title = f"{'Calibration' if fitted else 'Validation'}: {document.name}"
    found = Section(title, ["simulated", "measured"])
    warnings = content["warnings"]
    beyond = {row for text, rows in warnings.items() if is_out_of_range(text) for row in rows}
    pairs = [
        Pair(
            settings_text(row["settings"]) or row["source"],
            row["figure"],
            row["measured"],
            row.get("predicted"),
            row["error_pct"],
            row.get("low"),
            row.get("high"),
            row["source"] in beyond,
            row.get("notes") or "",
        )
        for row in content["rows"]
    ]
    found.answers += [summary(pairs), _worst(pairs), _baseline(content["figures"])]
    if fitted:
        fixed = sum(each["verdict"] == "determined" for each in fitted)
        found.answers.append(
            f"The data decide {fixed} of {counted(len(fitted), 'parameter')} on their own. "
            "The errors are on the fit's own rows, so validate it on others."
        )
    found.warn_of_rows({text: len(rows) for text, rows in warnings.items()})
    for figure, error in content["figures"].items():
        plain = error.get("interpolation_median_pct")
        note = f"worst {percent(error['max_pct'])}"
        note += "" if plain is None else f"; interpolation's median {percent(plain)}"
        name = f"Median error in {name_of(figure)}"
        found.tiles.append(Tile(name, percent(error["median_pct"]), note))
    if coverage := content.get("coverage"):
        held = f"{number(coverage.get('held'))} of {number(coverage.get('figures'))}"
        width = f"median width {percent(coverage.get('median_width_pct'))}"
        found.tiles.append(Tile("Within their 90% interval", held, width))
    found.add(*comparison(pairs, "Bars are 90% intervals."), _parameters(fitted or []))
    return found


def summary(pairs: Sequence[Pair]) -> str:
    errors = [abs(error) for pair in pairs if (error := pair.error_pct) is not None]
    if not errors:
        return "No measurement is above zero, so there is no relative error."
    return (
        f"Over {counted(len(errors), 'measured figure')}, the median error is "
        f"{percent(median(errors))} and the worst is {percent(max(errors))}."
    )


def _worst(pairs: Sequence[Pair]) -> str:
    if not pairs:
        return ""
    pair = max(pairs, key=lambda pair: abs(pair.error_pct or 0))
    return (
        f"The worst is the {name_of(pair.figure)} at {pair.row}: "
        f"{amount(pair.figure, pair.predicted)} predicted, and {number(pair.measured)} measured."
    )


def _baseline(errors: Mapping[str, Mapping[str, Any]]) -> str:
    """Whether the model earns its keep."""
    plain = {
        k: v for k, e in errors.items() if (v := e.get("interpolation_median_pct")) is not None
    }
    lost = [name_of(key) for key, error in plain.items() if error < errors[key]["median_pct"]]
    if lost:
        return f"Interpolating between the fit's rows does better on {', '.join(lost)}."
    return "Interpolating between the fit's rows does no better." if plain else ""


def comparison(pairs: Sequence[Pair], bars_note: str) -> list[Chart | Table]:
    """A chart for each figure, and the pairs from the worst down."""
    ranked = sorted(pairs, key=lambda pair: -abs(pair.error_pct or 0))
    figures = list(dict.fromkeys(pair.figure for pair in pairs))[:_FIGURES_DRAWN]
    drawn = [_parity([p for p in ranked if p.figure == figure], bars_note) for figure in figures]
    rows = [
        [
            pair.row + (" (out of range)" if pair.out_of_range else ""),
            title_of(pair.figure),
            number(pair.measured),
            number(pair.predicted),
            percent(pair.error_pct, signed=True),
            pair.notes,
        ]
        for pair in ranked
    ]
    header = ["Row", "Figure", "Measured", "Predicted", "Error", "Notes"]
    width = len(header) - (not any(pair.notes for pair in pairs))
    table = Table(
        "Rows, the worst first", header[:width], [r[:width] for r in rows], "<<>>><"[:width]
    )
    return [*drawn, table]


def _parity(ranked: Sequence[Pair], bars_note: str) -> Chart:
    step = -(-len(ranked) // _POINTS_DRAWN)
    pairs = ranked[::step]
    rows, figures, measured, predicted, _, low, high, beyond, _ = zip(*pairs, strict=True)
    values = [value for value in (*measured, *predicted) if value is not None]
    ends = [min(values) * 0.9, max(values) * 1.1]
    hover = [
        f"{row}: measured {number(real)}, predicted {number(guess)}"
        for row, real, guess in zip(rows, measured, predicted, strict=True)
    ]
    within = ([end * 0.9 for end in ends], [end * 1.1 for end in ends])
    equal = charts.Series(Key("", "#7b8794", "dash"), ends, ends, [], *within)
    key = Key("", charts.colour(0))
    points = charts.Series(key, measured, predicted, hover, low, high, beyond, joined=False)
    note = "On the line the two are equal, and in the grey they are within 10%."
    note += f" {bars_note}" if any(high) else ""
    note += " Hollow points are out of the calibrated range." if any(beyond) else ""
    note += f" One row in {step} is drawn." if step > 1 else ""
    x, y = (
        charts.scale(name, ends) | {"rangemode": "normal"} for name in ("measured", "predicted")
    )
    title = f"Predicted against measured: {title_of(figures[0])}"
    chart = charts.plot(title, [equal, points], x, y, note)
    chart.data[-2] |= {"mode": "lines", "hoverinfo": "skip"}
    return replace(chart, height=380)


def _parameters(parameters: Sequence[Mapping[str, Any]]) -> Table:
    origins = {"determined": "fitted", "undetermined": "assumed: the data leave it to the prior"}
    rows = [
        [
            each["name"],
            fitted_text(each.get("prior")),
            fitted_text(each.get("value")),
            origins.get(each["verdict"], f"fitted {each['verdict']} with others"),
        ]
        for each in parameters
    ]
    return Table("Parameters", ["Key", "Prior", "Value", "Origin"], rows, "<<<<")
