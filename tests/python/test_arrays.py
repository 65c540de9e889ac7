"""Arrivals from arrays, and records as arrays."""

import pickle

import numpy as np
import pandas as pd
import pytest

import nicsim


def test_an_array_gives_the_run_of_the_pattern_that_it_copies(sink):
    scenario = sink.with_({"traffic.flows": 3})
    copied = scenario.with_arrivals(np.arange(221) * 10)
    assert nicsim.run(copied)["fingerprint"] == nicsim.run(scenario)["fingerprint"]


@pytest.mark.parametrize("settings", [{}, {"app.kind": "source"}, {"app.socket": "tcp"}])
def test_each_record_is_that_of_its_arrival(sink, settings):
    random = np.random.default_rng(1)
    times = np.cumsum(random.uniform(5, 20, 100))
    payloads, flows = random.integers(1, 4000, 100), random.integers(0, 5, 100)
    scenario = sink.with_(settings).with_arrivals(times, payloads, flows)
    result = nicsim.run(scenario, records=True)
    assert result == nicsim.run(scenario, plain=True)
    assert result.records["payload"].tolist() == payloads.tolist()
    assert result.records["flow"].tolist() == flows.tolist()
    if settings.get("app.kind") == "source":
        assert result.records["start_us"] == pytest.approx(times)


def test_records_give_the_figures(sink):
    scenario = sink.with_({"traffic.pattern": "poisson", "traffic.rate": "2Mpps"})
    result = nicsim.run(scenario.with_({"app.work": "2us"}), records=True)
    frame = pd.DataFrame(result.records)
    places = frame.dropped_at.value_counts().to_dict()
    assert places.pop("") == result["packets.delivered"]
    assert places == {place: n for place, n in result["drops"].items() if n} != {}
    assert frame.latency_us.isna().sum() == result["packets.dropped"]
    measured = frame[frame.measured]
    assert measured.latency_us.count() / 2e-3 == pytest.approx(result["delivered_pps"])
    for figure in ("min", "mean", "max"):
        assert measured.latency_us.agg(figure) == pytest.approx(result[f"latency_us.{figure}"])
    stages = {f"stages_us.{name}": us for name, us in result["stages_us"].items() if us}
    assert measured[list(stages)].mean().to_dict() == pytest.approx(stages)


def test_a_run_without_messages_or_without_records(sink):
    assert pd.DataFrame(nicsim.run(sink.with_({"traffic.start": 1}), records=True).records).empty
    with pytest.raises(nicsim.InputError, match="records=True"):
        _ = nicsim.run(sink).records


def test_one_stream_of_several():
    scenario = nicsim.Scenario.parse('[[traffic]]\nname = "a"\n[[traffic]]\nname = "b"\ncount = 7')
    records = nicsim.run(scenario.with_arrivals([1, 2], stream="a"), records=True).records
    assert records["stream"].tolist() == ["a"] * 2 + ["b"] * 7
    mixed = scenario.with_arrivals([1, 2]).with_({"traffic.b.pattern": "constant"})
    assert nicsim.run(pickle.loads(pickle.dumps(mixed)))["packets.offered"] == 9
    with pytest.raises(nicsim.InputError, match="no traffic is named c"):
        scenario.with_arrivals([1], stream="c")


def test_arrivals_are_copied_pickled_and_swept(sink, workdir):
    times = np.arange(300) * 10.0
    scenario = sink.with_arrivals(times)
    times *= 2
    assert "79 of traffic's 300 arrivals fall after" in scenario.check()[-1]
    for each in (scenario, scenario.with_({"traffic.pattern": "poisson"})):
        assert nicsim.run(pickle.loads(pickle.dumps(each))) == nicsim.run(each)

    axes, saved = {"traffic.speedup": [0.5, 1]}, workdir / "saved"
    offered = nicsim.sweep(scenario, axes, checkpoint=saved)["offered_pps"]
    assert offered.tolist() == pytest.approx([50e3, 100e3])
    offered = nicsim.sweep(sink.with_arrivals(times), axes, checkpoint=saved)["offered_pps"]
    assert offered.tolist() == pytest.approx([25e3, 50e3])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (([],), "one number for each message"),
        (([[1, 2]],), "shape"),
        (([1, [2]],), "not an array"),
        ((["1"],), "plain numbers"),
        ((np.array([1], "timedelta64[ms]"),), "plain numbers"),
        (([1, np.nan],), r"times_us\[1\]: nan"),
        (([-1],), r"times_us\[0\]"),
        (([1e30],), "30 days"),
        (([1, 3, 2],), r"times\[2\]: it is before"),
        (([1, 2], [64]), "1 for 2 times"),
        (([1], [1.5]), "whole numbers"),
        (([1], [2**32 + 5]), "whole numbers"),
        (([1], [-1]), r"payloads\[0\]"),
        (([1], [70_000]), "at most 65507 bytes"),
        (([1], None, [10**6]), r"flows\[0\]"),
    ],
)
def test_bad_arrivals_are_refused(sink, arguments, words):
    with pytest.raises(nicsim.InputError, match=words):
        sink.with_arrivals(*arguments).check()


def test_the_pattern_needs_arrivals_and_has_no_rate(sink):
    with pytest.raises(nicsim.InputError, match="with_arrivals"):
        sink.with_({"traffic.pattern": "array"}).check()
    with pytest.raises(nicsim.InputError, match="no rate"):
        nicsim.capacity(sink.with_arrivals([1]))
