"""Checks `capacity` on random scenarios: a run ten times as long at the answer must deliver it.

`python capacity_campaign.py FIRST_SEED COUNT` prints a line for each, and exits with 1 on a miss.
The search ends with a long run of its own, so the check is made under another seed too. Where the
search warns that a run has too few random arrivals, it is made again at the duration advised.
"""

import re
import sys
from typing import NamedTuple

from random_scenarios import random_scenario

import nicsim

LEAST_SHARE = 0.97
_OTHER_SEED = 1_000_000


class Outcome(NamedTuple):
    """A search's answer, and the share of it that is delivered under each of the two seeds."""

    rate_pps: float
    limited_by: str
    same_seed: float
    other_seed: float
    lengthened: bool


def outcome(seed: int) -> Outcome:
    """Raises RuntimeError if no rate passes."""
    scenario = random_scenario(seed)
    found = nicsim.capacity(scenario)
    advised = re.search(r"set duration to (\w+)", " ".join(found.warnings))
    if advised:
        scenario = scenario.with_({"duration": advised[1]})
        found = nicsim.capacity(scenario)
    seconds = 10 * (scenario.quantity("duration").number or 0)
    longer = scenario.with_({"traffic.rate": found.rate_pps, "duration": seconds})
    same, other = (
        nicsim.run(longer.with_({"seed": each}))["delivered_pps"] / found.rate_pps
        for each in (seed, seed + _OTHER_SEED)
    )
    return Outcome(found.rate_pps, found.limited_by, same, other, bool(advised))


def main(first: int, count: int) -> int:
    """A scenario in which no rate passes has no answer to check, so the next takes its place."""
    outcomes: list[Outcome] = []
    seed = first
    while len(outcomes) < count:
        try:
            outcomes.append(each := outcome(seed))
            line = f"{each.rate_pps:,.0f} {each.same_seed:.3f} {each.other_seed:.3f}"
            print(seed, line, each.limited_by, flush=True)
        except RuntimeError as error:
            print(seed, error, flush=True)
        seed += 1
    same = sum(each.same_seed >= LEAST_SHARE for each in outcomes)
    other = sum(each.other_seed >= LEAST_SHARE for each in outcomes)
    print(f"{same} of {count} deliver {LEAST_SHARE:.0%}, and {other} under another seed")
    print(f"{sum(each.lengthened for each in outcomes)} were searched again, longer, as advised")
    print(f"{seed - first - count} more had no passing rate")
    return int(same < count)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:3])))
