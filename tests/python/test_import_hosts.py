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


def test_a_delay_alone_gets_a_note_where_the_driver_is_adaptive_by_default():
    assert noted(load("rx-usecs: 50\n", driver="ice"), "adaptive by default")
    assert load("rx-usecs: 50\n", driver="bnxt").notes == []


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


@pytest.mark.parametrize(
    "mark",
    ["> > ", "JD> ", "# ", "| ", "    ", "node1: ", "saved.txt:", "Jan  5 10:00:01 box sh[7]: "],
)
@pytest.mark.parametrize("sample", ["ethtool_g-ixgbe", "ethtool_c-mlx5", "ethtool_x-ixgbe"])
def test_a_mark_before_each_line_changes_nothing(mark, sample):
    marked = load("".join(f"{mark}{line}\n" for line in text(sample).splitlines()))
    assert marked.settings == load(text(sample)).settings != {}


def test_a_setting_that_is_commented_out_is_not_taken():
    saved = "net.core.rmem_max=16777216\n# net.core.netdev_budget = 100\n"
    assert load(saved).settings == {"kernel.rmem_max": 16777216}


@pytest.mark.parametrize(
    "names",
    [
        ("ens5-Tx-Rx-0", "ens5-Tx-Rx-1"),
        ("eth0-q0-rx", "eth0-q1-rx"),
        ("em1-rx-1", "em1-rx-2"),
        ("iavf-ens3-TxRx-0", "iavf-ens3-TxRx-1"),
        ("virtio1-input.0", "virtio1-input.1"),
        ("eth2-0", "eth2-1"),
    ],
    ids=lambda names: names[0],
)
def test_interrupts_of_drivers_that_the_model_lacks(names):
    imported = load(" 41: 0 900 PCI-MSI 1-edge {}\n 42: 900 0 PCI-MSI 2-edge {}\n".format(*names))
    assert imported.settings == {"cpu.cores": 2, "nic.queues": 2, "nic.irq_cpus": [1, 0]}


QUEUE = "/sys/class/net/eth0/queues/rx-{}/rps_cpus".format


@pytest.mark.parametrize(
    ("saved", "expected"),
    [
        (
            f"root@a:~# cat {QUEUE(0)}\n00000000,00000003\nroot@a:~# cat {QUEUE(1)}\n0c\n",
            {"kernel.rps_cpus": [0, 1, 2, 3]},
        ),
        (f"==> {QUEUE(0)} <==\n1\n\n==> {QUEUE(1)} <==\n4\n", {"kernel.rps_cpus": [0, 2]}),
        (f"$ sudo cat {QUEUE('*')}\n00\n00\n", {"kernel.rps_cpus": []}),
        (
            "/sys/class/net/eth0/queues/rx-0/rps_flow_cnt:0\nnet.core.rps_sock_flow_entries = 64",
            {"kernel.rfs": False},
        ),
        ("a:/proc/sys/net/core# grep . *\nnetdev_budget:600\n", {"kernel.netdev_budget": 600}),
        ("$ grep . mtu speed\nmtu:9000\nspeed:25000\n", {"nic.mtu": 9000, "link.speed": 25000}),
        ("2: eth0: <BROADCAST,UP> mtu 9000 qdisc mq qlen 500\n", {"nic.txqueuelen": 500}),
        ("eth0: flags=4163<UP,RUNNING>  mtu 9001\n", {"nic.mtu": 9001}),
        ("$ grep -c processor /proc/cpuinfo\n12\n", {"cpu.cores": 12}),
        ("$ ethtool -g eth0 | grep RX:\nRX: 4096\nRX: 256\n", {"nic.rx_ring": 256}),
        ("ethtool -g eth1\n# RX: 1024 (current) / 8192 (max)\n", {"nic.rx_ring": 1024}),
        ("$ ethtool -l eth0 | grep Comb\nCombined: 63\nCombined: 8\n", {"nic.queues": 8}),
        (
            " 41: 900 700 PCI-MSI 1-edge eth0-TxRx-0\n$ cat /proc/irq/41/smp_affinity\n2\n",
            {"nic.irq_cpus": [1]},
        ),
        (
            '[{"kind":"tbf","handle":"1:","options":{"rate":"125000","burst":3000.0,"lat":"900"}}]',
            {"qdisc.rate": 1_000_000, "qdisc.burst": 3000},
        ),
    ],
)
def test_excerpts_and_dumps(saved, expected):
    found = load(saved).settings
    assert {key: found[key] for key in expected} == expected


def nearness(host, cpu):
    """0 for the sibling of CPU 0, which has the interrupt; 1 on its node; 2 on another."""
    costs = {"profile": "ideal", "costs.remote_core": "1us", "costs.remote_node": "10us"}
    one = {"warmup": 0, "duration": "1ms", "traffic.count": 1, "nic.irq_cpus": [0]}
    time = nicsim.run(host.with_(costs | one | {"app.cpus": [cpu]}))["latency_us.mean"]
    return (time > 1) + (time > 10)


@pytest.mark.parametrize(
    ("saved", "expected"),
    [
        (text("pasted/numa-interleaved"), [2, 1, 2]),
        ("available: 2 nodes (0-1)\nnode 0 cpus: 0 1 2\nnode 1 cpus: 3 4\n", [1, 1, 2, 2]),
        (
            "CPU(s): 8\nThread(s) pro Kern: 2\n"
            "NUMA-Knoten0 CPU(s): 0,2,4,6\nNUMA-Knoten1 CPU(s): 1,3,5,7\n",
            [2, 1, 2, 0, 2, 1, 2],
        ),
        (
            "CPU NODE SOCKET CORE\n"
            + "".join(f"{n} {n // 4} {n // 4} {n // 2}\n" for n in range(8)),
            [0, 1, 1, 2, 2, 2, 2],
        ),
    ],
    ids=["interleaved", "uneven", "translated, with SMT", "neighbouring threads"],
)
def test_cpus_keep_their_numbers_cores_and_nodes(saved, expected):
    host = load(saved).scenario
    assert [nearness(host, cpu) for cpu in range(1, host.value("cpu.cores"))] == expected


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"cpu.numa_map": [0, 1]}, "below cpu.numa_nodes"),
        ({"cpu.cores": 8, "cpu.smt": True, "cpu.smt_stride": 3}, "must divide the 4 cores"),
    ],
)
def test_an_arrangement_that_cannot_be_is_refused(sink, settings, reason):
    with pytest.raises(nicsim.InputError, match=reason):
        sink.with_(settings).check()
