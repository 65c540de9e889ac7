"""What a trace says of its host with no fitting: the snapshot, and the direct measurements."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from nicsim._core import InputError
from nicsim.core.scenario import Setting, parameters
from nicsim_calibration.traces.reader import Record, Series, Trace, lookup, number

_SYSCTLS = [
    "rmem_default",
    "rmem_max",
    "wmem_default",
    "wmem_max",
    "netdev_budget",
    "netdev_budget_usecs",
    "netdev_max_backlog",
    "dev_weight",
    "gro_normal_batch",
]
_DEVICE = {
    "nic.rx_ring": "rx_ring",
    "nic.tx_ring": "tx_ring",
    "nic.rx_usecs": "rx_usecs",
    "nic.mtu": "mtu",
    "nic.txqueuelen": "tx_queue_len",
    "kernel.napi_defer_hard_irqs": "napi_defer_hard_irqs",
    "kernel.gro_flush_timeout": "gro_flush_timeout",
}
_DEVICE_FLAGS = ("adaptive_rx", "gro", "gso", "tso", "flow_control")
IDLE_STATES = ("c1", "c1e", "c3", "c6")


def measured_settings(trace: Trace) -> dict[str, Setting]:
    """Each with the origin `measured`, but for idle states, which are what firmware claims."""
    host = lookup(trace.hosts, "reflector")
    found = [*_machine(host, trace), *_system_calls(trace), *_truesize(trace)]
    if trace.is_veth:
        found.append(_measured("nic.driver", "veth"))
    else:
        found += [*_nic(lookup(host, "device")), *_idle_states(host), *_link_delay(trace)]
    return {setting.key: setting for setting in found}


def _measured(key: str, value: Any, note: str = "") -> Setting:
    return Setting(key, value, "measured", note)


def _machine(host: Record, trace: Trace) -> Iterator[Setting]:
    release = re.match(r"\d+\.\d+", str(lookup(host, "kernel.release")))
    if not release:
        raise InputError(f"{trace.path}: the reflector's snapshot has no kernel release")
    yield _measured("kernel.version", release[0])
    if hz := number(host, "kernel.hz"):
        yield _measured("kernel.hz", hz)
    if cores := number(host, "cpu.count"):
        yield _measured("cpu.cores", cores)
    khz = number(host, "cpu.scaling_max_freq")
    mhz = khz / 1000 if khz else _whole_part(lookup(host, "cpu.mhz"))
    if mhz:
        yield _measured("cpu.clock", f"{mhz:.0f}MHz")
    for name in _SYSCTLS:
        if (value := number(host, f"sysctl.{name}")) is not None:
            yield _measured(f"kernel.{name}", value)
    # A multiqueue root has the real qdiscs below it.
    kinds = [kind for kind in _listed(host, "device.qdiscs") if kind != "mq"]
    if kinds and kinds[0] in ("noqueue", "pfifo", "pfifo_fast", "fq_codel", "fq"):
        yield _measured("qdisc.kind", kinds[0])


def _whole_part(text: object) -> int:
    digits = re.match(r"\d+", str(text))
    return int(digits[0]) if digits else 0


def _listed(record: Record, path: str) -> list[Any]:
    value = lookup(record, path)
    return value if isinstance(value, list) else []


def _nic(device: Record) -> Iterator[Setting]:
    known = next(each.choices for each in parameters() if each.key == "nic.driver")
    driver = str(lookup(device, "driver")).removesuffix("_core")
    # Two ends of a veth pair with different clocks are two hosts as far as the fit can tell.
    if driver in known and driver != "veth":
        yield _measured("nic.driver", driver)
    for key, name in _DEVICE.items():
        value = number(device, name)
        if value or (value == 0 and key.startswith(("kernel.", "nic.rx_usecs"))):
            yield _measured(key, value)
    for name in _DEVICE_FLAGS:
        if (value := number(device, name)) is not None:
            yield _measured(f"nic.{name}", bool(value))
    if (speed := number(device, "speed") or 0) > 0:
        yield _measured("link.speed", f"{speed}Mbit/s")
    if number(device, "threaded") == 1:
        yield _measured("kernel.napi", "threaded")


def _idle_states(host: Record) -> Iterator[Setting]:
    for state in _listed(host, "cpu.idle_states"):
        name = re.split("[-_]", str(lookup(state, "name")).lower())[0]
        # ACPI's C2 is the deepest state of the servers that have one.
        name = "c6" if name == "c2" else name
        residency, latency = number(state, "residency"), number(state, "latency")
        if name in IDLE_STATES and residency and latency and not number(state, "disable"):
            note = "as the host's idle driver states it"
            yield Setting(f"cpu.{name}.residency", f"{residency}us", "published", note)
            yield Setting(f"cpu.{name}.exit", f"{latency}us", "published", note)


def _of_kind(trace: Trace, kind: str) -> list[Series]:
    return [series for series in trace.series if series.trial.kind == kind]


def _system_calls(trace: Trace) -> Iterator[Setting]:
    for series in _of_kind(trace, "syscall")[:1]:
        call = series.median("reflector.syscall_ns")
        read = series.median("reflector.empty_read_ns")
        if call and read and read > call:
            yield _measured("costs.syscall", f"{call:g}ns", "getppid()")
            yield _measured("costs.spin", f"{read - call:g}ns", "an empty read, less the call")


def _truesize(trace: Trace) -> Iterator[Setting]:
    """On veth it is the smallest allocation's. A NIC's buffer is seen best by a large frame."""
    charges = {
        series.trial.payload: charge
        for series in _of_kind(trace, "hold")
        if (charge := series.ratio("reflector.rmem_alloc", "reflector.received"))
        and series.trial.payload <= (128 if trace.is_veth else 1472)
    }
    if charges:
        payload = max(charges)
        yield _measured("nic.truesize", round(charges[payload]), f"at {payload} bytes of payload")


def _link_delay(trace: Trace) -> Iterator[Setting]:
    for series in trace.series:
        there_and_back = series.median("driver.stages_ns.port_to_port.p50")
        turnaround = series.median("reflector.stages_ns.port_to_port.p50")
        if there_and_back and turnaround and there_and_back > turnaround:
            delay = (there_and_back - turnaround) / 2
            yield _measured("link.delay", f"{delay:g}ns", "from the two NICs' own stamps")
            return


def drain_priors(trace: Trace) -> dict[str, Setting]:
    """Draining a socket shows the cost of a byte and of a datagram, with no waiting mixed in."""
    each_ns = {
        series.trial.payload: time
        for series in _of_kind(trace, "hold")
        if series.trial.batch > 1
        and (time := series.ratio("reflector.drain_ns", "reflector.received"))
    }
    if len(each_ns) < 2:
        return {}
    small, large = min(each_ns), max(each_ns)
    per_byte = (each_ns[large] - each_ns[small]) / (large - small)
    if per_byte <= 0:
        return {}
    note = "from draining a full socket"
    return {
        "costs.copy": _measured("costs.copy", f"{per_byte:.3f}ns", note),
        "costs.recv": _measured("costs.recv", f"{each_ns[small]:.0f}ns", note),
    }
