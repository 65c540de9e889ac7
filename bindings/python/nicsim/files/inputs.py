"""Reads users' files within a limit, and turns their bytes into text."""

import codecs
import io
from typing import BinaryIO

from nicsim._core import InputError

_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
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
    """UTF-8, UTF-16, UTF-32 or, failing those, Windows-1252. Every line then ends in LF."""
    encodings = [name for mark, name in _MARKS if data.startswith(mark)][:1]
    if not encodings and 0 in data[:2]:
        encodings = ["utf-16-be" if data[0] == 0 else "utf-16-le"]
    for encoding in encodings or ["utf-8", "cp1252"]:
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            # A terminal's log of CRLF output has the CR twice.
            return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    raise InputError(f"{source}: {advice}")
