"""Times `capacity`, `tune` and `calibrate` against an earlier release, on jobs that both can run.

A job is the same command line for both, but for the name of the profile that holds equal costs.
"""

import csv
import itertools
import json
import os
import resource
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple


class Job(NamedTuple):
    """A command and its arguments."""

    name: str
    command: str
    arguments: str
    held_out: str = ""
    """The table that scores a fit."""
    bundled_fit: bool = False
    """Whether the scenario brings its own profile."""


class Release(NamedTuple):
    """A `nicsim` executable, and its name for the costs that `generic` had in 0.1.0."""

    program: Path
    profile: str


_REQUESTS = "tcp-request-response --set traffic.flows=200"
JOBS = [
    Job("UDP, no loss", "capacity", "overload --set duration=1s"),
    Job("UDP, p99", "capacity", "coalescing --loss 0.1% --p99 100us --set duration=1s"),
    Job("TCP, p99", "capacity", f"{_REQUESTS} --p99 500us --set duration=1s"),
    Job("UDP, p99", "tune", "coalescing --set traffic.rate=300kpps --goal p99 --limit cpu=50%"),
    Job("UDP, rate", "tune", "million-packets --goal rate"),
    Job("TCP, p99 and rate", "tune", f"{_REQUESTS} --load 100kpps --load peak"),
    Job(
        "0.1.0's files",
        "calibrate",
        "stored/scenario.toml stored/fit.csv",
        "stored/check.csv",
        bundled_fit=True,
    ),
    # Each release's own copy of that testbed, of which the newer frees far more keys.
    Job(
        "round trips",
        "calibrate",
        "busypoll-ixgbe busypoll-ixgbe/fit.csv",
        "busypoll-ixgbe/check.csv",
        bundled_fit=True,
    ),
    Job(
        "packet rates",
        "calibrate",
        "afpacket-i40e afpacket-i40e/fit.csv",
        "afpacket-i40e/check.csv",
        bundled_fit=True,
    ),
    Job("TCP service", "calibrate", "service.toml service-fit.csv", "service-check.csv"),
]

# The service's measurements are simulated, on a machine whose costs the fit is not told.
_SERVICE = """\
cpu.max_cstate = "C1"
app = { kind = "echo", socket = "tcp", wait = "epoll" }
traffic = { pattern = "poisson", flows = 32, payload = 100 }

[fit]
"app.work" = { prior = "2us" }
"link.delay" = { prior = "5us" }
"costs.irq" = {}
"costs.wakeup" = {}
"costs.tcp_rx" = {}
"costs.tcp_tx" = {}
"""
_HIDDEN = {
    "app.work": "3.5us",
    "link.delay": "8us",
    "costs.irq": "1.1us",
    "costs.tcp_rx": "2600cycles",
    "costs.syscall": "200ns",
}
_ROWS = {"traffic.rate": ["20kpps", "60kpps", "100kpps"], "nic.rx_usecs": ["0", "10", "30", "80"]}
_MEASURED = ["latency_us.p50", "latency_us.p99", "cpu_busy_pct"]


def report(released: Path, current: Path, rounds: int) -> None:
    """Prints each job's least CPU time in so many rounds, and the answers.

    `released` is the folder with the release's `source` and `venv`.
    """
    releases = Release(released / "venv/bin/nicsim", "generic"), Release(current, "nominal")
    print(f"{'job':30}{'released':>9}{'now':>9}{'times':>7}  answers, released | now")
    with tempfile.TemporaryDirectory() as scratch:
        directories = [Path(scratch, release.profile) for release in releases]
        for release, directory in zip(releases, directories, strict=True):
            testbed = released / "source/calibration/testbeds/busypoll-ixgbe"
            shutil.copytree(testbed, directory / "stored")
            prepare(release, directory)
        for job in JOBS:
            turns = [
                [timed(job, *each) for each in zip(releases, directories, strict=True)]
                for _ in range(rounds)
            ]
            (before, was), (after, now) = (min(each) for each in zip(*turns, strict=True))
            print(
                f"{f'{job.command}: {job.name}':30}{before:7.2f} s{after:7.2f} s"
                f"{before / after:7.1f}  {was} | {now}",
                flush=True,
            )


def prepare(release: Release, directory: Path) -> None:
    """Writes the jobs' files, and has Python compile the modules as an installation would."""
    _write_service(release, directory)
    for job in {job.command: job for job in JOBS}.values():
        timed(job._replace(arguments=f"{job.arguments} --set duration=1ms"), release, directory)


def _write_service(release: Release, directory: Path) -> None:
    """Each release measures its own model, so that either could fit its rows as well."""
    (directory / "service.toml").write_text(_SERVICE)
    rows = []
    for values in itertools.product(*_ROWS.values()):
        settings = dict(zip(_ROWS, values, strict=True))
        arguments = [f"--set={key}={value}" for key, value in (_HIDDEN | settings).items()]
        arguments += ["--set=seed=77", "--profile", release.profile]
        result = _ask(release, directory, ["run", "service.toml", *arguments])
        flat = result | {f"latency_us.{key}": v for key, v in result["latency_us"].items()}
        rows.append([*values, *(f"{flat[key]:.3g}" for key in _MEASURED)])
    # Like the squares of a chessboard, so that both tables have every rate and every delay.
    black = [row for i, row in enumerate(rows) if sum(divmod(i, len(_ROWS["nic.rx_usecs"]))) % 2]
    for name, own in ("fit", black), ("check", [row for row in rows if row not in black]):
        with (directory / f"service-{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([[*_ROWS, *_MEASURED], *own])


def timed(job: Job, release: Release, directory: Path) -> tuple[float, str]:
    """The CPU seconds of one command with one worker, start-up included, and its answer."""
    arguments = [job.command, *job.arguments.split()]
    arguments += [] if job.bundled_fit else ["--profile", release.profile]
    arguments += [] if job.command == "capacity" else ["--jobs", "1"]
    arguments += ["-o", "fitted.toml"] if job.held_out else []
    began = _children_cpu_s()
    found = _ask(release, directory, arguments)
    seconds = _children_cpu_s() - began
    if job.command == "capacity":
        return seconds, f"{found['offered_pps']:,.0f} a second"
    if job.command == "tune":
        return seconds, _gains(found)
    check = ["validate", arguments[1], job.held_out, "--profile", "fitted.toml", "--jobs", "1"]
    errors = [abs(each["error_pct"]) for each in _ask(release, directory, check)["rows"]]
    return seconds, f"off by {statistics.median(errors):.1f}%, at worst {max(errors):.1f}%"


def _gains(tuning: dict[str, Any]) -> str:
    """The rate at the peak, and p99 at any other load."""
    texts = []
    for load, before in tuning["before"]["loads"].items():
        after = tuning["best"]["loads"][load]
        key, form = (
            ("delivered_pps", "{:,.0f} to {:,.0f} a second")
            if load == "peak"
            else ("latency_us.p99", "p99 {:.1f} to {:.1f} us")
        )
        texts.append(form.format(before[key], after[key]))
    return ", ".join(texts + [f"breaks {each}" for each in tuning["unmet"]])


def _ask(release: Release, directory: Path, arguments: Iterable[str]) -> dict[str, Any]:
    command = [str(release.program), *arguments, "--json"]
    caching = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(directory / "bytecode")}
    done = subprocess.run(
        command,
        cwd=directory,
        env=os.environ | caching,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)}: {done.stderr.strip()}")
    answer: dict[str, Any] = json.loads(done.stdout)
    return answer


def _children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
