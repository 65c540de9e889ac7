"""Fitting and proving a two-host trace. The trace is simulated, so the right answer is known."""

import json
import tomllib
from pathlib import Path

import pytest
from synthetic_trace import write_trace

from nicsim_calibration.traces.held_out import HELD_OUT
from nicsim_calibration.traces.trial import Trial

TRUTH = {
    "costs.scale": 1.6,
    "kernel.version": "6.12",
    "kernel.hz": 1000,
    "kernel.rmem_default": 262144,
    "cpu.max_cstate": "C1",
    "link.speed": "25Gbit/s",
    "nic.driver": "mlx5",
    "nic.rx_ring": 2048,
    "nic.rx_usecs": 16,
    "qdisc.kind": "fq_codel",
}
SHORT = {"warmup_ms": 1, "duration_ms": 3}
TRIALS = [
    Trial("a", kind="echo", **SHORT),
    Trial("a", kind="echo", wait="spin", **SHORT),
    Trial("a", kind="echo", wait="epoll", **SHORT),
    Trial("a", kind="echo", same_core=1, **SHORT),
    Trial("a", kind="echo", payload=1472, rx_usecs=0, **SHORT),
    Trial("a", kind="echo", rx_usecs=50, **SHORT),
    Trial("a", kind="echo", busy_poll_us=200, **SHORT),
    Trial("a", kind="echo", pattern="constant", rate=10_000, **SHORT),
    Trial("a", **SHORT),
    Trial("a", payload=512, **SHORT),
]


@pytest.mark.slow
def test_a_two_host_trace_gives_a_profile_that_predicts_other_configurations(cli):
    write_trace("fit", TRIALS, TRUTH)
    result = cli("calibrate", "fit", "-o", "host.toml", "--evaluations", "150")
    assert result.returncode == 0, result.stderr

    profile = tomllib.loads(Path("host.toml").read_text())
    assert profile["nic"]["driver"] == {"value": "mlx5", "origin": "measured"}
    assert profile["nic"]["rx_ring"]["value"] == 2048
    assert profile["qdisc"]["kind"]["value"] == "fq_codel"
    assert profile["costs"]["irq"]["origin"] == "fitted"
    assert profile["costs"]["xsk_rx"]["origin"] == "assumed"
    assert "c1" in profile["cpu"]
    assert "c6" not in profile["cpu"]

    write_trace("proof", HELD_OUT, TRUTH)
    result = cli("prove", "host.toml", "--recorded", "proof", "--json")
    proof = json.loads(result.stdout)
    assert (result.returncode, proof["failures"]) == (0, [])
    assert "payload=512" not in {check["configuration"] for check in proof["checks"]}

    write_trace("slower", HELD_OUT, TRUTH | {"costs.scale": 4})
    result = cli("prove", "host.toml", "--recorded", "slower")
    assert (result.returncode, "not proved" in result.stderr) == (1, True)

    result = cli("prove", "host.toml", "--lab")
    assert (result.returncode, "describes a NIC" in result.stderr) == (2, True)
