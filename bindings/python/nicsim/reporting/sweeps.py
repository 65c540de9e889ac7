"""The section for a sweep, or for a table of measurements."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from nicsim.core import keys
from nicsim.files.wording import counted, number
from nicsim.reporting import breakdown, charts, fits
from nicsim.reporting.axis import Rows
from nicsim.reporting.breakdown import Point
from nicsim.reporting.curves import Curves, spans
from nicsim.reporting.overlay import Overlay, obstacle
from nicsim.reporting.page import Notice, Section, Table, Tile, is_out_of_range
from nicsim.reporting.sheet import Sheet

_PREFERRED = (
    *("latency_us.p99", "latency_us.p50", "transactions_per_s", "delivered_pps"),
    *("loss_pct", "cpu_busy_pct", "irqs_per_s"),
)
_ROWS_LISTED = 200
_ROWS_DRAWN = 16
_DISTRIBUTIONS_DRAWN = 8


def section(sheet: Sheet, tables: Sequence[Sheet]) -> Section:
    """`tables` are measurements, which are drawn with the sweep where their settings allow."""
    kind, mark = ("Measurements", "measured") if sheet.measured else ("Sweep", "simulated")
    found = Section(f"{kind}: {sheet.name}", [mark])
    if failed := len(sheet.failures):
        text = f"{failed:,} of {counted(failed + len(sheet), 'row')} did not run, as listed below."
        found.notices.append(Notice("error", text))
    if not len(sheet):
        found.add(_failures(sheet))
        return found

    figures = _figures(sheet)
    found.answers.append(_answer(sheet))
    found.tiles = _extremes(sheet, figures[0]) if figures and len(sheet) > 1 else []
    found.warn(_warnings(sheet))
    if not sheet.measured and sheet.figures.filter(regex=r"^interval\.").empty:
        found.doubt_costs()
    overlays = []
    for table in tables:
        if reason := obstacle(sheet, table):
            text = f"{table.name} is shown apart, as {reason}. Use nicsim validate."
            found.notices.append(Notice("note", text))
        else:
            overlays.append(Overlay(sheet, table))
            figures += [k for k in _figures(table) if k in sheet.figures and k not in figures]

    curves = Curves(sheet, overlays)
    found.add(_bottlenecks(sheet), *curves.against_settings(figures), *curves.heat_maps(figures))
    for overlay in overlays:
        if pairs := _pairs(overlay):
            found.answers.append(f"Against {overlay.table.name}: {fits.summary(pairs)}")
            found.add(*fits.comparison(pairs, spans(sheet, pairs[0].figure)[2]))
    points, note = _sample(sheet, _ROWS_DRAWN)
    found.add(
        breakdown.quantiles(*_sample(sheet, _DISTRIBUTIONS_DRAWN)),
        breakdown.stages(points, note),
        breakdown.cpu_time(points, each_core=False, note=note),
        breakdown.drops(*_lossiest(sheet)),
        breakdown.drop_counters(_worst_drops(sheet)),
        _failures(sheet),
        _rows(sheet, figures),
    )
    return found


def _figures(sheet: Sheet) -> list[str]:
    """The headline figures that change, or else those that there are."""
    columns = sheet.figures
    given = [key for key in _PREFERRED if key in columns]
    if sheet.measured or not given:
        return [*given, *(k for k in columns.columns if k not in given and keys.is_measurable(k))][
            :8
        ]
    if "transactions_per_s" in given and "delivered_pps" in given:
        given.remove("delivered_pps")
    return [key for key in given if columns[key].min() < 0.99 * columns[key].max()] or given[:1]


def _answer(sheet: Sheet) -> str:
    text = counted(len(sheet), "row")
    text += f" over {', '.join(axis.key for axis in sheet.axes)}." if sheet.axes else "."
    if "loss_pct" in sheet.figures:
        lossy = int((sheet.figures["loss_pct"] > 0).sum())
        text += f" Packets are lost in {lossy:,} of them." if lossy else " None loses a packet."
    return text


def _extremes(sheet: Sheet, figure: str) -> list[Tile]:
    values = sheet.figures[figure].to_numpy()
    ends = {"Lowest": int(np.nanargmin(values)), "Highest": int(np.nanargmax(values))}
    return [
        Tile(f"{end}: {charts.title_of(figure)}", number(values[row]), sheet.label(row))
        for end, row in ends.items()
    ]


def _warnings(sheet: Sheet) -> list[str]:
    counts: Counter[str] = Counter()
    for cell, rows in sheet.texts["warnings"].value_counts(sort=False).items():
        counts.update(dict.fromkeys(filter(None, str(cell).split(" | ")), rows))
    return [f"{counted(rows, 'row')}: {text}" for text, rows in counts.most_common()]


def _bottlenecks(sheet: Sheet) -> Table:
    """Sentences that differ only in a share are one cause."""
    causes: dict[str, list[int]] = {}
    for row, text in enumerate(sheet.texts["bottleneck"]):
        causes.setdefault(re.sub(r", \d+% of the latency,|(?<=,) \d+% of it", "", text), []).append(
            row
        )
    ranked = sorted(causes.items(), key=lambda cause: -len(cause[1]))
    rows = [[f"{len(found):,}", text, sheet.label(found[0])] for text, found in ranked if text]
    return Table("What limits them", ["Rows", "Bottleneck", "First at"], rows[:_ROWS_LISTED], "><<")


def _pairs(overlay: Overlay) -> list[fits.Pair]:
    sweep, table, pairs = overlay.sweep, overlay.table, []
    matches = overlay.matches()
    for figure in sweep.figures.columns.intersection(table.figures.columns):
        columns = (sweep.figures[figure].to_numpy(), *spans(sweep, figure)[:2])
        for own, row in matches:
            if not math.isnan(measured := table.figures[figure].iat[own]):
                value, low, high = (None if math.isnan(c[row]) else float(c[row]) for c in columns)
                beyond = is_out_of_range(sweep.texts["warnings"].iat[row])
                pairs.append(
                    fits.Pair(sweep.label(row), figure, measured, value, low, high, beyond)
                )
    return pairs


def _sample(sheet: Sheet, most: int) -> tuple[list[Point], str]:
    """Every row, or some from the fastest to the slowest, with a note that says so."""
    rows, note = np.arange(len(sheet)), ""
    if len(sheet) > most:
        note = f"{most} of {len(sheet):,} rows, evenly spaced"
        if (means := sheet.figures.get("latency_us.mean")) is not None:
            rows, note = np.argsort(means.to_numpy(), kind="stable"), f"{note} by mean latency"
        rows, note = rows[np.linspace(0, len(rows) - 1, most).round().astype(int)], f"{note}."
    return _points(sheet, rows, note)


def _lossiest(sheet: Sheet) -> tuple[list[Point], str]:
    totals = sheet.figures.filter(regex=r"^drops\.").sum(axis="columns").to_numpy()
    lossy = np.count_nonzero(totals)
    rows = np.argsort(-totals, kind="stable")[: min(lossy, _ROWS_DRAWN)]
    return _points(sheet, rows, f"{len(rows)} of the {lossy:,} rows with drops, the worst first.")


def _points(sheet: Sheet, rows: Rows, note: str) -> tuple[list[Point], str]:
    names, legend = sheet.names(rows.tolist())
    return list(map(Point, names, map(sheet.row, rows.tolist()))), f"{note} {legend}"


def _worst_drops(sheet: Sheet) -> list[Point]:
    """For each place, the row that loses most there."""
    places = sheet.figures.filter(regex=r"^drops\.")
    rows = {int(np.nanargmax(places[key])) for key in places if places[key].max() > 0}
    return [Point(sheet.label(row), sheet.row(row)) for row in sorted(rows)]


def _listed(size: int) -> str:
    return f"The first {_ROWS_LISTED} of {size:,}." if size > _ROWS_LISTED else ""


def _failures(sheet: Sheet) -> Table:
    header = list(sheet.failures.columns)
    rows = sheet.failures.head(_ROWS_LISTED).to_numpy().tolist()
    note = _listed(len(sheet.failures))
    return Table("Rows that did not run", header, rows, "<" * len(header), note)


def _rows(sheet: Sheet, figures: Sequence[str]) -> Table:
    rows = []
    for row in range(min(len(sheet), _ROWS_LISTED)):
        values = sheet.row(row)
        settings = (axis.levels[axis.codes[row]] for axis in sheet.axes)
        rows.append([*settings, *(number(values.get(key)) for key in figures)])
    header = [*(axis.key for axis in sheet.axes), *map(charts.title_of, figures)]
    align = "<" * len(sheet.axes) + ">" * len(figures)
    return Table("Rows", header, rows, align, _listed(len(sheet)), folded=True)
