"""What the kit does without root and without a network."""

import json
import socket
import subprocess
from pathlib import Path

import pytest

from nicsim.files.kit import kit_path


def kit(*arguments):
    return subprocess.run([kit_path(), *arguments], capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "--lab, --reflect or --drive"),
        ("--lab", "needs --output"),
        ("--lab -o out --frobnicate", "--frobnicate"),
        ("--lab -o out --repeats 0", "--repeats must be"),
        ("--lab -o out --yardstick 5", "two numbers"),
        ("--lab -o out --cpu 1023", "--cpu 1023"),
        ("--lab -o out --token-file token", "does not take --token-file"),
        ("--lab -o out --plan absent", "absent"),
        ("--lab -o used", "holds a trace already"),
        ("--reflect", "needs a value"),
        ("--reflect 127.0.0.1:9000", "needs --token-file"),
        ("--reflect 127.0.0.1 --token-file token", "address and a port"),
        ("--reflect 0.0.0.0:9000 --token-file token", "one host"),
        ("--reflect 127.0.0.1:9000 --token-file short", "16 to 128 characters"),
        ("--undo token", "not an undo file"),
        ("--snapshot no-such-nic", "no-such-nic"),
    ],
)
def test_bad_arguments_are_named(workdir, arguments, cause):
    Path("token").write_text("long-enough-for-a-token\n")
    Path("short").write_text("short\n")
    Path("used").mkdir()
    Path("used/trace.jsonl").write_text("kept\n")
    result = kit(*arguments.split())
    assert (result.returncode, cause in result.stderr) == (2, True), result.stderr
    assert Path("used/trace.jsonl").read_text() == "kept\n"
    assert Path("token").exists()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a colour=red", "unknown key 'colour'"),
        ("a wait=nap", "wait cannot be 'nap'"),
        ("a payload=8", "payload must be from 16"),
        ("a rate=1000", "rate goes with"),
        ("kind=echo", "starts with a name"),
        ("a kind=echo socket=packet_v2", "needs kind=sink"),
    ],
)
def test_a_bad_plan_is_refused_by_line(workdir, line, cause):
    Path("plan").write_text(f"# A comment.\ngood\n{line}\n")
    result = kit("--show-plan", "--plan", "plan")
    assert result.returncode == 2
    assert "plan:3: " in result.stderr
    assert cause in result.stderr


def test_the_printed_plan_is_a_plan(workdir):
    printed = kit("--show-plan").stdout
    Path("plan").write_text(printed)
    assert "deferral " in printed
    assert kit("--show-plan", "--plan", "plan").stdout == printed


def test_a_snapshot_describes_the_host_and_does_not_name_it():
    text = kit("--snapshot", "lo").stdout
    snapshot = json.loads(text)
    assert snapshot["cpu"]["count"] <= len(snapshot["cpu"]["topology"])
    assert snapshot["kernel"]["hz"] >= 10
    assert "skipped" in snapshot["device"]["rx_ring"]
    for private in (f'"{socket.gethostname()}"', "127.0.0.1", '"lo"'):
        assert private not in text


def test_the_command_hands_over_to_the_kit(spawn):
    process = spawn("probe", "--help")
    assert "--reflect ADDRESS:PORT" in process.communicate()[0]
    process = spawn("probe", "--lab")
    assert "needs --output" in process.communicate()[1]
    assert process.returncode == 2
    assert spawn("probe", "--path").communicate()[0] == f"{kit_path()}\n"
