"""Drivers' data files: the bundled ones, and those that users write."""

import pickle
import re
import tomllib

import pytest

import nicsim
from nicsim.core.drivers import bundled_drivers, driver_named, driver_of
from nicsim.running.identity import identity

MADE_UP = """\
description = "A card that nobody makes."

[defaults]
rx_ring = { value = 96, from = "acme_probe" }
rx_usecs = "1ms"

[ethtool]
drivers = ["acme_eth"]
coalesce = ["rx-usecs"]

[rings]
rx_max = 256

[interrupts]
names = ["acme.{queue}/{interface}"]

[counters]
ring_full = "rx_no_room"

[before."5.10"]
rings.rx_max = 128
"""
BURST = {
    "warmup": 0,
    "duration": "2ms",
    "traffic.rate": "line",
    "traffic.count": 200,
    "traffic.action": "filter_drop",
}


@pytest.fixture
def acme(tmp_path):
    path = tmp_path / "acme.toml"
    path.write_text(MADE_UP)
    return path


def on(driver, settings=None):
    chosen = {"profile": "ideal", "nic.driver": str(driver)}
    return nicsim.Scenario.parse("").with_(chosen | (settings or {}))


@pytest.mark.parametrize("name", [driver.name for driver in bundled_drivers()])
def test_each_bundled_fact_says_where_it_is_from(name):
    tables = tomllib.loads(nicsim.bundled_text(f"model/drivers/{name}.toml"))
    older = [table for kernels in tables.pop("before", {}).values() for table in kernels.values()]
    for table in [each for each in tables.values() if isinstance(each, dict)] + older:
        for key, fact in table.items():
            assert re.match(r"assumed: \w|\w*_\w+", fact["from"]), key


def test_facts_come_in_linuxs_units_with_generics_where_the_file_is_silent():
    ixgbe = driver_named("IXGBE")
    assert (ixgbe.name, ixgbe.setting) == ("ixgbe", "ixgbe")
    assert (ixgbe["usecs.max"], ixgbe["usecs.modes"], ixgbe["card.speed"]) == (1022, [1], 10000)
    assert ixgbe["features.lro"] is True
    assert ixgbe.defaults["udp_hash"] == "sd"
    found = driver_named("mlx5").interrupt_patterns()[0].fullmatch("mlx5_comp12@pci:0000:3b:00.0")
    assert found.groupdict() == {"queue": "12", "pci": "0000:3b:00.0"}


def test_a_file_gives_its_defaults_and_limits(acme):
    assert nicsim.run(on(acme, BURST))["packets.delivered"] == 95
    assert nicsim.run(on(acme, BURST | {"nic.rx_ring": 128}))["packets.delivered"] == 127
    with pytest.raises(nicsim.InputError, match="acme allows 2 to 256"):
        on(acme, {"nic.rx_ring": 512}).check()
    with pytest.raises(nicsim.InputError, match="acme has no frame limit"):
        on(acme, {"nic.rx_frames": 8}).check()


def test_a_fact_may_hold_only_for_older_kernels(acme):
    assert driver_of(on(acme, {"kernel.version": "5.10"}))["rings.rx_max"] == 256
    assert driver_of(on(acme, {"kernel.version": "5.4"}))["rings.rx_max"] == 128
    with pytest.raises(nicsim.InputError, match="acme allows 2 to 128"):
        on(acme, {"kernel.version": "5.4", "nic.rx_ring": 256}).check()


def test_a_path_starts_from_the_file_that_names_it(acme, tmp_path, monkeypatch):
    (tmp_path / "host.toml").write_text('[nic]\ndriver = "acme.toml"\n')
    (tmp_path / "study.toml").write_text('[sweep]\n"nic.driver" = ["ice", "acme.toml"]\n')
    monkeypatch.chdir("/")
    assert driver_of(nicsim.Scenario.load(tmp_path / "host.toml")).setting == str(acme)
    profiled = nicsim.Scenario.parse("").with_profile(tmp_path / "host.toml")
    assert {each.key: each.value for each in profiled.profile_settings()}["nic.driver"] == str(acme)
    swept = nicsim.Scenario.load(tmp_path / "study.toml").with_({"nic.driver": "acme.toml"})
    assert driver_of(swept).name == "acme"


def test_a_bundled_name_wins_over_a_file_of_that_name(tmp_path, monkeypatch):
    (tmp_path / "ice").write_text("not a driver")
    monkeypatch.chdir(tmp_path)
    assert driver_named("ice").setting == "ice"


def test_a_scenario_carries_its_drivers_file(acme):
    scenario = on(acme, BURST)
    before = identity(scenario)
    acme.write_text(MADE_UP.replace("96", "64"))
    assert identity(on(acme, BURST)) != before
    acme.unlink()
    assert identity(pickle.loads(pickle.dumps(scenario))) == before
    table = nicsim.sweep(scenario, {"seed": [1, 2]}, jobs=2)
    assert list(table["packets.delivered"]) == [95, 95]


@pytest.mark.parametrize(
    ("profile", "ring"),
    [
        ("rx_ring = 200", 200),
        ('rx_ring = { value = 200, origin = "measured" }', 200),
        ('rx_ring = { value = 200, origin = "assumed" }', 96),
        ('rx_ring = { value = 200, origin = "published" }\ndriver = "ice"', 96),
        ('rx_ring = { value = 200, origin = "published" }\ndriver = "acme.toml"', 200),
        ('rx_ring = 200\n[variants.v]\nnic.rx_ring = "100"', 200),
    ],
)
def test_defaults_replace_only_what_a_profile_presumed_of_another_driver(acme, profile, ring):
    path = acme.with_name("machine.toml")
    path.write_text(f"[nic]\n{profile}\n")
    assert on(acme, {"profile": str(path)}).value("nic.rx_ring") == ring


def test_a_profiles_settings_leave_out_what_its_driver_replaces(acme):
    scenario = nicsim.Scenario.parse("")
    assert "nic.rx_usecs" in {each.key for each in scenario.profile_settings()}
    scenario = scenario.with_profile_values({"nic.driver": str(acme)})
    assert "nic.rx_usecs" not in {each.key for each in scenario.profile_settings()}


def test_windows_and_other_spellings_read_the_same(acme):
    tidy = driver_named(acme).facts
    untidy = MADE_UP.replace("[rings]\nrx_max", "[Rings]\nRX-Max").replace("rx-usecs", "RX_usecs")
    acme.write_bytes(b"\xef\xbb\xbf" + untidy.replace("\n", "\r\n").encode())
    assert driver_named(acme).facts == tidy


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("[rings]\nrx_maks = 4", r"bad.toml:2: rings.rx_maks: .* Did you mean rings.rx_max\?"),
        ("[defaults]\nrxring = 4", r"Did you mean defaults.rx_ring\?"),
        ("[defaults]\ndriver = 'ice'", "defaults.driver: a driver file has no such key"),
        ("[usecs]\nmax = '5 parsecs'", "bad.toml:2: usecs.max: .* unit"),
        ("[ethtool]\ncoalesce = ['rx-usec']", r"Did you mean rx-usecs\?"),
        ("[ethtool]\ndrivers = [1]", "a list of names"),
        ("[rings]\nstep = { from = 'here' }", "needs a `value`"),
        ("[rings]\nstep = { value = 8, form = 'here' }", "rings.step.form: a fact has"),
        ("[rings]\nrx_min = 64\nrx_max = 32", "rings.rx_min: is above rings.rx_max"),
        ("[rings]\nrx_min = 64\nrx-min = 64", "already given on line 2"),
        ("[before.6.4]\nrings.step = 8", "a kernel version in quotes"),
        ("[before.'6.4']\ndefaults.rx_ring = 8", "a default holds for every kernel"),
        ("format = 2\n[future]\nkey = 1", "newer than this nicsim"),
        ("[rings\n", "bad.toml:1"),
        ("", "bad.toml: is empty"),
    ],
)
def test_a_bad_file_is_refused_with_its_line_and_the_cause(tmp_path, text, says):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(nicsim.InputError, match=says):
        driver_named(tmp_path / "bad.toml")


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(nicsim.InputError, match=r"no such file or bundled driver.*mean ixgbe"):
        on("ixbge")
