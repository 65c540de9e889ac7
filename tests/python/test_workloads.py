"""A profile is a machine: apps and clients stay with the scenarios that they were fitted for."""

import pickle
import tomllib
from pathlib import Path

import pytest

import nicsim
from nicsim.files import catalog

ECHO = """\
duration = "10ms"
warmup = "1ms"
app.kind = "echo"
traffic.pattern = "closed_loop"
"""
PROFILE = """\
base = "ideal"
costs.irq = "1us"

[workloads.web]
app.work = "20us"
link.delay = "5us"

[workloads.pair]
app.first.work = "1ms"
"""


def round_trip_us(scenario):
    return round(nicsim.run(scenario)["latency_us.min"])


@pytest.fixture
def files(workdir):
    Path("p.toml").write_text(PROFILE)
    for name in ("web", "other"):
        Path(f"{name}.toml").write_text(ECHO)


def test_a_workloads_values_reach_only_its_own_scenario(files):
    web, other = (nicsim.Scenario.load(name, "p.toml") for name in ("web.toml", "other.toml"))
    assert (round_trip_us(web), round_trip_us(other)) == (31, 1)
    assert round_trip_us(other.with_({"workload": "WEB"})) == 31
    assert round_trip_us(web.with_({"workload": ""})) == 1
    assert round_trip_us(pickle.loads(pickle.dumps(web))) == 31


def test_the_scenario_and_later_layers_of_the_profile_override_a_workload(files):
    web = nicsim.Scenario.load("web.toml", "p.toml")
    assert round_trip_us(web.with_({"app.work": "2us"})) == 13
    edited = web.with_profile_values({"workloads.web.app.work": "9us"})
    assert round_trip_us(edited) == 20
    assert round_trip_us(edited.with_profile_values({"app.work": "2us"})) == 13
    Path("child.toml").write_text('base = "p.toml"\napp.work = "2us"')
    child = web.with_profile("child.toml")
    assert round_trip_us(child) == 13
    assert "workloads.web.app.work" not in [each.key for each in child.profile_settings()]


def test_an_earlier_profiles_app_still_applies_to_every_scenario(files):
    Path("old.toml").write_text('base = ""\n[app]\nwork = {value = "7us", origin = "fitted"}')
    assert round_trip_us(nicsim.Scenario.load("other.toml", "old.toml")) == 7


@pytest.mark.parametrize(
    ("scenario", "profile", "message"),
    [
        ('[workloads.a]\napp.work = "1us"', "", "belongs in a profile"),
        ("", 'workload = "a"', "belongs in a scenario"),
        ("", '[workloads.a]\nvariant = "b"', "a workload cannot choose the variant"),
        ("", '[workloads.a]\napp.wrok = "1us"', "workloads.a.app.work"),
        ('workload = "a.b"', "", "not a valid name"),
    ],
)
def test_misplaced_workloads_are_refused(workdir, scenario, profile, message):
    Path("s.toml").write_text(scenario)
    Path("p.toml").write_text(profile)
    with pytest.raises(nicsim.InputError, match=message):
        nicsim.Scenario.load("s.toml", "p.toml").check()


@pytest.mark.parametrize("name", catalog.profiles())
def test_no_bundled_profile_brings_an_app_or_a_client(name):
    scenario = nicsim.Scenario.parse("").with_profile(name)
    keys = [each.key for each in scenario.profile_settings()]
    assert not [key for key in keys if key.startswith(("app.", "peer.", "traffic.", "path."))]
    assert scenario.quantity("link.delay").number <= 0.5e-6


def test_the_testbeds_of_one_server_share_its_machine():
    def machine(name):
        settings = nicsim.Scenario.load(name).profile_settings()
        return {each.key: each.value for each in settings if not each.key.startswith("workloads.")}

    assert machine("netpipe-ixgbe") == machine("memcached-ixgbe") == machine("nodejs-ixgbe")
    assert nicsim.Scenario.load("netpipe-ixgbe").value("nic.lro") is False


def measure(name, truth, rows):
    scenario = nicsim.Scenario.load(f"{name}.toml", "p.toml").with_(truth)
    table = nicsim.sweep(scenario, rows)[[*rows, "latency_us.mean", "cpus.0.hardirq_pct"]]
    table.to_csv(f"{name}.csv", index=False)


def test_one_fit_finds_a_machine_and_each_scenarios_own_app(cli, files):
    fit = '[fit]\n"costs.irq" = {}\n"app.work" = { prior = "10us" }\n'
    for name, work in (("one", "4us"), ("two", "30us")):
        Path(f"{name}.toml").write_text(ECHO + fit)
        measure(name, {"costs.irq": "3us", "app.work": work}, {"traffic.payload": [64, 1000]})
    words = ["one.toml", "one.csv", "two.toml", "two.csv", "--profile", "p.toml", "-o", "m.toml"]
    done = cli("calibrate", *words)
    assert done.returncode == 0, done.stderr

    def seconds(name, key):
        return nicsim.Scenario.load(f"{name}.toml", "m.toml").quantity(key).terms[0].seconds

    assert seconds("other", "costs.irq") == pytest.approx(3e-6, rel=0.02)
    assert [seconds(name, "app.work") for name in ("one", "two", "other", "web")] == pytest.approx(
        [4e-6, 30e-6, 0, 20e-6], rel=0.03
    )
    assert tomllib.loads(Path("m.toml").read_text())["calibration"]["workloads"] == ["one", "two"]

    other = cli("run", "other.toml", "--profile", "m.toml")
    assert 'Set workload = "one"' in other.stderr
    assert "Profile m.toml: fitted to other workloads" in other.stdout
    assert not cli("run", "other.toml", "--profile", "m.toml", "--set", "workload=").stderr
    assert (
        "Profile m.toml: fitted to 4 rows" in cli("run", "two.toml", "--profile", "m.toml").stdout
    )


def test_a_joint_fit_refuses_a_scenario_without_rows_and_namesakes(cli, files):
    measure("web", {}, {"traffic.payload": [64]})
    done = cli("calibrate", "web.toml", "web.csv", "other.toml", "-o", "m.toml")
    assert (done.returncode, "other.toml: no table follows" in done.stderr) == (2, True)
    Path("again").mkdir()
    Path("again/web.toml").write_text(ECHO)
    done = cli("calibrate", "web.toml", "web.csv", "again/web.toml", "web.csv", "-o", "m.toml")
    assert (done.returncode, "would share one app" in done.stderr) == (2, True)
