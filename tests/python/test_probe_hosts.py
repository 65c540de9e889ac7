"""The kit's two-host mode, between two network namespaces. Nothing here depends on timing."""

import signal
import subprocess
from pathlib import Path

import pytest
from probe_rig import ADDRESS, DRIVER, REFLECTOR, TwoHosts, finish, needs_namespaces, records, until

from nicsim.files.kit import kit_path

pytestmark = needs_namespaces

CAPACITY = "capacity kind=hold count=300 pattern=constant rate=20000 so_rcvbuf=8192\n"
# Lasts until it is stopped, with three settings changed and an XDP program attached.
ENDLESS = (
    "endless pattern=constant rate=1000 duration_ms=10000 socket=xdp_copy rps=1 "
    "napi_defer_hard_irqs=7 gro_flush_timeout=30000\n"
)


@pytest.fixture
def hosts(workdir):
    rig = TwoHosts()
    try:
        rig.build()
        # Not the default, so that a kit which restores zeros is caught.
        rig.run(rig.far, "echo 3 > /sys/class/net/eth0/napi_defer_hard_irqs")
        yield rig
    finally:
        rig.close()


def start_endless_run(hosts):
    reflector = hosts.reflector("--allow-changes", "undo")
    driver = hosts.driver(ENDLESS)
    until(lambda: hosts.settings()[:2] == ["7", "30000"], "the settings are changed")
    assert hosts.settings()[3]
    return reflector, driver


def test_a_session_measures_and_leaves_nothing(hosts):
    before = hosts.settings()
    reflector = hosts.reflector("--allow-changes", "undo")
    deferred = CAPACITY.replace("\n", " napi_defer_hard_irqs=1 gro_flush_timeout=1000\n")
    driver = hosts.driver(CAPACITY + deferred, "--repeats", "2")
    assert finish(driver)[0] == 0
    assert finish(reflector)[0] == 0

    assert records("trace", "header")[0]["mode"] == "two_hosts"
    assert records("trace", "end")[0]["status"] == "complete"
    runs = records("trace", "run")
    assert sorted(run["trial"] for run in runs) == [0, 0, 1, 1]
    for run in runs:
        seen = run["reflector"]
        assert run["driver"]["sent"] == 300
        assert abs(seen["received"] - 16384 * seen["received"] / seen["rmem_alloc"]) <= 1
        assert seen["counters"]["RcvbufErrors"] > 0
    assert (hosts.settings(), hosts.processes(), Path("undo").exists()) == (before, [], False)

    text = Path("trace/trace.jsonl").read_text()
    mac = hosts.run(hosts.far, "cat /sys/class/net/eth0/address").strip()
    for private in (DRIVER, REFLECTOR, mac, "eth0", Path("token").read_text().strip()):
        assert private not in text


@pytest.mark.slow
def test_every_built_in_probe_runs_or_says_why_not(hosts):
    hosts.reflector("--allow-changes", "undo")
    plan = subprocess.check_output([kit_path(), "--show-plan", "--quick"], text=True)
    driver = hosts.driver(plan, "--repeats", "1")

    def trials(kind):
        return {record["trial"] for record in records("trace", kind)}

    every = set(range(len(plan.splitlines())))
    lines = enumerate(plan.splitlines())
    of_the_lab = {
        index for index, line in lines if line.startswith(("hop", "gso", "gro", "io_uring"))
    }
    until(lambda: trials("run") | trials("skip") == every, "each trial has had its turn")
    driver.terminate()
    assert len(trials("run")) > 3 * len(trials("skip") - of_the_lab)


def test_the_reflector_sends_one_reply_for_each_agreed_request(hosts):
    hosts.reflector()
    plan = "echo kind=echo count=50 payload=200 warmup_ms=0 duration_ms=10000\n"
    finish(hosts.driver(plan, "--repeats", "1"))
    runs = records("trace", "run")
    assert {(run["driver"]["sent"], run["reflector"]["replies"]) for run in runs} == {(50, 50)}


def test_the_reflector_listens_on_its_address_alone(hosts):
    hosts.reflector()
    listening = [line.split()[4] for line in hosts.run(hosts.far, "ss -Hlntu").splitlines()]
    assert listening == [ADDRESS]


def test_a_wrong_token_is_turned_away_and_the_right_one_still_served(hosts):
    reflector = hosts.reflector()
    Path("wrong").write_text("a-token-for-this-tesT\n")
    status, errors = finish(hosts.driver(CAPACITY, token="wrong"))
    assert (status, "wrong token" in errors) == (1, True)
    assert not Path("trace/trace.jsonl").exists()
    assert "Udp: 0 0 0 0 " in hosts.run(hosts.far, "cat /proc/net/snmp")

    assert finish(hosts.driver(CAPACITY, "--repeats", "1"))[0] == 0
    status, errors = finish(reflector)
    assert (status, "turned away" in errors) == (0, True)


def test_nothing_changes_without_the_flag(hosts):
    before = hosts.settings()
    hosts.reflector()
    plan = CAPACITY + "a gro_flush_timeout=5000\nb socket=xdp_copy\nc rps=1\n"
    assert finish(hosts.driver(plan, "--repeats", "1"))[0] == 0
    skips = records("trace", "skip")
    assert sorted(skip["trial"] for skip in skips) == [1, 2, 3]
    assert all("needs --allow-changes" in skip["reason"] for skip in skips)
    assert hosts.settings() == before


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_the_reflector_cleans_up_after_a_driver_that_dies(hosts, number):
    before = hosts.settings()
    reflector, driver = start_endless_run(hosts)
    driver.send_signal(number)
    status, errors = finish(reflector)
    assert (status, "the driver has gone" in errors) == (1, True)
    finish(driver)
    assert (hosts.settings(), hosts.processes(), Path("undo").exists()) == (before, [], False)
    assert len(records("trace", "trial")) == 1


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_stopped_reflector_restores_its_settings(hosts, number):
    before = hosts.settings()
    reflector, driver = start_endless_run(hosts)
    reflector.send_signal(number)
    assert (finish(reflector)[0], finish(driver)[0]) == (1, 1)
    assert (hosts.settings(), hosts.processes(), Path("undo").exists()) == (before, [], False)


def test_the_undo_file_repairs_what_sigkill_leaves(hosts):
    before = hosts.settings()
    reflector, driver = start_endless_run(hosts)
    reflector.kill()
    finish(reflector)
    status, errors = finish(driver)
    assert (status, "the reflector has gone" in errors) == (1, True)
    assert records("trace", "end")[0]["status"] == "failed"
    assert hosts.settings()[:2] == ["7", "30000"]

    again = ["--reflect", ADDRESS, "--token-file", "token", "--allow-changes", "undo"]
    status, errors = finish(hosts.on(hosts.far, *again))
    assert (status, "--undo" in errors, Path("undo").exists()) == (2, True, True)

    assert finish(hosts.on(hosts.far, "--undo", "undo"))[0] == 0
    assert (hosts.settings(), hosts.processes(), Path("undo").exists()) == (before, [], False)


def test_the_reflector_gives_up_when_no_driver_comes(hosts):
    status, errors = finish(hosts.reflector("--time", "1"))
    assert (status, "time limit" in errors) == (1, True)


@pytest.mark.slow
def test_the_time_limit_ends_a_run_in_progress(hosts):
    before = hosts.settings()
    reflector = hosts.reflector("--time", "3", "--allow-changes", "undo")
    driver = hosts.driver(ENDLESS)
    status, errors = finish(reflector)
    assert (status, "time limit" in errors, finish(driver)[0]) == (1, True, 1)
    assert hosts.settings() == before
