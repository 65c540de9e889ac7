"""Runs the repository's scenarios by path, so that an edit needs no rebuild."""

import functools
import itertools
from pathlib import Path

import nicsim

ROOT = Path(__file__).parents[2]


def load(name):
    (path,) = (ROOT / "scenarios").rglob(f"{name}.toml")
    return nicsim.Scenario.load(path)


def run(name, settings):
    return nicsim.run(load(name).with_(settings))


def _key(point):
    values = tuple(tuple(value) if isinstance(value, list) else value for value in point)
    return values if len(values) > 1 else values[0]


@functools.cache
def swept(name):
    """The result at each point of a scenario's [sweep], under its value or its tuple of values."""
    axes = load(name).sweep_axes
    return {
        _key(point): run(name, dict(zip(axes, point, strict=True)))
        for point in itertools.product(*axes.values())
    }


def figures(name, key):
    """One figure at each of those points."""
    return {point: result[key] for point, result in swept(name).items()}
