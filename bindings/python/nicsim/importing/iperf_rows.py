"""The rows of iperf's tables and CSV, and where one test ends and the next begins."""

import re
from dataclasses import dataclass, field

from nicsim.importing.reading import Section

ID = r"\[ ?(?P<star>\*?) ?(?P<id>\d+|SUM)(?:-(?P<count>\d+))?\](?:\[(?P<way>[RT]X)-[CS]\])? "
ROW = (
    rf"{ID}(?P<start>[\d.]+) ?- ?(?P<end>[\d.]+) sec (?P<size>[\d.]+) (?P<unit>[KMGT]?)Bytes? "
    r"(?P<rate>[\d.]+) (?P<prefix>[KMGT]?)(?P<of>bit|Byte)s?/sec(?P<rest>.*)"
)
_NEXT = r'"?(?:[,;] ?| )"?'
CSV = rf'"?[\w:.+-]+(?:{_NEXT}\w*[.:][\w:.%]*{_NEXT}\d+){{2}}{_NEXT}-?\d+{_NEXT}\d+\.\d'
OPENING = r"(Connecting to host|Accepted connection from|Client connecting to|Server listening on) "
CONNECTED = rf"{ID}local \S+ port (?P<port>\d+) connected .*"
WRAPPED = r"(\S+ )?(ms )?(\S*/ ?\d+ )?(\(\S*%\) ?)?(sender|receiver)?$"
"""The end of a row, which mail has moved to a line of its own."""


@dataclass
class Row:
    """One stream, or their sum, over an interval or the whole test."""

    stream: str
    way: str
    """With both directions: RX or TX in iperf3, and a star in iperf 2."""
    start: float
    end: float
    size: tuple[float, float]
    """The bytes lie between these, given how the figures were rounded."""
    bits_per_s: float
    label: str = ""
    datagrams: int | None = None
    lost: int | None = None
    retransmits: int | None = None
    sends: bool = False
    """Whether it has columns that only a sender prints."""
    stamp: int = 0

    @property
    def kind(self) -> tuple[str, str, str, bool]:
        return self.stream, self.way, self.label, self.lost is None


@dataclass
class Test:
    """The rows of one kind follow each other in time. All other lines are in `text`."""

    line: int
    text: list[str] = field(default_factory=list)
    series: dict[tuple[str, str, str, bool], list[Row]] = field(default_factory=dict)
    last: Row | None = None


def tests_in(section: Section) -> list[Test]:
    """A paste may hold several, with or without the lines that open each."""
    tests = [Test(section.line)]
    listening: list[str] = []
    for number, line in _lines(section):
        test = tests[-1]
        row = _csv_row(line) if re.match(CSV, line) else _text_row(line)
        if row:
            anew = _follows(row, test)
        else:
            summed = test.last and test.last.label and "[ ID]" in line
            anew = bool(summed or re.search(f"{OPENING}|{CONNECTED}", line))
        if anew and test.last:
            # iperf 2's server says once what holds for all its tests.
            tests.append(test := Test(number, [] if re.search(OPENING, line) else listening[:]))
        if row:
            test.series.setdefault(row.kind, []).append(row)
            test.last = row
        else:
            test.text.append(line)
            if re.search(r"listening on \w+ port|UDP buffer size", line):
                listening = [*listening[-1:], line] if "buffer" in line else [line]
    return [test for test in tests if test.last]


def _lines(section: Section) -> list[tuple[int, str]]:
    """Wrapped rows are joined. What --get-server-output adds only repeats the summary."""
    lines: list[tuple[int, str]] = []
    quoting = False
    for number, line in zip(section.numbers, section.lines, strict=True):
        quoting = "Server output:" in line or (quoting and "Connecting to host" not in line)
        if quoting:
            quoting = "iperf Done" not in line
        elif lines and re.search(ROW, lines[-1][1]) and re.match(WRAPPED, line):
            lines[-1] = lines[-1][0], f"{lines[-1][1]} {line}"
        else:
            lines.append((number, line))
    return lines


def _follows(row: Row, test: Test) -> bool:
    """Whether the row belongs to a later test than the rows above it."""
    last, above = test.last, test.series.get(row.kind)
    if not last:
        return False
    after_sum = last.stream == "SUM" != row.stream and last.way == row.way
    if last.label and (after_sum or not row.label):
        return True
    if not above:
        later = abs(row.stamp - last.stamp) > row.end / 2 + 1
        return later and row.stamp > 0 and row.stream != "SUM" and not row.start and not last.start
    if row.label or (len(above) > 1 and not above[-1].start):
        return True
    # The total follows its intervals. After a lone long row, such a row is the next test's.
    intervals = len(above) > 1 or above[0].start or above[0].end < 1.5
    return not row.start and not (intervals and row.end > above[-1].end - 0.5)


def _between(text: str, scale: float) -> tuple[float, float]:
    half = 0.5 / 10 ** len(text.partition(".")[2])
    return max(float(text) - half, 0) * scale, (float(text) + half) * scale


def _text_row(line: str) -> Row | None:
    match = re.search(ROW, line)
    if not match or "(omitted)" in line:
        return None
    start, end, rest = float(match["start"]), float(match["end"]), match["rest"]
    size = _between(match["size"], 1024 ** " KMGT".index(match["unit"] or " "))
    power = " KMGT".index(match["prefix"] or " ")
    scale = 1000**power if match["of"] == "bit" else 8 * 1024**power
    rate, (low, high) = float(match["rate"]) * scale, _between(match["rate"], scale)
    if high - low > 0.02 * rate and size[0] and end > start:
        # -f has left the rate few digits, or none.
        rate = min(max(4 * sum(size) / (end - start), low), high)
    early, late = _between(match["end"], 1)
    both = max(size[0], low * (early - start) / 8), min(size[1], high * (late - start) / 8)
    way = match["way"] or match["star"]
    row = Row(match["id"], way, start, end, both if both[0] <= both[1] else size, rate)
    if label := re.search(r"(sender|receiver)\b", rest):
        row.label = label[1]
    # iperf 2 has the same form for writes and their errors, but without the percentage.
    if loss := re.search(r"(-?\d+)/ ?(\d+) \(\S*%\)", rest):
        row.lost, row.datagrams = int(loss[1]), int(loss[2])
    elif rest.strip().isdigit():
        row.datagrams = int(rest)
    # iperf3's Retr stands before the window, or in the summary before the label.
    if retr := re.match(r" (\d+) (?:[\d.]+ [KMG]?Bytes|sender)\b", rest):
        row.retransmits = int(retr[1])
    row.sends = not loss and bool(re.match(r" \d+( |$)", rest))
    return row


def _csv_row(line: str) -> Row:
    # Between semicolons or tabs, a comma is a spreadsheet's decimal mark.
    plain = line if re.match(r"[^,; ]*,", line) else line.replace(",", ".")
    stamp, *cells = re.split(_NEXT, plain.strip('",; '))
    stream, span, size, rate, *more = cells[4:]
    start, end = span.split("-")
    name = "SUM" if stream == "-1" else stream
    row = Row(name, "", float(start), float(end), (float(size), float(size)), float(rate))
    if clock := re.search(r"20\d{6}(\d\d)(\d\d)(\d\d)", stamp):
        row.stamp = 3600 * int(clock[1]) + 60 * int(clock[2]) + int(clock[3])
    if len(more) >= 5 and not more[0].isdigit():
        jitter, lost, total = float(more[0]), int(more[1]), int(more[2])
        # A UDP client fills the receiver's columns too, with no jitter and no loss.
        row.sends = not (jitter > 0 or lost > 0)
        row.lost = None if row.sends else lost
        row.datagrams = total if total > 0 else int(more[5]) if more[5:] else 0
    return row
