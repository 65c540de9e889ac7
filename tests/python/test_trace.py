"""`--trace`. tests/model/trace_test.cpp checks nesting and CPU times on random scenarios."""

import json
from collections import Counter
from pathlib import Path

import pytest

import nicsim


def events_of(scenario, **options):
    result = nicsim.run(scenario, trace="t.json", **options)
    assert result == nicsim.run(scenario)
    return json.loads(Path("t.json").read_text())["traceEvents"], result


def depths(events, name):
    return [(e["ts"], e["args"]["packets"]) for e in events if e["ph"] == "C" and e["name"] == name]


def test_a_worked_timeline(sink):
    """Three packets wait in the ring for one interrupt, and one poll takes them all."""
    scenario = sink.with_({"profile": "ideal", "warmup": 0, "nic.rx_usecs": 50})
    events, result = events_of(scenario.with_arrivals([10, 20, 30]))
    wire_us = 84 * 8 / 10_000
    first_us = 10 + wire_us + scenario.quantity("link.delay").number * 1e6
    times, packets = zip(*depths(events, "rx ring nic-0"), strict=True)
    assert packets == (0, 1, 2, 3, 0)
    assert times[1:] == pytest.approx([first_us + wait for wait in (0, 10, 20, 50)])
    at_interrupt = [e for e in events if e["ts"] == times[-1] and e["tid"] == 10_000]
    names = [e["name"] for e in at_interrupt if e["ph"] in "Bi" and e["cat"] != "idle"]
    assert names == ["irq nic-0", "softirq", "poll nic-0", "wake app/0"]
    assert [e["args"] for e in at_interrupt if e["ph"] == "E" and "args" in e] == [{"packets": 3}]
    assert result["counters.interrupts"] == 1


def test_interrupts_idle_states_and_drops_are_those_counted(sink):
    settings = {"warmup": 0, "traffic.rate": "5Mpps", "traffic.count": 4000, "app.work": "3us"}
    events, result = events_of(sink.with_(settings | {"duration": "5ms"}))
    names = Counter(e["name"] for e in events if e["ph"] in "Bi")
    assert names["irq nic-0"] == result["counters.interrupts"] > 0
    assert names["idle C1"] == result["counters.cpuidle_c1_usage"] > 0
    assert names["drop nic"] == result["drops.nic"] > 0
    assert names["drop socket"] == result["drops.socket"] > 0
    polled = sum(e.get("args", {}).get("packets", 0) for e in events if e["ph"] == "E")
    assert polled == result["counters.rx_packets"]
    assert max(depth for _, depth in depths(events, "socket app/0")) > 50


def test_the_mirror_backlog_and_qdisc_have_tracks(sink):
    shaper = {"qdisc.kind": "tbf", "qdisc.rate": "10Mbit/s", "qdisc.burst": 2000}
    settings = {"peer.model": "mirror", "app.kind": "echo", "kernel.rps_cpus": [1]}
    events, _ = events_of(sink.with_(settings | shaper | {"qdisc.limit": 600}))
    tracks = {(e["pid"], e["name"]) for e in events if e["ph"] in "BCi"}
    assert {(2, "irq nic-0"), (2, "qdisc nic-0"), (2, "drop qdisc")} <= tracks
    assert {(1, "backlog CPU 1"), (1, "poll backlog"), (1, "irq RPS IPI")} <= tracks
    assert max(depth for _, depth in depths(events, "qdisc nic-0")) == 600 // 60


@pytest.mark.parametrize(
    ("window", "start_us", "end_us"),
    [(None, 200, 2200), ("1..1.5ms", 1000, 1500), ("..50us", 0, 50), ("2ms..", 2000, 2200)],
)
def test_the_window(sink, window, start_us, end_us):
    events, _ = events_of(sink, trace_window=window)
    times = [e["ts"] for e in events if e["ph"] != "M"]
    assert (min(times), max(times)) == (start_us, end_us)


def test_the_command_says_that_it_cut(cli):
    done = cli("run", "sink.toml", "--json", "--trace", "t.json", "--trace-events", "500")
    assert done.stdout == cli("run", "sink.toml", "--json").stdout
    assert "t.json was cut at" in done.stderr
    assert 500 <= len(json.loads(Path("t.json").read_text())["traceEvents"]) < 550


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--trace", "t.json", "--trace-window", "1..2"], "write START..END"),
        (["--trace", "t.json", "--trace-window", "1kg..2kg"], "write START..END"),
        (["--trace", "t.json", "--trace-window", "2ms..1ms"], "must start before it ends"),
        (["--trace", "t.json", "--trace-window", "1s.."], "before the run does at 2200us"),
        (["--trace", "t.json", "--trace-events", "0"], "out of range"),
        (["--trace-window", "1ms..2ms"], "needs a file"),
        (["--trace", "sink.toml"], "is an input"),
        (["--trace", "nowhere/t.json"], "does not exist"),
    ],
)
def test_bad_options_leave_the_old_file(cli, arguments, words):
    Path("t.json").write_text("old")
    done = cli("run", "sink.toml", *arguments)
    assert (done.returncode, words in done.stderr) == (2, True)
    assert Path("t.json").read_text() == "old"
    assert sorted(path.name for path in Path().iterdir()) == ["sink.toml", "t.json"]
