"""Spells changes as shell commands, from each parameter's Linux equivalent. It runs nothing."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from shlex import quote

from nicsim.core.scenario import Parameter, Scenario, parameters
from nicsim.importing.tc import QDISCS
from nicsim.tables.writer import cell_text
from nicsim.tuning.host import Host, cpu_list
from nicsim.tuning.knobs import Settings

_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1}
_UNNAMED = '"${IF:?}"'
_NAPI_MODES = {"softirq": "0", "threaded": "1"}
_EPOLL_FIELDS = {
    "busy_poll": "busy_poll_usecs",
    "busy_poll_budget": "busy_poll_budget",
    "prefer_busy_poll": "prefer_busy_poll",
}


@dataclass(frozen=True)
class Step:
    """A change and its undo. Steps are undone in reverse order."""

    key: str
    do: str
    undo: str
    shell: bool = True
    """If not, it is a change to make by hand, such as a socket option."""


def steps(host: Host, changes: Settings, interface: str | None) -> list[Step]:
    """Without a name for the interface, the commands take it from the shell's `IF`."""
    before, after = host.scenario, host.scenario.with_(changes)
    table = {parameter.key: parameter for parameter in parameters()}
    nics = {
        name: quote(interface) if interface else _UNNAMED if name == "nic" else quote(name)
        for name in host.names("nic")
    }
    # Drivers refuse a delay while they are adaptive, and new queues need their settings too.
    first = {"queues": 0, "adaptive_rx": 1}
    found = []
    for key in sorted(changes, key=lambda key: first.get(key.rpartition(".")[2], 2)):
        parameter = table.get(key) or table.get(re.sub(r"\.[^.]+\.", ".", key))
        for name, own in host.copies(key).items():
            if before.comparable(own) == after.comparable(own):
                continue
            if parameter is None:
                found.append(_by_hand(own, "", before, after))
            elif key.startswith("traffic."):
                found.append(_by_hand(key, parameter.linux, before, after))
            elif key.startswith("app."):
                found.append(
                    _in_app(own if host.names("app")[1:] else key, parameter, before, after)
                )
            else:
                for nic in [name] if name else nics:
                    found += _Change(own, parameter, before, after, nic, nics[nic]).steps()
    return list({(step.do, step.undo): step for step in found}.values())


def script(steps: Sequence[Step], undo: bool) -> list[str]:
    """Lines to paste into a shell. What must be done by hand is in comments."""
    steps = steps[::-1] if undo else steps
    commands = "\n".join(step.undo if undo else step.do for step in steps if step.shell)
    hints = {
        "${IF:": "# Set IF to the interface's name.",
        "${IRQ": "# Stop irqbalance, and set IRQ_N to queue N's number in /proc/interrupts.",
    }
    lines = [hint for mark, hint in hints.items() if mark in commands and not undo]
    lines += commands.splitlines()
    for step in steps:
        if not step.shell:
            place = "In the app" if step.key.startswith("app.") else "By hand"
            lines.append(f"# {place}: {' '.join((step.undo if undo else step.do).split())}")
    return lines


def _number(scenario: Scenario, key: str, parameter: Parameter) -> str | None:
    """The value as Linux takes it, or None for `auto`."""
    value, number = scenario.comparable(key), scenario.quantity(key).number
    if value == "auto":
        return None
    if parameter.kind == "flag":
        return "1" if value in (1, "1", "true", "on", "yes") else "0"
    if number is None:
        return str(value)
    return str(
        round(number / _SECONDS.get(parameter.unit, 1) if parameter.kind == "duration" else number)
    )


def _by_hand(key: str, linux: str, before: Scenario, after: Scenario) -> Step:
    where = f" ({linux})" if linux else ""
    do, undo = (f"set {key} to {cell_text(each.value(key))}{where}" for each in (after, before))
    return Step(key, do, undo, shell=False)


def _in_app(key: str, parameter: Parameter, before: Scenario, after: Scenario) -> Step:
    prefix, _, leaf = key.rpartition(".")
    option = parameter.linux.partition(",")[0]
    if not option.startswith("SO_"):
        return _by_hand(key, parameter.linux, before, after)
    version = tuple(map(int, re.findall(r"\d+", str(after.value("kernel.version")))[:2]))
    epoll = leaf in _EPOLL_FIELDS and after.comparable(f"{prefix}.wait") == "epoll"

    def call(scenario: Scenario) -> str:
        value = _number(scenario, key, parameter)
        if value is None:
            return f"do not set {option}"
        if epoll and version >= (6, 9):
            return f"ioctl(epoll_fd, EPIOCSPARAMS, &params) with {_EPOLL_FIELDS[leaf]} = {value}"
        if epoll and leaf == "busy_poll":
            return f"sysctl -w net.core.busy_poll={value}"
        return f"setsockopt(fd, SOL_SOCKET, {option}, &(int){{{value}}}, sizeof(int))"

    return Step(key, call(after), call(before), shell=call(after).startswith("sysctl"))


@dataclass(frozen=True)
class _Change:
    """One key on one NIC."""

    key: str
    parameter: Parameter
    before: Scenario
    after: Scenario
    nic: str
    device: str
    """The interface's name, quoted."""

    def steps(self) -> Iterator[Step]:
        new, old = self._command(self.after), self._command(self.before)
        reader = self._reader()
        if new and not old and reader:
            # The scenario does not know the host's value, so the shell keeps it.
            variable = "old_" + re.sub(r"\W", "_", self.key)
            new, old = f"{variable}=$({reader}); {new}", self._set(f'"${{{variable}:?}}"')
        if self.parameter.key == "nic.adaptive_rx" and new and new.endswith(" on"):
            # Adaptive mode overwrites the delay.
            old = f"{old}\nethtool -C {self.device} rx-usecs {self._usecs(self.before)}"
        if new and old:
            yield Step(self.key, new, old)
        else:
            yield _by_hand(self.key, self.parameter.linux, self.before, self.after)
        if self.parameter.key == "nic.adaptive_rx" and not self._is_ixgbe():
            yield from self._pinned_delay()

    def _pinned_delay(self) -> Iterator[Step]:
        """Leaving adaptive mode keeps whatever delay it last chose, unless one is set."""
        usecs = f"nic.{self.nic}.rx_usecs"
        leaves = _number(self.after, self.key, self.parameter) == "0"
        if leaves and self.before.comparable(usecs) == self.after.comparable(usecs):
            command = f"ethtool -C {self.device} rx-usecs {self._usecs(self.after)}"
            yield Step(usecs, command, command)

    def _own(self, scenario: Scenario, leaf: str) -> float:
        return scenario.quantity(f"nic.{self.nic}.{leaf}").number or 0

    def _usecs(self, scenario: Scenario) -> int:
        return round(self._own(scenario, "rx_usecs") * 1e6)

    def _is_ixgbe(self) -> bool:
        return self.before.comparable(f"nic.{self.nic}.driver") == "ixgbe"

    def _command(self, scenario: Scenario) -> str | None:
        """What brings the host to the scenario's value, if that is known."""
        key, linux = self.parameter.key, self.parameter.linux
        value = _number(scenario, self.key, self.parameter)
        if linux.startswith(("tc qdisc", "tc:")) and key.startswith("qdisc."):
            return self._qdisc(scenario)
        if key in ("nic.adaptive_rx", "nic.rx_usecs") and self._is_ixgbe():
            flag = next(each for each in parameters() if each.key == "nic.adaptive_rx")
            adaptive = _number(scenario, f"nic.{self.nic}.adaptive_rx", flag) == "1"
            return f"ethtool -C {self.device} rx-usecs {1 if adaptive else self._usecs(scenario)}"
        if key == "nic.irq_cpus":
            return self._affinity(scenario)
        if key == "nic.udp_hash" and value is None:
            # The change had an effect, so the driver's default is the other choice.
            value = min(set(self.parameter.choices) - {self.after.comparable(self.key)})
        if value is None:
            return None
        if key == "kernel.rps_cpus":
            mask = _mask(cpu_list(scenario.value(self.key)) or [])
            return self._on_queues("rx-*/rps_cpus", mask)
        if key == "kernel.bql":
            return self._on_queues(
                "tx-*/byte_queue_limits/limit_min", "0" if value == "1" else "max"
            )
        if key == "cpu.max_cstate":
            return _idle_states(self.parameter.choices, value)
        if key == "kernel.napi":
            mode = _NAPI_MODES.get(value)
            busy = self._on_napis("threaded", '\\"busy-poll\\"')
            return self._set(mode) if mode else busy if value == "threaded_busy_poll" else None
        if self.parameter.kind == "flag" and linux.startswith("ethtool"):
            value = "on" if value == "1" else "off"
        return self._set(quote(value)) if self.parameter.kind != "list" else None

    def _set(self, value: str) -> str | None:
        linux = self.parameter.linux
        if ethtool := re.fullmatch(r"ethtool (-[ACGKLNs]) (.+)", linux):
            return f"ethtool {ethtool[1]} {self.device} {ethtool[2]} {value}"
        if link := re.fullmatch(r"ip link set (\w+)", linux):
            return f"ip link set dev {self.device} {link[1]} {value}"
        # TCP's buffer sizes are three numbers, and RFS needs more than its one.
        if linux.startswith("net.") and not re.search(r"tcp_[rw]mem|flow_entries", linux):
            return f"sysctl -w {linux}={value}"
        if linux.startswith("/sys/class/net/IF/"):
            return f"echo {value} > {linux.replace('IF', self.device)}"
        if linux.startswith("netdev netlink: "):
            return self._on_napis(linux.partition(": ")[2], value)
        return None

    def _reader(self) -> str | None:
        linux = self.parameter.linux
        if linux.startswith("net."):
            return f"sysctl -n {linux}"
        if label := re.fullmatch(r"ethtool -C (\S+)", linux):
            return f"ethtool -c {self.device} | sed -n 's/^{label[1]}:\\s*//p'"
        return None

    def _on_queues(self, files: str, value: str) -> str:
        return f'for f in /sys/class/net/{self.device}/queues/{files}; do echo {value} > "$f"; done'

    def _on_napis(self, attribute: str, value: str) -> str:
        index = f"$(cat /sys/class/net/{self.device}/ifindex)"
        listing = (
            f'ynl --family netdev --output-json --dump napi-get --json "{{\\"ifindex\\": {index}}}"'
        )
        request = f'"{{\\"id\\": $id, \\"{attribute}\\": {value}}}"'
        return (
            f"for id in $({listing} | jq '.[].id'); "
            f"do ynl --family netdev --do napi-set --json {request}; done"
        )

    def _affinity(self, scenario: Scenario) -> str:
        cores = int(scenario.quantity("cpu.cores").number or 1)
        cpus = cpu_list(scenario.value(self.key)) or range(cores)
        name = "" if self.device == _UNNAMED or self.nic == "nic" else re.sub(r"\W", "_", self.nic)
        return "\n".join(
            f'echo {cpus[queue % len(cpus)]} > /proc/irq/"${{IRQ{name and "_" + name}_{queue}:?}}"'
            "/smp_affinity_list"
            for queue in range(int(self._own(self.after, "queues")))
        )

    def _qdisc(self, scenario: Scenario) -> str | None:
        kind = str(scenario.comparable("qdisc.kind"))
        if kind == "htb":
            return None  # Replacing it would take its classes and filters with it.
        words = ["pfifo_fast" if kind == "mq" else kind]
        for option in QDISCS.get(kind, ()):
            quantity = scenario.quantity(key := f"qdisc.{option}")
            if quantity.number is not None and scenario.comparable(key) != _default(key):
                unit, scale = {"duration": ("us", 1e6), "bit_rate": ("bit", 1)}.get(
                    quantity.kind, ("", 1)
                )
                words += [option, f"{round(quantity.number * scale)}{unit}"]
        replace, queues = (
            f"tc qdisc replace dev {self.device}",
            int(self._own(self.after, "queues")),
        )
        mq = scenario.comparable("qdisc.mq")
        if queues == 1 or kind == "noqueue" or mq in (0, "false") or (mq, kind) == ("auto", "tbf"):
            return f"{replace} root {' '.join(words)}"
        leaves = (f"{replace} parent 1:{queue + 1:x} {' '.join(words)}" for queue in range(queues))
        return "\n".join([f"{replace} root handle 1: mq", *leaves])


def _default(key: str) -> float | str:
    return Scenario.parse('profile = ""').comparable(key)


def _mask(cpus: list[int]) -> str:
    """Linux takes a mask in groups of 32 bits."""
    digits = f"{sum(1 << cpu for cpu in set(cpus)):x}"
    return re.sub(r"(?<=.)(?=(.{8})+$)", ",", digits)


def _idle_states(states: list[str], deepest: str) -> str:
    allowed = states[1 : [state.lower() for state in states].index(deepest) + 1]
    names = "|".join(["POLL", *(f"{state}|{state}[_-]*" for state in allowed)])
    choice = f'case $(cat "$s"/name) in {names}) echo 0;; *) echo 1;; esac'
    if allowed == states[1:]:
        choice = "echo 0"
    return f'for s in /sys/devices/system/cpu/cpu*/cpuidle/state*; do {choice} > "$s"/disable; done'
