"""The figures of one interval of a run."""

from typing import Any

from nicsim._core import Sample as NativeSample
from nicsim.core.figures import Result


class Sample(Result):
    """Works out only the figures that are asked for, since a controller reads few of many."""

    __slots__ = ("_native",)

    def __init__(self, native: NativeSample) -> None:
        self._native = native
        self._settings = self._records = self._series = None

    def __getattr__(self, name: str) -> Any:
        if name != "_figures":
            raise AttributeError(f"a sample has no attribute {name!r}; write sample[{name!r}]")
        self._figures = self._native.figures()
        return self._figures

    def __getitem__(self, key: str) -> Any:
        if (value := self._native.get(key)) is not ...:
            return value
        return super().__getitem__(key)

    def __reduce__(self) -> tuple[type[Result], tuple[dict[str, Any]]]:
        return Result, (self._figures,)
