"""`nicsim emulate`."""

import shlex
import signal
from collections.abc import Mapping
from typing import Annotated, Any

import typer

from nicsim._core import InputError
from nicsim.cli import options
from nicsim.cli.display import Page, print_json
from nicsim.cli.messages import say, warn
from nicsim.cli.options import option
from nicsim.cli.run_summary import print_summary
from nicsim.files.wording import number
from nicsim.running.emulation import BUFFER_MIB, ENDS, MARGIN_US, Emulator

_POLL_S = 0.05
_STDERR = 2


def _command(end: str) -> Any:
    return option("COMMAND", f"Run this shell command in the {end}'s namespace.", f"--{end}")


def _device(end: str) -> Any:
    return option("[NETNS/]TAP", f"An existing device for the {end}, and no new namespace.")


def emulate(
    scenario: options.ScenarioArgument,
    settings: options.SetOption = None,
    profile: options.ProfileOption = None,
    host: Annotated[str | None, _command("host")] = None,
    peer: Annotated[str | None, _command("peer")] = None,
    duration: Annotated[
        str | None, option("TIME", "Stop after this long, if no command has ended.")
    ] = None,
    stream: Annotated[
        str | None, option("NAME", "The stream that real frames replace. Default: first.")
    ] = None,
    host_tap: Annotated[str | None, _device("host")] = None,
    peer_tap: Annotated[str | None, _device("peer")] = None,
    buffer: Annotated[
        int, option("MIB", "For each direction's frames.", min=1, max=1 << 16)
    ] = BUFFER_MIB,
    margin: Annotated[
        int, option("US", "Added each way, to hide its own work.", min=0, max=10**6)
    ] = MARGIN_US,
    spin: Annotated[
        bool, typer.Option("--spin", help="Never sleep. More punctual, and takes a whole core.")
    ] = False,
    as_json: options.JsonOption = False,
) -> None:
    """Give real programs a scenario's delay and drops."""
    taps = {e: tap for e, tap in zip(ENDS, (host_tap, peer_tap), strict=True) if tap is not None}
    commands = {e: text for e, text in zip(ENDS, (host, peer), strict=True) if text is not None}
    for end in sorted(taps.keys() & commands.keys()):
        raise InputError(f"--{end} runs in a new namespace, and --{end}-tap makes none")

    with Emulator(
        scenario,
        options.assignments("--set", settings),
        profile=profile,
        stream=stream,
        duration=duration,
        taps=taps,
        buffer_mib=buffer,
        margin_us=margin,
        spin=spin,
    ) as emulator:
        failure = _attend(emulator, taps, commands, as_json)
        result = emulator.stop()

    if as_json:
        print_json(result.to_dict())
    else:
        page = Page()
        print_summary(page, result)
        _print_own(page, result["emulator"])
    for text in result["warnings"]:
        warn(text)
    if failure := emulator.failure or failure:
        raise RuntimeError(failure)


def _attend(
    emulator: Emulator, taps: Mapping[str, str], commands: Mapping[str, str], as_json: bool
) -> str | None:
    """Waits for a signal, the duration or the end of a command. Returns what failed."""
    # Here these are the normal way to end, and the report still follows.
    signals: list[int] = []
    for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if each != signal.SIGHUP or signal.getsignal(each) != signal.SIG_IGN:
            signal.signal(each, lambda received, _: signals.append(received))

    for end in ENDS:
        if end in taps:
            say(f"{end}: {taps[end]}")
        else:
            prefix = shlex.join(emulator.enter(end))
            say(f"{end}: {emulator.address(end)}; run a program there with: {prefix} PROGRAM")
    say("emulating; Ctrl-C stops and reports")

    output = _STDERR if as_json else None
    programs = {
        end: emulator.start(end, ["sh", "-c", text], output) for end, text in commands.items()
    }
    while not signals and not emulator.ended(_POLL_S):
        for end, program in programs.items():
            if (status := program.poll()) is not None:
                return f"the --{end} command ended with status {status}" if status else None
    return None


def _print_own(page: Page, own: Mapping[str, Any]) -> None:
    page.heading(f"Real frames, in {number(own['elapsed_s'])} s")
    counts = ("read", "written", "dropped", "in_flight")
    places = ("tap_queue", "buffer", "write")
    page.table(
        ["", "read", "written", "dropped by model", "in flight", *(f"lost: {p}" for p in places)],
        [
            [way, *(number(own[way][c]) for c in counts), *map(number, own[way]["lost"].values())]
            for way in ("to_host", "to_peer")
        ],
        "<>>>>>>>",
    )
    page.heading(f"How late the emulator ran, us, beyond its margin of {own['margin_us']:g}")
    page.table(
        ["", *(name.replace("_", ".") for name in own["late_us"])],
        [
            [label, *map(number, own[key].values())]
            for label, key in (("writing", "late_us"), ("reading, at most", "unread_us"))
        ],
        "<>>>>>",
    )
