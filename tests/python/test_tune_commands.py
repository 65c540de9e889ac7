"""The commands that `tune` prints: each is accepted, has its effect, and is undone by its undo."""

import functools
import itertools
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from fake_ethtool import RULES, Card
from probe_rig import needs_namespaces

import nicsim
from nicsim.core.drivers import bundled_drivers
from nicsim.tuning.commands import script, steps
from nicsim.tuning.device import Device
from nicsim.tuning.host import Host, flag
from nicsim.tuning.knobs import knobs
from nicsim.tuning.refusals import refusal


def scripts(scenario, changes, interface="eth0"):
    host = scenario if isinstance(scenario, Host) else Host(scenario)
    found = steps(host, changes, interface)
    return [
        [line for line in script(found, undo) if not re.match("# (?!In the app|By hand)", line)]
        for undo in (False, True)
    ]


def offers(host):
    """Each knob's options that tune could advise."""
    for knob in knobs(host, [], [], {}):
        options = (host.differences(option) for option in knob.options)
        yield knob.name, [each for each in options if each and not refusal(host, each)]


def all_changes(host, keys=""):
    """Each option with such keys, alone and, where new queues would lose it, with those."""
    offered = dict(offers(host))
    singles = [option for options in offered.values() for option in options]
    singles = [option for option in singles if re.search(keys, " ".join(option))]
    lost = [each for each in singles if re.search("usecs|frames|ive|cpus|napi$", " ".join(each))]
    pairs = [option | one for one in offered.get("queues", [])[-1:] for option in lost]
    return singles + [each for each in pairs if not refusal(host, each)]


def shown(scenario, driver):
    """What ethtool would show of the scenario's card, less what adaptive mode overrides."""
    device, rules = Device(scenario, "nic"), RULES[driver]
    state = {f"{way}-ring": device.count(f"{way}_ring") for way in ("rx", "tx")}
    state |= {word: "on" if flag(scenario, f"nic.{word}") else "off" for word in ("gro", "tso")}
    spread = device.rss_spread().split()
    state |= {"queues": device.queues, "table": int(spread[1]) if spread[1:] else None}
    for way in ("rx", "tx"):
        adaptive = device.is_adaptive(way)
        if f"adaptive-{way}" in rules.coalesce:
            state[f"adaptive-{way}"] = "on" if adaptive else "off"
        usecs = device.usecs(f"{way}_usecs")
        if way == "rx" and adaptive and rules.modes:
            state["rx-usecs"] = usecs if usecs in rules.modes else 3 if 3 in rules.modes else 1
        elif f"{way}-usecs" in rules.coalesce and not adaptive and usecs is not None:
            state[f"{way}-usecs"] = usecs
        if f"{way}-frames" in rules.coalesce and not adaptive and device.count(f"{way}_frames"):
            state[f"{way}-frames"] = device.count(f"{way}_frames")
    return state


STARTS = {
    "defaults": {},
    "fixed": {"nic.adaptive_rx": False, "nic.rx_usecs": 100, "kernel.version": "6.1"},
    "imported": {"nic.queues": 4, "nic.rss_table": [0, 1] * 64, "nic.irq_cpus": [0]},
}


@pytest.mark.parametrize("driver", [each.name for each in bundled_drivers()])
@pytest.mark.slow
def test_every_command_is_one_that_the_driver_accepts(driver):
    bare = nicsim.Scenario.parse("cpu.cores = 12").with_({"nic.driver": driver})
    defaults = {k: v for k, v in shown(bare, driver).items() if re.search("usecs|frames|ive", k)}
    lines = set()
    for name, start in STARTS.items():
        if (name == "imported" and not RULES[driver].channels) or (start and driver == "veth"):
            continue
        host = Host(bare.with_(start))
        before = shown(host.scenario, driver)
        for changes in all_changes(host, "nic" if start else ""):
            card = Card(driver, {"tx-usecs": 77} | before, defaults)
            do, undo = scripts(host, changes)
            assert do and undo and not any(line.startswith("# By hand") for line in do), changes
            for way, wanted in ((do, shown(host.scenario.with_(changes), driver)), (undo, before)):
                for line in filter(lambda line: line.startswith("ethtool"), way):
                    card.ethtool(*shlex.split(re.sub(r"\$\{old_.*\}", "77", line))[1:])
                assert {key: card.state[key] for key in wanted} == wanted, (name, changes, way)
            lines |= {*do, *undo}
    assert len(lines) > 50
    assert subprocess.run(["bash", "-n"], input="\n".join(lines), text=True).returncode == 0


@pytest.mark.parametrize("driver", [name for name, rules in RULES.items() if rules.channels])
def test_a_host_with_many_cpus_is_offered_no_more_queues_than_its_card_sets(driver):
    host = Host(nicsim.Scenario.parse("cpu.cores = 300").with_({"nic.driver": driver}))
    (queues,) = (knob for knob in knobs(host, ["nic.queues"], [], {}))
    assert 1 < max(each["nic.queues"] for each in queues.options) <= RULES[driver].most_queues


@pytest.mark.parametrize("version", ["4.9", "5.10", "6.1", "6.12", "6.19"])
@pytest.mark.parametrize("wait", ["block", "epoll"])
def test_every_command_is_one_that_the_kernel_accepts(version, wait):
    settings = {"kernel.version": version, "kernel.hz": 100, "app.wait": wait}
    host = Host(nicsim.Scenario.parse("").with_(settings))
    options = [option for _, options in offers(host) for option in options]
    texts = ["\n".join(scripts(host, option)[0]) for option in options]
    since = {
        "netdev_budget_usecs": (4, 12),
        "napi_defer_hard_irqs": (5, 8),
        "/threaded": (5, 12),
        "irq-suspend-timeout": (6, 13),
        "busy-poll": (6, 19),
    }
    since |= {"EPIOCSPARAMS": (6, 9)} if wait == "epoll" else {"SO_PREFER_BUSY_POLL": (5, 11)}
    for word, release in since.items():
        has = tuple(map(int, version.split("."))) >= release
        assert any(word in text for text in texts) == has, word
    for text in texts:
        assert all(int(usecs) >= 20_000 for usecs in re.findall(r"budget_usecs=(\d+)$", text))
        assert wait == "block" or not re.search("SO_.*BUSY", text)
        assert ("SO_PREFER" in text) <= ("CAP_NET_ADMIN" in text)
        assert bool(re.search("echo 1 > .*/threaded|busy-poll", text)) == ("taskset -" in text)


MADE_UP = """\
format = 1
[defaults]
rx_usecs = 7
rx_ring = 128
[ethtool]
coalesce = ["rx-usecs"]
channels = ["rx"]
udp_hash = false
[usecs]
max = 60
step = 6
modes = [7]
refused = [12]
[rings]
rx_max = 600
[interrupts]
names = ["acme:{interface}.{queue}"]
"""


def test_a_driver_from_a_data_file_alone_is_tuned(sink):
    Path("acme.toml").write_text(MADE_UP)
    acme = sink.with_({"nic.driver": "acme.toml", "cpu.cores": 4})
    offered = dict(offers(Host(acme)))
    delays = [each["nic.rx_usecs"] for each in offered["interrupt delay"] if "nic.rx_usecs" in each]
    assert delays == [0, 18, 24, 54, 60]
    assert offered["receive ring"] == [{"nic.rx_ring": 256}, {"nic.rx_ring": 600}]
    assert offered["transmit interrupt delay"] == offered["RSS on UDP ports"] == []
    assert scripts(acme, {"nic.queues": 2}) == [["ethtool -L eth0 rx 2"], ["ethtool -L eth0 rx 1"]]
    (step,) = nicsim.tune(acme, "irqs", only="nic.rx_usecs", interface="eth0").steps
    assert (step.do, step.undo) == ("ethtool -C eth0 rx-usecs 60", "ethtool -C eth0 rx-usecs 7")


def test_adaptive_mode_is_left_in_each_drivers_way(sink):
    def lines(driver, changes):
        do, undo = scripts(sink.with_({"nic.driver": driver}), changes)
        return [[line.removeprefix("ethtool -C eth0 ") for line in way] for way in (do, undo)]

    assert lines("i40e", {"nic.tx_usecs": 16}) == [
        ["adaptive-tx off", "tx-usecs 16"],
        ["tx-usecs 50", "adaptive-tx on"],
    ]
    assert lines("mlx5", {"nic.rx_usecs": 50})[0] == ["adaptive-rx off", "rx-usecs 50 rx-frames 32"]
    assert lines("ixgbe", {"nic.rx_usecs": 20}) == [["rx-usecs 20"], ["rx-usecs 1"]]
    delayed = sink.with_profile("busypoll-ixgbe").with_({"nic.rx_usecs": 100})
    assert scripts(delayed, {"nic.rx_usecs": 20})[1] == ["ethtool -C eth0 rx-usecs 100"]
    assert lines("igb", {"nic.rx_usecs": 20}) == [["rx-usecs 20"], ["rx-usecs 3"]]


@pytest.mark.parametrize(
    ("settings", "changes", "reason"),
    [
        ({"nic.driver": "e1000"}, {"nic.rx_usecs": 8}, "rx_usecs"),
        ({"nic.driver": "ixgbe"}, {"nic.queues": 64}, "at most 63"),
        ({}, {"nic.rx_usecs": "500ns"}, "whole microseconds"),
        ({}, {"kernel.rmem_default": 1000}, "2304 or more"),
        ({"kernel.version": "6.1"}, {"kernel.netdev_budget_usecs": 2000}, "two ticks"),
        ({"nic.driver": "veth"}, {"nic.tx_ring": 256}, "no ethtool -G"),
        ({"nic.driver": "veth"}, {"nic.gro": False}, "no NAPI"),
    ],
)
def test_values_of_ones_own_are_refused_as_the_host_would(sink, settings, changes, reason):
    assert reason in refusal(Host(sink.with_(settings)), changes)


def test_an_unknown_old_value_is_saved_for_the_undo(sink):
    (do,), (undo,) = scripts(sink, {"kernel.rmem_max": "4MiB"})
    mock = 'sysctl() { if [ "$1" = -n ]; then echo 777; else echo "$2"; fi; }'
    printed = subprocess.check_output(["bash", "-c", f"{mock}; {do}; {undo}"], text=True)
    assert printed.split() == ["net.core.rmem_max=4194304", "net.core.rmem_max=777"]


def test_each_nic_gets_its_own_values_and_undo():
    two = nicsim.Scenario.parse('[[nic]]\nname = "a"\nrx_ring = 64\n[[nic]]\nname = "b"')
    _, undo = scripts(two, {"nic.rx_ring": 4096}, None)
    assert undo == ["ethtool -G b rx 1024", "ethtool -G a rx 64"]
    offered = dict(offers(Host(two.with_({"nic.a.driver": "e1000", "nic.b.driver": "ice"}))))
    assert [offered[f"interrupt delay of {n}"][1][f"nic.{n}.rx_usecs"] for n in "ab"] == [10, 8]


def test_a_mask_of_many_cpus_has_commas(sink):
    (do,), _ = scripts(sink.with_({"cpu.cores": 40}), {"kernel.rps_cpus": [39]})
    assert "echo 80,00000000 >" in do


@pytest.mark.parametrize(
    ("driver", "name"),
    [("i40e", "i40e-{}-TxRx-{}"), ("ixgbe", "{}-TxRx-{}"), ("mlx5", "mlx5_comp{1}@pci:{0}")],
)
def test_interrupts_are_found_by_the_drivers_names(sink, driver, name):
    queues = [*itertools.product(("eth0", "veth0"), (0, 1, 10))]
    listing = (f" {40 + i}:  5  0  PCI-MSI  {name.format(*each)}" for i, each in enumerate(queues))
    Path("interrupts").write_text("\n".join(listing))
    for number in range(40, 46):
        Path("irq", str(number)).mkdir(parents=True)
    Path("eth0").mkdir()
    Path("eth0/device").symlink_to("../eth0")
    do, _ = scripts(sink.with_({"nic.driver": driver, "nic.queues": 2}), {"nic.irq_cpus": [1, 0]})
    subprocess.run(["sh", "-ec", re.sub("/proc/|/sys/class/net/", "", "\n".join(do))], check=True)
    written = {path.parent.name: path.read_text() for path in Path("irq").glob("*/*")}
    assert written == {"40": "1\n", "41": "0\n"}


@pytest.mark.parametrize("names", [["eth0"], ["eth0-rx-0", "eth0-tx-0", "eth0"]])
def test_e1000es_receive_interrupt_is_found_with_and_without_msi_x(sink, names):
    Path("interrupts").write_text("".join(f" {40 + i}: 5 0 MSI {n}\n" for i, n in enumerate(names)))
    Path("irq/40").mkdir(parents=True)
    do, _ = scripts(sink.with_({"nic.driver": "e1000e"}), {"nic.irq_cpus": [1]})
    subprocess.run(["sh", "-ec", "\n".join(do).replace("/proc/", "")], check=True)
    assert Path("irq/40/smp_affinity_list").read_text() == "1\n"


def test_mlx4s_own_table_over_a_power_of_two_is_the_default(sink):
    mlx4 = sink.with_({"nic.driver": "mlx4", "nic.queues": 6, "nic.rss_table": [0, 1, 2, 3]})
    assert Device(mlx4, "nic").rss_spread() == "default"


def on_veth(lines):
    """Runs the lines in a network namespace of their own, where IF names one end of a pair."""
    setup = """
        mount -t sysfs sysfs /sys
        ip link add "$IF" numtxqueues 4 numrxqueues 4 type veth peer far
        ethtool -L "$IF" rx 1 tx 1; ip link set "$IF" up; ip link set far up
        ethtool -K "$IF" gro on
        show() {
            ethtool -k "$IF" | grep -E '^(generic-rec|tcp-seg)'; ethtool -l "$IF"
            tc qdisc show dev "$IF" | sed -E 's/ [0-9a-f]+: / /; s/refcnt [0-9]+ //' | sort
            (cd /sys/class/net/"$IF"; grep . gro_fl* napi* threaded tx_q* queues/rx-*/rps_cpus)
        }
    """
    return subprocess.run(
        ["unshare", "--net", "--mount", "bash", "-ec", "\n".join([setup, *lines])],
        env=os.environ | {"IF": f"tune{os.getpid()}"},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout


@functools.cache
def kernel_has(qdisc):
    trial = f"tc qdisc add dev lo root {qdisc}"
    return not subprocess.run(["unshare", "--net", *trial.split()], capture_output=True).returncode


def is_private(lines):
    """Sysctls and idle states belong to the whole machine, and ynl is seldom installed."""
    return not any(re.search("sysctl|cpuidle|ynl |/proc/irq|^#", line) for line in lines)


@needs_namespaces
def test_every_command_for_a_veth_pair_takes_effect_and_is_undone(workdir):
    host = Host(nicsim.Scenario.parse('nic.driver = "veth"'))
    lines, count = ["show > before"], 0
    for changes in all_changes(host):
        changes = {key: value for key, value in changes.items() if not key.startswith("app.")}
        do, undo = scripts(host, changes, None)
        known = kernel_has(changes.get("qdisc.kind", "pfifo"))
        if do and known and is_private(do) and "\n".join(do) not in lines:
            lines += ["\n".join(do), f"show > tuned{count}", *undo, f"show > undone{count}"]
            count += 1
    on_veth(lines)
    assert count > 10
    for index in range(count):
        before, tuned, undone = (
            Path(name).read_text() for name in ("before", f"tuned{index}", f"undone{index}")
        )
        assert tuned != before == undone


@needs_namespaces
@pytest.mark.parametrize("queues", [1, 2])
@pytest.mark.parametrize(
    ("words", "changes", "sign"),
    [
        ("fq_codel", {"qdisc.limit": 77, "qdisc.flows": 64}, "limit 77p flows 64"),
        ("fq", {"qdisc.maxrate": "100mbit", "qdisc.timer_slack": "1500ns"}, "maxrate 100Mbit"),
        ("fq", {"qdisc.kind": "fq_codel"}, "qdisc fq_codel"),
        ("pfifo", {"qdisc.limit": 77}, "limit 77p"),
        ("pfifo limit 50", {"qdisc.kind": "noqueue"}, "noqueue"),
        ("pfifo_fast", {"qdisc.limit": 77}, "tx_queue_len:77"),
        ("tbf rate 8mbit burst 4000 limit 9000", {"qdisc.latency": "20ms"}, "lat 20ms"),
    ],
)
def test_the_undo_of_a_qdisc_restores_what_it_does_not_name(sink, queues, words, changes, sign):
    if not kernel_has(words):
        pytest.skip(f"this kernel has no {words}")
    kind, *options = words.split()
    start = {"nic.driver": "veth", "nic.queues": queues, "qdisc.kind": kind, "qdisc.mq": True}
    start |= {f"qdisc.{key}": value for key, value in zip(options[::2], options[1::2], strict=True)}
    setup = [f'ethtool -L "$IF" rx {queues} tx {queues}']
    if queues > 1:
        setup += ['tc qdisc add dev "$IF" root handle 1: mq']
    places = ["root"] if queues == 1 else ["parent 1:1", "parent 1:2"]
    setup += [f'tc qdisc replace dev "$IF" {place} {words}' for place in places]
    do, undo = scripts(sink.with_(start), changes, None)
    printed = on_veth([*setup, "show; echo ==", *do, "show; echo ==", *undo, "show"])
    before, tuned, undone = printed.split("==\n")
    assert sign in tuned and sign not in before and undone == before


@needs_namespaces
def test_napi_threads_are_pinned_where_the_model_has_them(sink):
    cpus = sorted(os.sched_getaffinity(0))[1::-1]
    veth = sink.with_({"nic.driver": "veth", "nic.queues": 2, "cpu.cores": cpus[0] + 1})
    do, _ = scripts(veth, {"kernel.napi": "threaded", "kernel.napi_cpus": cpus}, None)
    listing = 'grep -sl "^Name:.napi/$IF-" /proc/[0-9]*/status | xargs grep -hE "^Name|^Cpus.*list"'
    printed = on_veth(['ethtool -L "$IF" rx 2 tx 2', *do, listing])
    threads = re.findall(r"napi/\S+-(\d+)\nCpus_allowed_list:\s+(\S+)", printed)
    assert [cpu for _, cpu in sorted(threads, key=lambda t: int(t[0]))] == list(map(str, cpus))
