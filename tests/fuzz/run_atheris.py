"""Usage: run_atheris.py NAME [LIBFUZZER ARGUMENT...]. Fuzzes `check` of fuzz_NAME.py."""

import importlib
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["nicsim", "nicsim_calibration"]):
    fuzzer = importlib.import_module(f"fuzz_{sys.argv.pop(1)}")

with tempfile.TemporaryDirectory() as scratch:
    atheris.Setup(sys.argv, lambda data: fuzzer.check(data, Path(scratch)))
    atheris.Fuzz()
