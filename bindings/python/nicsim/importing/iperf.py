"""What one direction of an iperf test measured, whichever version and form it came in.

Jitter and TCP's smoothed RTT are not latencies of messages, so neither is taken as one.
"""

import re
from dataclasses import dataclass, field
from typing import Any

from nicsim.importing.reading import Reading, Settings, UnreadableError

CONTROLLERS = ("cubic", "reno", "bbr", "dctcp")
"""Linux's, of those that the model has."""

# Counts at the two ends differ by what was in flight when the test ended.
_IN_FLIGHT = 0.05
_BURSTY_PPS = 2000


@dataclass
class End:
    """What the sender or the receiver counted, over all streams."""

    seconds: float
    bits_per_s: float | None = None
    datagrams: int | None = None
    """At the receiver, with those that were lost."""
    lost: int | None = None
    retransmits: int | None = None


@dataclass
class Transfer:
    """One direction of a test. An end that the output does not show is None."""

    tool: str
    udp: bool
    sender: End | None
    receiver: End | None
    streams: int | None
    payload: int | None
    target_bits_per_s: float | None
    """Of each TCP stream. 0 is no limit, and None is unknown."""
    buffer: int | None = None
    omits: bool = False
    """Whether -O left out the first seconds."""
    controller: str | None = None
    pacing_bits_per_s: float | None = None
    values: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def readings(directions: list[Transfer], line: int = 0) -> list[Reading]:
    """A row for each direction that carried anything."""
    found = [_reading(each) for each in directions if each.sender or each.receiver]
    if not found:
        raise UnreadableError(f"{directions[0].tool} counted nothing")
    for reading in found:
        reading.line = line
    if len(directions) > 1:
        found[0].notes.append(
            "this test ran both ways at once; each way that carried data is a row, which is "
            "simulated without the other"
        )
    return found


def quantity(text: str | None, tool: str, rate: bool = False) -> float | None:
    """An option's number. iperf3 counts rates in thousands, and iperf 2 does for lower case."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?)([kmgt]?)(?:b|bits?|bps)?(?:/\d+)?", text or "", re.I)
    if not match:
        return None
    decimal = rate if tool == "iperf3" else match[2].islower()
    power = " kmgt".index(match[2].lower() or " ")
    return float(float(match[1]) * (1000 if decimal else 1024) ** power)


def _reading(test: Transfer) -> Reading:
    values = {
        "protocol": "UDP" if test.udp else "TCP",
        "payload_bytes": test.payload,
        "streams": test.streams,
    }
    rate, measured = _udp(test) if test.udp else _tcp(test)
    settings = {
        "app.kind": "sink",
        "app.socket": "udp" if test.udp else "tcp",
        "app.so_rcvbuf": test.buffer or None,
        "traffic.pattern": "constant",
        "traffic.rate": rate,
        "traffic.payload": test.payload,
        "traffic.flows": test.streams,
    }
    if not test.udp:
        settings |= _tcp_settings(test)
    if not test.streams:
        test.notes.append("shows a sum, but not of how many streams; set traffic.flows")
    return Reading(
        test.tool, values | test.values, None, settings, measured=measured, notes=test.notes
    )


def _tcp_settings(test: Transfer) -> Settings:
    settings: Settings = {}
    if test.controller in CONTROLLERS:
        settings["kernel.tcp_congestion_control"] = test.controller
    elif test.controller:
        test.notes.append(f"the model has no congestion controller {test.controller[:40]}")
    if test.pacing_bits_per_s:
        settings["app.max_pacing_rate"] = round(test.pacing_bits_per_s / 8)
    return settings


def _udp(test: Transfer) -> tuple[object, Settings]:
    sender, receiver = test.sender, test.receiver
    counted = sender if sender and sender.datagrams else receiver
    if not counted or not counted.datagrams:
        raise UnreadableError(f"{test.tool} shows no count of datagrams; add its command line")
    offered = counted.datagrams / counted.seconds
    test.values |= {"sent": counted.datagrams, "seconds": counted.seconds, "latency": None}
    measured = {"offered_pps": offered}
    if receiver and receiver.datagrams and receiver.lost is not None:
        lost, total = max(receiver.lost, 0), receiver.datagrams
        # The end that stops later was only waiting, or sending what nobody counted.
        seconds = min(counted.seconds, receiver.seconds)
        if test.omits and sender and sender.bits_per_s and receiver.bits_per_s:
            # Older releases count the losses of the omitted seconds too, but not their bytes.
            share = receiver.bits_per_s * receiver.seconds / (sender.bits_per_s * seconds)
            if lost / total > max(1 - share, 0) + _IN_FLIGHT:
                lost = round(total * max(1 - share, 0))
                test.notes.append("its lost datagrams include omitted ones, so bytes give the loss")
        elif test.omits and sender and lost:
            test.notes.append("its lost datagrams may include those of the omitted seconds")
        if total < (1 - _IN_FLIGHT) * offered * seconds:
            missing = round(offered * seconds) - total
            lost, total = lost + missing, total + missing
            test.notes.append(f"the receiver knew nothing of {missing} datagrams, counted as lost")
        delivered = min((total - lost) / seconds, offered)
        test.values |= {"lost": lost, "received": total - lost, "received_pps": delivered}
        measured |= {"delivered_pps": delivered, "loss_pct": 100 * lost / total}
    else:
        test.notes.append("shows only what was sent; the receiver's output has the loss")
    if test.tool == "iperf3" and offered > _BURSTY_PPS:
        test.notes.append(
            'iperf3 sends a burst each millisecond; if that matters, set traffic.pattern = "burst" '
            f"and traffic.burst = {round(offered / 1000)}"
        )
    return max(round(offered), 1), measured


def _tcp(test: Transfer) -> tuple[object, Settings]:
    end = test.receiver or test.sender
    if not end or not end.bits_per_s:
        raise UnreadableError(f"{test.tool} counted nothing")
    if not test.receiver:
        test.notes.append("the rate is the sender's, and includes what was still in its buffer")
    rate: object = "line"
    if test.target_bits_per_s is None:
        test.notes.append("without its command line, the sender is taken to have had no -b limit")
    elif test.target_bits_per_s and test.payload:
        offered = test.target_bits_per_s * test.streams if test.streams else end.bits_per_s
        rate = round(offered / 8 / test.payload, 3)
    test.values |= {"received_bits_per_s": end.bits_per_s, "packets": None}
    test.values["target_bits_per_s"] = test.target_bits_per_s or None
    measured = {"delivered_gbps": end.bits_per_s / 1e9}
    if test.sender and test.sender.retransmits is not None and test.sender.seconds:
        test.values["retransmits"] = test.sender.retransmits
        measured["retransmits_per_s"] = test.sender.retransmits / test.sender.seconds
    return rate, measured
