"""Watches a driver's adaptive moderation answer a step in load, and the step back."""

import nicsim

step = nicsim.Scenario.from_dict({
    "duration": "150ms", "warmup": "0ms",
    "nic": {"driver": "i40e", "adaptive_rx": True},
    "app.batch": 32,
    "traffic": {"pattern": "poisson", "rate": "50kpps"},
    "event": [
        {"at": "50ms", "set": {"traffic.rate": "900kpps"}},
        {"at": "100ms", "set": {"traffic.rate": "50kpps"}},
    ],
})  # fmt: skip

series = nicsim.run(step, every="1ms").series
phases = series.groupby(series.index // 50)
print(phases[["offered_pps", "queues.0.rx_usecs", "latency_us.p50"]].median().round())
