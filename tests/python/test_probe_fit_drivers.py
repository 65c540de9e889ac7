"""What the trace fit takes from a driver's file. The traces are simulated, not of hardware."""

import json
import subprocess
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest
from synthetic_trace import HOST, write_trace

import nicsim
from nicsim.files.kit import kit_path
from nicsim_calibration.traces import read_trace, rows
from nicsim_calibration.traces.held_out import HELD_OUT
from nicsim_calibration.traces.host import beyond_the_file, doubts, measured_settings
from nicsim_calibration.traces.reader import Series, Trace
from nicsim_calibration.traces.trial import Trial

NONE = {"adaptive_rx": 0, "rx_frames": 0, "adaptive_tx": 0, "tx_usecs": 0, "tx_frames": 0}
INTEL = NONE | {"adaptive_rx": 1, "adaptive_tx": 1, "rx_usecs": 50, "tx_usecs": 50}
# What ETHTOOL_GCOALESCE gives on a host that nobody has tuned, by the name in `ethtool -i`.
UNTUNED = {
    "e1000": NONE | {"rx_usecs": 3},
    "e1000e": NONE | {"rx_usecs": 3},
    "igb": NONE | {"rx_usecs": 3},
    "igc": NONE | {"rx_usecs": 3},
    "ixgbe": NONE | {"rx_usecs": 1},
    "i40e": INTEL,
    "ice": INTEL,
    "mlx4_en": NONE
    | {"adaptive_rx": 1, "rx_usecs": 16, "rx_frames": 44, "tx_usecs": 16, "tx_frames": 16},
    "mlx5_core": INTEL | {"rx_usecs": 8, "rx_frames": 128, "tx_usecs": 8, "tx_frames": 128},
    "bnxt_en": NONE | {"rx_usecs": 6, "rx_frames": 6, "tx_usecs": 28, "tx_frames": 30},
}
SHORT = {"warmup_ms": 1, "duration_ms": 3}


def trace_of(device, series=(), cpu=None):
    hosts = {"reflector": HOST | {"device": device, "cpu": cpu or HOST["cpu"]}}
    return Trace(Path("trace"), False, hosts, (1, 1), list(series), [], [], [])


def values(trace):
    return {key: setting.value for key, setting in measured_settings(trace).items()}


def held(payload, charge):
    run = {"reflector": {"received": 100, "rmem_alloc": 100 * charge}}
    return Series("capacity", Trial("capacity", kind="hold", payload=payload), [run])


@pytest.fixture(scope="module")
def plan():
    """The kit's own trials that touch the driver."""
    trials = []
    for line in subprocess.check_output([kit_path(), "--show-plan"], text=True).splitlines():
        name, *words = line.split()
        pairs = (word.split("=") for word in words)
        fields = {key: int(value) if value.isdigit() else value for key, value in pairs}
        trials.append(replace(Trial(name, **fields), **SHORT))
    return [trial for trial in trials if trial.name in ("coalescing", "ring_size", "af_xdp")]


@pytest.mark.parametrize("name", UNTUNED)
def test_each_driver_is_known_and_runs_the_kits_trials(name, plan):
    trace = trace_of({"driver": name, **UNTUNED[name]})
    found = values(trace)
    assert (found["nic.driver"], doubts(trace)) == (name.partition("_")[0], [])
    assert found["nic.adaptive_rx"] == (name != "bnxt_en")

    scenario = nicsim.Scenario.parse(rows.SCENARIO).with_profile_values(found)
    zerocopy = trace.driver["features.xdp"] and trace.driver["features.xdp_zerocopy"]
    for trial in plan:
        lacking = trial.socket == "xdp_zerocopy" and not zerocopy
        lacking |= (name, trial.rx_ring) == ("bnxt_en", 4096)
        assert bool(beyond_the_file(trace, trial)) == lacking, trial
        if lacking:
            continue
        result = nicsim.run(scenario.with_(rows.settings(trial, scenario)))
        assert result["delivered_pps"] > 0, trial
        assert not [text for text in result["warnings"] if "would refuse" in text], trial
        if trial.rate:
            assert result["loss_pct"] == 0, trial


def test_only_the_options_that_the_driver_has_reach_the_profile():
    def coalescing(name, **device):
        found = values(trace_of({"driver": name, **UNTUNED.get(name, NONE), **device}))
        words = ("usecs", "frames", "adaptive")
        return {key[4:]: value for key, value in found.items() if any(w in key for w in words)}

    assert coalescing("igb", rx_usecs=100) == {"adaptive_rx": False, "rx_usecs": 100}
    assert coalescing("mlx5_core") == {"adaptive_rx": True, "adaptive_tx": True}
    assert coalescing("mlx5_core", adaptive_rx=0, rx_usecs=4, rx_frames=7)["rx_frames"] == 7
    assert coalescing("bnxt_en")["tx_usecs"] == 28
    assert "tx_usecs" not in coalescing("i40e", adaptive_tx=None)
    assert "tx_usecs" not in coalescing("strange", rx_usecs=20)


def test_truesize_is_measured_only_where_it_is_one_number():
    def truesize(name, *series):
        return values(trace_of({"driver": name}, series)).get("nic.truesize")

    assert truesize("ixgbe", held(64, 2304)) == 2304
    assert truesize("e1000e", held(64, 768), held(1472, 2304)) == 2304
    assert truesize("e1000e", held(64, 768)) is None
    assert truesize("mlx5_core", held(64, 768), held(1472, 2176)) is None


def test_what_the_rows_cannot_show_is_said():
    [text] = doubts(trace_of({"driver": "sfc", "rps_cpus": "0000,00000000"}))
    assert "describes this sfc card" in text
    # Without its ring of pages, bnxt_get_ringparam allows 8191.
    [text] = doubts(trace_of({"driver": "bnxt_en", "rx_ring": 4096}))
    assert "describes this bnxt_en card" in text
    large = Series("large", Trial("large", rx_ring=4096), [])
    [text] = doubts(trace_of({"driver": "bnxt_en", "rx_ring": 511}, [large]))
    assert text.startswith("left out large") and "2047" in text
    [text] = doubts(trace_of({"driver": "ice", "rps_cpus": "0000,000000f0"}))
    assert "RPS was on" in text
    for nodes, count in ((["0-3", "4-7"], 0), (["0,2,4,6", "1,3,5,7"], 1)):
        series = Series("a", Trial("a"), [{"reflector": {"cpu": 5, "incoming_cpu": 4}}])
        found = doubts(trace_of({"driver": "ice"}, [series], {"numa_nodes": nodes}))
        assert ["NUMA" in text for text in found] == [True] * count


@pytest.mark.slow
def test_an_untuned_mlx5_is_fitted_and_proved(cli, plan):
    device = {"driver": "mlx5_core", "rx_ring": 1024, "speed": 25000, **UNTUNED["mlx5_core"]}
    truth = {"nic.driver": "mlx5", "link.speed": "25Gbit/s", "costs.scale": 1.3}
    truth |= {"kernel.version": "6.12", "kernel.hz": 1000, "cpu.max_cstate": "C1"}
    truth |= {"nic.adaptive_rx": True, "nic.adaptive_tx": True, "kernel.rmem_default": 212992}
    echoes = [Trial("a", kind="echo", wait=wait, **SHORT) for wait in ("block", "spin", "epoll")]
    write_trace("fit", [*plan, *echoes, Trial("a", **SHORT)], truth, device)
    assert len(read_trace("fit").series) == 12
    result = cli("calibrate", "fit", "-o", "host.toml", "--evaluations", "60")
    assert result.returncode == 0, result.stderr
    assert tomllib.loads(Path("host.toml").read_text())["nic"]["driver"]["value"] == "mlx5"

    write_trace("proof", HELD_OUT, truth, device)
    proof = json.loads(cli("prove", "host.toml", "--recorded", "proof", "--json").stdout)
    assert proof["failures"] == []
    # en_rx.c charges 192 bytes for such a frame and its headroom, and 576 for the sk_buff.
    [small] = [each for each in proof["checks"] if "payload=40" in each["configuration"]]
    assert small["predicted"] == 278
