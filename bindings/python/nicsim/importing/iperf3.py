"""iperf3, as JSON or text. Its jitter and TCP's smoothed RTT are not latencies of messages."""

import re
from statistics import fmean
from typing import Any

from nicsim.importing.reading import Layout, Reading, Section, UnreadableError, whole

_SUMMARY = re.compile(
    r"^\[ ?(\d+|SUM)\] ([\d.]+)-([\d.]+) sec [\d.]+ \w?Bytes ([\d.]+) ([KMGT]?)(bits|Bytes)/sec"
    r"(?: ([\d.]+) ms (\d+)/(\d+) \(\S+\)| (\d+))? (sender|receiver)$",
    re.MULTILINE,
)


def read_json(document: Any, _: Section) -> Reading | None:
    """None if the document is not iperf3's."""
    if not isinstance(document, dict) or not {"start", "end"} <= document.keys():
        return None
    if "error" in document:
        raise UnreadableError(f"iperf3 failed: {str(document['error']).removeprefix('error - ')}")
    test, end = document["start"]["test_start"], document["end"]
    if test.get("bidir") or "sum_sent_bidir_reverse" in end:
        raise UnreadableError("iperf3 ran with --bidir; measure one direction at a time")
    values = {
        "protocol": test["protocol"],
        "payload_bytes": test["blksize"],
        "streams": test["num_streams"],
    }
    if test["protocol"] == "UDP":
        # `sum` has the sender's count, with the receiver's losses among it.
        total = end["sum"]
        counts = {"sent": total["packets"], "lost": total["lost_packets"]}
        return _udp(
            values | counts | {"seconds": total["seconds"], "jitter_ms": total["jitter_ms"]}
        )
    rtts = [rtt for each in end["streams"] if (rtt := each["sender"].get("mean_rtt"))]
    values |= {
        "received_bits_per_s": end["sum_received"]["bits_per_second"],
        "target_bits_per_s": document["start"].get("target_bitrate") or None,
        "retransmits": end["sum_sent"].get("retransmits"),
        "mean_rtt_us": fmean(rtts) if rtts else None,
    }
    return _tcp(values)


def _read_text(section: Section) -> Reading:
    if "[TX-" in section.text:
        raise UnreadableError("iperf3 ran with --bidir; measure one direction at a time")
    rows = _SUMMARY.findall(section.text)
    # With several streams the sums come last.
    sides = {row[-1]: row for row in rows}
    if "receiver" not in sides:
        raise UnreadableError("iperf3 printed no summary for the receiver; save it with --json")
    _, start, end, rate, prefix, unit, jitter, lost, total, _, _ = sides["receiver"]
    values: dict[str, Any] = {
        "protocol": "UDP" if total else "TCP",
        "payload_bytes": whole(section.option("--length", "-l")),
        "streams": len({row[0] for row in rows} - {"SUM"}),
    }
    if total:
        _, start, end, *_ = sides.get("sender", sides["receiver"])
        counts = {"sent": int(total), "lost": int(lost), "jitter_ms": float(jitter)}
        return _udp(values | counts | {"seconds": float(end) - float(start)})
    power = " KMGT".index(prefix or " ")
    bits = float(rate) * (1000**power if unit == "bits" else 8 * 1024**power)
    return _tcp(values | {"received_bits_per_s": bits})


def _workload(values: dict[str, Any], rate: object) -> dict[str, Any]:
    return {
        "app.kind": "sink",
        "app.socket": values["protocol"].lower(),
        "traffic.pattern": "constant",
        "traffic.rate": rate,
        "traffic.payload": values["payload_bytes"],
        "traffic.flows": values["streams"],
    }


def _udp(values: dict[str, Any]) -> Reading:
    sent, seconds = values["sent"], values["seconds"]
    if not sent:
        raise UnreadableError("iperf3 counted no datagrams")
    received = sent - values["lost"]
    values |= {"received": received, "received_pps": received / seconds, "latency": None}
    measured = {
        "offered_pps": sent / seconds,
        "delivered_pps": received / seconds,
        "loss_pct": 100 * values["lost"] / sent,
    }
    settings = _workload(values, max(round(sent / seconds), 1))
    reading = Reading("iperf3", values, None, settings, measured=measured)
    if sent / seconds > 2000:
        reading.notes.append(
            'iperf3 sends a burst each millisecond; if that matters, set traffic.pattern = "burst" '
            f"and traffic.burst = {round(sent / seconds / 1000)}"
        )
    return reading


def _tcp(values: dict[str, Any]) -> Reading:
    if values["protocol"] != "TCP":
        raise UnreadableError("the model has only TCP and UDP")
    rate: object = "line"
    if target := values.get("target_bits_per_s"):
        rate = round(target * values["streams"] / 8 / values["payload_bytes"], 3)
    measured = {"delivered_gbps": values["received_bits_per_s"] / 1e9}
    values["packets"] = None
    return Reading("iperf3", values, None, _workload(values, rate), measured=measured)


LAYOUTS = [
    Layout(
        _read_text,
        opens=r"Connecting to host \S+, port|Accepted connection from ",
        holds=r"\[ ID\] Interval",
    )
]
