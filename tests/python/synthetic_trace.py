"""Writes the trace that the kit would, if a host behaved exactly as a profile says."""

import json
from dataclasses import asdict
from pathlib import Path

import nicsim
from nicsim_calibration.traces import rows

HOST = {
    "cpu": {
        "model": "Test CPU",
        "mhz": "3000.000",
        "count": 8,
        "idle_states": [
            {"name": "POLL", "latency": 0, "residency": 0, "disable": 0},
            {"name": "C1", "latency": 1, "residency": 1, "disable": 0},
            {"name": "C6", "latency": 170, "residency": 600, "disable": 1},
        ],
    },
    "kernel": {"release": "6.12.9", "hz": 1000},
    "device": {
        "driver": "mlx5_core",
        "rx_ring": 2048,
        "rx_usecs": 16,
        "adaptive_rx": 0,
        "hardware_stamps": {"skipped": "Operation not supported"},
        "speed": 25000,
        "qdiscs": ["mq", "fq_codel", "fq_codel"],
    },
    "sysctl": {"rmem_default": 262144},
}


def simulated_run(trial, scenario):
    result = nicsim.run(scenario.with_(rows.settings(trial, scenario)))
    window_ns = trial.duration_ms * 10**6
    driver = {"window_ns": window_ns, "measured": result["offered_pps"] * window_ns / 1e9}
    reflector = {
        "measured": result["delivered_pps"] * window_ns / 1e9,
        "received": result["packets.delivered"],
        "counters": {"irqs": result["counters.interrupts"]},
    }
    if trial.kind == "echo":
        driver["latency_ns"] = {key: 1000 * result[f"latency_us.{key}"] for key in ("p50", "p90")}
    return {"driver": driver, "reflector": reflector}


def write_trace(directory, trials, settings, device=None):
    """Two hosts with no common clock, which differ from the generic profile by `settings`."""
    scenario = nicsim.Scenario.parse(rows.SCENARIO).with_profile_values(settings)
    host = HOST | {"device": device, "sysctl": {}} if device else HOST
    records = [
        {"record": "header", "format": 1, "one_clock": False},
        {"record": "hosts", "driver": host, "reflector": host},
    ]
    for index, trial in enumerate(trials):
        records.append({"record": "trial", "trial": index, **asdict(trial)})
        records.append(
            {"record": "run", "trial": index, "round": 0, **simulated_run(trial, scenario)}
        )
    yardsticks = {"driver_yardstick_ns": 20000, "reflector_yardstick_ns": 20000}
    series = [{"trial": index, "rounds": [0]} for index in range(len(trials))]
    records.append({"record": "verdict", "slowed": False, "series": series, **yardsticks})
    records.append({"record": "end", "status": "complete"})
    Path(directory).mkdir()
    Path(directory, "trace.jsonl").write_text("".join(json.dumps(each) + "\n" for each in records))
