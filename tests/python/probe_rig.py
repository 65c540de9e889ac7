"""Starts the probe kit, and builds two hosts for it out of network namespaces."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from nicsim.files.kit import kit_path

DRIVER, REFLECTOR = "198.18.7.1", "198.18.7.2"
ADDRESS = f"{REFLECTOR}:9000"
PATIENCE_S = 60


def _why_no_namespaces():
    if os.geteuid() != 0:
        return "needs root, to make network namespaces"
    if missing := [tool for tool in ("ip", "ethtool", "unshare") if not shutil.which(tool)]:
        return f"needs {', '.join(missing)}"
    trial = ["unshare", "--net", "--mount", "ip", "link", "add", "type", "veth"]
    if subprocess.run(trial, capture_output=True).returncode:
        return "cannot make a network namespace with a veth pair here"
    return "" if len(os.sched_getaffinity(0)) > 1 else "needs two CPUs"


_REASON = _why_no_namespaces()
needs_namespaces = pytest.mark.alone(skip=_REASON)


def until(condition, what):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, f"never happened: {what}"
        time.sleep(0.02)


def records(directory, kind):
    """The whole lines of a trace that may still be growing."""
    path = Path(directory, "trace.jsonl")
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [record for record in map(json.loads, lines) if record["record"] == kind]


def finish(process):
    """The exit status and standard error."""
    errors = process.communicate(timeout=PATIENCE_S)[1]
    return process.returncode, errors


class Kits:
    """Kits started by one test, all of which end with it."""

    def __init__(self):
        self._started = []

    def start(self, *arguments, prefix=(), kit=None):
        command = [*prefix, kit or kit_path(), *arguments]
        self._started.append(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        return self._started[-1]

    def close(self):
        for process in self._started:
            with process:
                process.kill()


class TwoHosts(Kits):
    """Two named namespaces, each with an `eth0`, joined by a veth pair in NAPI mode."""

    def __init__(self):
        super().__init__()
        self.near, self.far = (f"nicsim-test-{os.getpid()}-{end}" for end in ("near", "far"))

    def build(self, queues=1):
        Path("token").write_text("a-token-for-this-test\n")
        for name in (self.near, self.far):
            subprocess.run(["ip", "netns", "add", name], check=True)
        queues = f"numrxqueues {queues} numtxqueues {queues}"
        peer = f"peer name eth0 {queues} netns {self.far}"
        self.run(self.near, f"ip link add eth0 {queues} type veth {peer}")
        for name, address in ((self.near, DRIVER), (self.far, REFLECTOR)):
            self.run(name, f"ip address add {address}/24 dev eth0")
            self.run(name, "ethtool -K eth0 gro on tso off")
            self.run(name, "ip link set eth0 up")

    def close(self):
        super().close()
        for name in (self.near, self.far):
            subprocess.run(["ip", "netns", "delete", name], check=False)

    def run(self, name, script):
        command = ["ip", "netns", "exec", name, "sh", "-c", script]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def on(self, name, *arguments):
        return self.start(*arguments, prefix=["ip", "netns", "exec", name])

    def reflector(self, *arguments):
        process = self.on(self.far, "--reflect", ADDRESS, "--token-file", "token", *arguments)
        assert "listening" in process.stderr.readline()
        return process

    def driver(self, plan, *arguments, token="token"):
        Path("plan").write_text(plan)
        fixed = ["--drive", ADDRESS, "--token-file", token, "--plan", "plan", "-o", "trace"]
        return self.on(self.near, *fixed, *arguments)

    def settings(self):
        """Everything that the kit can change on the reflector's interface."""
        files = "napi_defer_hard_irqs gro_flush_timeout queues/rx-0/rps_cpus"
        values = self.run(self.far, f"cd /sys/class/net/eth0 && cat {files}").split()
        return [*values, "xdp" in self.run(self.far, "ip link show eth0")]

    def processes(self):
        command = ["ip", "netns", "pids"]
        return [
            pid
            for name in (self.near, self.far)
            for pid in subprocess.check_output([*command, name], text=True).split()
        ]
