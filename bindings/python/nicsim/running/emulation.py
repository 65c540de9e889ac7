"""Starts and stops the emulator, and runs programs at its two ends."""

import contextlib
import json
import os
import select
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from typing import Any, Self

from nicsim._core import InputError
from nicsim.core.result import Result
from nicsim.files.kit import emulator_path

ENDS = ("host", "peer")
BUFFER_MIB = 64
MARGIN_US = 25
_GRACE_S = 0.4


class Emulator:
    """A running emulator. Leaving the `with` block ends it and the programs that it started.

    `taps` has the existing device of an end; any other end gets a namespace of its own.
    """

    def __init__(
        self,
        scenario: str,
        settings: Sequence[tuple[str, str]] = (),
        *,
        profile: str | None = None,
        stream: str | None = None,
        duration: str | None = None,
        taps: Mapping[str, str] | None = None,
        buffer_mib: int = BUFFER_MIB,
        margin_us: int = MARGIN_US,
        spin: bool = False,
    ) -> None:
        options = [
            ("scenario", scenario),
            ("profile", profile),
            ("stream", stream),
            ("duration", duration),
            ("buffer", buffer_mib << 20),
            ("margin", margin_us),
            ("spin", spin or None),
            *((f"{end}-tap", device) for end, device in (taps or {}).items()),
            *(("set", f"{key}={value}") for key, value in settings),
        ]
        self._programs: list[subprocess.Popen[bytes]] = []
        self.failure: str | None = None
        """Why it stopped early, once `stop` has returned."""
        # It ends by itself once nothing reads this pipe. Inherited descriptors stay open, because
        # the scenario may be one.
        self._process = subprocess.Popen(
            [emulator_path(), *(f"--{k}={v}" for k, v in options if v is not None)],
            stdout=subprocess.PIPE,
            close_fds=False,
            start_new_session=True,
        )
        assert self._process.stdout
        self._output = self._process.stdout
        try:
            self._ready = self._next_line()
            if "error" in self._ready:
                kind = InputError if self._process.wait() == 2 else RuntimeError
                raise kind(self._ready["error"])
        except BaseException:
            self.__exit__()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._end_programs()
        with self._process:
            self._process.kill()

    @property
    def pid(self) -> int:
        return self._process.pid

    def address(self, end: str) -> str:
        """The IPv4 address of an end that has a namespace of its own."""
        return str(self._ready[f"{end}.address"])

    def enter(self, end: str) -> list[str]:
        """What to put before a command to run it there."""
        return ["nsenter", f"--net={self._ready[f'{end}.namespace']}"]

    def start(
        self, end: str, command: Sequence[str], stdout: int | None = None
    ) -> subprocess.Popen[bytes]:
        """Starts a program there, in a process group of its own."""
        program = subprocess.Popen(
            [*self.enter(end), *command],
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            start_new_session=True,
        )
        self._programs.append(program)
        return program

    def ended(self, within_s: float) -> bool:
        """Waits for it to end by itself."""
        return bool(select.select([self._output], [], [], within_s)[0]) or (
            self._process.poll() is not None
        )

    def stop(self) -> Result:
        """Ends it, and gives the model's figures with the emulator's own under `emulator`."""
        self._end_programs()
        self._process.terminate()
        figures = self._next_line()
        self._process.wait()
        self.failure = figures.pop("error", None)
        if not figures:
            raise RuntimeError(self.failure)
        return Result(figures)

    def _next_line(self) -> dict[str, Any]:
        line = self._output.readline()
        if not line.endswith(b"\n"):
            raise RuntimeError(f"the emulator died with status {self._process.wait()}")
        return dict(json.loads(line.decode(errors="replace")))

    def _end_programs(self) -> None:
        # As Ctrl-C would, so that a program such as ping prints its summary.
        self._signal_programs(signal.SIGINT)
        deadline = time.monotonic() + _GRACE_S
        while time.monotonic() < deadline and any(p.poll() is None for p in self._programs):
            time.sleep(0.01)
        self._signal_programs(signal.SIGKILL)
        while self._programs:
            self._programs.pop().wait()

    def _signal_programs(self, number: int) -> None:
        for program in self._programs:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(program.pid, number)
