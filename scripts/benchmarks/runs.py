"""Times single runs against an earlier release and ns-3.

The programs take turns on one CPU, so that whatever slows the machine slows them all.
"""

import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.cases import CASES, GROWTH, Case

_CPUS = sorted(os.sched_getaffinity(0))


class Programs(NamedTuple):
    """The builds of tests/benchmarks."""

    released: Path
    current: Path
    ns3: Path


class Timing(NamedTuple):
    """What those print."""

    packets: float
    seconds: float
    peak_kib: float
    loss_pct: float = 0
    irqs_per_packet: float = 0

    @property
    def rate(self) -> float:
        """Packets a wall second."""
        return self.packets / self.seconds


def _timed(*command: object, cpus: int = 1) -> Timing:
    pinned = ["taskset", "--cpu-list", ",".join(map(str, _CPUS[:cpus])), *map(str, command)]
    return Timing(*map(float, subprocess.check_output(pinned, text=True).split()))


def _run(program: Path, case: Case, length: float = 1, jobs: int = 1) -> Timing:
    """A case that no longer does what its name says is an error."""
    timing = _timed(program, case.text(length), jobs, cpus=jobs)
    if timing.loss_pct > 0 or (
        case.interrupt_per_packet and abs(timing.irqs_per_packet - 1) > 1e-3
    ):
        raise SystemExit(f"this case no longer does its work:\n{case.text()}\n{timing}")
    return timing


def _times(faster: Sequence[Timing], slower: Sequence[Timing]) -> float:
    """The median of each round's ratio of speeds."""
    return median(one.rate / other.rate for one, other in zip(faster, slower, strict=True))


def speed(programs: Programs, rounds: int) -> None:
    """Packets a second, beside the release's and stock ns-3's."""
    ns3: list[Timing] = []
    turns: dict[str, tuple[list[Timing], list[Timing]]] = {name: ([], []) for name in CASES}
    for _ in range(rounds):
        ns3.append(_timed(programs.ns3))
        for name, (released, current) in turns.items():
            released.append(_run(programs.released, CASES[name]))
            current.append(_run(programs.current, CASES[name]))
    print(f"{'Mpps':16}{'median':>9}{'least':>9}{'most':>9}{'x release':>11}{'x ns-3':>9}")
    for name, (released, current) in {"ns-3": (ns3, ns3), **turns}.items():
        rates = [each.rate / 1e6 for each in current]
        print(
            f"{name:16}{median(rates):9.3f}{min(rates):9.3f}{max(rates):9.3f}"
            f"{_times(current, released):11.2f}{_times(current, ns3):9.1f}"
        )


def _instructions(program: Path, case: Case) -> float:
    counting = [
        "valgrind",
        "--tool=cachegrind",
        "--cache-sim=no",
        "--cachegrind-out-file=/dev/null",
    ]
    done = subprocess.run(
        [*counting, str(program), case.text(), "1"], capture_output=True, text=True, check=True
    )
    (count,) = re.findall(r"refs: +([\d,]+)", done.stderr)
    return int(count.replace(",", "")) / float(done.stdout.split()[0])


def instructions(programs: Programs, _rounds: int) -> None:
    """For each packet, set-up included. The count is the same in every round."""
    print(f"{'Instructions':16}{'released':>9}{'now':>9}")
    for name, case in CASES.items():
        released, current = (_instructions(each, case) for each in programs[:2])
        print(f"{name:16}{released:9.0f}{current:9.0f}", flush=True)


def memory(programs: Programs, _rounds: int) -> None:
    """The peak of a run, and of one ten times as long."""
    print(f"{'Peak MiB':16}{'short':>9}{'x 10':>9}")
    for name, case in CASES.items():
        short, long = (_run(programs.current, case, length).peak_kib / 1024 for length in (0.2, 2))
        print(f"{name:16}{short:9.1f}{long:9.1f}")


def growth(programs: Programs, rounds: int) -> None:
    """What a packet costs on a large host, and what more threads gain there."""
    print("The time for a packet, against one flow or queue")
    for name, cases in GROWTH.items():
        turns = [[_run(programs.current, case) for case in cases] for _ in range(rounds)]
        print(f"{name:16}{_times(*zip(*turns, strict=True)):9.2f}")
    turns = [
        [_run(programs.current, CASES["busy_queues"], 10, jobs) for jobs in (len(_CPUS), 1)]
        for _ in range(rounds)
    ]
    gain = _times(*zip(*turns, strict=True))
    print(f"busy_queues, ten times as long, is {gain:.2f} times as fast on {len(_CPUS)} threads")


def in_ns3(programs: Programs, rounds: int) -> None:
    """What hosts add to a run of ns-3 on two nodes with one link."""
    print(f"{'Time in ns-3':16}{'1 host':>9}{'2 hosts':>9}")
    for load in ("udp", "sparse_udp", "tcp"):
        turns = [[_timed(programs.ns3, load, hosts) for hosts in range(3)] for _ in range(rounds)]
        stock, one, two = zip(*turns, strict=True)
        print(f"{load:16}{_times(stock, one):9.2f}{_times(stock, two):9.2f}")
