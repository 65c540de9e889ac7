"""What every reader takes and gives."""

import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from nicsim.tables.figures import contradictions

Settings = dict[str, Any]
DEFAULT_BUFFER = 212992
"""rmem_default on 64-bit Linux, and rmem_max before 6.18."""
CPU_LISTS = ("kernel.flow_limit_cpus", "kernel.rps_cpus", "nic.irq_cpus")

# A percentile needs this many samples, or it is just the maximum.
_SAMPLES_NEEDED = {"p90": 10, "p99": 100, "p99_9": 1000}
_LISTS = (*CPU_LISTS, "nic.rss_table")


class UnreadableError(Exception):
    """Output that is skipped. The message says why, if it is recognised at all."""


class FailedError(UnreadableError):
    """A tool's failure, which ends the import if its file holds nothing else."""


@dataclass
class Section:
    """One command's output. Its lines are stripped, with single spaces, and never empty."""

    line: int
    command: str = ""
    """As typed at the prompt above it, if that was saved too."""
    lines: list[str] = field(default_factory=list)
    spaced: list[str] = field(default_factory=list)
    """The same lines with their columns."""
    numbers: list[int] = field(default_factory=list)
    """Where each of them is in the file."""

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    @property
    def words(self) -> list[str]:
        """The command's words."""
        try:
            return shlex.split(self.command)
        except ValueError:
            return self.command.split()

    def find(self, pattern: str) -> str | None:
        """The first group of the first match. `^` and `$` match at each line."""
        match = re.search(pattern, self.text, re.MULTILINE)
        return match[1] if match else None

    def of(self, tool: str) -> "Section":
        """With only that tool's part of the command, so that no other's options are read."""
        typed = re.search(rf"(?<![^ /(;]){tool}(?:\.exe)?(?![^ ])[^|;&>]*", self.command)
        return replace(self, command=typed[0].strip() if typed else "")

    def option(self, *names: str) -> str | None:
        """The value that the command gave to an option."""
        for name in names:
            glue = "[ =]" if name.startswith("--") else " ?" if name.startswith("-") else " "
            if found := re.findall(
                rf"(?:^| ){re.escape(name)}{glue}['\"]?([^\s'\"]+)", self.command
            ):
                return str(found[-1])
        return None


@dataclass
class Reading:
    """What one output says."""

    tool: str
    values: dict[str, Any]
    """Everything read, in the tool's own terms. None is unsupported or absent."""
    interface: str | None = None
    settings: Settings = field(default_factory=dict)
    """Scenario keys: of the host, or of the workload if there are measurements."""
    hints: Settings = field(default_factory=dict)
    """Scenario keys that follow only indirectly, and give way to any other source."""
    devices: dict[str, Settings] = field(default_factory=dict)
    """From a listing of the whole host: the keys of each device, of which few may be wanted."""
    measured: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    file: str = ""
    line: int = 0
    follows_change: bool = False
    """Whether a run, and then a command that changes settings, came before it."""

    def __post_init__(self) -> None:
        self.settings, self.hints = known(self.settings), known(self.hints)
        self.measured = {key: _tidy(value) for key, value in known(self.measured).items()}

    def check(self) -> None:
        """Raises UnreadableError for impossible figures, or JSON's text in a number's place."""
        try:
            contradictions(self.measured)
        except ValueError as error:
            raise UnreadableError(str(error)) from None
        for settings in (self.settings, self.hints, *self.devices.values()):
            for key, value in known(settings).items():
                if not all(map(_is_plain, value)) if key in _LISTS else not _is_plain(value, str):
                    raise UnreadableError(f"{key} cannot be {str(value)[:40]}")

    @property
    def source(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Layout:
    """A kind of text output, and the lines by which it is recognised."""

    read: Callable[[Section], Reading | list[Reading]]
    opens: str | None = None
    """A line that always starts a new output."""
    holds: str | None = None
    """A line that starts one unless the output above it is already of this kind."""
    unless: Callable[[Section], bool] | None = None
    """Whether such a line belongs to the output above it after all."""
    body: str = ""
    """Its other lines. One that is none of these gets a note, and the reader does not see it."""
    once: str | None = None
    """Text that one output has only once, so that its return starts the next."""


def known(values: Mapping[str, Any]) -> dict[str, Any]:
    """Leaves out what is unknown."""
    return {key: value for key, value in values.items() if value is not None}


def whole(text: str | None) -> int | None:
    """A count, with any locale's grouping; None for `n/a` and the like."""
    if text is None or not re.fullmatch(r"\d+|\d{1,3}([,.' ]\d{2,3})*[,.' ]\d{3}", text):
        return None
    return int(re.sub(r"\D", "", text))


def cpus_in_mask(text: str) -> list[int] | None:
    """Linux prints a mask in hexadecimal, with a comma between words of 32 bits."""
    if not re.fullmatch(r"(0x)?[0-9a-f]{1,64}(,[0-9a-f]{8}){0,255}", text.lower()):
        return None
    mask = int(text.replace(",", ""), 16)
    return [cpu for cpu in range(mask.bit_length()) if mask >> cpu & 1]


def cpus_in_list(text: str) -> list[int] | None:
    """As in `0-3,8`, or with spaces."""
    spans = [re.fullmatch(r"(\d{1,4})(?:-(\d{1,4}))?", part) for part in re.findall("[^, ]+", text)]
    ranges = [range(int(span[1]), int(span[2] or span[1]) + 1) for span in spans if span]
    if len(ranges) < len(spans) or sum(map(len, ranges)) > 10_000:
        return None
    return [cpu for each in ranges for cpu in each]


def labelled(lines: Sequence[str]) -> list[tuple[str, str]]:
    """The `label: value` lines, with labels in lower case."""
    pairs = (line.partition(":") for line in lines)
    return [(label.strip().lower(), value.strip()) for label, colon, value in pairs if colon]


def latency_figures(microseconds: Mapping[str, Any], samples: int | None = None) -> Settings:
    """The result keys among some statistics, without percentiles that too few samples stand for."""
    return {
        f"latency_us.{name}": microseconds.get(name)
        for name in ("min", "mean", "p50", "p90", "p99", "p99_9", "max")
        if samples is None or samples >= _SAMPLES_NEEDED.get(name, 1)
    }


def _is_plain(value: object, *others: type) -> bool:
    return abs(value) < 1e18 if isinstance(value, int | float) else isinstance(value, others)


def _tidy(number: float) -> float:
    """Without the last digits that arithmetic on printed figures leaves."""
    if not 0 <= number < 1e18:
        raise UnreadableError(f"{number} cannot be a measurement")
    rounded = float(f"{number:.12g}")
    return int(rounded) if rounded.is_integer() else rounded
