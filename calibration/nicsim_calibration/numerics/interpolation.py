"""What a user would predict without a simulator: linear interpolation between measured rows."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
from scipy.optimize import linprog

Position: TypeAlias = Mapping[str, float | str]
"""A row's settings. Numbers can be interpolated between; anything else is equal or not."""


def interpolate(known: Sequence[tuple[Position, float]], wanted: Position) -> float:
    """Interpolates among the rows that differ least in kind; outside them, takes the nearest."""
    axes = [
        key
        for key, value in wanted.items()
        if isinstance(value, float) and all(isinstance(at[key], float) for at, _ in known)
    ]
    mismatches = np.array(
        [sum(at[key] != wanted[key] for key in wanted if key not in axes) for at, _ in known]
    )
    alike = mismatches == mismatches.min()
    values = np.array([value for _, value in known])[alike]
    places = np.array([[at[key] for key in axes] for at, _ in known], dtype=float)[alike]

    # An axis on which all these rows agree says nothing about any of them.
    extent = np.ptp(places, axis=0)
    offsets = places - np.array([wanted[key] for key in axes], dtype=float)
    offsets = offsets[:, extent > 0] / extent[extent > 0]
    distances = np.sum(offsets**2, axis=1)

    if offsets.size:
        # Of all weightings that average to the wanted place, the tightest is the Delaunay
        # simplex around it. Unlike a triangulation, this copes with rows that lie on a line.
        places, first, same = np.unique(offsets, axis=0, return_index=True, return_inverse=True)
        means = np.bincount(same, values) / np.bincount(same)
        weights = linprog(
            distances[first],
            A_eq=np.vstack([places.T, np.ones(len(places))]),
            b_eq=[*np.zeros(places.shape[1]), 1],
        )
        if weights.success and weights.x is not None:
            return float(weights.x @ means)
    return float(values[np.isclose(distances, distances.min())].mean())
