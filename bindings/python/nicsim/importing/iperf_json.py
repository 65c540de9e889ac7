"""iperf3's --json and --json-stream, from the client or the server."""

from statistics import fmean
from typing import Any

from nicsim.importing.iperf import End, Transfer, quantity, readings
from nicsim.importing.reading import FailedError, Reading, Section, UnreadableError

DEBUG = {"cpu_util_total", "client_version"}
"""Keys of the messages that --debug prints in the middle of a test."""

_Sums = dict[str, Any]
_ADDED = ("bytes", "packets", "lost_packets", "retransmits")


def gathered(event: Any, document: dict[str, Any]) -> Any:
    """Adds an event of --json-stream to its test's document, and returns that. Others pass by."""
    if not isinstance(event, dict) or event.keys() != {"event", "data"}:
        return event
    if event["event"] == "start" or not document or (event["event"] == "end" and document["end"]):
        document = {"start": {}, "intervals": [], "end": {}}
    if event["event"] == "interval":
        document["intervals"].append(event["data"])
    elif event["event"] != "intervals":
        document[str(event["event"])] = event["data"]
    return document


def read_json(document: Any, section: Section) -> list[Reading] | None:
    """None if the document is not iperf3's."""
    if not isinstance(document, dict) or not {"start", "end"} <= document.keys():
        return None
    if "error" in document:
        raise FailedError(f"iperf3 failed: {str(document['error']).removeprefix('error - ')}")
    start, test = document["start"], document["start"]["test_start"]
    if test["protocol"] not in ("TCP", "UDP"):
        raise UnreadableError("the model has only TCP and UDP")
    target = start.get("target_bitrate", test.get("target_bitrate"))
    if target is None and (typed := section.of("iperf3")).option("--client", "-c"):
        target = quantity(typed.option("--bitrate", "--bandwidth", "-b") or "0", "iperf3", True)
    transfers = []
    for sent, received in _directions(document):
        transfer = Transfer(
            "iperf3",
            test["protocol"] == "UDP",
            _end(sent),
            _end(received),
            test["num_streams"],
            test["blksize"],
            target,
            start.get("sock_bufsize"),
            bool(test.get("omit")),
            document["end"].get("sender_tcp_congestion"),
            test.get("fqrate") or start.get("fq_rate"),
        )
        senders = [each.get("sender", {}) for each in document["end"].get("streams", [])]
        rtts = [rtt for each in senders if (rtt := each.get("mean_rtt"))]
        transfer.values = {
            "jitter_ms": received.get("jitter_ms"),
            "retransmits": sent.get("retransmits"),
            "mean_rtt_us": fmean(rtts) if rtts else None,
        }
        if not document["end"]:
            transfer.notes.append("has no summary, so its intervals are added up")
        transfers.append(transfer)
    return readings(transfers)


def _directions(document: dict[str, Any]) -> list[tuple[_Sums, _Sums]]:
    """The sender's and the receiver's sums. An end that was not heard from has zeros."""
    start, end = document["start"], document["end"]
    serves = "accepted_connection" in start
    sends = serves == bool(start["test_start"].get("reverse"))
    if not end:
        kept = [each["sum"] for each in document["intervals"] if not each["sum"].get("omitted")]
        total = _added(kept) | {"seconds": sum(each["seconds"] for each in kept)}
        return [(total, {}) if sends else ({}, total)]
    streams = end.get("streams", [])
    if len(streams) > start["test_start"]["num_streams"] and "sum_sent_bidir_reverse" not in end:
        # The first releases with --bidir keep the sums of only one direction.
        half = len(streams) // 2
        return [
            _udp_sums(_added([each["udp"] for each in part]), serves and part[0]["udp"]["sender"])
            if "udp" in part[0]
            else (_added([s["sender"] for s in part]), _added([s["receiver"] for s in part]))
            for part in (streams[:half], streams[half:])
        ]
    if "sum_sent" not in end:
        return [_udp_sums(end["sum"], serves and sends)]
    ways = [way for way in ("", "_bidir_reverse") if f"sum_sent{way}" in end]
    return [(end[f"sum_sent{way}"], end[f"sum_received{way}"]) for way in ways]


def _udp_sums(total: _Sums, sender_alone: bool) -> tuple[_Sums, _Sums]:
    """Older releases have one sum: the sender's count, with the receiver's losses among it."""
    counts = {"seconds": total["seconds"], "packets": total["packets"]}
    losses = {"lost_packets": total["lost_packets"], "jitter_ms": total.get("jitter_ms")}
    return counts, {} if sender_alone else counts | losses


def _added(parts: list[_Sums]) -> _Sums:
    sums = {key: sum(each[key] for each in parts) for key in _ADDED if key in parts[0]}
    return sums | {"seconds": max(each["seconds"] for each in parts)}


def _end(sums: _Sums) -> End | None:
    if not sums.get("bytes", sums.get("packets") or sums.get("bits_per_second")):
        return None
    rate = sums.get("bits_per_second") or 8 * sums.get("bytes", 0) / sums["seconds"]
    counts = (sums.get(name) for name in ("packets", "lost_packets", "retransmits"))
    return End(sums.get("seconds", 0), rate, *counts)
