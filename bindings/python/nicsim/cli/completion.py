"""What the shell offers at a tab. With no match, it falls back on file names."""

from pathlib import Path

from nicsim.core.scenario import parameters
from nicsim.files import catalog


def scenario_names(incomplete: str) -> list[str]:
    """Bundled scenarios and TOML files."""
    return _with_files(list(catalog.scenarios()), incomplete)


def profile_names(incomplete: str) -> list[str]:
    """Bundled profiles and TOML files."""
    return _with_files(list(catalog.profiles()), incomplete)


def key_names() -> list[str]:
    """Tables and keys."""
    keys = [parameter.key for parameter in parameters()]
    return list(dict.fromkeys([*(key.partition(".")[0] for key in keys), *keys]))


def topics() -> list[str]:
    """Whatever `explain` takes."""
    return list(dict.fromkeys([*key_names(), *catalog.scenarios(), *catalog.profiles()]))


def settings(incomplete: str) -> list[str]:
    """A key, and then its choices."""
    key, equals, _ = incomplete.partition("=")
    if not equals:
        return [f"{parameter.key}=" for parameter in parameters()]
    return [
        f"{key}={choice}"
        for parameter in parameters()
        if parameter.key == key
        for choice in (["true", "false"] if parameter.kind == "flag" else parameter.choices)
    ]


def figure_names() -> list[str]:
    """The short names of a goal."""
    from nicsim.tuning.figures import SHORT_NAMES

    return list(SHORT_NAMES)


def _with_files(names: list[str], incomplete: str) -> list[str]:
    # A match among the names would otherwise hide the files that the shell offers by itself.
    if not any(name.startswith(incomplete) for name in names):
        return []
    return [*names, *sorted(path.name for path in Path().glob("*.toml"))]
