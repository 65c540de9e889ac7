"""How to fit: the `search` and `figures` lines of a scenario's `[fit]` table."""

from dataclasses import dataclass, field
from typing import Any

from nicsim._core import InputError
from nicsim.core import keys
from nicsim.core.scenario import Scenario
from nicsim.files.wording import suggestion
from nicsim.tables.reader import plain_value

# For each option: its type, its least value and its greatest.
_OPTIONS: dict[str, tuple[type, float, float]] = {
    "evaluations": (int, 1, 10**9),
    "noise": (float, 0.01, 100),
    "seed": (int, 0, 2**63 - 1),
    "ensemble": (int, 2, 100),
}


@dataclass(frozen=True)
class Settings:
    """The options of a fit, under their names in `search`."""

    evaluations: int | None = None
    noise: float = 2.0
    """In percent."""
    seed: int = 0
    ensemble: int = 8
    weights: dict[str, float] = field(default_factory=dict)
    """The figures to fit. One with half the weight may be twice as far off."""


def is_setting(name: str) -> bool:
    """Whether a line of `[fit]` is about the fit itself, and so names no key to fit."""
    return name.lower().partition(".")[0] in ("search", "figures")


def read_settings(scenario: Scenario, **overrides: float | None) -> Settings:
    """The scenario's settings, under those of `overrides` that are not None."""
    options: dict[str, Any] = {}
    weights = {}
    for name, table in scenario.fit_options.items():
        if not is_setting(name):
            continue
        source = f"{scenario.source} [fit] {name}: "
        line, dot, group = name.partition(".")
        for key, value in table.items():
            if line.lower() == "search":
                options[key] = _option(group + dot + key, value, source)
            else:
                figure = _figure(group + dot + key, source)
                weights[figure] = _number(figure, value, (float, 0.001, 1000), source)
    options |= {
        key: _option(key, plain_value(v), "") for key, v in overrides.items() if v is not None
    }
    return Settings(weights=weights, **options)


def _option(name: str, value: object, source: str) -> Any:
    if name not in _OPTIONS:
        raise InputError(
            f"{source}unknown option '{name}'; allowed: {', '.join(_OPTIONS)}"
            + suggestion(name, _OPTIONS)
        )
    return _number(name, value, _OPTIONS[name], source)


def _number(name: str, value: Any, allowed: tuple[type, float, float], source: str) -> Any:
    kind, least, most = allowed
    if type(value) not in (int, kind) or not least <= value <= most:
        noun = "a whole number" if kind is int else "a number"
        raise InputError(
            f"{source}{name}: {value!r} is out of range; allowed: {noun} from {least} to {most:,}"
        )
    return kind(value)


def _figure(name: str, source: str) -> str:
    key = keys.result_key(name)
    if key is None or not keys.is_measurable(key):
        hint = suggestion(name, sorted(keys.common_figures()))
        raise InputError(f"{source}'{name}' is not a figure of a run{hint}")
    return key
