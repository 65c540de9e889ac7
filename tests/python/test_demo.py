"""The main job, from bundled data alone."""

import csv
import math
from pathlib import Path

import pytest

import nicsim


@pytest.mark.slow
def test_demo_calibrates_sweeps_and_checks(cli, monkeypatch):
    # A short search keeps the test quick, and changes nothing else about the job.
    monkeypatch.setattr("nicsim_calibration.fit.calibration.default_budget", lambda _: 20)
    done = cli("demo", "-o", "new/my out")
    assert done.returncode == 0, done.stderr
    assert "--profile 'new/my out/profile.toml'" in done.stdout

    fitted = nicsim.Scenario.load("busypoll-ixgbe", "new/my out/profile.toml")
    assert any(setting.origin == "fitted" for setting in fitted.profile_settings())
    with Path("new/my out/sweep.csv").open(newline="") as file:
        errors = [row["error"] for row in csv.DictReader(file)]
    assert errors == [""] * math.prod(map(len, fitted.sweep_axes.values()))

    printed = done.stdout.partition("Predicted beside measured")[2]
    for each in nicsim.validate(fitted, "busypoll-ixgbe/check.csv").comparisons:
        assert f"{each.measured:,.0f}" in printed
        assert f"{each.predicted:,.0f}" in printed
    assert "warning" not in done.stderr
    assert "Predicted against measured" in Path("new/my out/report.html").read_text()
