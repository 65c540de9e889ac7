"""The host as a whole: sysctl, files under /proc and /sys, uname and CONFIG_HZ."""

import re
from dataclasses import replace
from typing import Any

from nicsim.core.scenario import Parameter, parameters
from nicsim.importing.iperf import CONTROLLERS
from nicsim.importing.iperf_text import VERSION
from nicsim.importing.reading import (
    FailedError,
    Layout,
    Reading,
    Section,
    Settings,
    cpus_in_list,
    cpus_in_mask,
    known,
    whole,
)
from nicsim.importing.tc import QDISCS
from nicsim.importing.topology import nodes_of

RFS_TABLE, RFS_QUEUES = "rps_sock_flow_entries", "rps_flow_cnt"
"""RFS needs both of these, which may come from different outputs."""

# Only these names and those in the parameter table are read. The rest may name the host or a key.
_ALSO_READ = ("busy_poll", "busy_read", "default_qdisc", "optmem_max", RFS_TABLE)
_SYSCTL = r"(?:abi|crypto|debug|dev|fs|kernel|net|sunrpc|user|vm)[./][\w./:@-]+"
_PATH = r"(?:/sys/|/proc/irq/|(?:[\w./-]*/)?[rt]x-\d+/)(?:[\w./*?-]|:(?=[\w:.]+/))+"
_USUAL_TCP_BUFFER = 131072
_MOST_JOINED = 256
_LINK = r"(?:\d+: )?([\w.-]+)(?:@\S+)?: (?:flags=\d+)?<[A-Z_,-]+> mtu (\d+)"
_DEVICE_FILES = {
    "gro_flush_timeout": "kernel.gro_flush_timeout",
    "napi_defer_hard_irqs": "kernel.napi_defer_hard_irqs",
    "mtu": "nic.mtu",
    "speed": "nic.speed",
    "tx_queue_len": "nic.txqueuelen",
    "device/numa_node": "nic.numa_node",
}


def _version(release: str | None) -> str | None:
    """Without the local suffix, in which builders put their names."""
    match = re.match(r"\d+\.\d+", release or "")
    return match[0] if match else None


def with_directories(lines: list[str]) -> list[str]:
    """`grep . *` prints bare names, of which those that the model has tell their directory."""
    sysctls = [each.linux for each in parameters() if each.linux.startswith("net.")]
    full = {name.rpartition(".")[2]: name for name in sysctls}
    full |= {name: f"net.core.{name}" for name in _ALSO_READ}
    full |= {name: f"/sys/class/net//{name}" for name in (*_DEVICE_FILES, "threaded")}
    bare = re.compile(rf"^\s*(?:\./)?({'|'.join(full)})(?=:\w)")
    return [bare.sub(lambda name: full[name[1]], line) for line in lines]


def _setting(parameter: Parameter, numbers: list[int | None]) -> object:
    """Of TCP's three sizes the last is enough, unless a buffer starts larger than is usual."""
    last = numbers[-1]
    if parameter.kind == "flag":
        return None if last is None else last > 0
    if parameter.key == "kernel.tcp_ecn" and (last or 0) > 2:
        return None  # Accurate ECN.
    if len(numbers) == 3 and None not in numbers and (numbers[1] or 0) > _USUAL_TCP_BUFFER:
        return " ".join(map(str, numbers))
    return last


def _read_sysctl(section: Section) -> Reading:
    pattern = rf"^(?:/proc/sys/)?({_SYSCTL}?) ?[=:] ?(.*?)(?: (?:#|<-).*)?$"
    found = {n.replace("/", "."): v for n, v in re.findall(pattern, section.text, re.MULTILINE)}
    if not found:
        raise FailedError(f"holds an error in place of output: {section.lines[0][:200]}")
    values: dict[str, Any] = {"kernel": found.get("kernel.osrelease")}
    settings: dict[str, Any] = {"kernel.version": _version(values["kernel"])}
    for parameter in parameters():
        if parameter.linux in found and parameter.linux.endswith("_cpu_bitmap"):
            settings[parameter.key] = cpus_in_mask(found[parameter.linux])
        elif parameter.linux in found and parameter.kind == "choice":
            name = values[parameter.linux.rpartition(".")[2]] = (
                found[parameter.linux].strip("\"';").lower()
            )
            settings[parameter.key] = name if name in CONTROLLERS else None
        elif parameter.linux in found and parameter.linux != f"net.core.{RFS_TABLE}":
            numbers = [whole(word) for word in found[parameter.linux].strip("\"';").split()] or [
                None
            ]
            values[parameter.linux.rpartition(".")[2]] = numbers if numbers[1:] else numbers[0]
            settings[parameter.key] = _setting(parameter, numbers)
    unread = [key for key, value in settings.items() if value is None and key != "kernel.version"]
    for name in _ALSO_READ:
        text = found.get(f"net.core.{name}")
        values[name] = text if name == "default_qdisc" else whole(text)
    settings["app.busy_poll"] = values["busy_read"]
    if values[RFS_TABLE] is not None:
        settings[RFS_TABLE] = values[RFS_TABLE] > 0
    default = values["default_qdisc"] if values["default_qdisc"] in QDISCS else None
    reading = Reading("sysctl", values, None, settings, {"qdisc.kind": default})
    reading.notes += [f"the value for {key} is not understood" for key in unread]
    if values["default_qdisc"] and not default:
        reading.notes.append("the default qdisc is not in the model")
    if values["busy_poll"] and values["busy_poll"] != values["busy_read"]:
        reading.notes.append(f"for an app that uses epoll, app.busy_poll is {values['busy_poll']}")
    return reading


def _files(entries: list[tuple[str, str]]) -> Reading:
    """From pairs of a path and what the file holds."""
    reading = Reading("/sys/class/net", {"irqs": {}, "siblings": [], "files": entries})
    queues: dict[str, dict[str, list[str]]] = {}
    nodes = []
    # An interrupt goes to the effective one among the CPUs that it is allowed.
    for path, text in sorted(entries, key=lambda entry: "/effective_" in entry[0]):
        name = path.rpartition("/")[2]
        found = re.search(r"/net/([\w.-]*)/(.*)", path)
        device, file = found.groups() if found else ("", "")
        number = whole(text)
        if irq := re.fullmatch(r"/proc/irq/(\d+)/(?:smp|effective)_affinity(_list)?", path):
            reading.tool = "/proc/irq"
            reading.values["irqs"][int(irq[1])] = (cpus_in_list if irq[2] else cpus_in_mask)(
                text
            ) or []
        elif node := re.search(r"/node(\d+)/cpulist$", path):
            reading.tool = "/sys/devices/system"
            nodes.append((node[1], text))
        elif name in ("thread_siblings_list", "core_cpus_list"):
            reading.tool = "/sys/devices/system"
            reading.values["siblings"].append(cpus_in_list(text) or [])
        elif device == "lo":
            continue
        elif name in ("rps_cpus", "xps_cpus", RFS_QUEUES):
            queues.setdefault(device, {}).setdefault(name, []).append(text)
        elif file in _DEVICE_FILES and number is not None:
            reading.devices.setdefault(device, {})[_DEVICE_FILES[file]] = number
        elif file == "threaded" and number in (0, 1):
            mode = "threaded" if number else "softirq"
            reading.devices.setdefault(device, {})["kernel.napi"] = mode
    reading.values["nodes"] = nodes_of(nodes)
    for device, files in queues.items():
        reading.devices.setdefault(device, {}).update(_steering(files, reading.notes))
    return reading


def joined(first: Reading, second: Reading) -> Reading | None:
    """Queues that were shown with a command each. None if the second shows something else."""
    above, below = (each.values.get("files", []) for each in (first, second))
    if not (0 < len(above) < _MOST_JOINED and below) or dict(above).keys() & dict(below):
        return None
    return replace(
        _files(above + below),
        file=first.file,
        line=first.line,
        follows_change=second.follows_change,
    )


def _steering(files: dict[str, list[str]], notes: list[str]) -> Settings:
    """RPS, RFS and XPS, from the files of one device's queues."""
    settings: Settings = {}
    for name, texts in files.items():
        # A count is no mask, but is zero or not just as one is.
        masks = [mask for text in texts if (mask := cpus_in_mask(text)) is not None]
        cpus = sorted({cpu for mask in masks for cpu in mask})
        if len(masks) < len(texts):
            notes.append(f"the value of {name} is not understood")
        elif name == "rps_cpus":
            settings["kernel.rps_cpus"] = cpus
            if any(mask != cpus for mask in masks):
                notes.append("the queues differ in rps_cpus; the model spreads each over them all")
        else:
            settings["nic.xps" if name == "xps_cpus" else name] = bool(cpus)
            if name == "xps_cpus" and cpus:
                notes.append("with XPS, the model has a CPU send on the queue that interrupts it")
    return settings


def _read_files(section: Section) -> Reading:
    return _files(re.findall(rf"^({_PATH})(?: ?[:=] ?| )(.*)$", section.text, re.MULTILINE))


def _read_links(section: Section) -> Reading:
    links = re.findall(rf"^{_LINK}(?:.* qlen (\d+))?", section.text, re.MULTILINE)
    devices = {
        name: known({"nic.mtu": int(mtu), "nic.txqueuelen": whole(length)})
        for name, mtu, length in links
        if name != "lo"
    }
    return Reading("ip link", {}, devices=devices)


def _release(release: str | None) -> Reading:
    return Reading("uname", {"kernel": release}, None, {"kernel.version": _version(release)})


def _read_hz(section: Section) -> Reading:
    hz = whole(section.find(r"CONFIG_HZ=(\d+)"))
    return Reading("kernel configuration", {"hz": hz}, None, {"kernel.hz": hz})


def read_bare(section: Section) -> Reading | None:
    """Values that only the command above them names. None if there is no such command."""
    if section.of("uname").command.endswith(" -r") and len(section.lines) == 1:
        return _release(section.text)
    if re.search(r"[|;>]", section.command):
        return None
    # head and tail put the file's name above it.
    words = section.of("(?:cat|sysctl -n|grep \\.)").words or section.words[-1:]
    paths = [word for word in words if re.fullmatch(rf"{_PATH}|(/proc/sys/)?{_SYSCTL}", word)]
    if len(paths) == 1 and re.search(r"/[rt]x-?\*/\w+$|\*/topology/", paths[0]):
        paths *= len(section.lines)
    if len(paths) != len(section.lines) or re.search(r"(net|irq)/\w*\*|node\*", section.command):
        return None
    pairs = list(zip(paths, section.lines, strict=True))
    if all(re.fullmatch(_PATH, path) for path in paths):
        return _files(pairs)
    return _read_sysctl(Section(section.line, lines=[" = ".join(pair) for pair in pairs]))


LAYOUTS = [
    Layout(
        _read_sysctl,
        holds=rf"{_SYSCTL} ?=|(/proc/sys/{_SYSCTL}|net\.[\w.]+): ?|sysctl: ",
        body=r"\* Applying|fs\.binfmt|\S+ =",
        once=r"net\.(core\.|ipv4\.tcp_)\w+",
    ),
    Layout(
        _read_files,
        holds=rf"{_PATH}( ?[:=]| [\da-f,-]+$)",
        body="grep: ",
        once=rf"{_PATH}(cpus|cnt)\b",
    ),
    Layout(
        lambda s: _release(s.lines[0].split()[2]),
        holds=r"Linux \S+ \d+\.\d+\S* [#(]",
        unless=lambda above: bool(above.lines and re.match(VERSION, above.lines[-1])),
        once="Linux ",
        body=r".*\b(Linux|x86_64|aarch64|UTC)\b",
    ),
    Layout(_read_links, holds=_LINK, body=r"link/|inet|ether |altname|valid_lft|[RT]X:? |[\d ]+$"),
    Layout(_read_hz, holds=r"CONFIG_HZ(_\d+)?=", body="CONFIG_"),
]
