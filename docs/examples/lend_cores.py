"""Gives a batch job the cores that a service does not need, and takes them back as load rises."""

import math

import nicsim

host = nicsim.Scenario.from_dict({
    "duration": "90ms", "warmup": "0ms", "cpu.cores": 7,
    "traffic": {"pattern": "poisson", "rate": "40kpps", "flows": 256, "ramp": "20ms"},
    "event": [
        {"at": "25ms", "set": {"traffic.rate": "160kpps"}},
        {"at": "55ms", "set": {"traffic.rate": "40kpps"}},
    ],
})  # fmt: skip
host = host.with_app("service", threads=5, cpus="1-5", work="15us")
host = host.with_app("batch", kind="compute", threads=5, cpus=[6])

simulation, history = nicsim.Simulation(host), []
while not simulation.done:
    simulation.advance("1ms")
    sample = simulation.sample()
    used = sum(each["cpu_pct"] for each in sample["sockets"] if each["app"] == "service") / 100
    kept = min(math.ceil(used / 0.6) + 1, 5)  # Enough to stay 60% busy, and one to spare.
    simulation.set({"app.service.cpus": f"1-{kept}", "app.batch.cpus": f"{kept + 1}-6"})
    history.append((simulation.time_s, used, 6 - kept))

for name, result in {"fixed": nicsim.run(host), "lending": simulation.result()}.items():
    batch_cores = result["cpu_by_cost_pct.work"] * 7 / 100 - result["delivered_pps"] * 15e-6
    print(f"{name}: batch job {batch_cores:.1f} cores, p99 {result['latency_us.p99']:.0f} us")
