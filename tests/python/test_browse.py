"""`list`, `explain` and shell completion."""

from pathlib import Path

import pytest

import nicsim
from nicsim.files import catalog


def test_every_listed_name_loads_and_is_explained(cli):
    for name in catalog.scenarios():
        assert nicsim.Scenario.load(name).source == name
    for name in [*catalog.scenarios()][::6] + [*catalog.profiles()][:3]:
        assert name in cli("explain", name).stdout.splitlines()[0]


def test_list_shows_one_kind(cli):
    profiles, keys = cli("list", "profiles").stdout, cli("list", "parameters").stdout
    assert "generic" in profiles and "Scenarios" not in profiles
    assert len(keys.splitlines()) == 1 + len(nicsim.parameters())


@pytest.mark.parametrize(
    ("topic", "words"),
    [
        ("net.core.rmem_max", ["kernel.rmem_max"]),
        ("smp_affinity_list", ["nic.irq_cpus"]),
        ("peer.nic.rx_ring", ["ethtool -G rx"]),
        ("generic", ["costs.irq", "assumed"]),
        ("mine.toml", ["Why?", "nic.a.rx_ring  64", "fast  app.wait=spin", "seed  1, 2"]),
        ("profile.toml", ["My machine", "2GHz"]),
    ],
)
def test_explain(cli, topic, words):
    Path("mine.toml").write_text(
        '# Why?\nsweep.seed = [1, 2]\nvariants.fast.app.wait = "spin"\n'
        '[[nic]]\nname = "a"\nrx_ring = 64\n'
    )
    Path("profile.toml").write_text('description = "My machine"\ncpu.clock = "2GHz"\n')
    printed = cli("explain", topic).stdout
    assert [word for word in words if word not in printed] == []


@pytest.mark.parametrize(("topic", "message"), [("generik", "'generic'"), ("no.toml", "no such")])
def test_explain_refuses_what_it_does_not_know(cli, topic, message):
    done = cli("explain", topic)
    assert (done.returncode, message in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("capa", ["capacity"]),
        ("run busypoll-i", ["busypoll-ixgbe"]),
        ("run sink.toml --profile ide", ["ideal"]),
        ("run sink.toml --set nic.rx_us", ["nic.rx_usecs="]),
        ("run sink.toml --set app.wait=", ["app.wait=block", "app.wait=epoll", "app.wait=spin"]),
        ("tune sink.toml --goal p9", ["p90", "p99", "p99.9"]),
    ],
)
def test_completion(cli, monkeypatch, typed, offered):
    monkeypatch.setenv("_NICSIM_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", f"nicsim {typed}")
    monkeypatch.setenv("COMP_CWORD", str(len(typed.split())))
    assert cli().stdout.split() == offered
