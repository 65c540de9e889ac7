"""The bundled files, under the names that users give them."""

import re
from itertools import takewhile

from nicsim._core import bundled_files


def scenarios() -> dict[str, str]:
    """The bundled path of each scenario, testbeds last."""
    general = _named(r"scenarios/(?:.+/)?(.+)\.toml")
    return general | _named(r"calibration/testbeds/(.+)/scenario\.toml")


def profiles() -> dict[str, str]:
    """The bundled path of each profile, testbeds last."""
    general = _named(r"calibration/profiles/(.+)\.toml")
    return general | _named(r"calibration/testbeds/(.+)/profile\.toml")


def tables() -> dict[str, str]:
    """The bundled path of each table of measurements, named as `TESTBED/fit.csv`."""
    return _named(r"calibration/testbeds/(.+\.csv)")


def opening_question(text: str) -> str:
    """The first paragraph of a file's opening comment, up to its question mark if it has one."""
    comment = takewhile(str.strip, opening_comment(text))
    question, mark, _ = " ".join(map(str.strip, comment)).partition("?")
    return question + mark


def opening_comment(text: str) -> list[str]:
    """The lines of the comment at the top of a file."""
    lines = takewhile(lambda line: line.startswith("#"), text.splitlines())
    return [line.removeprefix("#").removeprefix(" ") for line in lines]


def _named(pattern: str) -> dict[str, str]:
    return {match[1]: path for path in bundled_files() if (match := re.fullmatch(pattern, path))}
