"""The public functions take the same thing in the same forms, and name a slip."""

from pathlib import Path

import pandas as pd
import pytest

import nicsim

ROWS = [{"nic.rx_usecs": 0, "seed": 1}, {"nic.rx_usecs": 9, "seed": 2}]


def test_a_result_is_a_dict_of_its_figures(sink):
    result = nicsim.run(sink)
    assert dict(result) == result.flat()
    assert list(result) == list(result.flat())


def test_a_lone_string_is_a_list_of_one(sink):
    table = nicsim.sweep(sink, points=ROWS)
    assert list(nicsim.validate(sink, table, figures="irqs_per_s").figures) == ["irqs_per_s"]
    nicsim.report(table, output="page.html", names="two delays")
    assert "two delays" in Path("page.html").read_text()
    fitted = nicsim.Scenario.load("busypoll-ixgbe").with_({"duration": "1ms", "warmup": "0ms"})
    assert list(nicsim.run(fitted, interval="irqs_per_s")["interval"]) == ["irqs_per_s"]


@pytest.mark.parametrize("limits", ["cpu=30%", ["cpu <= 30%"], {"cpu": 30}])
def test_capacity_and_tune_take_limits_alike(sink, limits):
    assert 28 < nicsim.capacity(sink, limits=limits).result["cpu_busy_pct"] <= 30
    (limit,) = [
        text
        for text in nicsim.tune(sink, limits=limits, only="nic.rx_ring").to_dict()["limits"]
        if "cpu" in text
    ]
    assert "30" in limit


@pytest.mark.parametrize(
    ("slip", "advice"),
    [
        (lambda sink: nicsim.sweep(sink, ROWS), "points="),
        (lambda sink: nicsim.sweep(sink, pd.DataFrame(ROWS)), "points="),
        (lambda sink: sink.with_("nic.rx_usecs=5"), "give a dict"),
        (lambda sink: nicsim.capacity(sink, limits="cpu"), "FIGURE=MOST"),
        (lambda sink: nicsim.report([nicsim.run(sink)], output="a.html"), r"\*results"),
        (lambda sink: nicsim.report(nicsim.run(sink), output="a.json"), "end the name with"),
    ],
)
def test_a_slip_gets_advice(sink, slip, advice):
    with pytest.raises(nicsim.InputError, match=advice):
        slip(sink)
