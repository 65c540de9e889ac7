"""Hands each line to the readers, and follows the commands and the clock between outputs."""

import re
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from nicsim.files.inputs import require_count
from nicsim.importing.counters import cards, cpus, links, protocols, sockets, tables
from nicsim.importing.counters.count import Count, Cursor, Kind, Reader, slept_s

MAX_COUNTS = 1_000_000

_LONGEST_LINE = 8192
_READERS: tuple[Reader, ...] = (
    *protocols.READERS,
    *links.READERS,
    *tables.READERS,
    *cpus.READERS,
    *sockets.READERS,
    *cards.READERS,
)
_TOOLS = (
    "ethtool|nstat|netstat|ss|ifconfig|ip|mpstat|sar|conntrack|cat|e?grep|head|tail|date|sleep|tc"
    "|sysctl|watch|top|dmesg|column|uname|lscpu|nproc|netperf|iperf3?|for|while"
)
_COMMAND = re.compile(
    r"(?:\S{0,80}(?: \S{0,80})?[$%>\u276f] ?|\S{1,80}(?: \S{0,80})?# ?|[#+] )?"
    rf"((?:sudo )?(?:(?:ip netns|kubectl|docker) exec (?:\S+ ){{1,6}}?)?"
    rf"(?:\S*/)?(?:{_TOOLS})(?: .*|$))"
)
_OTHER_PROMPT = re.compile(r"(?:\$|\[[^\]]*@[^\]]*\][$#]|[\w.-]+@[\w.-]+:\S*[$#])(?: (.*)|$)")
_UPTIME = re.compile(r"(\d{1,10}\.\d\d) \d+\.\d\d")
_DATE = re.compile(
    r"(?:Every [\d.,]+s: (?P<command>.*?) (?:\S+: )?)?\w{3} (?P<day>\w{3} \d\d?) "
    r"(?P<clock>\d\d:\d\d:\d\d)(?P<half> [AP]M)?(?: [A-Z+\d-]{3,5})? (?P<year>\d{4})"
)


@dataclass
class Scan:
    """A file's counters."""

    counts: list[Count]
    taken: set[int]
    """The lines that say nothing but counters."""
    commands: set[int]
    clock: list[tuple[int, float]] = field(default_factory=list)
    """Each time that the file shows, after its line."""

    def time_at(self, line: int) -> float | None:
        """By the last clock above that line."""
        return next((time_s for since, time_s in reversed(self.clock) if since <= line), None)


def scan(lines: list[str], source: str) -> Scan:
    """The lines are without the marks of a paste."""
    cursor = Cursor()
    found = Scan(cursor.counts, set(), set())
    history: dict[str, list[float | None]] = {}
    for cursor.line, spaced in enumerate(lines, start=1):
        line = " ".join(spaced.split())
        if not line or len(line) > _LONGEST_LINE:
            continue
        if (time_s := _clock(line, cursor)) is not None:
            cursor.time_s = time_s
            found.clock.append((cursor.line, time_s))
            found.taken.add(cursor.line)
            cursor.seen.clear()
            watched = _DATE.fullmatch(line)
            if watched and watched["command"]:
                _begin(cursor, watched["command"], history)
        elif typed := _COMMAND.fullmatch(line) or _OTHER_PROMPT.fullmatch(line):
            found.commands.add(cursor.line)
            _sleep(typed[1] or "", cursor, found)
            _begin(cursor, typed[1] or "", history)
        elif any(read(line.removeprefix("#").lstrip(), cursor) for read in _READERS):
            found.taken.add(cursor.line)
            require_count(len(cursor.counts), MAX_COUNTS, "counters", source)
    return found


def _begin(cursor: Cursor, command: str, history: dict[str, list[float | None]]) -> None:
    cursor.command = command
    cursor.state = {}
    cursor.seen.clear()
    # nstat shows the growth since its last run, with whatever options that had.
    for name in {command, "nstat"} if re.search(r"\bnstat\b", command) else {command}:
        history.setdefault(name, []).append(cursor.time_s)
    cursor.runs = history[command]
    if re.search(r"\bnstat\b", command) and len(earlier := history["nstat"]) > 1:
        cursor.state["since"] = "" if earlier[-2] is None else str(earlier[-2])


def _sleep(command: str, cursor: Cursor, found: Scan) -> None:
    """A command that begins with a sleep moves the clock, which starts at 0 if there is none."""
    if not command.startswith("sleep") or (seconds := slept_s(command)) is None:
        return
    if cursor.time_s is None:
        found.clock.append((0, 0.0))
        cursor.counts[:] = [
            each if each.kind is Kind.CHANGE else replace(each, time_s=0.0)
            for each in cursor.counts
        ]
    cursor.time_s = (cursor.time_s or 0) + seconds
    found.clock.append((cursor.line, cursor.time_s))


def _clock(line: str, cursor: Cursor) -> float | None:
    if "/proc/uptime" in cursor.command and (uptime := _UPTIME.fullmatch(line)):
        return float(uptime[1])
    if re.search(r"\bdate \+\S?%s", cursor.command) and re.fullmatch(r"\d{10}(\.\d{1,9})?", line):
        return float(line)
    if not (date := _DATE.fullmatch(line)):
        return None
    text = f"{date['year']} {date['day']} {date['clock']}{date['half'] or ''}"
    try:
        moment = datetime.strptime(text, "%Y %b %d " + ("%I:%M:%S %p" if date["half"] else "%X"))
    except ValueError:
        return None
    return moment.replace(tzinfo=UTC).timestamp()
