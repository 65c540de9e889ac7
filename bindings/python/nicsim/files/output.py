"""Writes files so that a failure leaves the old one as it was."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from nicsim._core import InputError


def check_destination(path: Path, inputs: Iterable[str | Path | None] = ()) -> None:
    """Raises InputError unless `path` can be written and is none of `inputs`."""
    target = _behind_links(path)
    if target.is_dir():
        raise InputError(f"{path}: is a directory; give the name of a file to write")
    if target.exists() and not target.is_file():
        raise InputError(f"{path}: is not a regular file; give the name of a file to write")
    if not target.parent.is_dir():
        raise InputError(f"{path}: the directory {path.parent} does not exist")
    if not os.access(target.parent, os.W_OK | os.X_OK):
        raise InputError(f"{path}: no permission to write in {path.parent}")
    if not target.exists():
        return
    if not os.access(target, os.W_OK):
        raise InputError(f"{path}: the file is read-only")
    if any(name and Path(name).exists() and target.samefile(name) for name in inputs):
        raise InputError(f"{path}: is an input of this command; write to another file")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yields a new file that takes the place of `path` only if the block succeeds."""
    target = _behind_links(path)
    draft = target.with_name(f".nicsim-{os.urandom(6).hex()}.tmp")
    try:
        with writing_to(path, draft):
            with draft.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def writing_to(name: object, draft: Path | None = None) -> Iterator[None]:
    """Puts a name that the user knows on an OSError that has none, such as a full disk's."""
    try:
        yield
    except OSError as error:
        if error.filename is not None and str(error.filename) != str(draft):
            raise
        raise OSError(error.errno, error.strerror or str(error), str(name)) from error


def _behind_links(path: Path) -> Path:
    return Path(os.path.realpath(path))
