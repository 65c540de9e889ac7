import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import nicsim

SINK = """\
duration = "2ms"
warmup = "200us"

[cpu]
max_cstate = "C1"

[traffic]
rate = "100kpps"
"""


def pytest_collection_modifyitems(items):
    """A test that runs alone may give the reason why this machine cannot run it at all."""
    for item in items:
        for mark in list(item.iter_markers("alone")):
            if reason := mark.kwargs.get("skip"):
                item.add_marker(pytest.mark.skip(reason=reason))


@pytest.fixture(autouse=True, scope="session")
def interruptible():
    """A shell starts a background job with SIGINT ignored, and Python then leaves it so."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.fixture
def workdir(tmp_path, monkeypatch):
    """An empty working directory, but for `sink.toml`: a scenario that runs in no time."""
    if paths := os.environ.get("PYTHONPATH"):
        absolute = [str(Path(path).resolve()) for path in paths.split(os.pathsep)]
        monkeypatch.setenv("PYTHONPATH", os.pathsep.join(absolute))
    monkeypatch.chdir(tmp_path)
    Path("sink.toml").write_text(SINK)
    return tmp_path


@pytest.fixture
def sink(workdir):
    return nicsim.Scenario.load("sink.toml")


@pytest.fixture
def cli(workdir, monkeypatch, capsys):
    """Runs the command in this process, which spares each test the imports."""
    from nicsim.cli import main

    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("gc.freeze", lambda: None)

    def invoke(*arguments):
        monkeypatch.setattr(sys, "argv", ["nicsim", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return subprocess.CompletedProcess(arguments, stop.value.code or 0, *capsys.readouterr())

    return invoke


@pytest.fixture
def spawn(workdir):
    """Starts the command as a process of its own, for tests of signals, pipes and imports."""
    started = []

    def start(*arguments, python=(), **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [sys.executable, *python, "-m", "nicsim", *arguments]
        started.append(subprocess.Popen(command, **pipes | options))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()
