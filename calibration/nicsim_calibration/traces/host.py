"""What a trace says of its host with no fitting: the snapshot, and the direct measurements."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from nicsim._core import InputError
from nicsim.core.drivers import Driver, driver_of
from nicsim.core.scenario import Scenario, Setting
from nicsim_calibration.traces import rows
from nicsim_calibration.traces.reader import Record, Series, Trace, lookup, number
from nicsim_calibration.traces.trial import Trial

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
    "nic.mtu": "mtu",
    "nic.txqueuelen": "tx_queue_len",
    "kernel.napi_defer_hard_irqs": "napi_defer_hard_irqs",
    "kernel.gro_flush_timeout": "gro_flush_timeout",
}
_DEVICE_FLAGS = ("gro", "gso", "tso", "flow_control")
_UDP_HEADERS = 42
IDLE_STATES = ("c1", "c1e", "c3", "c6")


def measured_settings(trace: Trace) -> dict[str, Setting]:
    """Each with the origin `measured`, but for idle states, which are what firmware claims."""
    host = lookup(trace.hosts, "reflector")
    device, driver = lookup(host, "device"), trace.driver or driver_of(Scenario.parse(""))
    found = [*_machine(host, trace), *_system_calls(trace), *_truesize(trace, driver)]
    if trace.driver:
        found.append(_measured("nic.driver", driver.setting))
    if not trace.is_veth:
        found += [*_nic(device), *_coalescing(device, driver)]
        found += [*_idle_states(host), *_link_delay(trace)]
    return {setting.key: setting for setting in found}


def doubts(trace: Trace) -> list[str]:
    """What was true of the host, and is not in the rows that the fit simulates."""
    found = []
    host = lookup(trace.hosts, "reflector")
    if not trace.driver:
        name = lookup(host, "device.driver") or "unnamed"
        found.append(f"no driver's file describes this {name} card, so generic's rules apply")
    for series in trace.series:
        if reason := beyond_the_file(trace, series.trial):
            found.append(f"left out {series.source}: {reason}")
    if re.fullmatch("[0,]*[1-9a-f][0-9a-f,]*", str(lookup(host, "device.rps_cpus"))):
        found.append("RPS was on, so its work is in the other costs; turn it off and probe again")
    nodes = {
        cpu: node
        for node, cpus in enumerate(_listed(host, "cpu.numa_nodes"))
        for first, last in re.findall(r"\b(\d{1,4})(?:-(\d{1,4}))?\b", str(cpus)[:4096])
        for cpu in range(int(first), int(last or first) + 1)
    }
    pairs = [
        (nodes.get(int(reader)), nodes.get(int(receiver)))
        for series in trace.series
        if (reader := series.median("reflector.cpu")) is not None
        and (receiver := series.median("reflector.incoming_cpu")) is not None
    ]
    if 2 * sum(None not in pair and pair[0] != pair[1] for pair in pairs) > len(pairs):
        found.append(
            "the reader was on another NUMA node than the interrupt, which the costs include"
        )
    return found


def beyond_the_file(trace: Trace, trial: Trial) -> str | None:
    """Another card of the family, or a newer kernel, may have run what the file refuses."""
    if not trace.driver or trial.is_scheduled:
        return None
    scenario = Scenario.parse(rows.SCENARIO).with_profile_values(
        {"nic.driver": trace.driver.setting}
    )
    try:
        scenario.with_(rows.settings(trial, scenario), "the model").check()
    except InputError as error:
        return str(error)
    return None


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
    for key, name in _DEVICE.items():
        value = number(device, name)
        if value or (value == 0 and key.startswith("kernel.")):
            yield _measured(key, value)
    for name in _DEVICE_FLAGS:
        if (value := number(device, name)) is not None:
            yield _measured(f"nic.{name}", bool(value))
    if (speed := number(device, "speed") or 0) > 0:
        yield _measured("link.speed", f"{speed}Mbit/s")
    if number(device, "threaded") == 1:
        yield _measured("kernel.napi", "threaded")


def _coalescing(device: Record, driver: Driver) -> Iterator[Setting]:
    """ethtool gives 0 for an option that the driver lacks, so its file says which ones count."""
    options, modes = driver["ethtool.coalesce"], driver["usecs.modes"]
    for way in ("rx",) if driver["usecs.shared"] else ("rx", "tx"):
        usecs, frames = number(device, f"{way}_usecs"), number(device, f"{way}_frames")
        if usecs is None or f"{way}-usecs" not in options:
            continue
        adaptive = number(device, f"adaptive_{way}")
        if way == "rx" and modes:
            adaptive = usecs in modes
        # The first kit did not record adaptive_tx. A driver that is not known may lack tx-usecs.
        if adaptive is None and driver.defaults.get(f"adaptive_{way}"):
            continue
        if way == "tx" and not (usecs or adaptive or driver["ethtool.drivers"]):
            continue
        if adaptive is not None and (f"adaptive-{way}" in options or (way == "rx" and modes)):
            yield _measured(f"nic.adaptive_{way}", bool(adaptive))
        # What such a driver shows now is not what it will have when a trial fixes the delay.
        if adaptive and driver["usecs.lost_on_leaving_adaptive"]:
            continue
        yield _measured(f"nic.{way}_usecs", usecs)
        if frames is not None and f"{way}-frames" in options:
            yield _measured(f"nic.{way}_frames", frames)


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


def _truesize(trace: Trace, driver: Driver) -> Iterator[Setting]:
    """On veth it is the smallest allocation's. A NIC's buffer is seen best by a large frame."""
    if driver["buffers.headroom"]:
        return  # It charges each frame by its length.
    least = driver["buffers.copybreak"] - _UDP_HEADERS
    charges = {
        series.trial.payload: charge
        for series in _of_kind(trace, "hold")
        if (charge := series.ratio("reflector.rmem_alloc", "reflector.received"))
        and least < series.trial.payload <= (128 if trace.is_veth else 1472)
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
