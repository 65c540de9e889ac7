"""Importing a host's settings from what operators paste: drivers, interrupts, CPUs and sysfs."""

import shutil
from pathlib import Path

import pytest
from saved_output import load, text
from test_driver_files import BURST, MADE_UP

import nicsim
from nicsim.core.drivers import bundled_drivers

pytestmark = pytest.mark.usefixtures("workdir")
CARDS = [driver for driver in bundled_drivers() if driver["interrupts.names"]]


def noted(imported, words):
    return any(words in note for note in imported.notes)


def test_interrupts_without_their_heading():
    imported = load(text("pasted/interrupts-grepped"))
    assert imported.settings == {"cpu.cores": 4, "nic.queues": 2, "nic.irq_cpus": [0, 0]}
    assert imported.notes == []


def test_interrupts_of_unknown_names_get_a_note():
    imported = load(text("pasted/interrupts-grepped").replace("eth0-TxRx-", "wibble.q"))
    assert imported.settings == {"cpu.cores": 4}
    assert noted(imported, "wibble.q0, wibble.q1, cannot be told")


@pytest.mark.parametrize(
    ("driver", "usecs", "adaptive"),
    [
        ("igb", 3, True),
        ("igb", 1, True),
        ("igb", 50, False),
        ("e1000e", 3, True),
        ("ixgbe", 3, False),
    ],
)
def test_a_delay_that_selects_a_mode_is_adaptive(driver, usecs, adaptive):
    saved = text("pasted/igb").replace("igb", driver).replace("usecs: 3", f"usecs: {usecs}")
    assert load(saved).scenario.value("nic.adaptive_rx") is adaptive


def test_rps_and_rfs():
    found = load(text("pasted/rps")).settings
    assert (found["kernel.rps_cpus"], found["kernel.rfs"]) == (list(range(8)), True)
    assert found["cpu.cores"] == 8


def test_a_quoted_ring():
    assert load(text("pasted/quoted")).settings == {"nic.rx_ring": 512, "nic.tx_ring": 512}


@pytest.mark.parametrize("driver", CARDS, ids=lambda driver: driver.name)
def test_each_bundled_driver_is_known_by_its_names(driver):
    for name in driver["interrupts.names"]:
        irq = name.format(interface="lan", queue=0, pci="0000:01:00.0")
        imported = load(
            f"$ ethtool -i lan\ndriver: {driver['ethtool.drivers'][0]}\nbus-info: 0000:01:00.0\n",
            f"CPU0 CPU1\n 41: 0 900 PCI-MSI 524288-edge {irq}\n",
        )
        expected = {"nic.driver": driver.name, "nic.queues": 1, "nic.irq_cpus": [1], "cpu.cores": 2}
        assert (imported.settings, imported.notes) == (expected, [])


def test_a_made_up_driver_is_imported_from_its_file_alone(cli):
    Path("out").mkdir()
    Path("out/acme.toml").write_text(MADE_UP + "\n[usecs]\nmodes = [7]\n")
    Path("host.txt").write_text(
        "$ ethtool -i lan0\ndriver: acme_eth\n$ ethtool -c lan0\nrx-usecs: 7\n"
        "$ grep acme /proc/interrupts\n"
        " 41: 0 0 900 PCI-MSI 1-edge acme.0/lan0\n 42: 0 900 0 PCI-MSI 2-edge acme.1/lan0\n"
    )
    without = nicsim.import_files("host.txt")
    assert "nic.queues" not in without.settings and noted(without, "no rules for the driver acme")
    done = cli("import", "host.txt", "--driver", "out/acme.toml", "-o", "out/host.toml")
    assert done.returncode == 0 and "note" not in done.stderr
    shutil.move("out", "moved")
    host = nicsim.Scenario.load("moved/host.toml")
    assert (host.value("nic.irq_cpus"), host.value("nic.adaptive_rx")) == ([2, 1], True)
    burst = BURST | {"profile": "ideal", "nic.adaptive_rx": False, "nic.rx_usecs": 1000}
    assert nicsim.run(host.with_(burst))["packets.delivered"] == 95


def test_an_unknown_file_does_not_end_an_import_of_several():
    imported = load("hello", b"\x7fELF\0\0\xff", "", text("pasted/quoted"))
    assert imported.settings["nic.rx_ring"] == 512
    assert [note[:5] for note in imported.notes if "skipped" in note] == ["0.txt", "1.txt", "2.txt"]
