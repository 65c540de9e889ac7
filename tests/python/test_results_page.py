"""docs/results.md names every figure of a result."""

import re

from swept_scenarios import ROOT

import nicsim


def test_every_key_is_documented():
    page = (ROOT / "docs/results.md").read_text()
    named = {word for code in re.findall(r"`([^`]+)`", page) for word in re.findall(r"\w+", code)}

    def names(value):
        if isinstance(value, dict):
            return set(value).union(*map(names, value.values()))
        return set().union(*map(names, value)) if isinstance(value, list) else set()

    result = nicsim.run(nicsim.Scenario.parse('duration = "1ms"')).to_dict()
    assert "time_squeeze" in names(result)
    costs = {each.key.removeprefix("costs.") for each in nicsim.parameters() if each.kind == "cost"}
    assert names(result) - named - costs == set()
