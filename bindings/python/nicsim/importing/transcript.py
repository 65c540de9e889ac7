"""Cuts a saved file into outputs, and hands each to the reader of its kind."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from nicsim._core import InputError
from nicsim.files.inputs import decode, read_within, require_count
from nicsim.importing import ethtool, generators, interrupts, iperf3, netperf, sockperf, system, tc
from nicsim.importing.reading import Layout, Reading, Section, UnreadableError

MAX_BYTES = 64 * 2**20
MAX_LINES = 2_000_000
MAX_OUTPUTS = 10_000

_LONGEST_COMMAND = 4096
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
    r"(?:\([\w.-]+\) ?)?(?:\[[^\]@ ~]*[@ ~][^\]]*\]|[\w.-]+@[\w.-]++[^$#%]{0,200}?|PS \S+"
    rf"|\w*sh-[\d.]+) ?[$#%>](?: (.*))?|\$(?: (.*))?|(?:[\w.:~/-]* ?[#$%>+]+|=+|-{{3,}}|\u276f)"
    rf" ({_COMMAND})|((?:sudo )?(?:ethtool|tc|sysctl|netperf|iperf3) -.*)|==> .* <=="
)
_REMARK = re.compile(r"#(?![A-Z/0]+[!?]?[,;])|```|~~~|Script (started|done) on |[-=_*,; ]+$")
_JSON = re.compile(r"\{|\[ ?(\{|$)")
_CHANGE = re.compile(r"\bethtool (-[CGLKX]|--set-\w+|--coalesce)\b|\bqdisc (add|replace|change)\b")
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, StopIteration)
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
    pieces = _pieces(_lines(path), path)
    require_count(sum(bool(piece.section.lines) for piece in pieces), MAX_OUTPUTS, "outputs", path)
    for piece in pieces:
        section = piece.section
        if _CHANGE.search(section.command):
            found.notes.append(
                f"{path}:{section.line}: this change counts only if the settings are shown after it"
            )
        if not section.lines:
            continue
        try:
            reading = piece.read(section)
            reading.check()
        except UnreadableError as error:
            failures.append(f"{path}:{section.line}: {error}")
        except _UnknownError:
            strays.append(f"{path}:{section.line}: not recognised, and skipped")
        except _DAMAGE:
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
            data = read_within(file, MAX_BYTES, path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    text = decode(data, path, "is not text; save the tool's output as it prints it")
    require_count(text.count("\n"), MAX_LINES, "lines", path)
    lines = [_INVISIBLE.sub("", _ESCAPES.sub("", line)) for line in text.split("\n")]
    lines = [" ".join(line.split()) for line in generators.without_tabs(lines)]
    if not any(lines):
        raise InputError(f"{path}: is empty; the tool may have written an error to standard error")
    return lines


def _pieces(lines: list[str], path: str) -> list[_Piece]:
    current = _Piece(Section(1), _read_unmarked)
    pieces = [current]

    def begin(number: int, read: Callable[[Section], Reading], layout: Layout | None) -> _Piece:
        pieces.append(_Piece(Section(number, current.section.command), read, layout))
        if not current.section.lines:
            current.section.command = ""
        return pieces[-1]

    for number, line, found in _items(lines):
        # Stops early at a count that is far past the limit, even with prompts and empty pieces.
        require_count(len(pieces) // 10, MAX_OUTPUTS, "outputs", path)
        if isinstance(found, re.Match):
            command = next(filter(None, found.groups()), "")
            pieces.append(current := _Piece(Section(number, command), _read_unmarked))
        elif found is not None:
            begin(number, partial(_read_json, found), None).section.lines.append(line)
            current = begin(number, _read_unmarked, None)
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
    """Each line with its number, and a prompt's match or a JSON document that starts there."""
    start = 0
    for index, line in enumerate(lines):
        if prompt := len(line) <= _LONGEST_COMMAND and _PROMPT.fullmatch(line):
            yield from _output_items(lines[start:index], start + 1)
            yield index + 1, line, prompt
            start = index + 1
    yield from _output_items(lines[start:], start + 1)


def _output_items(lines: list[str], first: int) -> Iterator[tuple[int, str, object]]:
    text, offset, resume = "\n".join(lines), 0, 0
    decoder = json.JSONDecoder(object_pairs_hook=_keeping_repeats)
    for number, line in enumerate(lines, start=first):
        start, offset = offset, offset + len(line) + 1
        if not line or start < resume:
            continue
        document: object = None
        if _JSON.match(line):
            resume = len(text)
            try:
                document, resume = decoder.raw_decode(text, start)
            except json.JSONDecodeError as error:
                document = UnreadableError(
                    f"the JSON is cut short or damaged at line {first + error.lineno - 1}"
                )
            except (RecursionError, ValueError):
                document = UnreadableError("the JSON is damaged")
        yield number, line, document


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
