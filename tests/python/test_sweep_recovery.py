"""Sweeps that are killed, and sweeps on other executors."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

import nicsim
from nicsim.sweeping.journal import Journal

AXES = {"nic.rx_usecs": [0, "soon", "10..40:step=10"]}
LONG = ("sweep", "sink.toml", "--set", "duration=100ms", "--vary", "nic.rx_usecs=x,1..99:step=1")


class StopError(Exception):
    pass


def stop_after(count):
    def progress(done, _):
        if done == count:
            raise StopError

    return progress


def wait_for_points(process, journal, count):
    deadline = time.monotonic() + 60
    while not Path(journal).exists() or Path(journal).read_bytes().count(b"\n") <= count:
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.005)


@pytest.fixture
def runs(monkeypatch):
    """Counts the simulations."""
    made, real = [], nicsim.running.parallel.run
    monkeypatch.setattr(
        "nicsim.running.parallel.run", lambda *a, **k: made.append(1) or real(*a, **k)
    )
    return made


def test_a_killed_sweep_resumes_to_the_same_table(cli, spawn):
    process = spawn(*LONG, "--jobs", "1", "-o", "out.csv")
    wait_for_points(process, "out.csv.partial", 5)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    assert "resumed after" in cli(*LONG, "-o", "out.csv").stderr
    cli(*LONG, "-o", "whole.csv")
    assert Path("out.csv").read_bytes() == Path("whole.csv").read_bytes()
    assert not Path("out.csv.partial").exists()


@pytest.mark.parametrize(("cut", "left"), [(0, 2), (1, 3), (40, 3)])
def test_only_whole_points_are_taken_over(sink, runs, cut, left):
    whole = nicsim.sweep(sink, AXES)
    with pytest.raises(StopError):
        nicsim.sweep(sink, AXES, checkpoint="saved", progress=stop_after(4))
    os.truncate("saved", Path("saved").stat().st_size - cut)
    runs.clear()
    pd.testing.assert_frame_equal(nicsim.sweep(sink, AXES, checkpoint="saved"), whole)
    assert len(runs) == left


@pytest.mark.parametrize(
    ("settings", "options"),
    [({"seed": 2}, {}), ({}, {"replicates": 2}), ({}, {"axes": {"nic.rx_usecs": [0, 5, 10]}})],
)
def test_points_of_another_sweep_are_not_taken_over(sink, settings, options):
    with pytest.raises(StopError):
        nicsim.sweep(sink, AXES, checkpoint="saved", progress=stop_after(4))
    other, options = sink.with_(settings), {"axes": AXES} | options
    resumed = nicsim.sweep(other, checkpoint="saved", **options)
    pd.testing.assert_frame_equal(resumed, nicsim.sweep(other, **options))


def test_a_file_in_use_or_of_another_kind_is_left_alone(sink):
    with Journal(Path("saved"), sink, {}), pytest.raises(nicsim.InputError, match="another sweep"):
        nicsim.sweep(sink, AXES, checkpoint="saved")
    with pytest.raises(nicsim.InputError, match="not a sweep's saved progress"):
        nicsim.sweep(sink, AXES, checkpoint="sink.toml")
    assert "duration" in Path("sink.toml").read_text()


def test_a_pool_of_processes_gives_the_same_table(sink):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        frame = nicsim.sweep(sink, AXES, replicates=2, executor=pool)
    pd.testing.assert_frame_equal(frame, nicsim.sweep(sink, AXES, replicates=2))


@pytest.mark.slow
def test_a_dask_cluster_that_loses_a_worker_gives_the_same_table(cli, spawn):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        distributed.Client(cluster) as client,
    ):
        address, victim = min(client.run(os.getpid).items())
        # Held still, the worker cannot finish what it is given, so the kill must lose work.
        os.kill(victim, signal.SIGSTOP)
        try:
            process = spawn(*LONG, "--scheduler", cluster.scheduler_address, "-o", "dask.csv")
            deadline = time.monotonic() + 60
            while not client.processing()[address]:
                assert time.monotonic() < deadline
                time.sleep(0.05)
        finally:
            os.kill(victim, signal.SIGKILL)
        assert "wrote 100 rows" in process.communicate(timeout=60)[1]
    cli(*LONG, "-o", "local.csv")
    assert Path("dask.csv").read_bytes() == Path("local.csv").read_bytes()


@pytest.mark.slow
def test_a_dying_dask_cluster_is_reported_and_loses_no_point(spawn):
    distributed = pytest.importorskip("distributed")
    started = []

    def dask(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, "--scheduler-file", "scheduler.json"]
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        started.append(subprocess.Popen([*command, *local], stderr=subprocess.DEVNULL))
        return started[-1]

    try:
        scheduler = dask("scheduler", "--port", "0")
        worker = dask("worker", "--no-nanny", "--nthreads", "1")
        with distributed.Client(scheduler_file="scheduler.json") as client:
            client.wait_for_workers(1)
            address = client.scheduler.address
        slow = (*LONG, "--set", "duration=1s", "--jobs", "1", "-o", "out.csv")
        process = spawn(*slow, "--scheduler", address)
        wait_for_points(process, "out.csv.partial", 2)
        worker.kill()
        assert any("has lost all its workers" in line for line in process.stderr)
        scheduler.kill()
        said = process.stderr.read()
    finally:
        for each in started:
            each.kill()
            each.wait()
    assert (process.wait(), "Traceback" in said) == (1, False)
    assert f"error: {address}: the Dask scheduler is gone" in said
    saved = Path("out.csv.partial").read_bytes().count(b"\n") - 1
    assert f"stopped after {saved} of 100 points; they are in out.csv.partial" in said


def test_a_bad_scheduler_is_refused(cli):
    pytest.importorskip("distributed")
    done = cli("sweep", "sink.toml", "--scheduler", "nonsense://127.0.0.1:1", "-o", "out.csv")
    assert (done.returncode, "no Dask scheduler" in done.stderr) == (2, True)


def test_a_worker_that_dies_behind_a_full_pipe_does_not_hang_the_exit():
    program = """if True:
        import os
        from concurrent.futures import wait
        from nicsim.running.executors import LocalProcesses
        with LocalProcesses(1) as pool:
            for _ in range(2):
                wait([pool.submit(os._exit, 1), *(pool.submit(len, bytes(2**20)) for _ in "ab")])
    """
    assert subprocess.run([sys.executable, "-c", program], timeout=60, check=False).returncode == 0
