"""A hash of what happens to the packets of each bundled scenario.

A match shows that nothing changed, not that the model is right. After a change that is meant to
alter results, run this file with Python, and commit fingerprints.json by itself.
"""

import json
from pathlib import Path

import pytest

import nicsim
from nicsim.files import catalog

STORED = Path(__file__).with_name("fingerprints.json")
ENOUGH_PACKETS = 1000


def short_run(scenario):
    for duration in ("5ms", "50ms", "500ms", "5s"):
        result = nicsim.run(scenario.with_({"warmup": 0, "duration": duration}))
        settled = result["packets.delivered"] + result["packets.dropped"]
        if settled >= ENOUGH_PACKETS:
            break
    assert settled > 0
    return result["fingerprint"]


def fingerprints(name):
    """Of the scenario as it stands, and at the last point of its sweep."""
    scenario = nicsim.Scenario.load(name)
    last = {key: values[-1] for key, values in scenario.sweep_axes.items()}
    return f"{short_run(scenario)} {short_run(scenario.with_(last))}"


def test_the_stored_fingerprints_are_those_of_the_bundled_scenarios():
    assert list(json.loads(STORED.read_text())) == sorted(catalog.scenarios())


@pytest.mark.parametrize("name", catalog.scenarios())
def test_the_same_happens_to_every_packet(name):
    assert fingerprints(name) == json.loads(STORED.read_text())[name]


if __name__ == "__main__":
    table = {name: fingerprints(name) for name in sorted(catalog.scenarios())}
    STORED.write_text(json.dumps(table, indent=1) + "\n")
