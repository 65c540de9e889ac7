"""Tells whether saved results still belong to the runs that are asked for."""

import functools
import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from nicsim._core import __file__ as core_file
from nicsim._core import __version__
from nicsim.core.scenario import Scenario

_FILE_KEYS = ("profile", "file", "driver")


def identity(scenario: Scenario, *others: object) -> str:
    """A hash of the model, a scenario, its captures, and whatever else the results depend on."""
    snapshot = scenario.snapshot()
    # A capture is read at each run, so it is not part of the scenario's own contents.
    captures = [_stamp(path) for path in _captures(snapshot)]
    return _hash([__version__, _model(), snapshot, captures, others])


def settings_identity(rows: Iterable[Mapping[str, object]], *others: object) -> str:
    """The same for settings that are laid over a scenario, with the files that they name."""
    stamped = [
        [key, value, _stamp(str(value)) if key.rpartition(".")[2] in _FILE_KEYS else None]
        for settings in rows
        for key, value in settings.items()
    ]
    return _hash([stamped, others])


@functools.cache
def _model() -> str:
    return hashlib.sha256(Path(core_file).read_bytes()).hexdigest()


def _captures(node: object) -> Iterator[str]:
    """An entry of a snapshot starts with its key, and ends with the path that was resolved."""
    if not isinstance(node, list | tuple) or not node:
        return
    if isinstance(node[0], str) and node[0].endswith(".file"):
        yield str(node[-1])
    else:
        for child in node:
            yield from _captures(child)


def _stamp(path: str) -> object:
    """A capture can be far too long to hash."""
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return None
    return [status.st_size, status.st_mtime_ns]


def _hash(content: object) -> str:
    return hashlib.blake2b(json.dumps(content, default=repr).encode(), digest_size=12).hexdigest()
