"""Each scenario in scenarios/hosts shows its answer, and `size` and `tune` work on such hosts."""

import json
from pathlib import Path

import pytest
from pytest import approx
from swept_scenarios import ROOT, figures, swept

import nicsim

# Each thread serves 100,000 a second.
WORKERS = {
    "profile": "ideal",
    "duration": "10ms",
    "warmup": "2ms",
    "app.work": "10us",
    "traffic.rate": "450kpps",
}


def scenario(settings):
    return nicsim.Scenario.parse("").with_(settings)


def test_every_scenario_asks_a_question_and_is_tested_here():
    paths = sorted((ROOT / "scenarios/hosts").glob("*.toml"))
    assert paths
    for path in paths:
        assert path.read_text().splitlines()[0].endswith("?"), path
        assert f'"{path.stem}"' in Path(__file__).read_text(), path


def test_proxy_in_a_pod():
    tight, doubled, free = swept("proxy-in-a-pod").values()
    assert tight["app_cpu_pct"] < 50 and tight["counters.nr_throttled"] > 2
    assert tight["latency_us.p99"] > 2 * free["latency_us.p99"]
    assert doubled["counters.nr_throttled"] == 0
    assert doubled["app_cpu_pct"] == approx(tight["app_cpu_pct"], rel=0.05)


def test_noisy_neighbour():
    p99 = figures("noisy-neighbour", "latency_us.p99")
    assert p99["shared"] > 2000 and max(p99["nice"], p99["apart"]) < 300
    assert figures("noisy-neighbour", "cpu_busy_pct")["apart"] < 80


def test_container_networks():
    p50 = figures("container-networks", "latency_us.p50")
    assert p50["host"] < p50["macvlan"] < p50["host"] + 1 < min(p50["bridge"], p50["vxlan"]) - 1


def test_vpn_tun_queue():
    short, long = swept("vpn-tun-queue").values()
    assert short["drops.tun"] == short["packets.dropped"] and short["loss_pct"] > 30
    assert short["cpu_busy_pct"] < 15
    assert long["loss_pct"] == 0 and long["latency_us.p99"] > 1.5 * short["latency_us.p99"]


def test_conntrack_full():
    full, larger = swept("conntrack-full").values()
    assert full["transactions_per_s"] == approx(262144 / 120, rel=0.02)
    assert full["latency_us.p99"] > 1e6 and "conntrack_drop" in full["bottleneck"]
    assert larger["counters.conntrack_drop"] == 0 and larger["latency_us.p99"] < 2000


def test_cloud_allowance():
    under, over = swept("cloud-allowance").values()
    assert under["loss_pct"] == 0
    assert over["delivered_pps"] == approx(300e3, rel=0.01)
    assert over["drops.allowance"] == over["packets.dropped"]
    assert any("assumed" in text for text in under["warnings"])


@pytest.mark.parametrize("threads", [{}, {"app.threads": 1}])
def test_size_finds_the_cores_that_the_work_needs(threads):
    found = nicsim.size(scenario(WORKERS | threads))
    assert found.cores == found.to_dict()["cores"] == 5
    assert found.scenario.value("nic.queues") == 5
    assert found.result["delivered_pps"] == approx(450e3, rel=0.01)
    assert [trial.cores for trial in found.trials if trial.failure] == [1, 2, 4]


def test_size_takes_other_limits_and_whole_cores():
    assert nicsim.size(scenario(WORKERS), limits=["cpu=60%"]).cores == 8
    assert nicsim.size(scenario(WORKERS | {"cpu.smt": True})).cores == 6


def test_size_says_when_cores_do_not_help():
    one_flow = scenario(WORKERS | {"app.reuseport": True})
    with pytest.raises(
        RuntimeError, match=r"with 8, .* more no longer help\. The socket overflows"
    ):
        nicsim.size(one_flow)


def test_size_names_the_socket_that_the_threads_share():
    capture = {"app.socket": "packet_v3", "traffic.rate": "5Mpps"}
    shared = nicsim.Scenario.load("io-paths").with_(capture | {"duration": "3ms", "warmup": "1ms"})
    with pytest.raises(RuntimeError, match=r'try app\.fanout = "hash"'):
        nicsim.size(shared)


def test_size_warns_of_a_close_call():
    host = scenario(WORKERS)
    found = nicsim.size(host)
    assert not [text for text in found.warnings if "chance" in text]
    close = nicsim.size(host, limits={"cpu": 1.02 * found.result["cpu_busy_pct"]})
    assert f"{found.cores} cores meet a limit by only 2.0%" in close.warnings[-1]


def test_size_refuses_a_list_of_cpus_that_it_cannot_scale():
    with pytest.raises(nicsim.InputError, match=r"cpu\.isolated names CPUs"):
        nicsim.size(scenario(WORKERS | {"cpu.isolated": [1]}))


def test_size_on_the_command_line(cli, tmp_path):
    path = tmp_path / "empty.toml"
    path.write_text("")
    words = [word for key, value in WORKERS.items() for word in ("--set", f"{key}={value}")]
    assert json.loads(cli("size", str(path), *words, "--json").stdout)["cores"] == 5
    assert "Size: 5 cores" in cli("size", str(path), *words).stdout


@pytest.mark.parametrize(
    ("threads", "key"), [({}, "app.cpus"), ({"app.threads": 2}, "app.threads")]
)
def test_tune_gives_saturated_workers_more_threads(threads, key):
    tuned = nicsim.tune(scenario(WORKERS | threads | {"cpu.cores": 22}), ["loss"], evaluations=20)
    assert list(tuned.changes) == [key]
    assert nicsim.run(tuned.scenario)["loss_pct"] == 0


def test_tune_raises_a_quota_that_throttles():
    limited = {"app.cpu_quota": "2ms", "app.cpu_period": "4ms", "traffic.rate": "70kpps"}
    host = scenario(WORKERS | limited | {"duration": "100ms", "kernel.hz": 1000})
    tuned = nicsim.tune(host, ["loss"], only=["app"], evaluations=20).to_dict()
    assert list(tuned["best"]["changes"]) == ["app.cpu_quota"]
    assert 'echo 2000 4000 > "${CGROUP:?}"/cpu.max' in tuned["undo"]
