"""Moderation policies and qdiscs written in Python."""

import json
import math
import multiprocessing
import signal
import subprocess
import sys
import time
from collections import deque
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nicsim
from nicsim.running.identity import identity

PLUGIN = """\
from dataclasses import dataclass

import nicsim

@dataclass
class Fixed(nicsim.ModerationPolicy):
    usecs: float = 10
    frames: int = 0

    def start(self, usecs, frames):
        return self.usecs, self.frames

    def update(self, activity):
        if self.usecs == 13:
            raise ValueError("unlucky")
        return self.usecs, self.frames

POLICIES = {"fixed": Fixed}
"""
OVERLOAD = {"app.kind": "source", "link.speed": "40Mbit/s", "traffic.pattern": "poisson"}


class Fifo(nicsim.QdiscPolicy):
    can_bypass = True

    def __init__(self, limit=1000):
        self.limit = limit
        self.packets = deque()

    def enqueue(self, packet, now_us):
        if len(self) < self.limit:
            self.packets.append(packet)
        else:
            self.drop(packet)

    def dequeue(self, now_us):
        return self.packets.popleft()

    def __len__(self):
        return len(self.packets)


@pytest.fixture
def fixed(sink):
    Path("mine.py").write_text(PLUGIN)
    return sink.with_plugin("mine.py").with_({"nic.policy": "fixed"})


def with_qdisc(scenario, **members):
    qdisc = type("Mine", (Fifo,), {"can_bypass": False, **members})
    return scenario.with_policy("mine", qdisc).with_({"qdisc.policy": "mine", "app.kind": "source"})


def with_moderation(scenario, update):
    policy = type("Mine", (nicsim.ModerationPolicy,), {"update": update})
    return scenario.with_policy("mine", policy).with_({"nic.policy": "mine"})


@pytest.mark.parametrize(
    "settings",
    [{}, {"nic.queues": 2, "traffic.flows": 8, "nic.xps": False}, {"nic.driver": "veth"}],
)
def test_a_copy_of_pfifo_gives_its_results(sink, settings):
    scenario = sink.with_(OVERLOAD | settings | {"duration": "20ms"}).with_policy("fifo", Fifo)
    own = nicsim.run(scenario.with_({"qdisc.policy": "fifo", "policy.fifo.limit": 5}))
    built_in = nicsim.run(scenario.with_({"qdisc.kind": "pfifo", "qdisc.limit": 5}))
    assert own["fingerprint"] == built_in["fingerprint"]
    assert own["counters"] == built_in["counters"]
    assert own["drops.qdisc"] > 0 or "nic.driver" in settings


@pytest.mark.parametrize(
    "settings", [{}, {"app.kind": "echo", "peer.model": "mirror"}, {"nic.moderation": "throttle"}]
)
def test_a_copy_of_a_fixed_delay_gives_its_results(sink, fixed, settings):
    settings |= {"traffic.pattern": "poisson"}
    own = nicsim.run(fixed.with_(settings | {"policy.fixed.usecs": 37.5, "policy.fixed.frames": 5}))
    assert own == nicsim.run(sink.with_(settings | {"nic.rx_usecs": 37.5, "nic.rx_frames": 5}))
    assert own["fingerprint"] != nicsim.run(fixed.with_(settings))["fingerprint"]


def test_a_moderation_policy_sees_all_the_traffic(sink):
    seen = []
    scenario = with_moderation(sink, lambda _, activity: seen.append(activity) or (25, 0))
    result = nicsim.run(scenario.with_({"traffic.count": 100, "traffic.frame": 200}))
    assert len(seen) == result["counters.interrupts"] < 50
    assert (sum(a.packets for a in seen), sum(a.bytes for a in seen)) == (100, 100 * 196)
    assert sum(a.elapsed_us for a in seen) == pytest.approx(seen[-1].now_us)


def test_a_qdisc_can_shape_reorder_and_drop_on_dequeue(sink):
    def newest_every_100us(self, now_us):
        while self.packets and now_us - self.packets[0].enqueued_us > 250:
            self.drop(self.packets.popleft())
        if now_us < self.next_us or not self.packets:
            return self.wake_at(self.next_us)
        self.next_us += 100
        return self.packets.pop()

    scenario = with_qdisc(sink.with_profile("ideal"), dequeue=newest_every_100us, next_us=100)
    records = nicsim.run(scenario.with_arrivals([1, 2, 3, 4]), records=True).records
    assert records["dropped_at"].tolist() == ["qdisc", "qdisc", "", ""]
    assert records["end_us"] == pytest.approx([300, 300, 200, 100], abs=0.1)


def test_a_qdisc_may_wait_for_the_next_packet(sink):
    def all_but_one(self, now_us):
        return self.packets.popleft() if len(self) > 1 else self.wake_at(math.inf)

    result = nicsim.run(with_qdisc(sink, dequeue=all_but_one).with_({"traffic.count": 5}))
    assert result["packets"] == {"offered": 5, "delivered": 4, "dropped": 0, "in_flight": 1}


def test_its_random_numbers_follow_the_seed(sink):
    def toss(self, packet, now_us):
        (self.drop if self.random.random() < 0.5 else self.packets.append)(packet)

    def fates(seed):
        scenario = with_qdisc(sink, enqueue=toss).with_({"seed": seed, "traffic.count": 200})
        return nicsim.run(scenario, records=True).records["dropped_at"].tolist()

    assert fates(1) == fates(1) != fates(2)
    assert 70 < fates(1).count("qdisc") < 130


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"enqueue": lambda *_: None}, "lost a packet"),
        ({"enqueue": lambda s, p, _: s.packets.extend([p, p])}, "duplicated a packet"),
        ({"enqueue": lambda s, p, _: (s.drop(p), s.drop(p))}, "exactly once"),
        ({"enqueue": lambda s, p, _: s.drop(3)}, "drop was given 3"),
        ({"enqueue": lambda s, p, now: s.wake_at(now + 1)}, "which is for dequeue"),
        ({"dequeue": lambda s, _: s.packets[0]}, "kept one that has left"),
        ({"dequeue": lambda s, _: s.packets.pop()._replace(id=7)}, "does not hold"),
        ({"dequeue": lambda s, _: vars(s).setdefault("old", s.packets.pop())}, "does not hold"),
        ({"dequeue": lambda *_: "packet"}, "dequeue returned 'packet'"),
        ({"dequeue": lambda *_: None}, "did not call wake_at"),
        ({"dequeue": lambda s, now: s.wake_at(now - 1)}, "time in the future"),
        ({"dequeue": lambda s, now: s.wake_at(now)}, "time in the future"),
        ({"dequeue": lambda s, _: s.wake_at(-math.inf)}, "time in the future"),
        ({"dequeue": lambda s, _: s.wake_at(math.nan)}, "needs a number"),
        ({"dequeue": lambda *_: 1 / 0}, r"ZeroDivisionError.*test_policies.py:\d+"),
        ({"__init__": lambda _: [][0]}, "IndexError"),
    ],
)
def test_a_qdisc_that_misbehaves_is_stopped(sink, members, words):
    scenario = with_qdisc(sink, **members).with_({"duration": "20ms"})
    with pytest.raises(nicsim.InputError, match=rf"qdisc.policy mine, at [\d.]+ us: .*{words}"):
        nicsim.run(scenario)


@pytest.mark.parametrize(
    "answer",
    [
        None,
        5,
        (1,),
        ("1", 0),
        (math.nan, 0),
        (1, 1.5),
        (-1, 0),
        (1e300, 0),
        (1, -1),
        (1, 2**70),
        (10**400, 0),
    ],
    ids=lambda answer: repr(answer)[:20],
)
def test_a_moderation_policy_that_returns_nonsense_is_stopped(sink, answer):
    with pytest.raises(nicsim.InputError, match=r"nic.policy mine, at [\d.]+ us: "):
        nicsim.run(with_moderation(sink, lambda *_: answer))


def test_numpy_numbers_will_do_and_an_exception_keeps_its_traceback(sink, fixed):
    assert nicsim.run(with_moderation(sink, lambda *_: (np.float32(5), np.int64(2))))["irqs_per_s"]
    with pytest.raises(nicsim.InputError) as caught:
        nicsim.run(fixed.with_({"policy.fixed.usecs": 13}))
    assert caught.value.__cause__.args == ("unlucky",)
    assert caught.value.__cause__.__traceback__


@pytest.mark.parametrize(
    ("error", "words"),
    [(SystemExit(0), r"it called sys.exit\(0\)"), (GeneratorExit(), "GeneratorExit")],
)
def test_a_policy_that_exits_is_an_error_row(sink, error, words):
    def leave(*_):
        raise error

    frame = nicsim.sweep(with_moderation(sink, leave), {"nic.policy": ["mine", "none"]})
    assert frame["error"].fillna("").str.contains(rf"{words}.*test_policies.py").tolist() == [1, 0]
    assert frame["delivered_pps"][1] == pytest.approx(100_000, rel=0.01)


def test_a_policy_that_ends_its_process_is_an_error_row(cli, fixed):
    Path("mine.py").write_text(
        PLUGIN.replace('raise ValueError("unlucky")', "import os; os._exit(0)")
    )
    settings = ("--set", "nic.policy=fixed", "--vary", "policy.fixed.usecs=10,13,20,40")
    done = cli("sweep", "sink.toml", "--plugin", "mine.py", *settings, "--jobs", "1", "-o", "o.csv")
    assert (done.returncode, "1 of 4 points failed" in done.stderr) == (0, True)
    frame = pd.read_csv("o.csv")
    assert "process that ran this point died" in frame["error"][1]
    spared = nicsim.sweep(fixed, {"policy.fixed.usecs": [10, 20, 40]})
    assert frame["fingerprint"].dropna().tolist() == spared["fingerprint"].tolist()


def test_a_plugin_that_cannot_be_pickled_is_still_swept(cli):
    locked = PLUGIN.replace("self.usecs == 13", "LOCK.locked()")
    Path("mine.py").write_text(f"{locked}import threading\nLOCK = threading.Lock()\n")
    done = cli("sweep", "sink.toml", "--plugin", "mine.py", "--vary", "nic.policy=fixed,none")
    assert (done.returncode, done.stderr) == (0, "")


def test_a_policy_that_no_key_selects_is_warned_of(sink, fixed):
    def warnings(scenario):
        return [text for text in nicsim.run(scenario)["warnings"] if "not used" in text]

    [moderation] = warnings(sink.with_plugin("mine.py"))
    [qdisc] = warnings(fixed.with_policy("fifo", Fifo))
    assert "policy fixed is loaded but not used: set nic.policy" in moderation
    assert "policy fifo is loaded but not used: set qdisc.policy" in qdisc
    assert warnings(fixed) == warnings(fixed.with_({"nic.policy": "none"})) == []


def test_a_signal_handler_that_exits_in_a_policy_is_not_its_fault(sink):
    previous = signal.signal(signal.SIGUSR1, lambda *_: sys.exit(3))
    try:
        with pytest.raises(SystemExit, match="3"):
            nicsim.run(with_moderation(sink, lambda *_: signal.raise_signal(signal.SIGUSR1)))
    finally:
        signal.signal(signal.SIGUSR1, previous)


def test_ctrl_c_in_a_policy_is_not_its_fault(sink):
    def interrupted(*_):
        signal.raise_signal(signal.SIGINT)
        time.sleep(10)

    with pytest.raises(KeyboardInterrupt):
        nicsim.run(with_moderation(sink, interrupted))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"nic.policy": "fixd"}, "Did you mean fixed"),
        ({"qdisc.policy": "fixed"}, "Set nic.policy"),
        ({"policy.fixed.usec": 1}, "Did you mean usecs"),
        ({"policy.fixed.frames": 1.5}, "a whole number"),
        ({"policy.fixed.usecs": "1ms"}, "unit that does not fit"),
        ({"policy.fixed": 1}, "policy.NAME.PARAMETER"),
        ({"nic.driver": "veth"}, "no interrupt to moderate"),
    ],
)
def test_bad_keys_are_refused(fixed, settings, words):
    with pytest.raises(nicsim.InputError, match=words):
        fixed.with_(settings).check()


@pytest.mark.parametrize(
    ("name", "policy", "words"),
    [
        ("a.b", Fifo, "cannot name a policy"),
        ("none", Fifo, "cannot name a policy"),
        ("mine", Fifo(), "is not a class"),
        ("mine", nicsim.ModerationPolicy, "must define update"),
        ("mine", type("P", (Fifo,), {"__init__": lambda self, size: None}), "with a default"),
        (
            "mine",
            type("P", (Fifo,), {"__init__": lambda self, size=None: None}),
            "must be a number",
        ),
    ],
)
def test_bad_classes_are_refused(sink, name, policy, words):
    with pytest.raises(nicsim.InputError, match=words):
        sink.with_policy(name, policy)


def test_a_file_sets_parameters_but_never_loads_code(cli, fixed):
    text = 'nic.policy = "fixed"\n[policy.fixed]\nusecs = 40\n[variants.b.policy.fixed]\nusecs = 80'
    Path("own.toml").write_text(f'duration = "2ms"\n{text}\n[policy.other]\ngain = 2')
    done = cli("run", "own.toml")
    assert (done.returncode, "--plugin" in done.stderr) == (2, True)
    runs = [
        cli("run", "own.toml", "--plugin", "mine.py", "--json", *more)
        for more in ([], ["--set", "variant=b"])
    ]
    assert [json.loads(done.stdout)["irqs_per_s"] for done in runs] == pytest.approx(
        [1e6 / 50, 1e6 / 90], rel=0.1
    )
    assert "policy.other.gain has no effect" in runs[0].stderr


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("absent.py", "", "No such file"),
        ("nicsim_absent", "", "no such module"),
        ("bad.py", "x = (", "SyntaxError"),
        ("bad.py", "\n1 / 0", "bad.py:2"),
        ("bad.py", "import sys\nsys.exit()", "it called sys.exit() ("),
        ("bad.py", "", "POLICIES = "),
    ],
)
def test_bad_plugins_are_refused(cli, name, text, words):
    Path("bad.py").write_text(text)
    done = cli("run", "sink.toml", "--plugin", name)
    assert (done.returncode, words in done.stderr) == (2, True)


@pytest.mark.slow
def test_parameters_are_swept_on_threads_processes_and_dask(sink, fixed):
    distributed = pytest.importorskip("distributed")
    Path("mine.py").unlink()  # The code travels with the scenario.
    axes = {"policy.fixed.usecs": [13, "0..40:step=20"]}
    frame = nicsim.sweep(fixed, axes)
    assert "ValueError: unlucky" in frame["error"][0]
    built_in = nicsim.sweep(sink, {"nic.rx_usecs": [0, 20, 40]})
    assert frame["fingerprint"][1:].tolist() == built_in["fingerprint"].tolist()

    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pd.testing.assert_frame_equal(nicsim.sweep(fixed, axes, executor=pool), frame)
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster,
        distributed.Client(cluster) as client,
    ):
        swept = nicsim.sweep(fixed, axes, executor=client.get_executor(pure=False))
    pd.testing.assert_frame_equal(swept, frame)


def test_the_identity_of_saved_progress_follows_the_code(fixed, sink):

    load = "nicsim.Scenario.load('sink.toml').with_plugin('mine.py')"
    program = f"import nicsim.identity; print(nicsim.identity.identity({load}))"
    other = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    before = identity(sink.with_plugin("mine.py"))
    assert other.stdout.decode().strip() == before
    Path("mine.py").write_text(PLUGIN.replace("13", "14"))
    assert identity(sink.with_plugin("mine.py")) != before

    def delayed_by(usecs):
        return identity(with_moderation(sink, lambda *_: (usecs, 0)))

    assert delayed_by(1) == delayed_by(1) != delayed_by(2)


def test_capacity_takes_a_plugin(cli, fixed):
    search = ("capacity", "sink.toml", "--json", "--precision", "10%")
    own = cli(*search, "--plugin", "mine.py", "--set", "nic.policy=fixed")
    assert own.returncode == 0
    built_in = cli(*search, "--set", "nic.rx_usecs=10")
    assert own.stdout.replace("nic.policy=fixed", "nic.rx_usecs=10us") == built_in.stdout
