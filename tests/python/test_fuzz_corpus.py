"""Replays the Python fuzzers' corpus, which holds their seeds and every past finding."""

import importlib
from pathlib import Path

import pytest

FUZZ = Path(__file__).parents[1] / "fuzz"
NAMES = sorted(path.stem.removeprefix("fuzz_") for path in FUZZ.glob("fuzz_*.py"))
CORPUS = [path for name in NAMES for path in sorted((FUZZ / "corpus" / name).iterdir())]


@pytest.mark.parametrize("path", CORPUS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_the_fuzzers_checks_hold(path, workdir, monkeypatch):
    monkeypatch.syspath_prepend(FUZZ)
    importlib.import_module(f"fuzz_{path.parent.name}").check(path.read_bytes(), workdir)
