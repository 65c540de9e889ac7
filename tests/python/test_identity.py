"""Saved progress is not taken over once a capture has changed."""

from pathlib import Path

import pytest
from test_replay import pcap

import nicsim
from nicsim.sweeping.journal import Journal

PROFILE = 'base = "ideal"\ncosts.recv = "2us"\n'


def record(frames):
    Path("beside/capture").write_bytes(b"".join(pcap([(10 * i, 100, 1) for i in range(frames)])))


@pytest.fixture
def scenario(workdir):
    Path("beside").mkdir()
    Path("beside/p.toml").write_text(PROFILE)
    Path("beside/s.toml").write_text(
        'profile = "p.toml"\nwarmup = 0\ntraffic = { pattern = "pcap", file = "capture" }\n'
    )
    record(5)
    return nicsim.Scenario.load("beside/s.toml")


@pytest.mark.parametrize("in_column", [False, True])
def test_a_fit_starts_again(scenario, in_column):
    row = {"latency_us.mean": 3}
    if in_column:
        row["traffic.file"] = "beside/capture"
        scenario = scenario.with_({"traffic.file": "absent"})

    def resumed():
        return nicsim.calibrate(
            scenario, [row], fit="costs.recv", evaluations=6, checkpoint="j"
        ).resumed

    assert (resumed(), resumed() > 0) == (0, True)
    record(6)
    assert resumed() == 0


@pytest.mark.parametrize("changed", [False, True])
def test_a_sweep_starts_again(scenario, changed):
    def interrupt(done, _):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        nicsim.sweep(scenario, {"seed": [1, 2, 3]}, checkpoint="saved", progress=interrupt)
    if changed:
        record(6)
    with Journal(Path("saved"), scenario, {"replicates": 1, "interval": False}) as journal:
        assert journal.outdated == changed
