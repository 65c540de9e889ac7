"""Writes a fitted profile, and reads back what only the fitter keeps in one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import tomlkit
from tomlkit.items import Item

from nicsim._core import InputError
from nicsim.core.calibrated import profile_documents
from nicsim.core.scenario import Scenario, Setting, parameters
from nicsim.files import catalog
from nicsim_calibration.fit.workloads import split_scope

FORMAT = 1
_ORIGINS = ("", "measured", "fitted", "assumed", "published")


@dataclass
class Provenance:
    """What a profile and its bases hold besides their settings."""

    priors: dict[str, Setting] = field(default_factory=dict)
    """What each fitted key was before any fit."""
    variants: list[str] = field(default_factory=list)
    description: str = ""
    """That of an earlier fit, or of a profile that its owner wrote."""


def read_provenance(scenario: Scenario) -> Provenance:
    """Follows the scenario's profile down its bases. The loader has already accepted them."""
    fitted = {each.key for each in scenario.profile_settings() if each.origin == "fitted"}
    provenance = Provenance()
    for name, document in profile_documents(scenario._native):
        priors = _priors(document, name)
        if name not in catalog.profiles() or priors:
            provenance.description = provenance.description or document.get("description", "")
        for key, prior in priors.items():
            if key in fitted:
                provenance.priors.setdefault(key, prior)
        provenance.variants += document.get("variants", {})
    return provenance


def profile_text(
    settings: Iterable[Setting], provenance: Provenance, record: Mapping[str, Any]
) -> str:
    """A profile with no base. `record` goes into its `[calibration]` table, above the priors."""
    tree: dict[str, Any] = {"format": FORMAT, "base": "", "description": provenance.description}
    for setting in _in_order(settings):
        *tables, leaf = setting.key.split(".")
        node = tree
        for table in tables:
            node = node.setdefault(table, {})
        node[leaf] = _leaf(setting)
    # A variant that sets nothing is still a name that rows may choose.
    for name in sorted(provenance.variants):
        tree.setdefault("variants", {}).setdefault(name, {})
    priors = {prior.key: _leaf(prior) for prior in _in_order(provenance.priors.values())}
    tree["calibration"] = {name: _with_inline_tables(part) for name, part in record.items()}
    if priors:
        tree["calibration"]["priors"] = priors
    return tomlkit.dumps(tree)


def _priors(document: Mapping[str, Any], source: str) -> dict[str, Setting]:
    record = document.get("calibration", {})
    table = record.get("priors", {}) if isinstance(record, dict) else None
    if not isinstance(table, dict):
        raise InputError(f'{source}: calibration.priors: must be a table of "dotted.key" = value')
    priors = {}
    for key, entry in table.items():
        leaf = entry if isinstance(entry, dict) else {"value": entry}
        if "value" not in leaf or leaf.get("origin", "") not in _ORIGINS:
            raise InputError(
                f"{source}: calibration.priors: {key}: needs a value, and any origin is one of "
                f"{', '.join(_ORIGINS[1:])}"
            )
        priors[key] = Setting(key, leaf["value"], leaf.get("origin", ""), leaf.get("note", ""))
    return priors


def _in_order(settings: Iterable[Setting]) -> list[Setting]:
    """As in the reference, with variants and workloads last, however the bases were arranged."""
    places = {parameter.key: index for index, parameter in enumerate(parameters())}

    def place(setting: Setting) -> tuple[str, int, str]:
        scope, key = split_scope(setting.key)
        return scope, places.get(key, len(places)), key

    return sorted(settings, key=place)


def _with_inline_tables(part: Any) -> Any:
    """Keeps each entry of a table on one line."""
    if not isinstance(part, dict):
        return part
    return {key: _inline(each) if isinstance(each, dict) else each for key, each in part.items()}


def _leaf(setting: Setting) -> Item:
    texts = {name: text for name in ("origin", "note") if (text := getattr(setting, name))}
    return _inline({"value": setting.value, **texts})


def _inline(entries: Mapping[str, Any]) -> Item:
    table = tomlkit.inline_table()
    table.update(entries)
    return table
