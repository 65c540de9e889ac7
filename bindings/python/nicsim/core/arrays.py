"""NumPy's arrays in and out: arrivals for a stream, and a record of each message."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nicsim._core import InputError
from nicsim._core import Scenario as NativeScenario

Records: TypeAlias = dict[str, NDArray[Any]]

_PS_PER_US = 1e6
_LATEST_US = 30 * 86_400e6


@dataclass(eq=False)
class Arrivals:
    """One stream's messages as a scenario carries them. A column that was not given is empty."""

    times_ps: NDArray[np.int64]
    payloads: NDArray[np.int32]
    flows: NDArray[np.int32]
    stream: str
    calls_python: bool = False

    @classmethod
    def checked(
        cls, times_us: ArrayLike, payloads: ArrayLike | None, flows: ArrayLike | None, stream: str
    ) -> Arrivals:
        """Refuses what would not survive the conversion. The model checks the rest."""
        times = _column("times_us", times_us)
        _require("times_us", times, (times >= 0) & (times <= _LATEST_US), "0 to 30 days")
        times_ps = np.rint(times * _PS_PER_US).astype(np.int64)
        return cls(times_ps, _whole("payloads", payloads), _whole("flows", flows), stream)

    def attach(self, native: NativeScenario) -> NativeScenario:
        """Sets the stream's pattern too."""
        return native.with_arrivals(self.times_ps, self.payloads, self.flows, self.stream)

    def digest(self) -> str:
        """Covers every number."""
        columns = (self.times_ps, self.payloads, self.flows)
        hashed = hashlib.sha256(repr((self.stream, [column.size for column in columns])).encode())
        for column in columns:
            hashed.update(column.data)
        return hashed.hexdigest()


def _column(name: str, values: ArrayLike) -> NDArray[np.float64]:
    try:
        array = np.asarray(values)
    except (TypeError, ValueError) as error:
        raise InputError(f"with_arrivals: {name}: not an array of numbers: {error}") from None
    if array.ndim != 1 or not array.size:
        raise InputError(
            f"with_arrivals: {name}: needs one number for each message, and has shape {array.shape}"
        )
    if array.dtype.kind not in "iuf":
        raise InputError(f"with_arrivals: {name}: needs plain numbers, and has {array.dtype}")
    if np.ma.is_masked(values):
        raise InputError(f"with_arrivals: {name}: some values are masked")
    return array.astype(np.float64)


def _whole(name: str, values: ArrayLike | None) -> NDArray[np.int32]:
    if values is None:
        return np.empty(0, np.int32)
    array = _column(name, values)
    fits = (array == np.floor(array)) & (np.abs(array) < 2**31)
    _require(name, array, fits, "whole numbers below 2^31")
    return array.astype(np.int32)


def _require(name: str, array: NDArray[np.float64], valid: NDArray[np.bool_], allowed: str) -> None:
    if not valid.all():
        index = int(valid.argmin())
        raise InputError(
            f"with_arrivals: {name}[{index}]: {array[index]:g} is not valid. Allowed: {allowed}."
        )


def to_records(columns: dict[str, Any]) -> Records:
    """Sorts the native module's columns, and gives them names and units. Uses them up."""
    order = np.lexsort((columns["sequence"], columns["stream"]))
    start, end, place = (columns.pop(name)[order] for name in ("start", "end", "dropped_at"))

    def if_delivered_us(ps: NDArray[np.int64]) -> NDArray[np.float64]:
        return np.where(place < 0, ps / _PS_PER_US, np.nan)

    records = {
        "stream": np.array(columns["stream_names"], dtype=object)[columns.pop("stream")[order]],
        **{name: columns.pop(name)[order] for name in ("flow", "sequence", "payload")},
        "start_us": start / _PS_PER_US,
        "end_us": end / _PS_PER_US,
        "latency_us": if_delivered_us(end - start),
        # A delivered message's place is -1.
        "dropped_at": np.array([*columns["place_names"], ""], dtype=object)[place],
        "measured": columns.pop("measured")[order].astype(bool),
    }
    stages = columns["stages"]
    for name in list(stages):
        records[f"stages_us.{name}"] = if_delivered_us(stages.pop(name)[order])
    return records
