"""One run, and what it measured."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Iterator, KeysView, Mapping
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, TypeAlias

from nicsim._core import InputError
from nicsim._core import run as run_native
from nicsim.core import intervals
from nicsim.core.arguments import texts
from nicsim.core.scenario import PathOrName, Scenario, as_scenario
from nicsim.core.settings import changed_settings
from nicsim.core.trust import workload_warnings
from nicsim.files import formats
from nicsim.files.wording import suggestion

if TYPE_CHECKING:
    from nicsim.core.arrays import Records

TRACE_EVENTS = 500_000

Progress: TypeAlias = Callable[[float, float], object]
"""Called on the caller's thread with the work done and the work in all."""


class _UnknownFigureError(KeyError):
    """Its argument is the key, as in any KeyError."""

    hint = ""

    def __str__(self) -> str:
        return f"this result has no figure {self.args[0]!r}{self.hint}"


class Result:
    """The figures of one run, under dotted keys such as `latency_us.p50`."""

    __slots__ = ("_figures", "_records", "_settings")

    def __init__(self, figures: Mapping[str, Any], records: Records | None = None) -> None:
        self._settings: Scenario | list[str] | None = None
        self._figures = dict(figures)
        self._records = records

    @property
    def records(self) -> Records:
        """Columns, as `pandas.DataFrame` takes them, with a row for each message that ended."""
        if self._records is None:
            raise InputError("this run kept no records; give nicsim.run records=True")
        return self._records

    def flat(self) -> dict[str, Any]:
        """Every figure under its dotted key, in a stable order."""
        return {key: [*v] if isinstance(v, list) else v for key, v in self._figures.items()}

    def to_dict(self) -> dict[str, Any]:
        """The figures nested at the dots, as `--json` prints them."""
        root: dict[str, Any] = {}
        for key, value in self.flat().items():
            *parents, leaf = key.split(".")
            node = root
            for part in parents:
                node = node.setdefault(part, {})
            node[leaf] = value
        nested = {key: _with_lists(node) for key, node in root.items()}
        nested.setdefault("streams", {})
        if self._settings is not None:
            nested["settings"] = [*self._listed_settings()]
        return {formats.KEY: formats.RESULT} | nested

    def _listed_settings(self) -> list[str]:
        """Worked out when first asked for, since a search never asks."""
        if isinstance(self._settings, Scenario):
            self._settings = changed_settings(self._settings)
        return self._settings or []

    def __getstate__(self) -> object:
        self._listed_settings()  # The scenario may hold a class that pickle cannot find.
        return super().__getstate__()

    def __getitem__(self, key: str) -> Any:
        """One figure, or a group of them such as `latency_us`."""
        if key in self._figures:
            return copy.copy(self._figures[key])
        node: Any = self.to_dict()
        try:
            for part in key.split("."):
                node = node[int(part)] if isinstance(node, list) else node[part]
        except (LookupError, TypeError, ValueError):
            error = _UnknownFigureError(key)
            error.hint = self._hint(key)
            raise error from None
        return node

    def _hint(self, key: str) -> str:
        if key.startswith("interval") and "interval" not in self:
            return "; give nicsim.run interval=True"
        groups = [name.partition(".")[0] for name in self._figures]
        return suggestion(key, [*groups, *self._figures]) or "; keys() lists those that it has"

    def keys(self) -> KeysView[str]:
        """The dotted keys, so that `dict(result)` equals `result.flat()`."""
        return self._figures.keys()

    def __iter__(self) -> Iterator[str]:
        return iter(self._figures)

    def __contains__(self, key: str) -> bool:
        return key in self._figures or any(name.startswith(f"{key}.") for name in self._figures)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Result) and self._figures == other._figures

    def __repr__(self) -> str:
        return f"Result({self._figures!r})"


def _with_lists(node: Any) -> Any:
    """Turn each table whose keys are all digits into a list."""
    if not isinstance(node, dict):
        return node
    if all(key.isdecimal() for key in node):
        return [_with_lists(node[key]) for key in sorted(node, key=int)]
    return {key: _with_lists(child) for key, child in node.items()}


def run(
    scenario: Scenario | PathOrName,
    *,
    plain: bool = False,
    interval: bool | str | Iterable[str] = False,
    progress: Progress | None = None,
    records: bool = False,
    trace: PathOrName | None = None,
    trace_window: str | None = None,
    trace_events: int = TRACE_EVENTS,
) -> Result:
    """Simulate a scenario. Other Python threads go on meanwhile, and Ctrl-C stops it.

    `plain` skips nothing, and gives the same result more slowly. `progress` is called with the
    runs done and the runs in all, up to 20 times a second and at the end; an exception from it
    stops the run.

    `interval` adds `interval.FIGURE.low` and `.high` for the headline figures, or for those that
    it lists. That takes a run for each fit of the profile's ensemble.

    `records` keeps `Result.records`. `trace` is a file for a timeline that Perfetto opens. That
    covers `trace_window`, such as `"10ms..12ms"`, or else the measured time, and ends early with
    a warning once it has `trace_events`.
    """
    scenario = as_scenario(scenario)
    scenarios = [scenario, *(intervals.members(scenario) if interval else ())]

    keep_gil = any(each.calls_python for each in scenario._attachments)

    def simulate(
        index: int, sink: tuple[object, ...] | None = None, keep_records: bool = False
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        report = (lambda share: progress(index + share, len(scenarios))) if progress else None
        return run_native(scenarios[index]._native, plain, report, keep_gil, sink, keep_records)

    if trace is None and (trace_window is not None or trace_events != TRACE_EVENTS):
        raise InputError("trace: a window or a limit on events needs a file to trace to")
    if trace is not None:
        from nicsim.core.tracing import tracing
    with (
        nullcontext()
        if trace is None
        else tracing(scenario, trace, trace_window, trace_events) as sink
    ):
        figures, columns = simulate(0, sink, records)
    others = [simulate(index)[0] for index in range(1, len(scenarios))]
    figures["warnings"] += intervals.range_warnings(scenario) + workload_warnings(scenario)
    if interval:
        wanted = texts(interval) if isinstance(interval, Iterable) else []
        figures = intervals.with_intervals(scenario, figures, others, wanted)
    result = Result(figures)
    result._settings = scenario
    if records:
        from nicsim.core.arrays import to_records

        result._records = to_records(columns)
    return result
