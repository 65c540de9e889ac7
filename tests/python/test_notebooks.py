"""Scenarios that are built in code, and results that show themselves."""

import numpy as np
import pytest

import nicsim
from nicsim import InputError, Scenario


def test_a_dict_says_what_a_file_does():
    text = """
        duration = "2ms"
        nic = { rx_usecs = 20, queues = 2 }
        app.cpus = [0, 1]
        event = [{ at = "1ms", set = { "traffic.rate" = "1Mpps" } }]
        sweep = { "nic.rx_usecs" = [1, 2] }
    """
    tables = {"duration": "2ms", "nic": {"rx_usecs": np.int64(20)}, "nic.queues": 2}
    tables |= {"app": {"cpus": range(2)}, "sweep": {"nic.rx_usecs": np.array([1, 2])}}
    tables |= {"event": [{"at": "1ms", "set": {"traffic.rate": "1Mpps"}}]}
    built, parsed = Scenario.from_dict(tables), Scenario.parse(text)
    assert nicsim.run(built) == nicsim.run(parsed)
    assert built.sweep_axes == parsed.sweep_axes


@pytest.mark.parametrize(
    ("tables", "words"),
    [
        ({"nic": {"rx_usec": 1}}, "rx_usecs"),
        ({"nic": {"rx_usecs": None}}, "nic.rx_usecs: None is not"),
        ({"nic": {"queues": 1}, "nic.queues": 2}, "nic.queues: is given twice"),
        ([], "give a dict"),
    ],
)
def test_a_bad_dict_is_refused(tables, words):
    with pytest.raises(InputError, match=words):
        Scenario.from_dict(tables)


def test_streams_and_apps_are_added_in_code():
    host = Scenario.from_dict({"duration": "10ms", "cpu.cores": 3})
    host = host.with_app("web", cpus=[1]).with_app("log", cpus=[2], work="5us")
    host = host.with_stream("web", rate="20kpps").with_stream("log", rate="100kpps")
    result = nicsim.run(host)
    assert {name: each["offered_pps"] for name, each in result["streams"].items()} == {
        "web": 20_000,
        "log": 100_000,
    }
    assert result["cpus.2.user_pct"] == pytest.approx(50, abs=2)
    with pytest.raises(InputError, match="web"):
        host.with_stream("web")


def test_a_stream_that_is_added_keeps_the_one_that_has_settings(sink):
    assert nicsim.run(sink.with_stream("more", rate="50kpps"))["offered_pps"] == 150_000


def test_a_result_shows_itself_with_its_words_as_text(sink):
    figures = nicsim.run(sink).flat() | {"warnings": ["<script>"]}
    shown = nicsim.Result(figures)._repr_html_()
    assert "100,000" in shown
    assert "&lt;script&gt;" in shown


def test_a_result_plots_in_one_call(sink):
    titles = [each.text for each in nicsim.run(sink).plot().layout.annotations]
    assert titles == ["Latency distribution", "Mean time by stage", "CPU time by cost"]
    timed = nicsim.run(sink, every="1ms")
    (line,) = timed.plot("delivered_pps").data
    assert list(line.y) == timed.series["delivered_pps"].tolist()
    assert len(timed.plot("cpus.*.idle_pct").data) == 2
    with pytest.raises(InputError, match="did you mean 'delivered_pps'"):
        timed.plot("delivered_ps")
    with pytest.raises(InputError, match="every="):
        nicsim.run(sink).plot("delivered_pps")


def test_a_long_series_keeps_its_spike(sink):
    pulse = sink.with_({"traffic.count": 1, "traffic.start": "1ms"})
    (line,) = nicsim.run(pulse, every="500ns").plot("packets.delivered").data
    assert len(line.y) <= 2000
    assert max(line.y) == 1


def test_swept_quantities_are_numbers_too(sink):
    table = nicsim.sweep(sink, {"traffic.rate": ["50kpps", "1Mpps"], "nic.rx_usecs": [20]})
    assert table["traffic.rate"].tolist() == ["50kpps", "1Mpps"]
    assert table["si.traffic.rate"].tolist() == [5e4, 1e6]
    assert table["si.nic.rx_usecs"].tolist() == pytest.approx([20e-6, 20e-6])
    assert {each.error_pct for each in nicsim.validate(sink, table).comparisons} == {0}


def test_progress_true_shows_a_bar(sink, capsys):
    assert nicsim.run(sink, progress=True) == nicsim.run(sink, progress=False)
    nicsim.sweep(sink, {"seed": [1, 2]}, progress=True)
    shown = capsys.readouterr().err
    assert "simulating: " in shown
    assert "sweep: " in shown
