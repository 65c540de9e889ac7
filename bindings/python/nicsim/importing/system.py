"""The host as a whole: sysctl, files under /proc/sys and /sys, uname, lscpu and CONFIG_HZ."""

import re
from typing import Any

from nicsim.core.scenario import parameters
from nicsim.importing.reading import Layout, Reading, Section, UnreadableError, labelled, whole
from nicsim.importing.tc import QDISCS

# Only these names and those in the parameter table are read. The rest may name the host or a key.
_ALSO_READ = ("busy_poll", "busy_read", "default_qdisc", "optmem_max")
_SYSCTL = r"(?:abi|crypto|debug|dev|fs|kernel|net|sunrpc|user|vm)[./][\w./:@-]+"
_SYSFS = r"/sys/class/net/([\w.-]+)/(\w+)"
_DEVICE_FILES = {
    "gro_flush_timeout": "kernel.gro_flush_timeout",
    "napi_defer_hard_irqs": "kernel.napi_defer_hard_irqs",
    "mtu": "nic.mtu",
    "speed": "nic.speed",
    "tx_queue_len": "nic.txqueuelen",
}


def _version(release: str | None) -> str | None:
    """Without the local suffix, in which builders put their names."""
    match = re.match(r"\d+\.\d+", release or "")
    return match[0] if match else None


def _cpus(bitmap: str) -> list[int] | None:
    """Linux prints a mask in hexadecimal, with a comma between words of 32 bits."""
    if not re.fullmatch(r"[0-9a-f]{1,8}(,[0-9a-f]{8}){0,255}", bitmap):
        return None
    mask = int(bitmap.replace(",", ""), 16)
    return [cpu for cpu in range(mask.bit_length()) if mask >> cpu & 1]


def _read_sysctl(section: Section) -> Reading:
    pattern = rf"^(?:/proc/sys/)?({_SYSCTL}?) ?[=:] ?(.*?)(?: #.*)?$"
    found = {n.replace("/", "."): v for n, v in re.findall(pattern, section.text, re.MULTILINE)}
    if not found:
        raise UnreadableError(f"holds an error in place of output: {section.lines[0][:200]}")
    values: dict[str, Any] = {"kernel": found.get("kernel.osrelease")}
    settings: dict[str, Any] = {"kernel.version": _version(values["kernel"])}
    for parameter in parameters():
        if parameter.linux in found and parameter.linux.endswith("_cpu_bitmap"):
            settings[parameter.key] = _cpus(found[parameter.linux])
        elif parameter.linux in found and parameter.kind != "flag":
            numbers = [whole(word) for word in found[parameter.linux].split()] or [None]
            values[parameter.linux.rpartition(".")[2]] = numbers if numbers[1:] else numbers[0]
            # Of TCP's three sizes the model takes the last, to which a buffer grows.
            settings[parameter.key] = numbers[-1]
    for name in _ALSO_READ:
        text = found.get(f"net.core.{name}")
        values[name] = text if name == "default_qdisc" else whole(text)
    settings["app.busy_poll"] = values["busy_read"]
    default = values["default_qdisc"] if values["default_qdisc"] in QDISCS else None
    reading = Reading("sysctl", values, None, settings, {"qdisc.kind": default})
    if values["busy_poll"] and values["busy_poll"] != values["busy_read"]:
        reading.notes.append(f"for an app that uses epoll, app.busy_poll is {values['busy_poll']}")
    return reading


def _device_files(entries: list[tuple[str, str, str]]) -> Reading:
    reading = Reading("/sys/class/net", {})
    for device, name, text in entries:
        number = whole(text)
        if device == "lo" or number is None:
            continue
        if name in _DEVICE_FILES:
            reading.devices.setdefault(device, {})[_DEVICE_FILES[name]] = number
        elif name == "threaded" and number <= 1:
            mode = "threaded" if number else "softirq"
            reading.devices.setdefault(device, {})["kernel.napi"] = mode
    return reading


def _read_sysfs(section: Section) -> Reading:
    return _device_files(re.findall(rf"^{_SYSFS}: ?(.*)$", section.text, re.MULTILINE))


def _release(release: str | None) -> Reading:
    return Reading("uname", {"kernel": release}, None, {"kernel.version": _version(release)})


def _read_hz(section: Section) -> Reading:
    hz = whole(section.find(r"CONFIG_HZ=(\d+)"))
    return Reading("kernel configuration", {"hz": hz}, None, {"kernel.hz": hz})


def _read_lscpu(section: Section) -> Reading:
    fields = {label: whole(text) for label, text in labelled(section.lines)}
    threads = fields.get("thread(s) per core")
    settings = {
        "cpu.smt": threads and threads == 2,
        "cpu.numa_nodes": fields.get("numa node(s)"),
    }
    # That count includes CPUs that are offline, which /proc/interrupts leaves out.
    return Reading("lscpu", dict(settings), None, settings, {"cpu.cores": fields.get("cpu(s)")})


def read_bare(section: Section) -> Reading | None:
    """A lone value that the command above it names. None if there is no such command."""
    if len(section.lines) != 1:
        return None
    if re.search(r"\buname -r$", section.command):
        return _release(section.text)
    if file := re.search(rf"\bcat {_SYSFS}$", section.command):
        return _device_files([(file[1], file[2], section.text)])
    if name := re.search(rf"(?:\bcat /proc/sys/|\bsysctl -n )({_SYSCTL})$", section.command):
        return _read_sysctl(Section(section.line, lines=[f"{name[1]} = {section.text}"]))
    return None


LAYOUTS = [
    Layout(_read_sysctl, holds=rf"{_SYSCTL} ?=|/proc/sys/{_SYSCTL}:|sysctl: "),
    Layout(_read_sysfs, holds=rf"{_SYSFS}:"),
    Layout(lambda s: _release(s.lines[0].split()[2]), opens=r"Linux \S+ \d+\.\d+\S* [#(]"),
    Layout(_read_hz, holds=r"CONFIG_HZ(_\d+)?="),
    Layout(_read_lscpu, opens=r"Architecture: \w+$"),
]
