#!/usr/bin/env python3
"""Times a run of 1 Mpps with and without a Python controller that is called every 100 us."""

import statistics
import time

import nicsim

ROUNDS = 9


class Watcher(nicsim.Controller):
    """Reads what a typical controller would, and asks for the same setting each time."""

    def update(self, sample: nicsim.Result) -> dict[str, object]:
        """The load never comes near these limits."""
        late = sample["latency_us.p99"] > 1e6 or sample["cpu_busy_pct"] > 100
        return {"app.batch": 64 if late else 32}


def seconds(scenario: nicsim.Scenario) -> float:
    """Of wall time, for one run."""
    began = time.perf_counter()
    nicsim.run(scenario)
    return time.perf_counter() - began


if __name__ == "__main__":
    alone = nicsim.Scenario.from_dict({"duration": "1s", "traffic.rate": "1Mpps", "app.batch": 32})
    watched = alone.with_policy("watch", Watcher)
    watched = watched.with_({"control.policy": "watch", "control.period": "100us"})
    ratios = [seconds(watched) / seconds(alone) for _ in range(ROUNDS)]
    print(f"{statistics.median(ratios):.2f} times as long ({min(ratios):.2f} to {max(ratios):.2f})")
