"""The command line's promises: streams, exit status, signals and output files."""

import errno
import json
import os
import re
import resource
import signal
import time
from pathlib import Path

import pytest

import nicsim
from nicsim.files import catalog

ENDLESS = ("--set", "duration=3600s", "--set", "traffic.rate=1Mpps")


def test_json_equals_the_python_result(cli, sink):
    expected = nicsim.run(sink.with_({"app.cpus": [0], "traffic.rate": "1Mpps"})).to_dict()
    arguments = ("run", "sink.toml", "--set", "app.cpus=[0]", "--set", "traffic.rate=1Mpps")
    done = cli(*arguments, "--json")
    assert (done.returncode, json.loads(done.stdout)) == (0, expected)
    assert cli(*arguments, "--json", "--plain").stdout == done.stdout


def test_the_summary_shows_drops_only_when_there_are_some(cli, sink):
    assert "Drops" not in cli("run", "sink.toml").stdout
    flood = nicsim.run(sink.with_({"traffic.rate": "line"}))
    printed = cli("run", "sink.toml", "--set", "traffic.rate=line").stdout
    assert f"{max(flood['drops'].values()):,}" in printed.partition("Drops")[2]
    assert flood["bottleneck"] in printed


HEAVY = {"jinja2", "nicsim_calibration", "numpy", "pandas", "plotly", "pyarrow", "scipy", "tomlkit"}


@pytest.mark.parametrize("options", [(), ("--json",)])
def test_a_run_imports_nothing_heavy_and_no_other_command(spawn, options):
    _, log = spawn("run", "sink.toml", *options, python=["-v"]).communicate()
    loaded = set(re.findall(r"^import '([\w.]+)'", log, re.MULTILINE))
    shared = {"commands", "completion", "display", "messages", "options", "streams"}
    own = {name.removeprefix("nicsim.cli.") for name in loaded if name.startswith("nicsim.cli.")}
    assert own == {*shared, "simulate", "run_summary"}
    assert not loaded & {*HEAVY, "concurrent.futures"}
    assert ("rich.console" in loaded) == (not options)


def test_the_list_of_commands_imports_nothing_heavy(spawn):
    _, log = spawn("--help", python=["-v"]).communicate()
    loaded = set(re.findall(r"^import '([\w.]+)'", log, re.MULTILINE))
    assert "nicsim.cli.sweeps" in loaded
    assert not loaded & HEAVY


def test_garbage_is_collected_while_a_command_runs(cli):
    Path("watch.py").write_text("import gc\nraise ValueError(f'collecting: {gc.isenabled()}')")
    assert "collecting: True" in cli("run", "sink.toml", "--plugin", "watch.py").stderr


def test_help_cuts_no_summary_short(cli):
    listed = cli("--help").stdout.partition("Commands:")[2]
    assert "explain" in listed
    assert "..." not in listed


def test_a_setting_that_an_axis_hides_draws_a_warning(cli):
    done = cli("sweep", "sink.toml", "--vary", "nic.rx_usecs=0,5", "--set", "nic.rx-usecs=9")
    assert "--set nic.rx_usecs has no effect" in done.stderr


def test_version_list_and_explain(cli):
    assert cli("--version").stdout == f"nicsim {nicsim.__version__}\n"
    listed = cli("list").stdout
    assert all(name in listed for name in [*catalog.scenarios(), "generic", "ideal"])
    assert "ethtool" in cli("explain", "rx-usecs").stdout
    assert "nic.rx_ring" in cli("explain", "nic").stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("run missing.toml", ["missing.toml"]),
        ("run sink.toml --set nic.rx_usec=1", ["--set", "nic.rx_usecs"]),
        ("run sink.toml --set app.wait=spinn", ["app.wait", "block", "spin"]),
        ("run sink.toml --set seed", ["KEY=VALUE"]),
        ("run sink.toml --profile generc", ["generic"]),
        ("explain nic.rx_usec", ["nic.rx_usecs"]),
        ("explain latency_us.p99", ["is a result", "results.md"]),
        ("explain UdpRcvbufErrors", ["counters.UdpRcvbufErrors", "is a result"]),
        ("report sink.toml -o page.html", ["is a scenario", "--json"]),
        ("calibrate trace --plugin mine.py -o out.toml", ["--plugin", "TABLE"]),
        ("sweep sink.toml -o out.xlsx", ["out.xlsx", ".csv", ".parquet"]),
        ("sweep sink.toml -o nowhere/out.csv", ["nowhere", "does not exist"]),
        ("sweep sink.toml --points t.csv -o ./t.csv", ["t.csv", "is an input"]),
        ("sweep sink.toml --points t.csv --jobs 0", ["jobs", "1 to"]),
        ("calibrate sink.toml t.csv -o sink.toml", ["sink.toml", "is an input"]),
        ("calibrate sink.toml t.csv -o .", ["is a directory"]),
        ("calibrate sink.toml t.csv -o p.toml --fit costs.irq --set costs.irq=1us", ["--set"]),
        ("validate sink.toml t.csv --where seed=1 --where seed=2", ["seed", "twice"]),
        ("demo nowhere", ["nowhere", "allowed"]),
    ],
)
def test_bad_input_gets_status_2_and_one_line(cli, arguments, words):
    Path("t.csv").write_text("seed,irqs_per_s\n1,5\n")
    done = cli(*arguments.split())
    assert (done.returncode, done.stdout) == (2, "")
    (line,) = done.stderr.splitlines()
    assert all(word in line for word in words), line


def test_users_text_is_not_markup(cli):
    Path("t.csv").write_text("app.wait\nspin\n[/bold]:smile:\x1b[2J\n")
    done = cli("sweep", "sink.toml", "--points", "t.csv")
    assert "[/bold]:smile:?[2J" in done.stdout
    assert "\x1b" not in done.stdout + done.stderr


def cpu_seconds(process):
    """Unlike the wall clock, this shows how far a process has come on a busy machine."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@pytest.mark.parametrize("command", [("run",), ("sweep", "-o", "out.csv")])
@pytest.mark.slow
@pytest.mark.alone
def test_ctrl_c_stops_within_a_second(spawn, workdir, command):
    Path("out.csv").write_text("old")
    # A shell that runs the tests in the background makes its children ignore SIGINT.
    process = spawn(
        *command,
        "sink.toml",
        *ENDLESS,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while process.poll() is None and cpu_seconds(process) < 1.5:
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    _, messages = process.communicate(timeout=1)
    assert process.returncode == 130
    assert "Traceback" not in messages
    assert Path("out.csv").read_text() == "old"
    assert sorted(path.name for path in workdir.iterdir()) == ["out.csv", "sink.toml"]


@pytest.mark.parametrize("options", [(), ("--json",)])
def test_a_closed_pipe_is_quiet(spawn, options):
    reader, writer = os.pipe()
    os.close(reader)
    process = spawn("run", "sink.toml", *options, stdout=writer)
    os.close(writer)
    messages = process.communicate()[1].splitlines()
    assert [line for line in messages if not line.startswith("warning:")] == []


@pytest.mark.slow
def test_a_write_that_fails_keeps_the_old_file(spawn, workdir):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    Path("t.csv").write_text("irqs_per_s\n90000\n")
    Path("p.toml").write_text("old")
    arguments = ("sink.toml", "t.csv", "--fit", "costs.irq", "--evaluations", "1", "-o", "p.toml")
    process = spawn("calibrate", *arguments, python=["-B"], preexec_fn=limit_file_size)
    _, messages = process.communicate()
    assert process.returncode == 1
    assert os.strerror(errno.EFBIG) in messages
    assert "Traceback" not in messages
    assert Path("p.toml").read_text() == "old"
    left = sorted(path.name for path in workdir.iterdir())
    assert left == ["p.toml", "p.toml.journal", "sink.toml", "t.csv"]


def test_ctrl_c_during_start_up_gives_the_same_status(cli, monkeypatch):
    monkeypatch.setattr(
        "nicsim.cli.commands.build_app", lambda *_: signal.raise_signal(signal.SIGINT)
    )
    done = cli("run", "sink.toml")
    assert (done.returncode, done.stderr) == (130, "")


def test_threads_change_no_figure_of_a_run(cli):
    apart = "cpu.cores=4 nic.queues=4 nic.steering=app app.reuseport=true app.cpus=0-3"
    load = "traffic.flows=64 traffic.rate=2Mpps"
    words = ["run", "sink.toml", "--json", *(f"--set={each}" for each in f"{apart} {load}".split())]
    one, three = (json.loads(cli(*words, "--jobs", jobs).stdout) for jobs in ("1", "3"))
    assert one == three
    assert one["packets"]["delivered"] > 1000
    assert "jobs: 0 is out of range" in cli(*words, "--jobs", "0").stderr
