"""Fits a profile to a trace, with the fitter that tables use."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomlkit

from nicsim._core import InputError
from nicsim.core.result import Progress
from nicsim.core.scenario import PathOrName, Scenario, Setting
from nicsim.running.parallel import Workers
from nicsim_calibration.fit import quantities
from nicsim_calibration.fit.calibration import Calibration, calibrate
from nicsim_calibration.fit.measurements import read_measurements
from nicsim_calibration.fit.objective import Objective
from nicsim_calibration.fit.profile_file import Provenance, profile_text
from nicsim_calibration.fit.space import Space
from nicsim_calibration.fit.targets import parse, requested_targets
from nicsim_calibration.fit.validation import Comparison, Validation
from nicsim_calibration.fit.workloads import Workload
from nicsim_calibration.traces import rows
from nicsim_calibration.traces.host import (
    IDLE_STATES,
    beyond_the_file,
    drain_priors,
    measured_settings,
)
from nicsim_calibration.traces.machine import machine_settings
from nicsim_calibration.traces.reader import Series, Trace, lookup, read_trace

_NOISE_PCT = 4.0
_FEWEST_SERIES = 8
_EVALUATIONS = 700
_SCALE_EVALUATIONS = 25

# The profile describes the probed link too, whatever then runs over it.
_NO_WORKLOAD = 'workload = ""\n'
# A tail owes something to interrupts and neighbours that the model does not have.
_WEIGHTS = """
[fit.figures]
"latency_us.p50" = 1
"latency_us.p90" = 0.4
"delivered_pps" = 1
"irqs_per_s" = 1
"cpus.0.polling_pct" = 1
"cpus.1.idle_pct" = 1
"counters.UdpRcvbufErrors" = 0.5
"counters.napi_polls" = 0.5
"""

# Costs that every probe pays together cannot be told apart, so each group has one factor.
_GROUPS = {
    "send": "send udp_tx netfilter skb_alloc driver_tx",
    "poll": "softirq napi_poll napi_complete",
    "receive": "driver_rx gro ip_rx udp_rx",
    "read": "recv skb_free lock",
    "remote": "remote_core skb_free_remote",
    "packet socket": "tap packet_v2 packet_v3",
    "xdp": "xdp xsk_rx",
    "zerocopy": "zerocopy_pin zerocopy_notify",
    "bridge": "bridge veth ip_forward",
    "io_uring": "uring_sqe uring_cqe",
}
_SINGLE_COSTS = (
    "copy wakeup ipi_send ipi context_switch cold_cache timer timer_start epoll backlog noise "
    "conntrack nat macvlan tunnel tun gso uring_enter"
)
_SINGLE = ("cpu.ipi_latency", "cpu.warm_for", "cpu.cold_after")
# Beyond the values probed, these are extrapolation. A row's other keys are mere arithmetic to the
# model, or only make it act as the kit does.
_RANGED = ("traffic.rate", "app.kind", "app.socket", "app.wait", "nic.rx_usecs", "nic.rx_ring")
_NIC_COSTS = ("irq", "refill", "ddio_miss", "doorbell", "tx_clean", "remote_node", "skb_recycle")


def calibrate_trace(
    trace: Trace | PathOrName,
    *,
    noise: float | None = None,
    evaluations: int | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Calibration:
    """Fits the reflector's host. The options are those of `calibrate`."""
    if not isinstance(trace, Trace):
        trace = read_trace(trace)
    used = _usable(trace)
    options: dict[str, Any] = {
        "noise": _NOISE_PCT if noise is None else noise,
        "seed": seed,
        "jobs": jobs,
        "suggestion": False,
    }
    assumed = _assumed(trace)
    measured = measured_settings(trace) | machine_settings(trace)

    with tempfile.TemporaryDirectory() as directory:
        # The generic costs may be out by a common factor, which would strain every prior at once.
        costless = {key: each for key, each in measured.items() if not key.startswith("costs.")}
        scenario = _scenario(trace, assumed | costless, Path(directory, "generic.toml"))
        table = [
            rows.settings(rows.shortened(series, trace.is_veth), scenario)
            | rows.figures(series, trace.is_veth)
            for series in used
        ]
        scale = {"costs.scale": {"within": 4}}
        rough = calibrate(scenario, table, fit=scale, evaluations=_SCALE_EVALUATIONS, **options)
        scaled = _scaled(scenario, assumed, rough.parameters[0].factor)

        start = scaled | drain_priors(trace) | measured
        scenario = _scenario(trace, start, Path(directory, "start.toml"))
        fit = _felt(scenario, table, _candidates(trace, start, measured), jobs)
        budget = _EVALUATIONS if evaluations is None else evaluations
        found = calibrate(
            scenario, table, fit=fit, evaluations=budget, progress=progress, **options
        )
    return _presented(found, trace, used)


def _usable(trace: Trace) -> list[Series]:
    used = [
        series
        for series in trace.series
        if rows.figures(series, trace.is_veth) and not beyond_the_file(trace, series.trial)
    ]
    if len(trace.rejected) > len(trace.series):
        raise InputError(
            f"{trace.path}: the kit rejected {len(trace.rejected)} series and kept "
            f"{len(trace.series)}; probe again when the machine is quieter"
        )
    if len(used) < _FEWEST_SERIES:
        raise InputError(
            f"{trace.path}: only {len(used)} series can be fitted to, and a profile needs "
            f"{_FEWEST_SERIES}; use the built-in plan"
        )
    udp = [run for series in used if series.trial.socket == "udp" for run in series.runs]
    if trace.is_veth and not any(lookup(run, "reflector.napi") for run in udp):
        raise InputError(
            f"{trace.path}: the veth pair was not in NAPI mode, the only one that is modelled; "
            "run `ethtool -K INTERFACE gro on tso off` at both ends, and probe again"
        )
    return used


def _assumed(trace: Trace) -> dict[str, Setting]:
    """The generic profile, less what this host is not known to have and what its driver decides."""
    absent = tuple(f"cpu.{state}." for state in IDLE_STATES)
    absent += ("cpu.max_cstate",)
    if trace.driver:
        absent += tuple(f"nic.{key}" for key in trace.driver.defaults)
    if trace.is_veth:
        absent += ("nic.", "link.", "cpu.smt", *(f"costs.{name}" for name in _NIC_COSTS))
    generic = Scenario.parse("").profile_settings()
    found = {each.key: each for each in generic if not each.key.startswith(absent)}
    # A factor cannot move the generic zero.
    for key in ("cpu.warm_for", "cpu.cold_after"):
        found[key] = Setting(key, "100us", "assumed", "")
    return found


def _scenario(trace: Trace, settings: Mapping[str, Setting], path: Path) -> Scenario:
    path.write_bytes(profile_text(settings.values(), Provenance(), {}).encode())
    try:
        scenario = Scenario.parse(
            _NO_WORKLOAD + rows.SCENARIO + _WEIGHTS, str(trace.path)
        ).with_profile(path)
        scenario.check()
    except InputError as error:
        reason = str(error).removeprefix(str(path)).lstrip(":0123456789 ")
        raise InputError(f"{trace.path}: the model cannot describe this host: {reason}") from None
    return scenario


def _scaled(
    scenario: Scenario, settings: Mapping[str, Setting], factor: float
) -> dict[str, Setting]:
    found = dict(settings)
    for key, setting in settings.items():
        quantity = parse(scenario, key, setting.value)
        if quantity.kind == "cost":
            value = quantities.written(quantities.scaled(quantity, quantities.Part.WHOLE, factor))
            found[key] = Setting(
                key, value, "assumed", f"generic's, times this host's {factor:.2f}"
            )
    return found


def _candidates(
    trace: Trace, start: Mapping[str, Setting], measured: Mapping[str, Setting]
) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {key: {"within": 3} for key in _SINGLE}
    found |= {f"costs.{name}": {"within": 3} for name in _SINGLE_COSTS.split()}
    for group, names in _GROUPS.items():
        found |= {f"costs.{name}": {"tie": group} for name in names.split()}
    # Offloads tell what is paid for each frame from what is paid for a whole packet.
    if any(series.trial.udp_gro for series in trace.series):
        found |= {
            f"costs.{name}": {"tie": "frame"}
            for name in ("driver_rx", "gro", "driver_tx", "skb_alloc")
        }
    if trace.is_veth:
        return found
    found["costs.irq"] = {}
    found |= {f"costs.{name}": {"tie": "transmit ring"} for name in ("doorbell", "tx_clean")}
    delays = ["nic.rx_latency", "nic.tx_latency", "nic.irq_latency", "link.delay"]
    found |= {key: {"tie": "hardware", "within": 3} for key in delays if key not in measured}
    return found | {key: {} for state in IDLE_STATES if (key := f"cpu.{state}.exit") in start}


def _felt(
    scenario: Scenario,
    table: Sequence[Mapping[str, Any]],
    candidates: Mapping[str, Mapping[str, Any]],
    jobs: int | None,
) -> dict[str, Mapping[str, Any]]:
    """What no row depends on stays assumed, such as a cost whose probe was skipped."""
    space = Space([scenario], requested_targets([scenario], candidates), {})
    workload = Workload(scenario, read_measurements(table, scenario), {})
    with Workers(jobs) as workers:
        felt = Objective([workload], space, workers).screen(None)
    return {target.name: candidates[target.name] for target in felt}


def _description(trace: Trace) -> str:
    model = lookup(trace.hosts, "reflector.cpu.model") or "an unnamed CPU"
    if not trace.is_veth:
        return f"A host with {model}, as probed."
    return f"A veth pair in NAPI mode on {model}. It says nothing of a NIC, PCIe or idle states."


def _presented(found: Calibration, trace: Trace, used: Sequence[Series]) -> Calibration:
    """Names rows by their trials, and records in the profile what a proof needs to know."""
    sources = dict.fromkeys(each.source for each in found.validation.comparisons)
    names = {source: series.source for source, series in zip(sources, used, strict=True)}

    def named(each: Comparison) -> Comparison:
        return replace(each, source=names[each.source], settings={"trial": names[each.source]})

    document = tomlkit.parse(found.profile)
    document["description"] = _description(trace)
    seen = dict.fromkeys(series.trial.configuration() for series in trace.series)
    record: Any = document["calibration"]
    for key in [key for key in record["ranges"] if key not in _RANGED]:
        del record["ranges"][key]
    record["trace"] = {
        "yardstick_ns": [round(time) for time in trace.yardstick_ns],
        "configurations": tomlkit.item(list(seen)).multiline(True),
    }
    return replace(
        found,
        profile=tomlkit.dumps(document),
        # The warnings of its runs are about rows that nobody wrote, such as a flood's rate.
        validation=Validation(["trial"], list(map(named, found.validation.comparisons)), {}),
        outliers=list(map(named, found.outliers)),
        inputs=[str(trace.path)],
    )
