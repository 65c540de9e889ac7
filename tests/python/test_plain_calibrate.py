"""`calibrate` with no options, its physical ranges, and `generic` as a population."""

import json
import re
from pathlib import Path

import hidden_machines
import numpy as np
import pytest

import nicsim
from nicsim.files import catalog
from nicsim_calibration.fit import quantities
from nicsim_calibration.fit.groups import RATED_HZ, groups, physical_range
from nicsim_calibration.fit.targets import parse
from nicsim_calibration.fit.workloads import split_scope
from testbeds import population
from testbeds.testbed import read_testbeds

CHECKOUT = Path(__file__).resolve().parents[2]
EMPTY = nicsim.Scenario.parse("")
NETPERF = """\
MIGRATED TCP REQUEST/RESPONSE TEST from 0.0.0.0 (0.0.0.0) port 0 AF_INET to 192.0.2.2 () port 0
Local /Remote
Socket Size   Request  Resp.   Elapsed  Trans.
Send   Recv   Size     Size    Time     Rate
bytes  Bytes  bytes    bytes   secs.    per sec

16384  87380  1        1       10.00    {rate}
16384  87380
"""


def imported(cli, rate):
    Path("netperf.txt").write_text(NETPERF.format(rate=f"{rate:.2f}"))
    assert cli("import", "netperf.txt", "-o", "h.toml").returncode == 0
    return "h.toml", "h.measured.csv", "-o", "p.toml", "--no-suggestion"


@pytest.mark.parametrize("rate", [12_000, 4000])
@pytest.mark.slow
def test_a_slow_round_trip_is_put_down_to_the_path(cli, rate):
    report = json.loads(cli("calibrate", *imported(cli, rate), "--json").stdout)
    assert report["misfit"] == ""
    result = nicsim.run(nicsim.Scenario.load("h.toml", "p.toml"))
    assert result["transactions_per_s"] == pytest.approx(rate, rel=0.03)
    assert result["stages_us.work"] < result["stages_us.wire"] / 3
    costs = [each["factor"] for each in report["parameters"] if each["name"].startswith("costs.")]
    assert costs == pytest.approx([1] * len(costs), abs=0.1)


@pytest.mark.slow
def test_a_fit_that_misses_says_so_first_and_names_what_to_free(cli):
    done = cli("calibrate", *imported(cli, 12_000), "--fit", "costs.udp_rx", "--fit", "costs.recv")
    text = " ".join(done.stdout.split())
    assert text.startswith("Do not trust this profile yet This fit misses its own rows")
    assert "Freeing link.delay" in text
    assert "Outliers" not in text
    assert "warning: This fit misses" in done.stderr
    assert "its fit missed its own rows" in cli("run", "h.toml", "--profile", "p.toml").stdout


@pytest.mark.slow
def test_what_the_scenario_states_is_left_alone_and_named_on_a_miss(cli):
    stated = ["--set", "link.delay=1us", "--set", "app.work=0us", "--set", "cpu.max_cstate=C0"]
    done = cli("calibrate", *imported(cli, 500), *stated, "--evaluations", "60", "--json")
    report = json.loads(done.stdout)
    assert not {"link.delay", "app.work"} & {each["name"] for each in report["parameters"]}
    assert "The scenario sets link.delay and app.work" in report["misfit"]


def test_a_new_workload_leaves_a_measured_machine_as_it_is(cli):
    done = cli("calibrate", *imported(cli, 12_000), "--profile", "xeon-e5-2690", "--json")
    assert {each["name"] for each in json.loads(done.stdout)["parameters"]} <= {
        *("link.delay", "app.work", "costs.cache_miss")
    }


# Two of the 27 in 30 that scripts/hidden_machines.py finds within 5%.
@pytest.mark.parametrize("seed", [4, 5])
@pytest.mark.slow
def test_it_predicts_other_rows_of_a_hidden_machine(seed):
    assert hidden_machines.check(seed, None)["median"] < 5


def rated(key, value):
    return quantities.size(parse(EMPTY, key, value), quantities.Part.WHOLE, RATED_HZ)


def test_every_cost_has_a_range_with_a_source():
    costs = [each.key for each in nicsim.parameters() if each.key.startswith("costs.")]
    assert [key for key in costs if not physical_range(key)] == []
    assert all(group.source for group in groups())


@pytest.mark.parametrize("name", catalog.profiles())
def test_no_bundled_fit_leaves_its_range(name):
    scenario = EMPTY.with_profile(name)
    for key, values in scenario.calibrated.ensemble.items() if scenario.calibrated else ():
        plain = split_scope(key)[1]
        if not (ends := physical_range(plain)):
            continue
        scales = scenario.calibrated.ensemble.get("costs.scale", [1] * len(values))
        is_cost = parse(EMPTY, plain, values[0]).kind == "cost"
        sizes = [
            rated(plain, v) * (s if is_cost else 1) for v, s in zip(values, scales, strict=True)
        ]
        assert 0.999 * rated(plain, ends[0]) <= min(sizes), key
        assert max(sizes) <= 1.001 * rated(plain, ends[1]), key


def test_a_fit_stops_at_the_physical_limit_unless_told_otherwise(sink):
    start = sink.with_profile("ideal").with_profile_values({"costs.irq": "8us"})
    rows = [{"latency_us.mean": 20 + i / 10, "seed": i} for i in range(4)]
    start = start.with_({"traffic.rate": "10kpps"})
    (held,) = nicsim.calibrate(start, rows, fit="costs.irq").parameters
    assert (held.value, held.at_limit) == ("15us", True)
    (free,) = nicsim.calibrate(start, rows, fit={"costs.irq": {"max": "1ms"}}).parameters
    assert rated("costs.irq", free.value) == pytest.approx(20.15e-6, rel=0.02)

    scaled = nicsim.calibrate(start, rows, fit=["costs.irq", "costs.scale"]).scenario
    assert nicsim.run(scaled)["latency_us.mean"] <= 15.01


def test_generic_is_what_the_fitted_machines_give():
    testbeds = CHECKOUT / "calibration/testbeds"
    teachers = [each for each in read_testbeds(CHECKOUT).values() if each.teaches_generic]
    machines = sorted({each.home / "profile.toml" for each in teachers})
    learned = population.learn(testbeds / "assumed.toml", machines)
    calibrated = EMPTY.calibrated
    errors = calibrated.errors["delivered_pps"].residual_pct, calibrated.unseen_pct
    text = population.generic_text(testbeds / "assumed.toml", learned, len(machines), *errors)
    assert text == (CHECKOUT / "calibration/profiles/generic.toml").read_text(), (
        "run scripts/learn_generic.py"
    )


def test_a_machine_moves_the_centre_as_far_as_its_rows_determined_it(workdir):
    Path("assumed.toml").write_text('base = ""\ncosts.copy = "0.1ns"\ncosts.tap = "100ns"')
    ensemble = '"costs.copy" = ["0.225ns", "0.225ns"]\n"costs.tap" = ["100ns", "250ns"]'
    Path("m.toml").write_text(f"[calibration.ensemble]\n{ensemble}")
    learned = population.learn(Path("assumed.toml"), [Path("m.toml")])
    Path("g.toml").write_text(population.generic_text(Path("assumed.toml"), learned, 1, 5, 5))
    generic = EMPTY.with_profile("g.toml")
    assert (generic.value("costs.copy"), generic.value("costs.tap")) == ("0.15ns", "100ns")
    assert learned["udp"].spread == pytest.approx(np.log(1.5)), "as assumed, with no evidence"


@pytest.mark.parametrize("command", ["run", "capacity"])
def test_a_run_on_generic_says_how_far_to_trust_it(cli, command):
    last = cli(command, "sink.toml").stdout.splitlines()[-1]
    assert re.fullmatch(r"Profile generic: .* 9 figures in 10 are within \d+% until .*", last)


def test_generic_gives_an_interval_and_a_cards_ceiling(sink):
    result = nicsim.run(sink, interval=True)
    low, high = result["interval.latency_us.mean"].values()
    assert low < 0.9 * result["latency_us.mean"] < 1.1 * result["latency_us.mean"] < high
    flood = {"link.speed": "400Gbit/s", "traffic.rate": "line", "traffic.action": "xdp_drop"}
    wide = {"cpu.cores": 32, "nic.queues": 32, "traffic.flows": 32, "nic.steering": "flow"}
    assert nicsim.run(sink.with_(flood | wide))["delivered_pps"] == pytest.approx(222e6, rel=0.02)
