"""Cuts a saved file into outputs, and hands each to the reader of its kind."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from nicsim._core import InputError
from nicsim.files.inputs import decode, read_within, require_count
from nicsim.importing import (
    ethtool,
    generators,
    interrupts,
    iperf_json,
    iperf_text,
    netperf,
    sockperf,
    system,
    tc,
    topology,
)
from nicsim.importing.counters import Scan, scan
from nicsim.importing.counters.readings import readings_of
from nicsim.importing.paste import unmarked
from nicsim.importing.reading import FailedError, Layout, Reading, Section, UnreadableError

MAX_BYTES = 64 * 2**20
MAX_LINES = 2_000_000
MAX_OUTPUTS = 10_000

_LONGEST_COMMAND = 4096
_MOST_SPANS = 8
_READERS = (ethtool, tc, interrupts, netperf, sockperf, iperf_text, topology, generators, system)
_LAYOUTS: list[Layout] = [layout for reader in _READERS for layout in reader.LAYOUTS]
_MARKS = [
    (layout, re.compile(pattern), pattern is layout.opens)
    for layout in _LAYOUTS
    for pattern in (layout.opens, layout.holds)
    if pattern
]
_HEADING = re.compile("|".join(layout.opens for layout in _LAYOUTS if layout.opens))

_TOOLS = (
    "ethtool|tc|sysctl|netperf|sockperf|iperf[23]?|cat|e?grep|uname|lscpu|numactl|nproc|ip|xdpsock"
    "|taskset|echo|getconf"
)
_COMMAND = rf"(?:sudo )?(?:\S*/)?(?:{_TOOLS})(?:\.exe)?(?: .*|$)"
_PROMPTLESS = (
    r"(?:sudo )?(?:\S*/)?(?:(?:ethtool|tc|sysctl|netperf|iperf[23]?|lscpu|numactl|uname|taskset)"
    r" -.*|ethtool \S+|tc (?:qdisc|class).*|sysctl \w+\.\S.*|sockperf [a-z-]+ -.*|lscpu(?: \|.*)?"
    r"|nproc|(?:cat|e?grep|echo) .*/(?:proc|sys)/.*)"
)
_PROMPT = re.compile(
    r"(?:\([\w.-]+\) ?)?(?:\[[^\]@ ~]*[@ ~][^\]]*\]|[\w.-]+@[\w.-]++[^$#%]{0,200}?|PS \S+"
    rf"|\w*sh-[\d.]+) ?[$#%>](?: (.*)|({_COMMAND}))?|\$(?: (.*))?"
    r"|(?:(?:\S{0,200} ){0,2}?\S{0,200}?[#$%>+\u276f\u00bb] ?|\u279c \S+ (?:git:\S+ )?|=+ |-{3,} )"
    rf"({_COMMAND})|({_PROMPTLESS})|==> (.*) <=="
)
_REMARK = re.compile(
    r"#(?![A-Z/0]+[!?]?[,;]| CPU,)|Script (started|done) on |[-=_*,;. \u2026\u2500-\u257f]+$"
)
_JSON = re.compile(r'\{ ?(["}]|$)|\[ ?(\{|$)')
_MORE_JSON = re.compile(r'(?:\n(?:(?:["}\]]|[{\[]$|\[ ?\{|-?[\d.]+,?$).*)?$)*', re.MULTILINE)
_CHANGE = re.compile(
    r"\bethtool (-[CGLKX]|--set-\w+|--coalesce)\b|\bqdisc (add|replace|change)\b"
    r"|\becho [^>|]*(>|\| ?(sudo )?tee) ?/(sys|proc)/"
)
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
    r"establish_control could not|(tcp )?connect failed: ": "",
    r"\S+: .*(not found|No such (file or directory|device)|Permission denied)$": "",
}


_UNKNOWN = (
    "is not recognised as output of ethtool, sysctl, tc, /proc/interrupts, lscpu, netperf, "
    "sockperf, iperf, pktgen, xdpsock or MoonGen, or as counters"
)
_Read = Callable[[Section], Reading | list[Reading]]


@dataclass
class Transcript:
    """A file's outputs in order, and remarks on those that could not be used."""

    readings: list[Reading] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    counters: Scan | None = None


@dataclass
class _Piece:
    section: Section
    read: _Read
    layout: Layout | None = None
    seen: set[str] = field(default_factory=set)
    """What it has had of its layout's `once`."""


def read_file(path: str) -> Transcript:
    """Without readings, the first note says why. Raises InputError for a tool's saved failure."""
    found = Transcript()
    try:
        lines = _lines(path)
    except UnreadableError as error:
        return Transcript(notes=[str(error)])
    found.counters = scan(lines, path)
    lines = _without_counters(lines, found.counters)
    failures, unclear, changes = [], [], []
    ran = changed = False
    pieces, strays = _pieces(lines, path)
    require_count(sum(bool(piece.section.lines) for piece in pieces), MAX_OUTPUTS, "outputs", path)
    for piece in pieces:
        section = piece.section
        source = f"{path}:{section.line}"
        if _CHANGE.search(section.command) or re.search(r"\bsysctl .*(=|-p)", section.command):
            changed = ran
        if _CHANGE.search(section.command):
            changes.append(f"{source}: this change counts only if the settings are shown after it")
        if not section.lines:
            continue
        try:
            read = piece.read(section)
            readings = read if isinstance(read, list) else [read]
            for reading in readings:
                reading.check()
                reading.file, reading.line = path, reading.line or section.line
                reading.follows_change, ran = changed, ran or bool(reading.measured)
            if found.readings and (both := system.joined(found.readings[-1], readings[0])):
                found.readings[-1] = both
            else:
                found.readings += readings
        except FailedError as error:
            failures.append(f"{source}: {error}")
        except UnreadableError as error:
            if error.args:
                unclear.append(f"{source}: {error}")
            else:
                strays += section.numbers
        except _DAMAGE:
            unclear.append(f"{source}: this output is cut short or damaged")
    found.readings += [replace(each, file=path) for each in readings_of(found.counters.counts)]
    require_count(len(found.readings), MAX_OUTPUTS, "outputs", path)
    if not found.readings:
        if failures:
            raise InputError(failures[0])
        return Transcript(notes=unclear or changes or [f"{path}: {_UNKNOWN}"])
    found.notes = changes + [f"{reason}; skipped" for reason in failures + unclear]
    if strays:
        found.notes.append(f"{path}:{_spans(sorted(strays))}: not recognised, and skipped")
    return found


def _without_counters(lines: list[str], counters: Scan) -> list[str]:
    """A command that no other reader knows becomes a bare prompt, which ends the output above."""
    left = ["" if number in counters.taken else line for number, line in enumerate(lines, start=1)]
    for number in counters.commands if counters.counts else ():
        if not _PROMPT.fullmatch(" ".join(left[number - 1].split())):
            left[number - 1] = "$"
    return left


def _spans(numbers: list[int]) -> str:
    """As in `3-5,9`."""
    runs = groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    spans = ([number for _, number in run] for _, run in runs)
    texts = [f"{span[0]}-{span[-1]}" if span[1:] else str(span[0]) for span in spans]
    return ",".join(texts[:_MOST_SPANS]) + (" and more" if texts[_MOST_SPANS:] else "")


def _lines(path: str) -> list[str]:
    try:
        with Path(path).open("rb") as file:
            data = read_within(file, MAX_BYTES, path)
    except IsADirectoryError:
        raise UnreadableError(f"{path}: is a directory") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    try:
        text = decode(data, path, "is not text; save the tool's output as it prints it")
    except InputError as error:
        raise UnreadableError(error) from None
    require_count(text.count("\n"), MAX_LINES, "lines", path)
    if not text.strip():
        raise UnreadableError(
            f"{path}: is empty; the tool may have written an error to standard error"
        )
    return system.with_directories(generators.without_tabs(unmarked(text)))


def _pieces(spaced: list[str], path: str) -> tuple[list[_Piece], list[int]]:
    """The outputs, and the numbers of lines among them that are no part of any."""
    current = _Piece(Section(1), _read_unmarked)
    pieces, strays = [current], []
    stream: dict[str, Any] = {}

    def begin(number: int, read: _Read, layout: Layout | None) -> _Piece:
        command = current.section.command
        if not current.section.lines:
            current.section.command = ""
        elif layout and layout is current.layout and not re.search(r"[;&]|\bwatch ", command):
            command = ""  # It ran once, and its options are not those of the next run.
        pieces.append(_Piece(Section(number, command), read, layout))
        return pieces[-1]

    def add(section: Section, number: int, line: str) -> None:
        if not section.lines:
            section.line = number
        section.lines.append(line)
        section.spaced.append(spaced[number - 1].expandtabs())
        section.numbers.append(number)

    for number, line, found in _items([" ".join(line.split()) for line in spaced]):
        # Stops early at a count that is far past the limit, even with prompts and empty pieces.
        require_count(len(pieces) // 10, MAX_OUTPUTS, "outputs", path)
        if isinstance(found, re.Match):
            command = next(filter(None, found.groups()), "")
            pieces.append(current := _Piece(Section(number, command), _read_unmarked))
        elif isinstance(found, dict) and found.keys() & iperf_json.DEBUG:
            continue
        elif found is not None:
            if (document := iperf_json.gathered(found, stream)) is not stream:
                stream = document if document is not found else {}
                add(begin(number, partial(_read_json, document), None).section, number, line)
                current = begin(number, _read_unmarked, None)
        elif reason := _error_in(line):
            # Standard error may land in the middle of an output, which then goes on.
            pieces.append(_Piece(Section(number, lines=[line]), partial(_refuse, reason)))
        elif _REMARK.match(line):
            if _starts(line.lstrip("# "), _Piece(Section(number), _read_unmarked)):
                strays.append(number)
        else:
            if layout := _starts(line, current):
                current = begin(number, layout.read, layout)
            if current.layout and current.section.lines and not _belongs(line, current.layout):
                strays.append(number)
                continue
            add(current.section, number, line)
            current.seen.update(_once(line, current.layout))
    return pieces, strays


def _items(lines: list[str]) -> Iterator[tuple[int, str, object]]:
    """Each line with its number, and a prompt's match or a JSON document that starts there."""
    start = 0
    for index, line in enumerate(lines):
        if line.startswith("# ") and _HEADING.match(line, 2):
            _uncomment(lines, index)
        if index < start or len(line) > _LONGEST_COMMAND or not _PROMPT.fullmatch(line):
            continue
        yield from _output_items(lines[start:index], start + 1)
        start = index + 1
        typed = line
        while typed.endswith("\\") and start < len(lines) and len(typed) < _LONGEST_COMMAND:
            typed, start = f"{typed[:-1].rstrip()} {lines[start]}", start + 1
        yield index + 1, typed, _PROMPT.fullmatch(typed)
        if re.fullmatch(_PROMPTLESS, typed) and not re.match(r"(sudo )?(cat|e?grep)", typed):
            _uncomment(lines, start)
    yield from _output_items(lines[start:], start + 1)


def _uncomment(lines: list[str], start: int) -> None:
    """Guides and scripts quote output as comments, from its heading or below its command."""
    for index in range(start, len(lines)):
        if not lines[index].startswith("#") or _PROMPT.fullmatch(lines[index]):
            break
        lines[index] = lines[index].lstrip("# ")


def _output_items(lines: list[str], first: int) -> Iterator[tuple[int, str, object]]:
    text, offset, resume = "\n".join(lines), 0, 0
    decoder = json.JSONDecoder(object_pairs_hook=_object, parse_float=_number)
    for number, line in enumerate(lines, start=first):
        start, offset = offset, offset + len(line) + 1
        if not line or start < resume:
            continue
        document: object = None
        if _JSON.match(line):
            try:
                document, resume = decoder.raw_decode(text, start)
            except (RecursionError, ValueError) as error:
                at = getattr(error, "lineno", number - first + 1) + first - 1
                document = UnreadableError(f"the JSON is cut short or damaged at line {at}")
                rest = _MORE_JSON.match(text, offset - 1)
                resume = rest.end() if rest else offset
        yield number, line, document


def _number(text: str) -> float:
    """A tool that the JSON went through may have made 512 into 512.0 or "512"."""
    return int(number) if (number := float(text)).is_integer() else number


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """ethtool repeats keys within an object. The second `rx` becomes `rx'`."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        quoted = isinstance(value, str) and re.fullmatch(r"\d+(\.\d+)?", value) and key != "ifname"
        found[f"{key}'" if key in found else key] = _number(value) if quoted else value
    return found


def _starts(line: str, current: _Piece) -> Layout | None:
    for layout, mark, always in _MARKS:
        if mark.match(line):
            goes_on = layout is current.layout or (layout.unless and layout.unless(current.section))
            if always or not goes_on:
                return layout
            break
    return current.layout if current.seen.intersection(_once(line, current.layout)) else None


def _once(line: str, layout: Layout | None) -> list[str]:
    match = layout and layout.once and re.match(layout.once, line)
    return [match[0]] if match else []


def _belongs(line: str, layout: Layout) -> bool:
    return any(re.match(each, line) for each in (layout.body, layout.holds) if each is not None)


def _error_in(line: str) -> str | None:
    for pattern, reason in _ERRORS.items():
        if re.match(pattern, line):
            return reason or line[:200]
    return None


def _refuse(reason: str, _: Section) -> Reading:
    raise FailedError(f"holds an error in place of output: {reason}")


def _read_json(document: object, section: Section) -> Reading | list[Reading]:
    if isinstance(document, UnreadableError):
        raise document
    for read in (iperf_json.read_json, tc.read_json, ethtool.read_json):
        if reading := read(document, section):
            return reading
    raise UnreadableError


def _read_unmarked(section: Section) -> Reading | list[Reading]:
    """Output with no heading, which only its command can explain."""
    for read in (netperf.read_bare, system.read_bare, topology.read_bare):
        if reading := read(section):
            return reading
    if section.lines == ["Operation not supported"]:
        return _refuse(section.text, section)
    raise UnreadableError
