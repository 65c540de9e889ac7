"""sockperf's client: ping-pong, under-load and throughput, and the file of --full-log."""

import re
from typing import Any

from nicsim.importing.reading import (
    Layout,
    Reading,
    Section,
    Settings,
    UnreadableError,
    latency_figures,
    whole,
)

_STATISTICS = {
    "min": r"<MIN> observation = ([\d.]+)",
    "mean": r"(?:====> avg-\w+= ?|Summary: (?:Latency|Round trip) is )([\d.]+)",
    "p50": r"percentile 50\.0+ = ([\d.]+)",
    "p90": r"percentile 90\.0+ = ([\d.]+)",
    "p99": r"percentile 99\.0+ = ([\d.]+)",
    "p99_9": r"percentile 99\.90* = ([\d.]+)",
    "max": r"<MAX> observation = ([\d.]+)",
}
_DEFAULT_SIZE = "14"
_VALID = r"\[Valid Duration\] RunTime=([\d.]+) sec; SentMessages=(\d+); ReceivedMessages=(\d+)"
# A client that sends as soon as it is answered has a request out for nearly all of the time.
_CLOSED_LOOP_SHARE = (0.8, 1.01)


def _workload(section: Section) -> Settings:
    protocol = section.find(r"PORT = \d+ # (UDP|TCP)") or (
        "TCP" if "--tcp" in section.words else ""
    )
    size = section.find(r"msg-size=(\d+)") or section.option("--msg-size", "-m")
    size = size or (_DEFAULT_SIZE if section.command and "-r" not in section.words else None)
    return {"app.socket": protocol.lower() or None, "traffic.payload": whole(size)}


def _read(section: Section) -> Reading:
    section = section.of("sockperf")
    if rate := whole(section.find(r"Message Rate is (\d+)")):
        settings = {"app.kind": "sink", "traffic.pattern": "constant", "traffic.rate": rate}
        settings |= _workload(section)
        return Reading(
            "sockperf", {"offered_pps": rate}, None, settings, measured={"offered_pps": rate}
        )
    valid = re.search(_VALID, section.text)
    printed = section.find(r"====> avg-(\w+)=") or section.find(r"Summary: (Latency|Round trip) is")
    if "[SERVER]" in section.text and not printed:
        raise UnreadableError("is sockperf's server, and only its client prints results")
    if not printed:
        reason = section.find(r"(No (?:messages were received|valid observations)[^.\n]*)")
        raise UnreadableError(f"sockperf printed no results: {reason or 'its output ends early'}")
    if len(re.findall(_VALID, section.text)) > 1:
        raise UnreadableError("sockperf's results are of several servers; measure one at a time")

    # Without --full-rtt, every figure is half a round trip.
    factor = 1 if printed in ("rtt", "Round trip") else 2
    found = {name: section.find(pattern) for name, pattern in _STATISTICS.items()}
    rtt = {name: factor * float(text) for name, text in found.items() if text}
    if not valid:
        # The lines that say how it was loaded have been cut off.
        figures = latency_figures(rtt, whole(section.find(r"Total (\d+) observations")))
        echo = {"app.kind": "echo"} | _workload(section)
        return Reading("sockperf", {"rtt_us": rtt}, None, echo, measured=figures)
    seconds, sent, received = float(valid[1]), int(valid[2]), int(valid[3])
    dropped = whole(section.find(r"# dropped messages = (\d+)"))
    observations = whole(section.find(r"Total (\d+) observations")) or received
    all_answered = received + (dropped or 0) >= 0.9 * sent
    low, high = _CLOSED_LOOP_SHARE
    closed = all_answered and low <= sent * rtt["mean"] / (1e6 * seconds) <= high
    # Only under-load has a receiving thread, which it ends with a signal.
    threaded = "interrupted by timer" in section.text and "interrupted by signal" in section.text
    closed = closed and not threaded and not {"under-load", "ul"} & set(section.words)
    samples = re.findall(r"^(?:\d+, ?)?([\d.]+), ?([\d.]+), ?[\d.]+$", section.text, re.MULTILINE)
    workload = _workload(section)
    values = {
        "printed_as": "rtt" if factor == 1 else "half_rtt",
        "observations": observations,
        "dropped": dropped,
        "offered_pps": round(sent / seconds),
        "message_bytes": workload["traffic.payload"],
        "rtt_us": rtt,
        "rtt_samples_us": [round((float(rx) - float(tx)) * 1e6, 3) for tx, rx in samples],
        "closed_loop": closed,
    }

    measured: dict[str, Any] = latency_figures(rtt, observations)
    settings = {"app.kind": "echo", "traffic.pattern": "closed_loop" if closed else "constant"}
    if closed:
        measured["transactions_per_s"] = received / seconds
    else:
        # In a short run the count is too coarse, so the rate that was asked for is the better one.
        asked = whole(section.find(r"--mps=(\d+)")) if sent < 100 else None
        measured["offered_pps"] = settings["traffic.rate"] = asked or values["offered_pps"]
    if dropped is not None:
        measured["loss_pct"] = 100 * dropped / (received + dropped)
    reading = Reading("sockperf", values, None, settings | workload, measured=measured)
    if burst := section.find(r"burst of (\d+) messages"):
        reading.notes.append(f"sockperf sent bursts of {burst}, and the row has an even load")
    if not all_answered:
        reading.notes.append(
            "sockperf had only some messages answered, and the model's echo answers each; "
            "measure with --reply-every 1"
        )
    return reading


LAYOUTS = [
    Layout(
        _read,
        opens=r"sockperf: == version|test was performed using the following parameters",
        holds=r"sockperf(: |\[CLIENT\])",
        once=r"sockperf: (\[Total Run\]|Summary: (Latency|Round|Message))",
    )
]
