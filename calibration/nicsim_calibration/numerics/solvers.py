"""Two small solvers. SciPy has both, but takes longer to import than a quick fit can spare."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

_Array = NDArray[np.float64]

_MOST_STEPS, _CLOSE = 200, 1e-10


def falling_root(function: Callable[[float], float], low: float, high: float) -> float:
    """Where a function that is positive at `low` falls to zero, by Ridders's method."""
    ends = [(np.log(each), function(each)) for each in (low, high)]
    for _ in range(_MOST_STEPS):
        (left, above), (right, below) = ends
        middle = (left + right) / 2
        there = function(np.exp(middle))
        guess = middle + (middle - left) * there / np.sqrt(there**2 - above * below or 1.0)
        found = function(np.exp(guess))
        if abs(found) < _CLOSE or right - left < _CLOSE:
            break
        for place, value in sorted([(middle, there), (guess, found)]):
            if ends[0][0] <= place <= ends[1][0]:
                ends[int(value < 0)] = place, value
    return float(np.exp(guess))


def least_in_box(curvature: _Array, downhill: _Array, lower: _Array, upper: _Array) -> _Array:
    """Minimises x'Cx / 2 - d'x within the bounds, by the active set method."""
    at = np.clip(np.zeros_like(downhill), lower, upper)
    held = np.zeros(len(at), dtype=bool)
    for _ in range(_MOST_STEPS):
        step = np.zeros_like(at)
        pull = downhill - curvature @ at
        step[~held] = np.linalg.solve(curvature[np.ix_(~held, ~held)], pull[~held])
        gaps = np.where(step > 0, upper, lower) - at
        room = np.divide(gaps, step, out=np.full_like(at, np.inf), where=step != 0)
        at = at + min(room.min(), 1) * step
        if room.min() < 1:
            held[np.argmin(room)] = True
            continue
        inwards = held * (downhill - curvature @ at) * np.where(at - lower < upper - at, 1, -1)
        if inwards.max() <= _CLOSE:
            break
        held[np.argmax(inwards)] = False
    return at
