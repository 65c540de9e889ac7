"""Which points a sweep runs: a grid, a Sobol sample or a table's rows."""

import itertools
import math
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from nicsim._core import InputError
from nicsim.core.scenario import Scenario
from nicsim.sweeping.ranges import MAX_VALUES, Span, expand
from nicsim.tables.reader import TableLike, plain_value, read_table

Axes: TypeAlias = Mapping[str, Iterable[object]]
"""The values of each key: a list, in which any item may be a range, or one range."""

MAX_POINTS = 10_000_000
_SAMPLES_AT_ONCE = 1024


@dataclass(frozen=True, slots=True)
class Point:
    """The settings of one run, and where they came from, for messages."""

    settings: dict[str, Any]
    source: str


@dataclass(frozen=True)
class Plan:
    """The points of a sweep. A grid and a sample make them only as they are needed."""

    varied: list[str]
    size: int
    points: Iterator[Point]


def plan_grid(scenario: Scenario, axes: Axes) -> Plan:
    """Crosses the axes. The last one changes fastest."""
    lists: dict[str, list[Any]] = {}
    for key, axis in _expanded(scenario, axes).items():
        if isinstance(axis, Span):
            raise InputError(
                f"sweep: the range of {key} needs :step=X or :n=N, unless it is sampled by --sobol"
            )
        lists[key] = axis
    size = math.prod(map(len, lists.values()))
    return _plan(scenario, list(lists), size, itertools.product(*lists.values()))


def plan_sobol(scenario: Scenario, axes: Axes, size: int) -> Plan:
    """Spreads points evenly over all axes at once. A larger sample starts with the smaller one."""
    from scipy.stats import qmc

    expanded = _expanded(scenario, axes)
    if not expanded or size < 1:
        raise InputError("sweep: a Sobol sample needs at least one point and one key to vary")
    sequence = qmc.Sobol(len(expanded), seed=seed_of(scenario))

    def draw() -> Iterator[list[Any]]:
        while True:
            with warnings.catch_warnings():
                # SciPy warns unless the total is a power of two, though any prefix is usable.
                warnings.simplefilter("ignore", UserWarning)
                block = sequence.random(_SAMPLES_AT_ONCE).tolist()
            for shares in block:
                yield [
                    axis.at(share) if isinstance(axis, Span) else axis[int(share * len(axis))]
                    for axis, share in zip(expanded.values(), shares, strict=True)
                ]

    return _plan(scenario, list(expanded), size, draw())


def plan_rows(scenario: Scenario, points: TableLike) -> Plan:
    """Takes a point from each row of a table, whatever results the row already holds."""
    table = read_table(points, scenario)
    rows = (Point(row.settings, row.source) for row in table.rows)
    return Plan(table.varied, len(table.rows), rows)


def seed_of(scenario: Scenario) -> int:
    """The seed as a number, however it was written."""
    seed = scenario.value("seed")
    return seed if isinstance(seed, int) else int(scenario.quantity("seed").number or 0)


def _plan(scenario: Scenario, keys: list[str], size: int, rows: Iterable[Iterable[Any]]) -> Plan:
    if size > MAX_POINTS:
        raise InputError(f"sweep: {size:,} points are more than the limit of {MAX_POINTS:,}")
    source = f"{scenario.source} [sweep]"
    points = (
        Point({key: v for key, v in zip(keys, row, strict=True) if v is not None}, source)
        for row in itertools.islice(rows, size)
    )
    return Plan(keys, size, points)


def _expanded(scenario: Scenario, axes: Axes) -> dict[str, list[Any] | Span]:
    found: dict[str, list[Any] | Span] = {}
    room = MAX_VALUES
    for name, axis in axes.items():
        key = scenario.canonical_key(name)
        if key in found:
            raise InputError(f"sweep: {key} is given twice")
        if isinstance(axis, str):
            axis = [axis] if ".." in axis else []
        items = list(itertools.islice(axis, room + 1)) if isinstance(axis, Iterable) else []
        parts: list[list[Any] | Span] = []
        for item in items:
            if room < len(items) - len(parts):
                raise InputError(
                    f"sweep: {key}: the axes have more than the limit of {MAX_VALUES:,} values"
                )
            parts.append(part := expand(scenario, key, plain_value(item), room))
            room -= len(part) if isinstance(part, list) else 1
        if not parts:
            raise InputError(f"sweep: {key} needs a list of at least one value, or a range")
        lists = [part for part in parts if isinstance(part, list)]
        if len(lists) < len(parts) > 1:
            raise InputError(f"sweep: {key} has a range without steps beside other values")
        found[key] = [value for part in lists for value in part] if lists else parts[0]
    return found
