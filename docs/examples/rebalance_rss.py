"""Moves RSS buckets from busy queues to quiet ones, when a few flows carry most of the load."""

import nicsim


class Rebalancer(nicsim.Controller):
    """Deals the buckets out again, the heaviest first, once one queue has too large a share."""

    def __init__(self, tolerance: float = 1.2) -> None:
        self.tolerance = tolerance

    def update(self, sample: nicsim.Result) -> dict[str, object] | None:
        """Called in each period."""
        seen = [queue["packets"] for queue in sample["queues"]]
        if max(seen) * len(seen) <= self.tolerance * sum(seen):
            return None
        buckets = [bucket["packets"] for bucket in sample["buckets"]]
        table, loads = [0] * len(buckets), [0] * len(seen)
        for bucket in sorted(range(len(buckets)), key=lambda each: -buckets[each]):
            table[bucket] = loads.index(min(loads))
            loads[table[bucket]] += buckets[bucket] + 1
        return {"nic.rss_table": table}


skewed = nicsim.Scenario.from_dict({
    "duration": "40ms", "warmup": "10ms", "cpu.cores": 4, "nic.queues": 4, "control.period": "5ms",
    "app": {"socket": "xdp_zerocopy", "cpus": "0-3", "batch": 16, "work": "2us"},
    "traffic": {"pattern": "poisson", "rate": "1.2Mpps", "flows": 64, "zipf": 1.0},
}).with_policy("rebalance", Rebalancer)  # fmt: skip

fixed = nicsim.run(skewed, every="1ms")
steered = nicsim.run(skewed.with_({"control.policy": "rebalance"}), every="1ms")
print(f"p99: {fixed['latency_us.p99']:.0f} us fixed, {steered['latency_us.p99']:.0f} us steered")
