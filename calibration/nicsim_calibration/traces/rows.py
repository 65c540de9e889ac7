"""Turns a trial into scenario settings, and its runs into the result keys that they measured."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from nicsim.core.drivers import driver_of
from nicsim.core.scenario import Scenario
from nicsim_calibration.traces.reader import Record, Series, is_pair, number
from nicsim_calibration.traces.trial import KEEP, Trial

SCENARIO = """\
# The kernel's receive work is on CPU 0, and the reader beside it or on CPU 1.
[cpu]
cores = 2

[peer]
model = "mirror"

[peer.app]
socket = "udp"
"""

NEIGHBOUR = """
[[app]]
name = "reader"

[[app]]
name = "neighbour"
kind = "compute"
cpus = [1]
"""
"""What SCENARIO needs besides, for a trial with a neighbour."""

# Far more than one thread sends, so that the sender sets the pace.
_FLOOD_PPS, _OFFLOADED_FLOOD_PPS = 5_000_000, 20_000_000
_HOLD_MS = 200
_KITS_BLOCKS = {"app.block_size": "256KiB", "app.buffer_size": "8MiB"}
_LOSSY = 0.01
# The logarithm of a share near zero says more about rounding than about costs.
_LEAST_SHARE_PCT = 10


def is_veth(scenario: Scenario) -> bool:
    """Whether its profile describes a veth pair."""
    return is_pair(driver_of(scenario))


def settings(trial: Trial, scenario: Scenario) -> dict[str, Any]:
    """What to set on `scenario`, which is SCENARIO with a profile, to simulate the trial."""
    found: dict[str, Any] = {
        "warmup": f"{trial.warmup_ms}ms",
        "duration": f"{trial.duration_ms}ms",
        **_traffic(trial),
        **_apps(trial),
        **_network(trial),
        **_scheduling(trial),
    }
    for key in ("napi_defer_hard_irqs", "gro_flush_timeout"):
        if getattr(trial, key) != KEEP:
            found[f"kernel.{key}"] = getattr(trial, key)
    if trial.rps:
        found["kernel.rps_cpus"] = [1]
    if trial.rx_ring != KEEP:
        found["nic.rx_ring"] = trial.rx_ring
    if trial.rx_usecs != KEEP:
        found |= {"nic.rx_usecs": trial.rx_usecs, "nic.adaptive_rx": False}
    driver = driver_of(scenario)
    if trial.socket.startswith("xdp") and not driver["features.xdp"]:
        found["nic.xdp_mode"] = "generic"  # As dev_xdp_mode() falls back.
    if trial.socket == "xdp_zerocopy":
        ring = found.get("nic.rx_ring") or scenario.value("nic.rx_ring")
        found |= {"app.need_wakeup": False, "app.umem_frames": max(2 * ring, 1024)}
    if not is_pair(driver):
        # A mirror copies the host's settings, but a trial changes only the reflector's.
        changed = [key for key in found if key.startswith(("kernel.", "nic."))]
        found |= {f"peer.{key}": scenario.value(key) for key in changed}
        found |= {"peer.app.cpus": [1], "peer.app.so_sndbuf": scenario.value("kernel.wmem_max")}
    if trial.kind == "hold":
        # The reader stalls from before the first datagram until after the last.
        found |= {
            "app.stall_every": f"{_HOLD_MS}ms",
            "app.stall": f"{_HOLD_MS - 10}ms",
            "traffic.start": f"{_HOLD_MS}ms",
            "warmup": "0ms",
            "duration": f"{2 * _HOLD_MS}ms",
        }
    if trial.neighbour:
        return {re.sub(r"^app\.", "app.reader.", key): value for key, value in found.items()}
    return found


def shortened(series: Series, veth: bool) -> Trial:
    """Where every datagram fares alike, a few of them give the figures, and a fit is quicker."""
    trial = series.trial
    timed = trial.gro_flush_timeout > 0 or trial.socket == "packet_v3"
    # A NIC's moderation is such a timer, and may take its time to adapt.
    if not veth or timed or trial.pattern == "poisson" or trial.tracepoints or is_lossy(series):
        return trial
    enough_ms = 40_000 // trial.rate + 1 if trial.rate else 2 + trial.send_batch // 4
    enough_ms *= 3 if trial.kind == "echo" and not trial.rate else 1
    return replace(trial, warmup_ms=1, duration_ms=min(enough_ms, trial.duration_ms))


def _traffic(trial: Trial) -> dict[str, Any]:
    found: dict[str, Any] = {"traffic.payload": trial.payload, "traffic.count": trial.count}
    if trial.kind == "echo":
        found["traffic.outstanding"] = 1
        if trial.pattern == "flood":
            return found | {"traffic.pattern": "closed_loop"}
    if trial.pattern == "flood":
        return found | {"traffic.rate": _OFFLOADED_FLOOD_PPS if trial.udp_segment else _FLOOD_PPS}
    if trial.send_batch > 1:
        found |= {"traffic.pattern": "burst", "traffic.burst": trial.send_batch}
    return {"traffic.pattern": trial.pattern, "traffic.rate": trial.rate} | found


def _apps(trial: Trial) -> dict[str, Any]:
    found: dict[str, Any] = {
        "app.kind": "echo" if trial.kind == "echo" else "sink",
        "app.socket": trial.socket,
        "app.wait": trial.wait,
        "app.cpus": [0 if trial.same_core else 1],
        "app.batch": trial.batch,
        "app.work": f"{trial.work_ns}ns",
        "app.busy_poll": trial.busy_poll_us,
        "app.so_rcvbuf": trial.so_rcvbuf,
        "peer.app.batch": trial.send_batch,
        "peer.app.msg_zerocopy": bool(trial.zerocopy),
    }
    if trial.pattern != "flood":
        found["peer.app.wait"] = "block" if _sender_sleeps(trial) else "spin"
    if trial.batching:
        io = "io_uring" if trial.io_uring else "syscall"
        found |= {"app.io": io, "app.udp_gro": bool(trial.udp_gro)}
        found |= {"peer.app.io": io, "peer.app.udp_segment": bool(trial.udp_segment)}
    if trial.socket == "packet_v3":
        found |= {"app.block_timeout": trial.block_timeout_ms, **_KITS_BLOCKS}
    return found


def _sender_sleeps(trial: Trial) -> bool:
    return trial.network == "tun" or bool(trial.neighbour or trial.floating)


def _network(trial: Trial) -> dict[str, Any]:
    if trial.network == "host":
        return {}
    found: dict[str, Any] = {
        "app.network": {"conntrack": "host", "nat": "bridge"}.get(trial.network, trial.network),
        "kernel.conntrack": trial.network in ("conntrack", "nat"),
    }
    if trial.network == "tun":
        found["app.relay_cpus"] = [0 if trial.same_core else 1]
    return found


def _scheduling(trial: Trial) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if trial.floating:
        found |= {"app.threads": 1, "app.cpus": [0, 1]}
    if trial.quota_us:
        found |= {"app.cpu_quota": f"{trial.quota_us}us", "app.cpu_period": f"{trial.period_us}us"}
    return found


def delivered_pps(series: Series) -> float | None:
    """Of the datagrams sent in the measured time, those that were read."""
    per_ns = series.ratio("reflector.measured", "driver.window_ns")
    return None if per_ns is None else 1e9 * per_ns


def latency_us(series: Series, quantile: str) -> float | None:
    """An echo's round trip, or the one-way time if the two ends share a clock."""
    end = "driver" if series.trial.kind == "echo" else "reflector"
    time = series.median(f"{end}.latency_ns.{quantile}")
    return None if time is None else time / 1000


def is_lossy(series: Series) -> bool:
    """Whether more was sent than the reflector could take."""
    return (series.ratio("reflector.measured", "driver.measured") or 0) < 1 - _LOSSY


def figures(series: Series, veth: bool) -> dict[str, float]:
    """What a fit may use. Empty for a trial that informs the profile in another way."""
    trial = series.trial
    if trial.kind not in ("sink", "echo") or trial.stamps or trial.is_scheduled:
        return {}
    if trial.tracepoints:
        # They slow the path, so only their counts are used. An echo polls at both ends.
        polls = series.median("reflector.tracepoints.napi_poll")
        return {"counters.napi_polls": polls} if polls and trial.kind == "sink" else {}

    found: dict[str, float | None] = {}
    flood, lossy = trial.pattern == "flood", is_lossy(series)
    if flood or lossy:
        found["delivered_pps"] = delivered_pps(series)
    if trial.batching:  # A socket's drops and its queue count merged packets, and not datagrams.
        return {key: value for key, value in found.items() if value}
    if lossy:
        found["counters.UdpRcvbufErrors"] = series.median("reflector.counters.RcvbufErrors")
    # When a sender and a reader are evenly matched, the queue between them is a matter of chance.
    if trial.kind == "echo" or lossy or not flood:
        found |= {f"latency_us.{each}": latency_us(series, each) for each in ("p50", "p90")}
    if not trial.same_core and trial.kind == "sink" and not flood:
        found |= _cpu_shares(series, veth)
    if not veth:
        per_ms = series.median("reflector.counters.irqs") or 0
        found["irqs_per_s"] = 1000 * per_ms / (trial.warmup_ms + trial.duration_ms)
    return {key: value for key, value in found.items() if value and value > 0}


def _cpu_shares(series: Series, veth: bool) -> dict[str, float | None]:
    def between_sends(run: Record) -> float | None:
        mean, window = number(run, "driver.send_ns.mean"), number(run, "driver.window_ns")
        calls = (number(run, "driver.measured") or 0) / series.trial.send_batch
        return 100 * (1 - calls * mean / window) if mean and window else None

    trial = series.trial
    shares: dict[str, float | None] = {}
    # A timer, RPS or a relay does work that neither thread's clock sees.
    if trial.gro_flush_timeout > 0 or trial.rps or trial.network == "tun":
        return shares
    if veth:
        shares["cpus.0.polling_pct"] = series.median_of(between_sends)
    busy = series.ratio("reflector.cpu_ns", "driver.window_ns")
    if busy and trial.wait != "spin" and not trial.busy_poll_us:
        shares["cpus.1.idle_pct"] = 100 * (1 - busy)
    return {key: pct for key, pct in shares.items() if pct and pct > _LEAST_SHARE_PCT}
