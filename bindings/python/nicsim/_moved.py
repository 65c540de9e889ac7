"""Keeps the modules of release 0.1.0 importable under the names that they had there."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

_PACKAGES = {
    "nicsim.files": "catalog formats inputs kit output",
    "nicsim.core": "arguments arrays calibrated intervals keys plugins policy policy_adapter "
    "result scenario tracing",
    "nicsim.tables": "delimited parquet",
    "nicsim.running": "emulation executors identity parallel simgrid",
    "nicsim.sweeping": "journal ranges replicates",
    "nicsim_calibration.numerics": "descent interpolation loss search sensitivity trials "
    "uncertainty",
    "nicsim_calibration.fit": "calibration journal measurements objective profile_file quantities "
    "record settings space suggestion targets validation",
}
MODULES = {
    f"{package.partition('.')[0]}.{name}": f"{package}.{name}"
    for package, names in _PACKAGES.items()
    for name in names.split()
} | {"nicsim.sweep_plan": "nicsim.sweeping.plan", "nicsim.sweep_table": "nicsim.tables.writer"}


class _Finder:
    """Gives the very module that has the new name, and imports it only when asked."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MODULES else None  # type: ignore[arg-type]

    def create_module(self, _: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(MODULES[module.__name__])


sys.meta_path.append(_Finder())
