"""Ctrl-C, a full disk and a closed stream end a command cleanly, and lose nothing."""

import errno
import os
import resource
import shutil
import signal
import threading
import time
from concurrent.futures import CancelledError
from functools import partial
from pathlib import Path

import pytest

import nicsim
from nicsim.running.parallel import Workers

SAMPLES = Path(__file__).parent
RESULT = str(SAMPLES.parent / "compatibility/format-1/run.json")
ENDLESS = {"duration": "3600s", "traffic.rate": "1Mpps"}
ROW = [{"delivered_pps": 1e6}]
STARTS = {
    "nicsim.core.result.run_native": nicsim._core.run,
    "nicsim.running.watching.Simulation": nicsim.Simulation,
}
CALLS = {
    "sweep": lambda scenario: nicsim.sweep(scenario, {"seed": range(9)}),
    "calibrate": lambda scenario: nicsim.calibrate(scenario, ROW),
    "validate": lambda scenario: nicsim.validate(scenario, ROW),
    "capacity": lambda scenario: nicsim.capacity(scenario),
    "tune": lambda scenario: nicsim.tune(scenario, "p99"),
}


@pytest.fixture
def interrupt():
    """Sends this thread a Ctrl-C, now or after a delay."""
    main = threading.get_ident()
    return lambda delay_s=0: threading.Timer(
        delay_s, signal.pthread_kill, [main, signal.SIGINT]
    ).start()


@pytest.mark.parametrize("name", CALLS)
def test_ctrl_c_during_a_run_leaves_no_worker(sink, interrupt, monkeypatch, name):
    first = threading.Lock()

    def interrupted(start, scenario, *others):
        if scenario.value("duration") == ENDLESS["duration"] and first.acquire(blocking=False):
            interrupt(0.05)
        return start(scenario, *others)

    for name_in_use, start in STARTS.items():
        monkeypatch.setattr(name_in_use, partial(interrupted, start))
    with pytest.raises(KeyboardInterrupt):
        CALLS[name](sink.with_(ENDLESS))
    assert [each for each in threading.enumerate() if each.name.startswith("nicsim")] == []


def test_a_long_set_up_can_be_stopped(sink):
    shares = []

    def stop(share, _total):
        shares.append(share)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        nicsim.run(sink.with_({"app.socket": "tcp", "traffic.flows": 10**6}), progress=stop)
    assert shares == [0]


def test_a_worker_gives_up_counting_what_a_sender_never_sent(sink):
    flood = {"app.kind": "source", "link.speed": "10000Gbit/s", "traffic.rate": "1000000Mpps"}
    with Workers(1) as workers:
        pass
    with pytest.raises(CancelledError):
        workers.run(sink.with_(flood | {"duration": "20ms"}))


def test_a_signal_ends_the_wait_for_a_pipe():
    def stop(*_):
        signal.setitimer(signal.ITIMER_REAL, 0)
        raise KeyboardInterrupt

    def load(path):
        signal.setitimer(signal.ITIMER_REAL, 0.1, 0.1)
        try:
            nicsim.Scenario.load(path)
        finally:
            time.sleep(1)  # Python runs the handler at its next chance.

    previous = signal.signal(signal.SIGALRM, stop)
    reader, writer = os.pipe()
    with os.fdopen(reader), os.fdopen(writer, "w"), pytest.raises(KeyboardInterrupt):
        load(f"/dev/fd/{reader}")
    signal.signal(signal.SIGALRM, previous)


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("out.csv", ("sweep", "sink.toml", "--vary", "seed=1,2", "-o")),
        ("out.json", ("run", "sink.toml", "--trace")),
        ("out.toml", ("import", "saved.txt", "-o")),
        ("out.xml", ("export", "simgrid", "sink.toml", "--hosts", "2", "-o")),
        ("out.html", ("report", RESULT, "-o")),
    ],
)
@pytest.mark.slow
def test_a_full_disk_is_named_and_the_old_file_stays(spawn, workdir, name, command):
    shutil.copy(SAMPLES / "tool_output/netperf_tcp_rr-any-2.7.txt", "saved.txt")
    Path(name).write_text("old")
    process = spawn(
        *command,
        name,
        python=["-B"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200)),
    )
    (message,) = [line for line in process.communicate()[1].splitlines() if "% after" not in line]
    assert process.returncode == 1
    assert message.startswith(f"error: {name}")
    assert message.endswith(os.strerror(errno.EFBIG))
    assert Path(name).read_text() == "old"
    left = {path.name for path in workdir.iterdir()} - {f"{name}.partial"}
    assert left == {name, "saved.txt", "sink.toml"}


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda: os.close(1), errno.EBADF),
        (lambda: os.dup2(os.open("/dev/full", os.O_WRONLY), 1), errno.ENOSPC),
    ],
    ids=["closed", "full"],
)
@pytest.mark.parametrize("options", [(), ("--json",)])
@pytest.mark.slow
def test_standard_output_that_takes_nothing(spawn, spoil, cause, options):
    process = spawn("run", "sink.toml", *options, preexec_fn=spoil)
    messages = process.communicate()[1].splitlines()
    assert process.returncode == 1
    assert messages[-1] == f"error: standard output: {os.strerror(cause)}"


def test_closed_streams_do_not_hinder_an_output_file(spawn):
    process = spawn("sweep", "sink.toml", "-o", "out.csv", preexec_fn=lambda: os.closerange(1, 3))
    assert process.wait() == 0
    assert Path("out.csv").read_text().startswith("offered_pps,")


def test_text_from_a_file_neither_steers_the_terminal_nor_is_markup(cli):
    Path("t.csv").write_text("app.wait\nspin\n[red]\x1b]0;title\x07\x9b2J[/red]\n")
    done = cli("sweep", "sink.toml", "--points", "t.csv")
    assert "[red]?]0;title??2J[/red]" in done.stdout
    assert not set("\x1b\x07\x9b") & set(done.stdout + done.stderr)
