"""Tables, saved results, `--vary` and `--trace-window`. The first byte chooses which."""

import math
from contextlib import suppress

from nicsim import InputError, Scenario
from nicsim.cli.options import varied
from nicsim.core.tracing import _read_window
from nicsim.reporting import sources
from nicsim.sweeping.plan import plan_grid
from nicsim.tables import read_table

SCENARIO = Scenario.parse('profile = ""\n[[nic]]\nname = "eth0"\n[variants.a.cpu]\ncores = 4')


def check(data, scratch):
    """Only InputError may escape."""
    with suppress(InputError):
        if data.startswith(b"v"):
            as_axes(data[1:].decode(errors="surrogateescape").splitlines())
        elif data.startswith(b"w"):
            start_ps, _ = _read_window(data[1:].decode(errors="surrogateescape"))
            assert start_ps >= 0
        elif data.startswith(b"r"):
            (scratch / "result").write_bytes(data[1:])
            sources.read(scratch / "result", "result")
        else:
            as_table(data[1:], scratch / "table.csv")


def as_axes(options):
    plan = plan_grid(SCENARIO, varied(SCENARIO, options))
    assert plan.size > 0
    assert list(next(plan.points).settings) == plan.varied


def as_table(data, path):
    path.write_bytes(data)
    table = read_table(path, SCENARIO)
    for row in table.rows:
        assert set(row.settings) <= set(table.varied)
        assert all(0 <= value < math.inf for value in row.measured.values())
    # A profile's name would be opened as a file.
    if "profile" not in table.varied:
        SCENARIO.with_(table.rows[0].settings)
