"""Reads users' files within a limit, and turns their bytes into text."""

import io
from typing import BinaryIO

from nicsim._core import InputError
from nicsim._core import decode as decode_native

_BLOCK = 2**20


def read_within(file: BinaryIO | io.BufferedIOBase, most: int, source: object) -> bytes:
    """All of a file of at most `most` bytes. In blocks, so that Ctrl-C is noticed."""
    data = io.BytesIO()
    while block := file.read(_BLOCK):
        data.write(block)
        require_size(data.tell(), most, source)
    return data.getvalue()


def require_size(size: int, most: int, source: object) -> None:
    """Raises InputError if `size` bytes are too many."""
    if size > most:
        raise InputError(f"{source}: is larger than the limit of {most >> 20} MiB")


def require_count(count: int, most: int, things: str, source: object) -> None:
    """Raises InputError if `count` things are too many."""
    if count > most:
        raise InputError(f"{source}: has more than the limit of {most:,} {things}")


def decode(data: bytes, source: str, advice: str = "is not text") -> str:
    """Text in any encoding that a scenario may have. Every line then ends in LF."""
    try:
        return decode_native(data, source)
    except InputError:
        raise InputError(f"{source}: {advice}") from None
