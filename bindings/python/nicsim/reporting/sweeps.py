"""The section for a sweep, or for a table of measurements."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from nicsim.core import keys
from nicsim.files.wording import counted, number
from nicsim.reporting import breakdown, fits
from nicsim.reporting.axis import Axis, Rows
from nicsim.reporting.breakdown import Point
from nicsim.reporting.curves import Curves, spans
from nicsim.reporting.heat_maps import heat_maps
from nicsim.reporting.overlay import Overlay, obstacle
from nicsim.reporting.page import Notice, Ranked, Section, Table, Tile, is_out_of_range
from nicsim.reporting.sheet import Sheet
from nicsim.reporting.sweep_answer import SweepAnswer
from nicsim.tuning.figures import BUSIEST, CPU, GROWTH, LOSS, RATE, TAIL

_PREFERRED = (
    *(TAIL, "latency_us.p50", "transactions_per_s", RATE),
    *(LOSS, GROWTH, CPU, BUSIEST, "irqs_per_s"),
)
_LEVELS_LISTED = 40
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
        found.answers.append(f"No row ran. The first error: {sheet.failures.iloc[0, -1]!s}")
        found.add(_failures(sheet))
        return found

    figures = _figures(sheet)
    answer = SweepAnswer(sheet, figures[0]) if figures else None
    found.answers += answer.sentences() if answer else []
    over = f" over {', '.join(axis.key for axis in sheet.axes)}" if sheet.axes else ""
    found.answers.append(f"The table has {counted(len(sheet), 'row')}{over}.")
    found.tiles = _extremes(sheet, figures) if len(sheet) > 1 else []
    found.warn_of_rows(_warnings(sheet))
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

    found.add(answer.by_load() if answer else None)
    found.add(*Curves(sheet, overlays).against_settings(figures), *heat_maps(sheet, figures))
    for overlay in overlays:
        if pairs := _pairs(overlay):
            found.answers.append(f"Against {overlay.table.name}: {fits.summary(pairs)}")
            found.add(*fits.comparison(pairs, spans(sheet, pairs[0].figure)[2]))
    found.add(
        _rows(sheet, figures),
        _failures(sheet),
        _bottlenecks(sheet),
        breakdown.quantiles(*_sample(sheet, _DISTRIBUTIONS_DRAWN)),
        breakdown.stages(*_sample(sheet, _ROWS_DRAWN)),
        breakdown.cpu_time(*_sample(sheet, _DISTRIBUTIONS_DRAWN)),
        breakdown.drops(*_lossiest(sheet)),
        breakdown.drop_counters(_worst_drops(sheet)),
    )
    return found


def _figures(sheet: Sheet) -> list[str]:
    """The headline figures that change, or else those that there are."""
    columns = sheet.figures
    given = [key for key in _PREFERRED if key in columns]
    if sheet.measured or not given:
        others = [k for k in columns.columns if k not in given and keys.is_measurable(k)]
        return [*given, *others][:8]
    if (
        RATE in given
        and "transactions_per_s" in given
        and columns["transactions_per_s"].notna().all()
    ):
        given.remove(RATE)
    return [key for key in given if columns[key].min() < 0.99 * columns[key].max()] or given[:1]


def _extremes(sheet: Sheet, figures: Sequence[str]) -> list[Tile]:
    """Over all rows, whatever they lose."""
    ends = [(key, end) for key in figures[:1] for end in ("Lowest", "Highest")]
    ends += [(k, "Highest") for k in (LOSS, CPU, BUSIEST) if k in figures[1:]]
    tiles = []
    for key, end in ends:
        values = sheet.figures[key]
        row = int(np.nanargmin(values) if end == "Lowest" else np.nanargmax(values))
        name = f"{end}: {sheet.title(key)}"
        tiles.append(Tile(name, number(values.iat[row]), sheet.label(row)))
    return tiles


def _warnings(sheet: Sheet) -> Counter[str]:
    counts: Counter[str] = Counter()
    for cell, rows in sheet.texts["warnings"].value_counts(sort=False).items():
        counts.update(dict.fromkeys(filter(None, str(cell).split(" | ")), rows))
    return counts


def _bottlenecks(sheet: Sheet) -> Table:
    """Sentences that differ only in their shares and amounts are one cause."""
    texts = sheet.texts["bottleneck"]
    causes = texts[texts != ""].str.replace(r"(?<!CPU )\b\d[\d.,]*", "", regex=True)
    found = sorted(causes.groupby(causes, sort=False).groups.values(), key=len, reverse=True)
    rows = [[f"{len(each):,}", sheet.label(each[0]), texts[each[0]]] for each in found]
    return Table("What limits them", ["Rows", "The first", "Its bottleneck"], rows, "><<")


def _pairs(overlay: Overlay) -> list[fits.Pair]:
    sweep, table, pairs = overlay.sweep, overlay.table, []
    matches = overlay.matches()
    for figure in sweep.figures.columns.intersection(table.figures.columns):
        columns = (sweep.figures[figure].to_numpy(), *spans(sweep, figure)[:2])
        for own, row in matches:
            if not math.isnan(measured := table.figures[figure].iat[own]):
                value, low, high = (None if math.isnan(c[row]) else float(c[row]) for c in columns)
                beyond = is_out_of_range(sweep.texts["warnings"].iat[row])
                error = 100 * ((value or 0) / measured - 1) if measured else None
                label, notes = sweep.label(row), table.notes[own]
                pairs.append(
                    fits.Pair(label, figure, measured, value, error, low, high, beyond, notes)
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


def _failures(sheet: Sheet) -> Table:
    header, rows = list(sheet.failures.columns), sheet.failures.to_numpy().tolist()
    return Table("Rows that did not run", header, rows, "<" * len(header))


def _rows(sheet: Sheet, figures: Sequence[str]) -> Table:
    """Every row. A loss of zero is worth its column here, though not a chart."""
    shown = [*figures, *(k for k in (RATE, LOSS, CPU) if k in sheet.figures and k not in figures)]
    columns = [_setting(axis) for axis in sheet.axes]
    for key in shown:
        columns.append((sheet.title(key), ">", [*map(number, sheet.figures[key].tolist())]))
    if any(sheet.notes):
        columns.append(("Notes", "<", sheet.notes))
    header, sides, cells_by_column = zip(*columns, strict=True) if columns else ((), (), ())
    return Table("Rows", header, list(zip(*cells_by_column, strict=True)), "".join(sides))


def _setting(axis: Axis) -> tuple[str, str, Sequence[str | Ranked]]:
    """A few levels are filtered from a list. Many are plain numbers, to filter by a bound."""
    if axis.numbers is not None and len(axis.levels) > _LEVELS_LISTED:
        return axis.title, ">", [f"{each:,.12g}" for each in axis.numbers[axis.codes].tolist()]
    cells = axis.cells
    return axis.key, "<", [cells[code] for code in axis.codes]
