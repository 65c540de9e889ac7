"""A discrete-event simulator of Linux's path from the NIC to the socket."""

import importlib
from typing import TYPE_CHECKING

from nicsim import _moved
from nicsim._core import InputError, __version__, bundled_files, bundled_text
from nicsim.core.policy import (
    CongestionPolicy,
    Controller,
    ModerationPolicy,
    QdiscPolicy,
    QueueActivity,
    QueuedPacket,
    TcpFlow,
)
from nicsim.core.result import Result, run
from nicsim.core.scenario import Parameter, Quantity, Scenario, Setting, Term, parameters
from nicsim.core.simulation import Simulation

__all__ = [
    "CongestionPolicy",
    "Controller",
    "InputError",
    "ModerationPolicy",
    "Parameter",
    "QdiscPolicy",
    "Quantity",
    "QueueActivity",
    "QueuedPacket",
    "Result",
    "Scenario",
    "Setting",
    "Simulation",
    "TcpFlow",
    "Term",
    "__version__",
    "bundled_files",
    "bundled_text",
    "calibrate",
    "capacity",
    "diagnose",
    "export_simgrid",
    "import_files",
    "parameters",
    "report",
    "run",
    "size",
    "sweep",
    "tune",
    "validate",
]

if TYPE_CHECKING:
    from nicsim.diagnosing import diagnose
    from nicsim.importing import import_files
    from nicsim.reporting import report
    from nicsim.running.simgrid import export_simgrid
    from nicsim.sweeping import sweep
    from nicsim.tuning import capacity, size, tune
    from nicsim_calibration import calibrate, validate
else:
    # These need pandas and SciPy, which take longer to import than a short run takes.
    _LAZY = {
        "diagnose": "nicsim.diagnosing",
        "export_simgrid": "nicsim.running.simgrid",
        "import_files": "nicsim.importing",
        "report": "nicsim.reporting",
        "sweep": "nicsim.sweeping",
        "capacity": "nicsim.tuning",
        "size": "nicsim.tuning",
        "tune": "nicsim.tuning",
        "calibrate": "nicsim_calibration",
        "validate": "nicsim_calibration",
    }

    def __getattr__(name: str) -> object:
        if f"nicsim.{name}" in _moved.MODULES:
            return importlib.import_module(f"nicsim.{name}")
        if name not in _LAZY:
            raise AttributeError(f"module 'nicsim' has no attribute {name!r}")
        return getattr(importlib.import_module(_LAZY[name]), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_LAZY})
