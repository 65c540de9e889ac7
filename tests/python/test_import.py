"""Importing saved output: the samples, and the forms in which people save them."""

import json
import tomllib
from pathlib import Path

import pytest
from saved_output import SAMPLES, assert_holds, load, path, text

import nicsim
import nicsim.tables
from nicsim.importing.transcript import read_file

EXPECTED = json.loads((SAMPLES / "expected.json").read_text())
GOOD = [name for name, entry in EXPECTED.items() if "error" not in entry["values"]]
SHORT = {"duration": "300us", "warmup": "0us"}
DRIVER = "$ ethtool -i {}\ndriver: {}\nversion: 1\nbus-info: {}\n"


pytestmark = pytest.mark.usefixtures("workdir")


@pytest.mark.parametrize("name", GOOD)
def test_a_sample_gives_its_values_and_a_scenario_that_runs(name, workdir):
    imported = nicsim.import_files(SAMPLES / name)
    (reading,) = imported.readings
    apart = ("given_driver", "must_not_copy")
    assert_holds(
        reading.values, {k: v for k, v in EXPECTED[name]["values"].items() if k not in apart}
    )
    assert not [note for note in imported.notes if "left out" in note or "skipped" in note]
    imported.save("s.toml", "t.csv" if imported.runs else None)
    scenario = nicsim.Scenario.load("s.toml")
    assert {key: scenario.value(key) for key in imported.settings} == imported.settings
    assert nicsim.run(scenario.with_(SHORT))["packets.offered"] > 0
    if imported.runs:
        assert nicsim.tables.read_table("t.csv", scenario).rows[0].measured == imported.measured


@pytest.mark.parametrize(
    ("prefix", "reason"),
    [
        ("ethtool_c_json-any", "no JSON form"),
        ("ethtool_g-any", "not supported"),
        ("netperf_omni_noheader", "cannot be known without the command line"),
        ("iperf3_error", "unable to connect to server: Connection refused"),
    ],
)
def test_a_saved_error_is_refused_and_nothing_is_written(cli, prefix, reason):
    Path("old.toml").write_text("old")
    done = cli("import", str(path("sysctl")), str(path(prefix)), "-o", "old.toml")
    assert (done.returncode, done.stdout, Path("old.toml").read_text()) == (2, "", "old")
    assert reason in done.stderr and path(prefix).name in done.stderr


@pytest.mark.parametrize(
    "saved",
    [
        lambda t: t.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda t: t.replace("\n", "\r\n").encode("utf-16"),
        lambda t: (
            "```\n" + "".join(f"    {line.expandtabs()} \n\n" for line in t.splitlines()) + "```"
        ),
        lambda t: f"\x1b[1;32mme@box\x1b[0m:~$ ./collect\n{t}\n[root@box ~]# \n",
    ],
    ids=["windows", "utf-16", "pasted", "terminal"],
)
@pytest.mark.slow
def test_how_a_file_was_saved_changes_nothing(saved):
    for name in GOOD:
        assert load(saved(text(name))).to_dict() == nicsim.import_files(SAMPLES / name).to_dict()


@pytest.mark.slow
def test_any_two_outputs_in_one_file_are_told_apart(workdir):
    tools = {read_file(str(SAMPLES / name)).readings[0].tool: name for name in GOOD}
    for first, one in tools.items():
        others = {tool: name for tool, name in tools.items() if tool != first}
        for second, other in others.items():
            Path("both.txt").write_text(f"{text(one)}\n{text(other)}")
            found = read_file("both.txt")
            assert ([each.tool for each in found.readings], found.notes) == ([first, second], [])


@pytest.mark.parametrize("name", GOOD)
@pytest.mark.slow
def test_a_file_cut_short_is_refused_or_read_in_part(name):
    lines = text(name).splitlines()
    for kept in range(0, len(lines), 1 + len(lines) // 8):
        try:
            assert load("\n".join(lines[:kept])).readings
        except nicsim.InputError as error:
            assert str(error).startswith("0.txt")


def test_json_has_flat_keys_and_leaves_out_what_is_unknown(cli):
    files = [str(path(p)) for p in ("ethtool_c-i40e", "interrupts-i40e", "netperf_udp_stream")]
    assert json.loads(cli("import", *files, "--json").stdout) == {
        "scenario": {
            "nic.adaptive_rx": True,
            "nic.adaptive_tx": True,
            "nic.rx_usecs": 50,
            "nic.tx_usecs": 50,
            "cpu.cores": 4,
            "nic.driver": "i40e",
            "nic.queues": 2,
            "app.kind": "sink",
            "app.socket": "udp",
            "traffic.pattern": "constant",
            "traffic.payload": 64,
            "traffic.rate": 900000,
        },
        "measured": {"offered_pps": 900000, "delivered_pps": 630000, "loss_pct": 30},
    }


def test_no_host_name_or_secret_is_carried_over(cli):
    Path("host-a.txt").write_text(
        f"root@host-a:~# sysctl -a\n{text('sysctl')}$ cat token\nhunter2\n{text('iperf3_udp')}"
    )
    done = cli("import", "host-a.txt", "--json", "-o", "s.toml")
    written = done.stdout + Path("s.toml").read_text() + Path("s.measured.csv").read_text()
    assert "26214400" in written and "hunter2" not in done.stderr
    for private in ("host-a", "00000000-", "hunter2", "198.51", "aaaaaaaa"):
        assert private not in written


def test_the_driver_explains_ixgbes_adaptive_mode():
    assert load(text("ethtool_c-ixgbe")).settings["nic.adaptive_rx"] is False
    both = load(text("ethtool_c-ixgbe"), DRIVER.format("eth2", "ixgbe", ""))
    assert (both.settings["nic.driver"], both.settings["nic.adaptive_rx"]) == ("ixgbe", True)


def test_the_bus_address_picks_a_ports_interrupts():
    assert "nic.irq_cpus" not in load(text("interrupts-mlx5")).settings
    port = load(text("interrupts-mlx5"), DRIVER.format("eth1", "mlx5_core", "0000:41:00.1"))
    assert port.settings == {
        "cpu.cores": 2,
        "nic.driver": "mlx5",
        "nic.queues": 1,
        "nic.irq_cpus": [1],
    }


def test_another_interfaces_interrupts_are_not_taken():
    assert "nic.irq_cpus" not in load(text("interrupts-ena"), text("ethtool_g-ixgbe")).settings


def test_two_interfaces_become_named_nics_unless_one_is_chosen():
    texts = text("ethtool_g-ixgbe"), text("ethtool_g-ice")
    scenario = load(*texts).scenario
    assert [scenario.value(f"nic.{name}.rx_ring") for name in ("eth2", "ens785f0")] == [512, 2048]
    assert load(*texts, interface="eth2").settings == {"nic.rx_ring": 512, "nic.tx_ring": 1024}
    with pytest.raises(nicsim.InputError, match="no interface eth9, only eth2, ens785f0"):
        load(*texts, interface="eth9")


def test_tc_beats_the_default_qdisc():
    assert load(text("tc_qdisc-tbf"), text("sysctl")).settings["qdisc.kind"] == "tbf"
    chosen = load(text("tc_qdisc-fq_codel"), interface="eth1")
    assert chosen.settings == {"qdisc.kind": "pfifo_fast", "qdisc.mq": False}
    unknown = load("qdisc cake 1: root refcnt 2 bandwidth 1Gbit", text("sysctl"))
    assert "qdisc.kind" not in unknown.settings and "cake" in unknown.notes[0]


def test_files_that_disagree_are_refused():
    with pytest.raises(nicsim.InputError, match=r"1.txt:1: nic.rx_ring is 64, but 512 at 0.txt:1"):
        load(text("ethtool_g-ixgbe"), text("ethtool_g-ixgbe").replace("512", "64"))


def test_what_the_model_refuses_is_left_out_with_the_reason():
    imported = load(text("sysctl").replace("6.8.0", "6.14.0").replace("8000", "2000"))
    assert "kernel.netdev_budget_usecs" not in imported.settings
    assert any("two ticks" in note for note in imported.notes)
    with_hz = load(Path("0.txt").read_text(), "CONFIG_HZ_1000=y\nCONFIG_HZ=1000\n")
    assert with_hz.settings["kernel.netdev_budget_usecs"] == 2000


def test_each_run_has_the_settings_shown_before_it_and_calibrates(cli):
    def step(usecs, rate):
        shown = text("ethtool_c-ixgbe").replace("rx-usecs: 1", f"rx-usecs: {usecs}")
        return f"# ethtool -c eth2\n{shown}" + text("netperf_tcp_rr").replace("25000.00", rate)

    Path("log.txt").write_text(step(0, "40000.00") + step(50, "14000.00"))
    assert cli("import", "log.txt", "-o", "s.toml").returncode == 0
    scenario = nicsim.Scenario.load("s.toml").with_({"duration": "2ms", "warmup": "0ms"})
    rows = nicsim.tables.read_table("s.measured.csv", scenario).rows
    assert [(r.settings["nic.rx_usecs"], r.measured["transactions_per_s"]) for r in rows] == [
        (0, 40000),
        (50, 14000),
    ]
    short = ["--set", "duration=2ms", "--set", "warmup=0ms", "--evaluations", "20"]
    done = cli(
        "calibrate", "s.toml", "s.measured.csv", *short, "--fit", "link.delay", "-o", "p.toml"
    )
    assert done.returncode == 0
    assert tomllib.loads(Path("p.toml").read_text())["link"]["delay"]


def test_a_run_keeps_its_own_qdisc():
    run = text("iperf3_udp")
    first, second = load(text("tc_qdisc-tbf"), run, "qdisc pfifo 1: root limit 50p", run).table
    assert (first["qdisc.rate"], first["qdisc.limit"], second["qdisc.limit"]) == (2e8, "auto", 50)


def test_a_generators_threads_and_the_receiver_make_one_row():
    thread = text("pktgen-any-5.15")
    (row,) = load(thread, thread.replace("eth2@0", "eth2@1"), text("xdpsock-ice")).table
    assert (row["traffic.rate"], row["offered_pps"], row["delivered_pps"]) == (1e7, 1e7, 14199900)


def test_unlike_runs_share_no_workload():
    imported = load(text("netperf_tcp_rr"), text("iperf3_udp"))
    assert imported.settings == {}
    assert [run["scenario"]["app.kind"] for run in imported.to_dict()["runs"]] == ["echo", "sink"]


@pytest.mark.parametrize(
    ("output", "measured"),
    [
        (
            "$ netperf -P 0 -t TCP_RR -- -o P50_LATENCY,P90_LATENCY,P99_LATENCY\n44,51,83\n",
            {"latency_us.p50": 44, "latency_us.p90": 51, "latency_us.p99": 83},
        ),
        (
            text("netperf_omni-any").splitlines()[0] + "\nTRANSACTION_RATE=50000\nP99_LATENCY=-1\n",
            {"transactions_per_s": 50000, "latency_us.mean": 20},
        ),
        (text("netperf_tcp_rr").replace("burst 0", "burst 7"), {"transactions_per_s": 25000}),
        (
            "TCP STREAM TEST from 0.0.0.0 to b\nbytes bytes bytes secs. 10^6bits/sec\n"
            "87380 16384 16384 10.00 941.25\n",
            {"delivered_gbps": 0.94125},
        ),
        (
            "$ netperf -P0 -tUDP_RR -- -o min_latency,max_latency\n4,51",
            {"latency_us.min": 4, "latency_us.max": 51},
        ),
        (
            text("netperf_omni-any").splitlines()[0]
            + "\nMean Latency Microseconds,Maximum Latency Microseconds\n7.5,90\n",
            {"latency_us.mean": 7.5, "latency_us.max": 90},
        ),
        (text("xdpsock-ice").replace(",", "."), {"delivered_pps": 14199900}),
        (text("xdpsock-ice").replace(",", "\u202f"), {"delivered_pps": 14199900}),
    ],
)
def test_other_layouts(output, measured):
    assert load(output).measured == measured


def test_lscpu_and_a_loop_that_names_no_interface():
    imported = load(
        "Architecture: x86_64\nCPU(s): 2\nOn-line CPU(s) list: 0,1\nThread(s) per core: 2\n",
        "$ for i in eth2; do ethtool -i $i; done\ndriver: ixgbe\n" + text("ethtool_l-ixgbe"),
    )
    assert imported.settings == {
        "cpu.cores": 2,
        "cpu.smt": True,
        "nic.driver": "ixgbe",
        "nic.queues": 4,
    }


def test_sysfs_uname_and_errors_between_outputs():
    imported = load(
        "$ uname -r\n6.13.2-mine\n$ ethtool -g eth0\nnetlink error: Operation not supported\n"
        "$ grep . /sys/class/net/eth0/*\n/sys/class/net/eth0/gro_flush_timeout:20000\n"
    )
    assert imported.settings == {"kernel.version": "6.13", "kernel.gro_flush_timeout": 20000}
    assert "0.txt:4: holds an error" in imported.notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\x7fELF\0\0\xff", "is not text"),
        (b"hello", "is not recognised"),
        (b"nic.rx_usecs,irqs_per_s\n0,900\n50,200\n", "is not recognised"),
    ],
)
def test_other_files_are_refused(content, message):
    with pytest.raises(nicsim.InputError, match=f"0.txt: {message}"):
        load(content)


def test_an_input_is_not_overwritten(cli):
    Path("in.txt").write_text(text("sysctl"))
    assert cli("import", "in.txt", "-o", "in.txt").returncode == 2
    assert Path("in.txt").read_text() == text("sysctl")


@pytest.mark.parametrize("more", [{}, {"kernel.napi": "threaded", "app.socket": "packet_v3"}])
@pytest.mark.parametrize("version", ["6.1", "6.18"])
def test_a_sysctl_at_its_default_draws_no_warning(more, version):
    host = nicsim.Scenario.parse("").with_({"kernel.version": version, **more})
    most = 212992 if version == "6.1" else 4 << 20
    usual = {"kernel.rmem_max": most, "kernel.wmem_max": most, "kernel.netdev_budget_usecs": 8000}
    for each in nicsim.parameters():
        if each.key.startswith("kernel.") and each.linux.startswith("net."):
            usual.setdefault(each.key, each.default)
    assert usual["kernel.netdev_max_backlog"] == "1000"
    assert host.with_(usual).check() == []
    assert "rmem_max has no effect" in host.with_({"kernel.rmem_max": "16MiB"}).check()[0]


@pytest.mark.parametrize(
    ("bitmap", "cpus"), [("00", []), ("10", [4]), ("0a", [1, 3]), ("1,00000001", [0, 32])]
)
def test_a_cpu_bitmap_is_a_mask(workdir, bitmap, cpus):
    Path("sysctl.txt").write_text(f"net.core.flow_limit_cpu_bitmap = {bitmap}\n")
    (reading,) = nicsim.import_files("sysctl.txt").readings
    assert reading.settings["kernel.flow_limit_cpus"] == cpus
