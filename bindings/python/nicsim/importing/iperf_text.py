"""The text of iperf3 and iperf 2, and iperf 2's CSV, from the client or the server."""

import math
import re
from dataclasses import replace

from nicsim.importing.iperf import End, Transfer, quantity, readings
from nicsim.importing.iperf_rows import CONNECTED, CSV, ID, OPENING, WRAPPED, Row, Test, tests_in
from nicsim.importing.reading import Layout, Reading, Section, UnreadableError, whole

_DEFAULT_PORT = "5001"
_DEFAULT_WRITE = 128 * 1024
_USUAL_DATAGRAMS = (1448, 1470, 1460, 1472, 8192)
_Ends = dict[str, list[Row]]
"""The rows of one direction under `sender` and `receiver`, one for each stream and for the sum."""


def _read(section: Section) -> list[Reading]:
    typed = section.of("iperf[23]?")
    if re.search(r"BB cnt|Bounce-back|SCTP|--sctp", f"{section.text} {typed.command}"):
        raise UnreadableError("the model has only iperf's streams of TCP and UDP")
    if "(full-duplex)" in section.text and "*" not in section.text:
        raise UnreadableError("this release of iperf adds up both directions of --full-duplex")
    found = []
    for test in tests_in(section):
        tool = _tool(test, typed)
        notes: list[str] = []
        totals = _totals(test, notes)
        directions = _third(test, totals) if tool == "iperf3" else _second(test, totals, typed)
        transfers = [_transfer(tool, test, ends, typed) for ends in directions.values()]
        transfers[0].notes += notes
        try:
            found += readings(transfers, test.line)
        except UnreadableError as error:
            found.append(Reading(tool, {}, notes=[f"{error}; skipped"], line=test.line))
        if not re.search("[;&]", section.command) and not typed.option("-s"):
            typed = replace(typed, command="")  # It ran once.
    if not found:
        raise UnreadableError("iperf's output ends before its figures")
    if not any(each.measured for each in found):
        raise UnreadableError(found[0].notes[0].removesuffix("; skipped"))
    return found


def _tool(test: Test, typed: Section) -> str:
    text = "\n".join(test.text)
    labelled = any(label for _, _, label, _ in test.series)
    if labelled or re.search(r"to host|Accepted conn|connected to|Bitrate|Retr\b", text):
        return "iperf3"
    if re.search(r"(TCP|UDP) port|connected with|Server Report|SUM-", text):
        return "iperf"
    # CSV, which only iperf 2 has, gives its bytes exactly.
    sends = any(
        rows[0].sends and rows[0].size[0] < rows[0].size[1] for rows in test.series.values()
    )
    third = sends or ("Sent" in text and not all(lossless for *_, lossless in test.series))
    return "iperf3" if third or typed.command.startswith("iperf3") else "iperf"


def _totals(test: Test, notes: list[str]) -> list[Row]:
    """A row for the whole of each series. iperf3's summary leaves no need for the others."""
    series = list(test.series.values())
    totals = []
    for rows in [rows for rows in series if rows[0].label] or series:
        first, last = rows[0], rows[-1]
        if last.start:
            seconds = sum(row.end - row.start for row in rows)
            rate = sum(row.bits_per_s * (row.end - row.start) for row in rows) / seconds
            last = replace(_added(rows), start=first.start, end=first.start + seconds)
            last.bits_per_s = rate
            notes[:] = ["has no summary, so its intervals are added up"]
        elif last.datagrams == 0 and rows[1:] and first.datagrams:
            last = replace(last, datagrams=round(last.size[0] / first.size[0] * first.datagrams))
        totals.append(last)
    if any("datagrams" in line and "Sent" in line for line in test.text):
        notes.clear()
    return totals


def _added(rows: list[Row]) -> Row:
    """Of intervals, or of streams that ran side by side."""
    seconds = max(row.end - row.start for row in rows)
    first = rows[0]
    return replace(
        first,
        end=first.start + seconds,
        size=(sum(row.size[0] for row in rows), sum(row.size[1] for row in rows)),
        bits_per_s=sum(row.bits_per_s * (row.end - row.start) for row in rows) / seconds,
        datagrams=None if first.datagrams is None else sum(row.datagrams or 0 for row in rows),
        lost=None if first.lost is None else sum(row.lost or 0 for row in rows),
        retransmits=None
        if first.retransmits is None
        else sum(row.retransmits or 0 for row in rows),
    )


def _sent(test: Test) -> dict[str, int]:
    matches = re.finditer(rf"{ID}Sent (?P<sent>\d+) datagrams", "\n".join(test.text))
    return {match["id"]: int(match["sent"]) for match in matches}


def _third(test: Test, totals: list[Row]) -> dict[object, _Ends]:
    directions: dict[object, _Ends] = {}
    text = "\n".join(test.text)
    # Up to 3.1, UDP's summary is one row, with the sender's bytes and the receiver's losses.
    shared = [row for row in totals if row.lost is not None and not row.label]
    if shared and (_sent(test) or any(row.sends and not row.way for row in totals)):
        hears = [] if "Accepted conn" in text else shared
        sent = [replace(row, lost=None) for row in shared]
        return {"": {"sender": sent, "receiver": [replace(row, size=(0, 0)) for row in hears]}}
    for row in totals:
        end = row.label or ("sender" if row.sends else "receiver")
        if row in shared and row.lost and len(test.series[row.kind]) == 1:
            row.size = (0, 0)
        # An end that was not heard from is printed with zeros.
        heard = row.bits_per_s or (row.datagrams and end == "receiver")
        directions.setdefault(row.way, {}).setdefault(end, []).extend([row] if heard else [])
    return directions


def _second(test: Test, totals: list[Row], typed: Section) -> dict[object, _Ends]:
    text, sent = "\n".join(test.text), _sent(test)
    ports = re.findall(r"listening on \w+ port (\d+)", text) or [_DEFAULT_PORT]
    connections = {match["id"]: match for match in re.finditer(CONNECTED, text)}
    client = bool("Client connecting" in text or typed.option("--client", "-c"))
    udp = any(row.lost is not None for row in totals)

    def receives(row: Row) -> bool:
        """Whether the end that printed the row is the stream's receiver."""
        if shown := connections.get(row.stream):
            return (shown["port"] in ports) != bool(row.way or "(reverse)" in shown[0])
        if row.sends or row.stream in sent or (udp and row.lost is None):
            return False
        return client == bool(row.way or {"-R", "--reverse"} & set(typed.words))

    directions: dict[object, _Ends] = {}
    streams = [row for row in totals if row.stream != "SUM"]
    for row in streams or totals:
        end = "receiver" if row.lost is not None or receives(row) else "sender"
        if end == "sender":
            row.datagrams = sent.get(row.stream, row.datagrams)
        # The client prints the server's report under its own stream.
        own = next((each for each in streams if each.stream == row.stream), row)
        way = receives(row if connections else own)
        directions.setdefault(way, {}).setdefault(end, []).append(row)
    if streams and len(directions) == 1:
        # iperf 2 sums both directions together, and some releases sum the losses wrongly.
        (ends,) = directions.values()
        rows = ends.get("sender") or ends["receiver"]
        rows += [row for row in totals if row.stream == "SUM" and row.lost is None and not udp][:1]
        rows += [row for row in totals if row.stream == "SUM" and udp and not sent][:1]
    return directions


def _whole_end(rows: list[Row]) -> tuple[Row | None, int | None]:
    """All streams together, and their number if each is shown."""
    streams = [row for row in rows if row.stream != "SUM"]
    total = next((row for row in rows if row.stream == "SUM"), None)
    if not streams:
        return total, None
    added = _added(streams)
    if not total:
        return added, len(streams)
    if len(streams) == 1 or added.size[1] < 0.98 * total.size[0]:
        return total, None
    counted = added if added.datagrams else total
    return replace(total, datagrams=counted.datagrams, lost=counted.lost), len(streams)


def _transfer(tool: str, test: Test, ends: _Ends, typed: Section) -> Transfer:
    said = Section(test.line, lines=test.text)
    (sender, sent_streams), (receiver, streams) = (
        _whole_end(ends.get(name, [])) for name in ("sender", "receiver")
    )
    notes = []
    if sent_streams and streams and streams < sent_streams:
        receiver = None  # Some of the server's reports are missing.
    rows = [row for each in ends.values() for row in each]
    udp = any(row.lost is not None for row in rows) or bool(
        {"-u", "--udp"} & set(typed.words)
        or said.find("(UDP|Datagrams|datagrams)")
        or any(row.datagrams is not None and not row.label for row in rows)
    )
    streams = sent_streams or streams or whole(_option(typed, "P", "--parallel"))
    together = said.find("(connected )") or typed.command or any(k[0] == "SUM" for k in test.series)
    if streams and streams > 1 and not together:
        notes.append(f"its {streams} streams are taken to have run at the same time")
    payload = whole(said.find(r"(?:Sending|streams,|Write buffer size:) (\d+) [Bb]yte\b"))
    payload = payload or round(quantity(_option(typed, "l", "--length", "--len"), tool) or 0)
    client = bool(_option(typed, "c", "--client"))
    if not payload and udp:
        payload = _datagram_size(receiver if not (sender and sender.datagrams) else sender, notes)
        payload = payload or _datagram_size(next(iter(test.series.values()))[0], notes)
    if udp and sender and not sender.datagrams and payload:
        sender.datagrams = round(sum(sender.size) / 2 / payload)
    pacing = typed.option("--fq-rate")
    limit = (
        _option(typed, "b", "--bitrate", "--bandwidth") or (pacing if udp else None) or "0" * client
    )
    target = quantity(said.find(r"Target Bitrate: (\d+)") or limit, tool, rate=True)
    if target is None and said.find("(Starting Test)"):
        target = 0
    if not payload and not udp:
        payload = _DEFAULT_WRITE
        notes += [] if client else ["without its command line, each write is taken as 128 KiB"]
    omits = bool(said.find(r"(\(omitted\)|omitting [1-9])") or _option(typed, "O", "--omit"))
    counts = (
        End(row.end - row.start, row.bits_per_s, row.datagrams, row.lost, row.retransmits)
        if row
        else None
        for row in (sender, receiver)
    )
    transfer = Transfer(tool, udp, next(counts), next(counts), streams, payload or None, target)
    chosen = _option(typed, "C", "--congestion") if tool == "iperf3" else None
    transfer.controller = (
        said.find(r"(?:snd_tcp_congestion|congestion control set to) (\w+)") or chosen
    )
    transfer.pacing_bits_per_s = quantity(pacing, tool, rate=True)
    return replace(transfer, buffer=_buffer(tool, said, typed), omits=omits, notes=notes)


def _option(typed: Section, letter: str, *names: str) -> str | None:
    """A short option may follow switches, as in `-ub 1G`."""
    joined = re.findall(rf" -[uRVZNe46]*{letter} ?([^\s-]\S*)", typed.command)
    return typed.option(*names) or (joined[-1] if joined else None)


def _buffer(tool: str, said: Section, typed: Section) -> int | None:
    """What the receiver asked for. iperf3's client sets both ends, and iperf 2 only its own."""
    if tool == "iperf3" or "-s" in typed.words:
        return round(quantity(_option(typed, "w", "--window"), tool) or 0) or None
    asked = said.find(r"listening on .*\n(?:.*\n){0,3}?.* size: .*requested ([\d.]+ [KMG]?)Byte")
    return round(quantity(asked and asked.replace(" ", ""), tool) or 0) or None


def _datagram_size(row: Row | None, notes: list[str]) -> int:
    """The likeliest size that agrees with a row's bytes and count, or 0 if they say too little."""
    count = (row.datagrams or 0) - max(row.lost or 0, 0) if row else 0
    if not row or count < 100:
        return 0
    # iperf 2 counts the datagrams that end a test, but not their bytes.
    low, high = row.size[0] / (count + 2), row.size[1] / (count - 2)
    if not 0 < high < 1.03 * low:
        return 0
    middle = (low + high) / 2
    near = [2 ** round(math.log2(middle)), *(round(middle, digits) for digits in (-2, -1, 0))]
    size = round(next((each for each in (*_USUAL_DATAGRAMS, *near) if low <= each <= high), middle))
    if high - low >= 1:
        notes.append(
            f"traffic.payload is taken as {size}; the rounded figures allow {math.ceil(low)} to "
            f"{math.floor(high)}"
        )
    return size


# --timestamps and --title put text of the user's choice before each line.
_ANYWHERE = ".{0,80}?"
_CHATTER = (
    rf"\[ ID\]|\[SUM-cnt|{ID}|iperf (Done|[23]|version)|Reverse mode|Server output|Cookie:|Time:"
    r"|Starting Test|Test Complete|CPU Utilization|(snd|rcv)_tcp_|(Control connection|TCP) MSS"
    r"|(TCP|UDP|Read|Write) (window|buffer|congestion)|(Sending|Receiving) \d+ byte|TOS |Binding to"
    r"|UDP block|(?i:warning): |Linux \S+ \d|srcaddress|- - -|-----|Datagrams$|Bounce-back"
    r"|\[ CT\]|Warn: |Target Bit|iperf3: (interrupt|the client)|(?<=:)$"
)
VERSION = r"iperf 3\.[\d.]+\+?$"
"""-V prints this, and then the uname of the machine that it runs on, which may be either end."""
LAYOUTS = [
    Layout(
        _read,
        holds=rf"{CSV}|{VERSION}|Reverse mode,|{_ANYWHERE}({OPENING}|\[ ID\](\[Role\])? Interval"
        r"|\[ ?\*? ?(\d+|SUM)\S* (local \S+ port|[\d.]+ ?- ?[\d.]+ sec ))|time[,; ]srcaddress",
        body=rf"{WRAPPED}|{_ANYWHERE}({_CHATTER})",
    )
]
