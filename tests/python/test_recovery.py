"""The real simulator, fitted to noisy measurements of a profile whose values are known."""

from pathlib import Path

import numpy as np
import pytest

import nicsim
from nicsim_calibration.numerics.sensitivity import Verdict

HOST = """\
profile = "start.toml"
duration = "4ms"
warmup = "500us"

[traffic]
rate = "20kpps"
"""
START = """\
format = 1
base = "ideal"

[costs]
irq = "2000cycles + 1us"
ip_rx = "1500cycles"
udp_rx = "1500cycles"
copy = "1cycles"
xdp = "30cycles"

[nic]
rx_latency = "2us"
"""
# The clock parts cycles from time, the size finds copying, moderation spreads an interrupt over
# packets, and a delay in the NIC takes no CPU. IP and UDP, though, always occur together.
AXES = {"cpu.clock": ["1GHz", "3GHz"], "traffic.payload": [18, 1400], "nic.rx_frames": [1, 4]}
FIGURES = ["latency_us.min", "cpu_busy_pct"]
TRUTH = {
    "costs.irq": "3200cycles + 1.6us",
    "costs.copy": "1.7cycles",
    "nic.rx_latency": "4.5us",
    "costs.ip_rx": "700cycles",
    "costs.udp_rx": "1400cycles",
}
DETERMINABLE = ["costs.irq", "costs.copy", "nic.rx_latency"]
NOISE = 0.01


@pytest.fixture
def start(workdir):
    Path("start.toml").write_text(START)
    return nicsim.Scenario.parse(HOST).with_({"nic.rx_usecs": 500})


def measure(start, seed):
    axes = AXES | {"seed": [1, 2, 3]}
    rows = nicsim.sweep(start.with_profile_values(TRUTH), axes)[[*axes, *FIGURES]]
    rows[FIGURES] *= np.random.default_rng(seed).normal(1, NOISE, (len(rows), len(FIGURES)))
    return rows


def seconds(scenario, *keys):
    """At 1 GHz."""
    quantities = map(scenario.quantity, keys)
    return sum(q.number or q.terms[0].cycles / 1e9 + q.terms[0].seconds for q in quantities)


def assert_recovered(fit, start):
    truth = start.with_profile_values(TRUTH)
    for keys in [*([key] for key in DETERMINABLE), ["costs.ip_rx", "costs.udp_rx"]]:
        assert seconds(fit.scenario, *keys) == pytest.approx(seconds(truth, *keys), rel=0.05), keys


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_recovers_what_is_determinable_and_names_the_confounded_pair(start, seed):
    fit = nicsim.calibrate(start, measure(start, seed), fit=[*TRUTH, "costs.xdp"], evaluations=70)
    assert_recovered(fit, start)
    assert {each.name: (each.verdict, each.partners) for each in fit.parameters} == {
        **dict.fromkeys(DETERMINABLE, (Verdict.DETERMINED, [])),
        "costs.ip_rx": (Verdict.IN_COMBINATION, ["costs.udp_rx"]),
        "costs.udp_rx": (Verdict.IN_COMBINATION, ["costs.ip_rx"]),
        "costs.xdp": (Verdict.UNDETERMINED, []),
    }
    assert not fit.outliers


def test_an_outlying_row_is_pointed_out_and_does_not_drag_the_fit(start):
    rows = measure(start, 0)
    rows.loc[4, FIGURES] *= 1.6
    fit = nicsim.calibrate(start, rows, fit=list(TRUTH), evaluations=70)
    assert {each.source for each in fit.outliers} == {"table, row 5"}
    assert_recovered(fit, start)
    assert all(error.left_out_pct < 5 for error in fit.errors.values()), "nor widen the intervals"
