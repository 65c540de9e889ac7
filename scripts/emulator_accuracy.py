#!/usr/bin/env python3
"""Compares ping and sockperf through the emulator with `nicsim run`.

It needs root and a quiet machine, and takes two minutes. The status is 1 if a target is missed.
"""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import nicsim
from nicsim.running.emulation import Emulator

Settings = Mapping[str, str]

IDEAL = {"profile": "ideal"}
AWAKE = {"cpu.max_cstate": "C1"}
ECHO = {"app.kind": "echo"}
DELAYS = {
    "echo, rx_usecs 100": ECHO | AWAKE | {"nic.rx_usecs": "100"},
    "echo, 150 us of work": ECHO | AWAKE | {"app.work": "150us"},
    "echo, idle in C6": ECHO,
    "sink, rx_usecs 300": AWAKE | {"nic.rx_usecs": "300"},
}
TBF = AWAKE | {
    "app.kind": "source",
    "app.so_sndbuf": "2MiB",
    "qdisc.kind": "tbf",
    "qdisc.rate": "100Mbit/s",
    "qdisc.burst": "15000",
    "qdisc.limit": "100000",
}
# The settings, the sender, its payload and its rate.
OVERLOADS = {
    "tbf at 100 Mbit/s, 25 kpps": (TBF, "host", 958, 25_000),
    "sink with 20 us of work, 80 kpps": (AWAKE | {"app.work": "20us"}, "peer", 64, 80_000),
}
PAYLOAD = 56
CARRIED_PPS = 100_000
PROBES_PER_S = 500


def predict(settings: Settings, payload: int, rate: int, figure: str) -> float:
    traffic = {"traffic.payload": payload, "traffic.rate": rate, "warmup": "0.2s", "duration": "1s"}
    return float(nicsim.run(nicsim.Scenario.parse("").with_({**settings, **traffic}))[figure])


def predict_round_trip_us(settings: Settings) -> float:
    def median(kind: str) -> float:
        return predict({**settings, "app.kind": kind}, PAYLOAD, PROBES_PER_S, "latency_us.p50")

    if settings.get("app.kind") == "echo":
        return median("echo")
    cable_s = nicsim.Scenario.parse("").with_(settings).quantity("link.delay").number or 0
    return median("sink") + median("source") + 2e6 * cable_s


def favour(pid: int) -> int:
    """A process in a session of its own is scheduled as a group, which has a nice of its own."""
    with suppress(OSError):
        Path(f"/proc/{pid}/autogroup").write_text("-20")
    return pid


@contextmanager
def emulating(settings: Settings, realtime: bool = True) -> Iterator[Emulator]:
    """The emulator gets the last CPU, and the programs the others."""
    cpus = sorted(os.sched_getaffinity(0))
    with tempfile.NamedTemporaryFile(suffix=".toml") as empty:
        emulator = Emulator(empty.name, list(settings.items()), duration="20s")
    with emulator:
        os.sched_setaffinity(favour(emulator.pid), cpus[-1:])
        # Linux stops a busy real-time task for 5% of each second, which would spoil a rate.
        if realtime:
            with suppress(PermissionError):
                os.sched_setscheduler(emulator.pid, os.SCHED_FIFO, os.sched_param(1))
        os.sched_setaffinity(0, cpus[:-1] or cpus)
        try:
            yield emulator
        finally:
            os.sched_setaffinity(0, cpus)


def output_of(emulator: Emulator, command: str) -> str:
    program = emulator.start("peer", command.split(), subprocess.PIPE)
    favour(program.pid)
    return program.communicate(timeout=20)[0].decode()


def ping_us(emulator: Emulator) -> float:
    options = f"-n -c 200 -i {1 / PROBES_PER_S} -s {PAYLOAD}"
    text = output_of(emulator, f"ping {options} {emulator.address('host')}")
    return 1e3 * statistics.median(map(float, re.findall(r"time=([\d.]+) ms", text)))


def serve(emulator: Emulator, end: str) -> int:
    """Starts sockperf's server, and gives its process."""
    command = f"sockperf server -i {emulator.address(end)} --buffer-size 4000000"
    return favour(emulator.start(end, command.split(), subprocess.DEVNULL).pid)


def sockperf_us(emulator: Emulator) -> float:
    serve(emulator, "host")
    time.sleep(0.2)
    options = f"-t 1 --mps {PROBES_PER_S} -m {PAYLOAD} --full-rtt"
    text = output_of(emulator, f"sockperf ping-pong -i {emulator.address('host')} {options}")
    return float(re.findall(r"percentile 50.000 = *([\d.]+)", text)[0])


def datagrams_read(pid: int) -> int:
    """By the programs in the namespace of this process."""
    table = Path(f"/proc/{pid}/net/snmp").read_text()
    return int(re.findall(r"^Udp: (\d+)", table, re.MULTILINE)[0])


def flood_pps(emulator: Emulator, sender: str, payload: int, rate: int) -> float:
    """What sockperf's server reads in a second, once the flood is steady."""
    receiver = "host" if sender == "peer" else "peer"
    server = serve(emulator, receiver)
    time.sleep(0.2)
    command = f"sockperf throughput -i {emulator.address(receiver)} -t 4 -m {payload} --mps {rate}"
    flood = emulator.start(sender, command.split(), subprocess.DEVNULL)
    favour(flood.pid)
    while datagrams_read(server) < 3000 and flood.poll() is None:
        time.sleep(0.05)
    first, start = datagrams_read(server), time.monotonic()
    time.sleep(1)
    return (datagrams_read(server) - first) / (time.monotonic() - start)


def row(
    name: str, predicted: float, measured: float, limit_pct: float, own: Mapping[str, Any]
) -> bool:
    error_pct = 100 * (measured / predicted - 1)
    met = abs(error_pct) <= limit_pct
    print(
        f"  {name:34}{predicted:10.1f}{measured:10.1f}{error_pct:+7.1f}%"
        f"{own['late_us']['p99']:10.1f}{own['lost']:7}  {'' if met else 'MISSED'}"
    )
    return met


def delays(tool: str, measure: Callable[[Emulator], float], passes: int) -> Iterator[bool]:
    def floor() -> float:
        with emulating(IDEAL) as emulator:
            return measure(emulator)

    print(f"{tool}: median round trip in us, less the mean of the floors before and after")
    floors = [floor()]
    for name, settings in DELAYS.items():
        runs = []
        for _ in range(passes):
            with emulating(settings) as emulator:
                measured = measure(emulator)
                own = emulator.stop()["emulator"]
            floors.append(floor())
            runs.append((measured - statistics.mean(floors[-2:]), own))
        beyond, own = sorted(runs, key=lambda run: run[0])[passes // 2]
        yield row(name, predict_round_trip_us(settings), beyond, 10, own)
    print(f"  floor {statistics.median(floors):.1f}, from {min(floors):.1f} to {max(floors):.1f}")


def rates() -> Iterator[bool]:
    print("sockperf: datagrams read a second")
    for name, (settings, sender, payload, rate) in OVERLOADS.items():
        with emulating(settings, realtime=False) as emulator:
            measured = flood_pps(emulator, sender, payload, rate)
            own = emulator.stop()["emulator"]
        yield row(name, predict(settings, payload, rate, "delivered_pps"), measured, 5, own)


def carries() -> bool:
    offered = CARRIED_PPS * 6 // 5
    with emulating(AWAKE) as emulator:
        measured = flood_pps(emulator, "peer", 64, offered)
        own = emulator.stop()["emulator"]
    met = measured >= CARRIED_PPS and own["lost"] == 0
    print(
        f"asked to send {offered} a second to a sink, sockperf read {measured:.0f}; late p99 "
        f"{own['late_us']['p99']:.1f}, lost {own['lost']}  {'' if met else 'MISSED'}"
    )
    return met


def main() -> int:
    if os.geteuid() != 0:
        sys.exit("this needs root, to make network namespaces")
    os.setpriority(os.PRIO_PROCESS, 0, -20)
    print(f"{'':36}{'predicted':>10}{'measured':>10}{'error':>8}{'late p99':>10}{'lost':>7}")
    met = [*delays("ping", ping_us, 5), *delays("sockperf", sockperf_us, 3), *rates(), carries()]
    print(f"{sum(met)} of {len(met)} targets met: delays within 10%, rates within 5%, and 100 kpps")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
