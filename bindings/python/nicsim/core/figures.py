"""What a run measured."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, KeysView, Mapping
from typing import TYPE_CHECKING, Any

from nicsim._core import InputError
from nicsim.files import formats
from nicsim.files.wording import suggestion

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure

    from nicsim.core.arrays import Records


class _UnknownFigureError(KeyError):
    """Its argument is the key, as in any KeyError."""

    hint = ""

    def __str__(self) -> str:
        return f"this result has no figure {self.args[0]!r}{self.hint}"


class Result:
    """The figures of one run, under dotted keys such as `latency_us.p50`."""

    __slots__ = ("_figures", "_records", "_series", "_settings")

    def __init__(self, figures: Mapping[str, Any], records: Records | None = None) -> None:
        self._settings: Callable[[], list[str]] | list[str] | None = None
        self._figures = dict(figures)
        self._records = records
        self._series: pd.DataFrame | None = None

    @property
    def records(self) -> Records:
        """Columns, as `pandas.DataFrame` takes them, with a row for each message that ended."""
        if self._records is None:
            raise InputError("this run kept no records; give nicsim.run records=True")
        return self._records

    @property
    def series(self) -> pd.DataFrame:
        """A row for each interval from time zero: `time_s` at its end, and then its figures."""
        # A result that an earlier release pickled lacks the attribute.
        series: pd.DataFrame | None = getattr(self, "_series", None)
        if series is None:
            raise InputError('this run kept no series; give nicsim.run every="1ms"')
        return series

    def plot(self, *figures: str) -> Figure:
        """A Plotly figure: the series, or those figures of it, or else the run's breakdown."""
        from nicsim.reporting import notebook

        timed = figures or getattr(self, "_series", None) is not None
        return notebook.over_time(self.series, figures) if timed else notebook.breakdown_of(self)

    def _repr_html_(self) -> str:
        from nicsim.reporting import notebook

        return notebook.summary(self)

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
        if callable(self._settings):
            self._settings = self._settings()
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
