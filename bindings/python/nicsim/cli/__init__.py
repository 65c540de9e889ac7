"""The `nicsim` command. Each command imports what is slow to load only when it runs."""

import gc
import signal
import sys
from typing import NoReturn

from nicsim._core import InputError
from nicsim.cli import streams
from nicsim.cli.messages import say


def main() -> None:
    """Exits with 0 on success, 2 for bad input, 130 after Ctrl-C and 1 for any other failure."""
    streams.prepare()
    # Unwinding, unlike the default action, removes a half-written output's draft.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        _run_command()
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)  # Typer does this too, but only once it has started.
    except InputError as error:
        _fail(str(error), status=2)
    except BrokenPipeError:
        streams.abandon_output()
        sys.exit(1)
    except OSError as error:
        streams.abandon_output()
        reason = error.strerror or str(error)
        _fail(f"{error.filename}: {reason}" if error.filename else reason, status=1)
    except MemoryError:
        _fail("out of memory", status=1)
    except RuntimeError as error:
        _fail(str(error), status=1)


def _run_command() -> None:
    # Start-up makes many objects and no garbage. The application turns collection on again.
    gc.disable()
    try:
        from nicsim.cli.commands import build_app

        build_app(*sys.argv[1:2])(prog_name="nicsim")
    finally:
        gc.enable()
        sys.stdout.flush()


def _fail(message: str, status: int) -> NoReturn:
    say(f"error: {message}")
    sys.exit(status)
