"""netperf's classic tables, and the columns chosen with -o, -O and -k."""

import re
from itertools import pairwise
from typing import Any

from nicsim.importing.reading import (
    DEFAULT_BUFFER,
    FailedError,
    Layout,
    Reading,
    Section,
    UnreadableError,
    latency_figures,
    whole,
)

_NUMBER = r"-?\d+(?:\.\d+)?"
_TITLES = {
    "minimum latency microseconds": "min_latency",
    "mean latency microseconds": "mean_latency",
    "maximum latency microseconds": "max_latency",
    "50th percentile latency microseconds": "p50_latency",
    "90th percentile latency microseconds": "p90_latency",
    "99th percentile latency microseconds": "p99_latency",
    "transaction rate tran/s": "transaction_rate",
    "round trip latency usec/tran": "rt_latency",
    "elapsed time (sec)": "elapsed_time",
    "request size bytes": "request_size",
    "response size bytes": "response_size",
    "initial burst requests": "burst_size",
    "local send size": "local_send_size",
    "throughput units": "throughput_units",
    "local send calls": "local_send_calls",
    "remote recv calls": "remote_recv_calls",
    "remote recv socket size requested": "rsr_size_req",
    "remote recv socket size initial": "rsr_size",
    "remote recv socket size final": "rsr_size_end",
}
_BITS = {"10^0bits": 1, "10^3bits": 1e3, "10^6bits": 1e6, "10^9bits": 1e9}
_BITS |= {"kbytes": 8 * 2**10, "mbytes": 8 * 2**20, "gbytes": 8 * 2**30}
_FORMATS = {"k": "10^3bits", "m": "10^6bits", "g": "10^9bits", "b": "10^0bits", "x": "trans"}
_FORMATS |= {"K": "kbytes", "M": "mbytes", "G": "gbytes"}
_BANNERS = {"REQUEST/RESPONSE": "RR", "UNIDIRECTIONAL SEND": "STREAM", "MAERTS": "MAERTS"}
_BANNERS |= {"STREAM": "STREAM", "SENDFILE": "STREAM"}
_BANNER = r"(MIGRATED |OMNI )?[A-Z][\w/| -]+ TEST( (from|to|:) |$)"
_HEADINGS = {
    "Local ?/Remote$|Socket Size Request": "_RR",
    "Socket Message Elapsed": "UDP_STREAM",
    "Recv Send Send|Socket Socket Message": "TCP_STREAM",
}
_Fields = dict[str, Any]


def _options(section: Section) -> tuple[Section, Section]:
    """The global options, and those of the test, which use the same letters."""
    general, _, own = section.of("netperf").command.partition(" -- ")
    return Section(0, general), Section(0, own)


def _read(section: Section) -> list[Reading]:
    title = section.lines[0].partition(" TEST")[0].removeprefix("MIGRATED ")
    general, own = _options(section)
    notes = []
    if not re.match(_BANNER, section.lines[0]):
        shape = next(test for line, test in _HEADINGS.items() if re.match(line, section.lines[0]))
        test = (general.option("-t") or shape).upper()
        if test == "_RR":
            notes.append("lacks its first line, which says TCP or UDP; set app.socket")
    elif title[:4] in ("TCP ", "UDP ") and title[4:] in _BANNERS:
        test = f"{title[:3]}_{_BANNERS[title[4:]]}"
    elif title.startswith("OMNI"):
        protocol = own.option("-T") or section.find(r"(?:^PROTOCOL=|^|,)(TCP|UDP)(?:,|$)")
        test = f"{(protocol or 'TCP').upper()}_{'RR' if '|' in title else 'STREAM'}"
        if not protocol and not general.command:
            notes.append("without its command line, an omni test is taken to use TCP")
    else:
        test = title
    return _readings(section, test, notes)


def read_bare(section: Section) -> list[Reading] | None:
    """The output of `-P 0`, which has no banner. None if this is something else."""
    general, _ = _options(section)
    if general.command and re.search(r"\d", section.text):
        return _readings(section, (general.option("-t") or "TCP_STREAM").upper(), [])
    if len(section.lines) == 1 and re.fullmatch(rf"{_NUMBER}(,{_NUMBER}){{2,}}", section.text):
        raise FailedError(
            "holds numbers with no heading, and their columns cannot be known without the command "
            "line; if netperf printed them, put its command above them or run it without -P 0"
        )
    return None


def _readings(section: Section, test: str, notes: list[str]) -> list[Reading]:
    if not re.fullmatch(r"(TCP|UDP|)_RR|(TCP|UDP)_STREAM|TCP_MAERTS", test):
        raise UnreadableError(f"netperf's {test} test is not in the model; use a RR or STREAM test")
    results = [_numbers(each) for each in _chosen_columns(section)] or _classic(section, test)
    read = _round_trips if test.endswith("RR") else _stream
    found = [read(section, test, fields) for fields in results]
    if section.find("(confidence was not achieved)"):
        notes.append("netperf did not reach the confidence that it was asked for")
    if "&" in section.command.replace("&&", "").replace(">&", "") and found[1:]:
        notes.append("these runs were side by side, and each is simulated alone")
    found[0].notes += notes
    return found


def _chosen_columns(section: Section) -> list[dict[str, str]]:
    """The results of -k, -o or -O. Without banners, those of a loop follow each other."""
    results: list[dict[str, str]] = []
    for name, cell in re.findall(r"^([A-Z0-9_]+)=(.*)", section.text, re.MULTILINE):
        if not results or name.lower() in results[-1]:
            results.append({})
        results[-1][name.lower()] = cell
    lines = [line for line in section.lines if not re.search("Interim|!!!|TEST|AF_INET", line)]
    rows = [
        line
        for line in lines
        if re.match(rf"{_NUMBER}(,| |$)|(TCP|UDP|Send|Recv|Stream|Datagram),", line)
    ]
    typed = _options(section)[1].option("-o", "-O")
    if results or not rows:
        return results
    if titled := next((line for line in lines if _is_titles(line)), None):
        names = [_TITLES.get(title.strip(), title.strip()) for title in titled.lower().split(",")]
        rows = [row for row in lines[lines.index(titled) + 1 :] if row.count(",") == len(names) - 1]
        return [
            dict(zip(names, row.split(","), strict=True)) for row in rows if re.search(r"\d", row)
        ]
    if typed and re.fullmatch(r"\w+(,\w+)*", typed) and typed != "all":
        names = typed.lower().split(",")
        return [dict(zip(names, re.split(", ?| ", row), strict=True)) for row in rows]
    if (
        re.search(r"Microseconds|Units|Tran/s|Calls", section.text)
        and "Alignment" not in section.text
    ):
        return [_under_titles(section, section.lines.index(rows[-1]))]
    return []


def _under_titles(section: Section, row: int) -> dict[str, str]:
    """-O spreads each title over four lines, above its value."""
    cells = list(re.finditer(r"\S+", section.spaced[row]))
    above = [
        line for line in section.spaced[max(row - 4, 0) : row] if not re.search("[:=]|TEST", line)
    ]
    edges = [0, *(cell.start() for cell in cells[1:]), None]
    if any(re.match(r"\S\S", line[edge - 1 :]) for line in above for edge in edges[1:] if edge):
        raise UnreadableError("netperf's -O titles have lost their columns; add its command line")
    titles = (" ".join(line[start:end] for line in above).lower() for start, end in pairwise(edges))
    short = {title.removesuffix(" microseconds"): name for title, name in _TITLES.items()}
    names = (" ".join(title.replace("microseconds", "").split()) for title in titles)
    return {short.get(name, name): cell[0] for name, cell in zip(names, cells, strict=True)}


def _numbers(cells: dict[str, str]) -> _Fields:
    # netperf prints -1 for what it did not measure.
    return {
        name: float(cell) if re.fullmatch(_NUMBER, cell.strip()) else cell.strip().lower()
        for name, cell in cells.items()
        if not cell.strip().startswith("-")
    }


def _is_titles(line: str) -> bool:
    return any(
        cell.strip() in _TITLES or cell == "throughput" for cell in line.lower().split(",")
    ) and ("," in line or line.lower() in _TITLES)


def _classic(section: Section, test: str) -> list[_Fields]:
    table = re.split(r"^Alignment", section.text, flags=re.MULTILINE)[0]
    # -B adds a word to the result.
    numeric = re.findall(rf"^({_NUMBER}(?: {_NUMBER})*)(?: [A-Za-z\"]\S*)?$", table, re.MULTILINE)
    rows = [[float(word) for word in line.split()] for line in numeric]
    heading = re.sub(r"interim.*", "", table.lower())
    unit = next((unit for unit in ("trans", *_BITS) if unit in heading), None)
    unit = unit or _FORMATS.get(_options(section)[0].option("-f") or "")
    names: tuple[str, ...] = ("rsr_size", "", "local_send_size", "elapsed_time", "throughput")
    if test.endswith("RR"):
        if unit not in (None, "trans"):
            raise UnreadableError("netperf printed a bit rate for transactions; leave out -f")
        names = ("", "", "request_size", "response_size", "elapsed_time", "transaction_rate")
    elif test == "UDP_STREAM":
        names = ("", "local_send_size", "elapsed_time", "local_send_calls", "", "")
    results: list[_Fields] = []
    for row in rows:
        units = {"throughput_units": unit or "10^6bits"}
        # The receiver's row has no size of message, so its time, with a point, comes second.
        if test == "UDP_STREAM" and results and len(row) in (4, 6) and len(row) < len(rows[0]):
            results[-1] |= {"rsr_size": row[0], "remote_recv_calls": row[2]}
        elif len(row) >= len(names):
            results.append(dict(zip(names, row, strict=False)) | units)
        elif all(len(each) == 1 for each in rows):  # As -v 0 prints it.
            results.append({names[-1]: row[0]} | units)
    if not results:
        raise UnreadableError("netperf printed no results")
    return results


def _size(text: str | None) -> int | None:
    """Capital letters count in 1024s, and small ones in thousands."""
    match = re.fullmatch(r"(\d+)([kmgKMG]?)", text or "")
    base = 1024 if match and match[2].isupper() else 1000
    return int(int(match[1]) * base ** " kmg".index(match[2].lower() or " ")) if match else None


def _can_pace(section: Section) -> bool:
    """The banner's `interval` names an option of the build, and not of the run."""
    return bool(section.find(r":\s(?:spin\s)?(interval)"))


def _is_paced(section: Section) -> bool:
    return (
        bool(_options(section)[0].option("-w"))
        and "not compiled in" not in section.text
        and (_can_pace(section) or "TEST" not in section.text)
    )


def _round_trips(section: Section, test: str, fields: dict[str, Any]) -> Reading:
    rate = fields.get("transaction_rate")
    general, options = _options(section)
    unit = fields.get("throughput_units", _FORMATS.get(general.option("-f") or "x", ""))
    if rate is None and unit.startswith("trans"):
        rate = fields.get("throughput")
    burst = whole(section.find(r"first\sburst\s(\d+)") or options.option("-b"))
    burst = int(fields.get("burst_size", burst or 0))
    sizes = [
        _size(size) for size in (options.option("-r") or "1" * bool(general.command)).split(",")
    ]
    request, reply = fields.get("request_size", sizes[0]), fields.get("response_size", sizes[-1])
    rtt = {name: fields.get(f"{name}_latency") for name in ("min", "mean", "max")}
    rtt |= {name: fields.get(f"{name}_latency") for name in ("p50", "p90", "p99")}
    # A closed loop has a request out nearly all the time.
    idles = rate and rtt["mean"] and rate * rtt["mean"] < 0.5e6 and _can_pace(section)
    paced = _is_paced(section) or bool(idles)
    mean = rtt["mean"] or (1e6 / rate if rate and not burst and not paced else None)
    if not rate and not any(rtt.values()):
        raise UnreadableError("netperf completed no transaction, or printed no rate or latency")
    values = {
        "test": test,
        "request_bytes": request,
        "seconds": fields.get("elapsed_time"),
        "transactions_per_s": rate,
        "mean_rtt_us": mean,
        "rtt_us": rtt,
        "closed_loop": not paced,
    }
    settings = {
        "app.kind": "echo",
        "app.socket": test.partition("_")[0].lower() or None,
        "app.reply": int(reply) if reply and reply != request else None,
        "traffic.pattern": "constant" if paced else "closed_loop",
        "traffic.rate": rate if paced else None,
        "traffic.payload": request and int(request),
        "traffic.outstanding": burst + 1,
    }
    measured: dict[str, Any] = {"transactions_per_s": rate}
    measured |= latency_figures(rtt | {"mean": mean})
    reading = Reading("netperf", values, None, settings, measured=measured)
    if _can_pace(section) and not general.command and not rtt["mean"]:
        reading.notes.append("is taken as a closed loop; if it ran with -w, add its command line")
    return reading


def _receive_buffer(section: Section, test: str, fields: _Fields) -> int | None:
    """Half of what netperf prints, as Linux doubles what it grants. None if it asked for none."""
    asked = _options(section)[1].option("-s" if test == "TCP_MAERTS" else "-S")
    wanted = _size(asked and asked.rpartition(",")[2]) or fields.get("rsr_size_req")
    granted = fields.get("rsr_size") or fields.get("rsr_size_end")
    # A UDP socket of another default size behaves just as one that asked for it. TCP's grows.
    if granted and (wanted or (test == "UDP_STREAM" and granted != DEFAULT_BUFFER)):
        return int(granted) // 2
    return int(wanted) if wanted else None


def _stream(section: Section, test: str, fields: _Fields) -> Reading:
    general, options = _options(section)
    size = fields.get("local_send_size") or _size((options.option("-m") or "").partition(",")[0])
    seconds = fields.get("elapsed_time")
    sent, received = fields.get("local_send_calls"), fields.get("remote_recv_calls")
    values = {"test": test, "message_bytes": size, "seconds": seconds}
    settings = {
        "app.kind": "sink",
        "app.socket": test[:3].lower(),
        "app.so_rcvbuf": _receive_buffer(section, test, fields),
        "traffic.pattern": "constant",
        "traffic.payload": size and int(size),
    }
    measured: dict[str, Any]
    if test == "UDP_STREAM" and sent and seconds:
        values |= {"sent": sent, "received": received, "sent_pps": sent / seconds}
        settings["traffic.rate"] = round(sent / seconds) or None
        measured = {"offered_pps": sent / seconds}
        if received is not None:
            lost = max(sent - received, 0) / sent
            values |= {"received_pps": received / seconds, "loss_fraction": lost}
            measured |= {"delivered_pps": received / seconds, "loss_pct": 100 * lost}
    elif test != "UDP_STREAM" and "throughput" in fields:
        unit = fields.get("throughput_units") or _FORMATS[general.option("-f") or "m"]
        bits = fields["throughput"] * _BITS[unit.partition("/")[0]]
        settings["traffic.rate"] = bits / 8 / size if _is_paced(section) and size else "line"
        measured = {"delivered_gbps": bits / 1e9}
    else:
        raise UnreadableError("netperf printed neither message counts nor a TCP throughput")
    return Reading("netperf", values, None, settings, measured=measured)


LAYOUTS = [
    Layout(
        _read,
        opens=_BANNER,
        holds="|".join(_HEADINGS),
        # Headings have capitals and units. A sentence or a counter's name has neither form.
        body=r"[-\d!:(]|.*(AF_INET|burst|[,=]\S|=$)|Interim|Alignment|catcher"
        r"|(bytes|port|demo|(spin )?interval)\b"
        r"|histogram|nodelay|Histogram|[A-Z_]+ ?:|(?:(?:[A-Z\d(][a-z\d.()/]*+|\S+/\S+|per|sec|local"
        r"|remote|\(\w+\)|CPU|%)(?: |$))++$",
        once=r"Local ?/Remote|Socket Message|Recv Send Send",
    )
]
