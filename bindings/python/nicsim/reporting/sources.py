"""Recognises a result by its content, and checks that it has the form that its command gives."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any, Protocol, TypeAlias

import pandas as pd

from nicsim._core import InputError
from nicsim.diagnosing.finding import PREDICTED
from nicsim.files import formats
from nicsim.files.inputs import decode, require_size
from nicsim.reporting.sheet import Sheet, from_bytes, from_frame
from nicsim.tables import reader as tables

MAX_JSON_BYTES = 64 * 2**20


class _Result(Protocol):
    def to_dict(self) -> dict[str, Any]: ...


Reportable: TypeAlias = "tables.TableLike | _Result | Mapping[str, Any]"


class Kind(Enum):
    """`capacity` gives a run, and `calibrate` a validation with its parameters."""

    RUN = "run"
    VALIDATION = "validate"
    TUNING = "tune"
    DIAGNOSIS = "diagnose"


@dataclass(frozen=True)
class Document:
    """What a command printed with `--json`."""

    name: str
    kind: Kind
    content: Mapping[str, Any]


# A form is a type, a list of one form, or a table of forms. `*` is any key; `?` marks an option.
_NUMBER = int | float
_MAYBE = int | float | None
_FIGURES = {"*": _MAYBE}
_TALLY = {
    **dict.fromkeys(("offered_pps", "delivered_pps", "loss_pct"), _NUMBER),
    **dict.fromkeys(("latency_us", "stages_us", "drops"), _FIGURES),
}
_CANDIDATE = {"changes": dict, "within_limits": bool, "loads": {"*": _FIGURES}}
_ERRORS = {"rows": int, "median_pct": _NUMBER, "p90_pct": _NUMBER, "max_pct": _NUMBER}
_COMPARISON = {"settings": dict, "figure": str, "measured": _NUMBER, "predicted": _MAYBE}
_COMPARISON |= {"error_pct": _NUMBER}
_TRIAL: dict[str, object] = {"rate_pps": _NUMBER, "failure": str}
_TRIAL |= dict.fromkeys(("delivered_pps", "loss_pct", "latency_us.p99"), _MAYBE)
_SEARCH = {"rate_pps": _NUMBER, "limits": [str], "limited_by": str, "trials": [_TRIAL]}
_RANGES = {key: {"low": _NUMBER, "high": _NUMBER} for key in PREDICTED}
_FINDING = {
    **dict.fromkeys(("cause", "severity", "summary"), str),
    **dict.fromkeys(("lost", "loss_pct"), _MAYBE),
    **{key: [str] for key in ("evidence", "will_not_help")},
    "fixes": [{"what": str, "commands": [str], "undo": [str], "predicted?": _RANGES}],
}
_FORMS: dict[Kind, dict[str, Any]] = {
    Kind.RUN: {
        **_TALLY,
        **dict.fromkeys(("transactions_per_s", "irqs_per_s", "cpu_busy_pct"), _MAYBE),
        "cpus": [_FIGURES],
        "counters": _FIGURES,
        "cpu_by_cost_pct?": _FIGURES,
        "streams?": {"*": _TALLY},
        **dict.fromkeys(("queue_growth_pct?", "tcp_segments_lost?"), _NUMBER),
        "settings?": [str],
        "capacity?": _SEARCH,
        "bottleneck": str,
        "warnings": [str],
    },
    Kind.VALIDATION: {
        "figures": {"*": {**_ERRORS, "interpolation_median_pct?": _NUMBER}},
        "coverage?": _FIGURES,
        "rows": [{**_COMPARISON, "source": str, "low?": _NUMBER, "high?": _NUMBER, "notes?": str}],
        "warnings": {"*": [str]},
        "parameters?": [{"name": str, "prior": object, "value": object, "verdict": str}],
    },
    Kind.TUNING: {
        **{key: [str] for key in ("goals", "limits", "unmet", "warnings")},
        **dict.fromkeys(("before", "best"), _CANDIDATE),
        "without": {"*": _CANDIDATE},
        "tradeoffs": [_CANDIDATE],
        "findings": [{"knob": str, "verdict": str, "reason": str, "best?": _CANDIDATE}],
        **{key: [{"key": str, "load": str}] for key in ("goal_figures?", "limit_figures?")},
        **{key: [str] for key in ("apply?", "undo?")},
        "cores?": int,
        "now?": dict,
        "steps": [{"key": str, "do": str, "undo": str, "shell": bool}],
    },
    Kind.DIAGNOSIS: {
        "findings": [_FINDING],
        **{key: [str] for key in ("missing", "explanations", "notes")},
        "after?": {"summary": str},
    },
}
_TELLTALES = {
    "missing": Kind.DIAGNOSIS,
    "bottleneck": Kind.RUN,
    "worst": Kind.VALIDATION,
    "tradeoffs": Kind.TUNING,
}


def read(result: Reportable, name: str) -> Document | Sheet:
    """Raises InputError for anything that no command wrote."""
    if isinstance(result, str | os.PathLike):
        source = os.fspath(result)
        if source.lower().endswith(".toml"):
            raise InputError(
                f"{source}: is a scenario or a profile, not a result; "
                "save one with `nicsim run SCENARIO --json` or `nicsim sweep SCENARIO -o FILE.csv`"
            )
        data = tables.contents(source)
        if not re.match(rb"[\xef\xbb\xbf\xff\xfe\0\s]*[{[]", data):
            if re.search(rb'^{\s*"\w+":', data[:4096], re.MULTILINE):
                raise InputError(f"{source}: has other text before its JSON; delete that text")
            return from_bytes(data, source, name)
        require_size(len(data), MAX_JSON_BYTES, source)
        text = decode(data, source)
        try:
            content = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{source}: is neither a table nor whole JSON: {error}") from None
        return _document(content, source, name)
    if isinstance(result, pd.DataFrame):
        return from_frame(result, name)
    if isinstance(result, list):
        if not all(isinstance(row, Mapping) for row in result):
            raise InputError(f"{name}: a list is a table's rows; write report(*results, ...)")
        return from_frame(pd.DataFrame(result), name)
    return _document(result.to_dict() if hasattr(result, "to_dict") else result, name, name)


def flatten(node: object, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested figures under dotted keys."""
    if isinstance(node, Mapping | list):
        for key, child in node.items() if isinstance(node, Mapping) else enumerate(node):
            yield from flatten(child, f"{prefix}{key}.")
    else:
        yield prefix[:-1], node


def _document(content: object, source: str, name: str) -> Document:
    if isinstance(content, Mapping):
        formats.check(content.get(formats.KEY, 1), formats.RESULT, source)
        for key, kind in _TELLTALES.items():
            if key in content:
                _check(
                    content, _FORMS[kind], f"{source}: is not as `nicsim {kind.value}` wrote it:"
                )
                return Document(name, kind, content)
    raise InputError(
        f"{source}: is not a result; give the --json output of run, capacity, tune, calibrate, "
        "validate or diagnose, a sweep's table, or a table of measurements"
    )


def _check(node: Any, form: Any, place: str) -> None:
    expected = type(form) if isinstance(form, dict | list) else form
    if not isinstance(node, expected) or (isinstance(node, _NUMBER) and not abs(node) < 1e300):
        raise InputError(f"{place.rstrip('.')} is missing or has a wrong value")
    place += " " if place.endswith(":") else ""
    if isinstance(form, list):
        for index, item in enumerate(node):
            _check(item, form[0], f"{place}{index}.")
    elif isinstance(form, dict) and isinstance(node, dict):
        for pattern, inner in form.items():
            for key in node if pattern == "*" else [pattern.rstrip("?")]:
                if node.get(key) is not None or not pattern.endswith("?"):
                    _check(node.get(key), inner, f"{place}{key}.")
