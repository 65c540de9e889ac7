"""netperf's classic tables, and the columns chosen with -o, -O and -k."""

import re
from typing import Any

from nicsim.importing.reading import (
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
}
_BITS = {"10^0bits": 1, "10^3bits": 1e3, "10^6bits": 1e6, "10^9bits": 1e9}
_BITS |= {"kbytes": 8 * 2**10, "mbytes": 8 * 2**20, "gbytes": 8 * 2**30}
_BANNERS = {"REQUEST/RESPONSE": "RR", "STREAM": "STREAM", "MAERTS": "STREAM", "SENDFILE": "STREAM"}


def _read(section: Section) -> Reading:
    banner = re.match(r"(?:MIGRATED )?(TCP|UDP) (\S+) TEST", section.lines[0])
    if banner and banner[2] in _BANNERS:
        test = f"{banner[1]}_{_BANNERS[banner[2]]}"
    else:
        test = _omni_test(section)
    return _reading(section, test, section.lines[1:])


def _omni_test(section: Section) -> str:
    title = section.lines[0].partition(" TEST")[0]
    protocol = (section.option("-T") or section.find(r"^PROTOCOL=(\w+)") or "TCP").upper()
    if title.startswith("OMNI") and protocol in ("TCP", "UDP"):
        return f"{protocol}_{'RR' if 'Send|Recv' in title else 'STREAM'}"
    raise UnreadableError(f"netperf's {title} test is not in the model; use a RR or STREAM test")


def read_bare(section: Section) -> Reading | None:
    """The output of `-P 0`, which has no banner. None if this is something else."""
    if "netperf" in section.command and re.search(r"\d", section.text):
        test = (section.option("-t") or "TCP_STREAM").upper()
        if not re.fullmatch(r"(TCP|UDP)_(RR|STREAM)", test):
            raise UnreadableError(f"netperf's {test} test cannot be read without its banner")
        return _reading(section, test, section.lines)
    if len(section.lines) == 1 and re.fullmatch(rf"{_NUMBER}(,{_NUMBER}){{2,}}", section.text):
        raise UnreadableError(
            "holds numbers with no heading, and their columns cannot be known without the command "
            "line; if netperf printed them, put its command above them or run it without -P 0"
        )
    return None


def _reading(section: Section, test: str, lines: list[str]) -> Reading:
    lines = [line for line in lines if not re.match(r"Interim result|!!!|catcher:", line)]
    fields = _chosen_columns(section, lines) or _classic(test, lines)
    if test.endswith("RR"):
        return _round_trips(section, test, fields)
    return _stream(test, fields)


def _chosen_columns(section: Section, lines: list[str]) -> dict[str, Any]:
    cells = dict(line.lower().split("=", 1) for line in lines if re.match(r"[A-Z0-9_]+=", line))
    titled = next((i for i, line in enumerate(lines) if _is_titles(line)), None)
    names = section.option("-o", "-O") if " -- " in section.command else None
    if titled is not None:
        titles = [_TITLES.get(t.strip(), t.strip()) for t in lines[titled].lower().split(",")]
        cells = dict(zip(titles, lines[titled + 1].lower().split(","), strict=True))
    elif names and not cells:
        row = next(line for line in reversed(lines) if re.search(r"\d", line))
        cells = dict(zip(names.lower().split(","), re.split(r", ?| ", row.lower()), strict=True))
    # netperf prints -1 for what it did not measure.
    return {
        name: float(cell) if re.fullmatch(_NUMBER, cell.strip()) else cell.strip()
        for name, cell in cells.items()
        if not cell.strip().startswith("-")
    }


def _is_titles(line: str) -> bool:
    return any(cell.strip() in _TITLES for cell in line.lower().split(","))


def _classic(test: str, lines: list[str]) -> dict[str, Any]:
    numeric = (line for line in lines if re.fullmatch(rf"{_NUMBER}( {_NUMBER})*", line))
    rows = [[float(word) for word in line.split()] for line in numeric]
    heading = " ".join(lines).lower()
    if not rows:
        raise UnreadableError("netperf printed no results")
    if "microseconds" in heading:
        raise UnreadableError("netperf's -O titles cannot be told apart; use -o or -k")
    first = rows[0]
    unit = next((unit for unit in _BITS if unit in heading), "10^6bits")
    if test.endswith("RR"):
        if "trans" not in heading and unit in heading:
            raise UnreadableError("netperf printed a bit rate for transactions; leave out -f")
        names = ("request_size", "response_size", "elapsed_time", "transaction_rate")
        return dict(zip(names, first[2:6], strict=True))
    if test == "UDP_STREAM":
        sent = {"local_send_size": first[1], "elapsed_time": first[2], "local_send_calls": first[3]}
        return sent | {"remote_recv_calls": rows[1][2] if rows[1:] else None}
    fields = dict(zip(("local_send_size", "elapsed_time", "throughput"), first[2:5], strict=True))
    return fields | {"throughput_units": unit}


def _round_trips(section: Section, test: str, fields: dict[str, Any]) -> Reading:
    rate = fields.get("transaction_rate")
    if rate is None and fields.get("throughput_units", "trans/s") == "trans/s":
        rate = fields.get("throughput")
    options = Section(0, section.command.partition(" -- ")[2])
    burst = whole(section.find(r"first burst (\d+)") or options.option("-b"))
    burst = int(fields.get("burst_size", burst or 0))
    sizes = [whole(size) for size in (options.option("-r") or "").split(",")]
    request, reply = fields.get("request_size", sizes[0]), fields.get("response_size", sizes[-1])
    paced = "interval" in section.lines[0] or " -w" in section.command
    rtt = {name: fields.get(f"{name}_latency") for name in ("min", "mean", "max")}
    rtt |= {name: fields.get(f"{name}_latency") for name in ("p50", "p90", "p99")}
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
        "app.socket": test[:3].lower(),
        "app.reply": int(reply) if reply and reply != request else None,
        "traffic.pattern": "constant" if paced else "closed_loop",
        "traffic.rate": rate if paced else None,
        "traffic.payload": request and int(request),
        "traffic.outstanding": burst + 1,
    }
    measured: dict[str, Any] = {"transactions_per_s": rate}
    measured |= latency_figures(rtt | {"mean": mean})
    return Reading("netperf", values, None, settings, measured=measured)


def _stream(test: str, fields: dict[str, Any]) -> Reading:
    size, seconds = fields.get("local_send_size"), fields.get("elapsed_time")
    sent, received = fields.get("local_send_calls"), fields.get("remote_recv_calls")
    values = {"test": test, "message_bytes": size, "seconds": seconds}
    settings = {
        "app.kind": "sink",
        "app.socket": test[:3].lower(),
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
    elif test == "TCP_STREAM" and "throughput" in fields:
        unit = fields.get("throughput_units", "10^6bits").partition("/")[0]
        settings["traffic.rate"] = "line"
        measured = {"delivered_gbps": fields["throughput"] * _BITS[unit] / 1e9}
    else:
        raise UnreadableError("netperf printed neither message counts nor a TCP throughput")
    return Reading("netperf", values, None, settings, measured=measured)


LAYOUTS = [Layout(_read, opens=r"(MIGRATED |OMNI )?[A-Z][\w/| ]+ TEST (from|to) ")]
