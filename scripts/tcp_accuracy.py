#!/usr/bin/env python3
"""Compares the model's Reno, CUBIC and BBR with the live kernel's, in private namespaces.

iperf3 sends through a delay, nftables' random loss and tbf. It needs root, iperf3, nftables, and
netem or else vde-switch and vde-wirefilter, and takes five minutes on a quiet machine. The status
is 1 if a target is missed.
"""

import argparse
import json
import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import nicsim

CONTROLLERS = ("reno", "cubic", "bbr")
GOODPUT_TARGET_PCT, RETRANSMITS_TARGET_PCT = 10, 35
FEWEST_RETRANSMITS = 10
"""With fewer in a run, one more or less is too large an error to score."""
SEEDS = range(1, 6)
RECEIVER = "198.18.2.2"


class Route(NamedTuple):
    rate_mbit: int
    delay_ms: int
    """One way."""
    buffer_kb: int
    loss_pct: float


ROUTES = (
    Route(10, 10, 30, 0),
    Route(20, 5, 150, 0),
    Route(20, 25, 40, 0),
    Route(50, 10, 60, 0),
    Route(50, 20, 500, 0),
    Route(20, 10, 100, 0.1),
    Route(50, 15, 200, 0.3),
    Route(20, 10, 100, 1),
    Route(30, 5, 100, 2),
    Route(10, 20, 100, 5),
)


class Figures(NamedTuple):
    mbit_per_s: float
    retransmits_per_s: float


def _run(command: str, namespace: str = "") -> str:
    prefix = ["ip", "netns", "exec", namespace] if namespace else []
    done = subprocess.run([*prefix, *command.split()], capture_output=True, text=True, check=True)
    return done.stdout


class Rig:
    """A sender, a router and a receiver."""

    def __init__(self, name: str, stack: ExitStack) -> None:
        self.sender, self.router, self.receiver = (f"{name}-{end}" for end in "srd")
        self._stack = stack
        for namespace in (self.sender, self.router, self.receiver):
            _run(f"ip netns add {namespace}")
            stack.callback(_run, f"ip netns delete {namespace}")

    def start(self, command: str, namespace: str) -> None:
        # wirefilter ends when its input does.
        process = subprocess.Popen(
            ["ip", "netns", "exec", namespace, *command.split()],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)

    def join_with_delay(self, delay_ms: int) -> None:
        """Gives the sender a device `out` that leads to the router's `in`."""
        _run(f"ip link add out type veth peer name in netns {self.router}", self.sender)
        try:
            # On the ACKs' way, where it does not hold the sender's packets against small queues.
            _run(f"tc qdisc add dev in root netem delay {2 * delay_ms}ms limit 99999", self.router)
            _run("ip link set out gso_max_segs 1", self.sender)
            return
        except subprocess.CalledProcessError:
            _run("ip link delete out", self.sender)
        sockets = Path(self._stack.enter_context(tempfile.TemporaryDirectory())) / "switch"
        self.start(f"vde_switch --hub --tap out --sock {sockets}", self.sender)
        time.sleep(0.5)
        self.start(f"wirefilter -v {sockets}:tap://in -d {delay_ms}", self.router)
        time.sleep(0.5)

    def route(self, route: Route) -> None:
        _run(f"ip link add out type veth peer name in netns {self.receiver}", self.router)
        for namespace, device, address in (
            (self.sender, "out", "198.18.1.2"),
            (self.router, "in", "198.18.1.1"),
            (self.router, "out", "198.18.2.1"),
            (self.receiver, "in", RECEIVER),
        ):
            _run(f"ip address add {address}/24 dev {device}", namespace)
            _run(f"ip link set {device} up", namespace)
        _run("ip route add default via 198.18.1.1", self.sender)
        _run("ip route add default via 198.18.2.1", self.receiver)
        _run("sysctl net.ipv4.ip_forward=1", self.router)
        shaper = f"rate {route.rate_mbit}mbit burst 3100 limit {route.buffer_kb * 1000}"
        _run(f"tc qdisc add dev out root tbf {shaper}", self.router)
        _run("nft add table ip path", self.router)
        _run("nft add chain ip path loss { type filter hook forward priority 0 ; }", self.router)
        # Only full frames, which spares iperf3's own talk.
        chance = f"numgen random mod 10000 < {round(100 * route.loss_pct)}"
        _run(f"nft add rule ip path loss ip length > 1000 {chance} drop", self.router)

    def round_trip_ms(self) -> float:
        output = _run(f"ping -c 10 -i 0.1 {RECEIVER}", self.sender)
        return statistics.median(map(float, re.findall(r"time=([\d.]+)", output)))

    def sysctl(self, name: str) -> str:
        return _run(f"sysctl -n net.ipv4.{name}", self.sender).strip()


@contextmanager
def rig_for(route: Route, controller: str) -> Iterator[Rig]:
    with ExitStack() as stack:
        rig = Rig(f"nicsim-{os.getpid()}-{controller}", stack)
        rig.join_with_delay(route.delay_ms)
        rig.route(route)
        rig.start("iperf3 --server --one-off", rig.receiver)
        yield rig


def compare(route: Route, controller: str, seconds: int) -> tuple[Figures, nicsim.Scenario]:
    """What the live kernel did, and the same case as a scenario."""
    with rig_for(route, controller) as rig:
        settings = {
            "link.delay": f"{rig.round_trip_ms() / 2}ms",
            "kernel.tcp_rmem": rig.sysctl("tcp_rmem"),
            "kernel.tcp_wmem": rig.sysctl("tcp_wmem"),
        }
        report = _run(f"iperf3 -c {RECEIVER} -t {seconds} -C {controller} --json", rig.sender)
    end = json.loads(report)["end"]
    live = Figures(
        end["sum_received"]["bits_per_second"] / 1e6, end["sum_sent"]["retransmits"] / seconds
    )
    scenario = nicsim.Scenario.parse(f"""
        duration = {seconds}
        warmup = 0
        peer.model = "mirror"
        kernel = {{ version = "{platform.release()}", tcp_congestion_control = "{controller}" }}
        app = {{ kind = "source", socket = "tcp" }}
        traffic = {{ rate = "line", payload = "128KiB" }}
        [path]
        rate = "{route.rate_mbit}Mbit/s"
        buffer = {route.buffer_kb * 1000}
        loss = "{route.loss_pct}%"
    """)
    return live, scenario.with_(settings)


def predict(scenario: nicsim.Scenario) -> Figures:
    runs = [nicsim.run(scenario.with_({"seed": seed})) for seed in SEEDS]
    return Figures(
        statistics.mean(1000 * run["delivered_gbps"] for run in runs),
        statistics.mean(run["retransmits_per_s"] for run in runs),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=25, help="of each transfer")
    seconds = parser.parse_args().seconds
    goodput_errors, retransmit_errors = [], []
    print(f"Linux {platform.release()}; live and modelled Mbit/s, then retransmissions a second")
    for route in ROUTES:
        with ThreadPoolExecutor() as pool:
            jobs = [pool.submit(compare, route, name, seconds) for name in CONTROLLERS]
        for name, job in zip(CONTROLLERS, jobs, strict=True):
            live, scenario = job.result()
            model = predict(scenario)
            goodput_errors.append(100 * abs(model.mbit_per_s / live.mbit_per_s - 1))
            if live.retransmits_per_s * seconds >= FEWEST_RETRANSMITS:
                retransmit_errors.append(
                    100 * abs(model.retransmits_per_s / live.retransmits_per_s - 1)
                )
            pairs = "".join(f"{a:9.2f}{b:8.2f}" for a, b in zip(live, model, strict=True))
            print(f"{name:6}{route!s:66}{pairs}", flush=True)

    missed = False
    for name, errors, target in (
        ("goodput", goodput_errors, GOODPUT_TARGET_PCT),
        ("retransmissions", retransmit_errors, RETRANSMITS_TARGET_PCT),
    ):
        median = statistics.median(errors)
        print(
            f"{name}: median error {median:.1f}% (target {target}%), worst {max(errors):.1f}%, "
            f"in {len(errors)} cases"
        )
        missed = missed or median > target
    sys.exit(missed)


if __name__ == "__main__":
    main()
