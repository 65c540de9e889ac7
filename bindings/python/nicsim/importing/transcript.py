"""Cuts a saved file into outputs, and hands each to the reader of its kind."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from nicsim import InputError, delimited
from nicsim.importing import ethtool, generators, interrupts, iperf3, netperf, sockperf, system, tc
from nicsim.importing.reading import Layout, Reading, Section, UnreadableError

MAX_BYTES = 64 * 2**20

_READERS = (ethtool, tc, interrupts, netperf, sockperf, iperf3, generators, system)
_LAYOUTS: list[Layout] = [layout for reader in _READERS for layout in reader.LAYOUTS]
_MARKS = [
    (layout, re.compile(pattern), pattern is layout.opens)
    for layout in _LAYOUTS
    for pattern in (layout.opens, layout.holds)
    if pattern
]

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[(=>]B?)")
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1f\x7f\u200b-\u200f\ufeff]")
_TOOLS = "ethtool|tc|sysctl|netperf|sockperf|iperf3?|cat|grep|uname|lscpu|ip|xdpsock|taskset"
_COMMAND = rf"(?:sudo )?(?:\S*/)?(?:{_TOOLS})(?: .*|$)"
_PROMPT = re.compile(
    r"(?:\([\w.-]+\) ?)?(?:\[[^\]]*[@ ~][^\]]*\]|[\w.-]+@[\w.-]+[^$#%]{0,200}?|PS \S+|\w*sh-[\d.]+)"
    rf" ?[$#%>](?: (.*))?|\$(?: (.*))?|(?:[\w.:~/-]* ?[#$%>+]+|=+|-{{3,}}|\u276f) ({_COMMAND})"
    rf"|((?:sudo )?(?:ethtool|tc|sysctl|netperf|iperf3) -.*)|==> .* <=="
)
_REMARK = re.compile(r"#(?![A-Z/0]+[!?]?[,;])|```|~~~|Script (started|done) on |[-=_*,; ]+$")
_JSON = re.compile(r"\{|\[ ?(\{|$)")
_CHANGE = re.compile(r"\bethtool (-[CGLKX]|--set-\w+|--coalesce)\b|\bqdisc (add|replace|change)\b")
_ERRORS = {
    r"ethtool: bad command line|.*JSON output not available": (
        "ethtool refused its arguments; older versions have no JSON form of most options, "
        "so save the output without --json"
    ),
    r"(netlink error|Cannot get [\w -]+|RTNETLINK answers): Operation not supported": (
        "Operation not supported: the device does not have these settings"
    ),
    r"(netlink error|Cannot (get|find|open)|RTNETLINK answers|Error:|iperf3: error)\b.*": "",
    r"(establish control|netperf|recv_response\w*|sockperf: ERROR): .*": "",
    r"\S+: .*(not found|No such (file or directory|device)|Permission denied)$": "",
}


@dataclass
class Transcript:
    """A file's outputs in order, and remarks on those that could not be used."""

    readings: list[Reading] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass
class _Piece:
    section: Section
    read: Callable[[Section], Reading]
    layout: Layout | None = None


def read_file(path: str) -> Transcript:
    """Raises InputError unless the file holds at least one usable output."""
    found = Transcript()
    failures, strays = [], []
    for piece in _pieces(_lines(path)):
        section = piece.section
        if _CHANGE.search(section.command):
            found.notes.append(
                f"{path}:{section.line}: this change counts only if the settings are shown after it"
            )
        if not section.lines:
            continue
        try:
            reading = piece.read(section)
        except UnreadableError as error:
            failures.append(f"{path}:{section.line}: {error}")
        except _UnknownError:
            strays.append(f"{path}:{section.line}: not recognised, and skipped")
        except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError):
            failures.append(f"{path}:{section.line}: this output is cut short or damaged")
        else:
            reading.file, reading.line = path, section.line
            found.readings.append(reading)
    if failures and not found.readings:
        raise InputError(failures[0])
    if not found.readings:
        raise InputError(
            f"{path}: is not recognised as output of ethtool, sysctl, tc, /proc/interrupts, "
            "netperf, sockperf, iperf3, pktgen, xdpsock or MoonGen"
        )
    found.notes += [f"{failure}; skipped" for failure in failures] + strays
    return found


class _UnknownError(Exception):
    """No reader knows this output. It is never quoted, as it might hold a secret."""


def _lines(path: str) -> list[str]:
    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"{path}: is larger than the limit of {MAX_BYTES >> 20} MiB")
    try:
        text = delimited.decode(data, path)
    except InputError:
        raise InputError(f"{path}: is not text; save the tool's output as it prints it") from None
    text = _INVISIBLE.sub("", _ESCAPES.sub("", text))
    lines = [" ".join(line.split()) for line in re.split(r"\r*\n|\r", text)]
    if not any(lines):
        raise InputError(f"{path}: is empty; the tool may have written an error to standard error")
    return lines


def _pieces(lines: list[str]) -> list[_Piece]:
    current = _Piece(Section(1), _read_unmarked)
    pieces = [current]

    def begin(number: int, read: Callable[[Section], Reading], layout: Layout | None) -> _Piece:
        pieces.append(_Piece(Section(number, current.section.command), read, layout))
        if not current.section.lines:
            current.section.command = ""
        return pieces[-1]

    for number, line, document in _items(lines):
        if document is not None:
            begin(number, partial(_read_json, document), None).section.lines.append(line)
            current = begin(number, _read_unmarked, None)
        elif prompt := _PROMPT.fullmatch(line):
            command = next(filter(None, prompt.groups()), "")
            pieces.append(current := _Piece(Section(number, command), _read_unmarked))
        elif reason := _error_in(line):
            # Standard error may land in the middle of an output, which then goes on.
            pieces.append(_Piece(Section(number, lines=[line]), partial(_refuse, reason)))
        elif not _REMARK.match(line):
            if layout := _starts(line, current):
                current = begin(number, layout.read, layout)
            if not current.section.lines:
                current.section.line = number
            current.section.lines.append(line)
    return pieces


def _items(lines: list[str]) -> Iterator[tuple[int, str, object]]:
    """Each line with its number, but a whole JSON document at once."""
    text, offset, resume = "\n".join(lines), 0, 0
    decoder = json.JSONDecoder(object_pairs_hook=_keeping_repeats)
    for number, line in enumerate(lines, start=1):
        start, offset = offset, offset + len(line) + 1
        if not line or start < resume:
            continue
        document: object = None
        if _JSON.match(line):
            try:
                document, resume = decoder.raw_decode(text, start)
            except json.JSONDecodeError as error:
                document = UnreadableError(
                    f"the JSON is cut short or damaged at line {error.lineno}"
                )
                resume = _next_prompt(lines, number, offset)
            except (RecursionError, ValueError):
                document, resume = UnreadableError("the JSON is damaged"), len(text)
        yield number, line, document


def _next_prompt(lines: list[str], index: int, offset: int) -> int:
    while index < len(lines) and not _PROMPT.fullmatch(lines[index]):
        offset += len(lines[index]) + 1
        index += 1
    return offset


def _keeping_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """ethtool repeats keys within an object. The second `rx` becomes `rx'`."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        found[f"{key}'" if key in found else key] = value
    return found


def _starts(line: str, current: _Piece) -> Layout | None:
    for layout, mark, always in _MARKS:
        if mark.match(line):
            goes_on = layout is current.layout or (layout.unless and layout.unless(current.section))
            return layout if always or not goes_on else None
    return None


def _error_in(line: str) -> str | None:
    for pattern, reason in _ERRORS.items():
        if re.match(pattern, line):
            return reason or line[:200]
    return None


def _refuse(reason: str, _: Section) -> Reading:
    raise UnreadableError(f"holds an error in place of output: {reason}")


def _read_json(document: object, section: Section) -> Reading:
    if isinstance(document, UnreadableError):
        raise document
    for read in (iperf3.read_json, tc.read_json, ethtool.read_json):
        if reading := read(document, section):
            return reading
    raise _UnknownError


def _read_unmarked(section: Section) -> Reading:
    """Output with no heading, which only its command can explain."""
    if reading := netperf.read_bare(section) or system.read_bare(section):
        return reading
    if section.lines == ["Operation not supported"]:
        return _refuse(section.text, section)
    raise _UnknownError
