"""Saved output of ethtool, tc, sysctl and the benchmarks."""

import json

from nicsim import InputError
from nicsim.importing import import_files
from nicsim.tables import read_table


def check(data, scratch):
    """Only InputError may escape, and what is written must be valid input."""
    (scratch / "output.txt").write_bytes(data)
    try:
        imported = import_files(scratch / "output.txt")
    except InputError:
        return
    json.dumps(imported.to_dict(), allow_nan=False)
    scenario = imported.scenario
    scenario.check()
    if imported.runs:
        for row in read_table(imported.table, scenario).rows:
            scenario.with_(row.settings)
