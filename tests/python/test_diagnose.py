"""From a host's counters to the cause, the fix, and what the fix will do."""

import json
import re
import socket
import subprocess
from pathlib import Path

import pytest
from diagnose_simulated import score
from probe_rig import needs_namespaces
from swept_scenarios import ROOT

import nicsim
from diagnoses.staging import STAGES, snapshot_of

INCIDENTS = Path(__file__).parent / "counters/incidents"
BEFORE, AFTER = (ROOT / f"docs/tutorials/{name}.txt" for name in ("snapshot", "snapshot-fixed"))


def findings(path):
    return nicsim.diagnose(path, twin=False).to_dict()["findings"]


def advice(found):
    fixes = [fix for each in found for fix in each["fixes"]]
    return "\n".join(text for fix in fixes for text in (fix["what"], *fix["commands"]))


def pasted(text):
    Path("pasted.txt").write_text(text)
    return findings("pasted.txt")


@pytest.mark.parametrize(
    ("name", "cause", "fix", "wrong"),
    [
        ("tun-queue", "tx_queue", "txqueuelen 1000", "ethtool -G|rmem"),
        ("mlx5-ring", "nic_ring", "ethtool -G eth1 rx 8192", "rmem"),
        ("tiny-rcvbuf", "socket_buffer", "Remove SO_RCVBUF", "rmem_default|rmem_max"),
        ("fq-flow-limit", "fq_flow_limit", "flow_limit", r" limit \d|txqueuelen"),
        ("accept-queue", "accept_queue", "listen()", "ethtool|rmem"),
    ],
)
def test_an_incident_gets_its_cause_and_no_wrong_answer(name, cause, fix, wrong):
    found = findings(INCIDENTS / f"{name}.txt")
    assert (found[0]["cause"], found[0]["severity"]) == (cause, "loss")
    assert fix in advice([{"fixes": found[0]["fixes"][:1]}])
    assert not re.search(wrong, advice(found))


def test_the_ceiling_that_remains_is_named():
    assert [each["cause"] for each in findings(INCIDENTS / "mlx5-ring.txt")][1] == "softirq_cpu"


def test_harmless_drops_are_called_harmless():
    found = findings(INCIDENTS / "unhandled-protocol.txt")
    assert {each["cause"]: each["severity"] for each in found}["unhandled_protocol"] == "harmless"
    assert "loss" not in {each["severity"] for each in found}
    assert not re.search("ethtool -G|backlog|budget", advice(found))


def test_a_healthy_host_has_no_finding_and_is_no_error(cli):
    done = cli("diagnose", str(INCIDENTS / "healthy.txt"), "--json")
    assert (done.returncode, json.loads(done.stdout)["findings"]) == (0, [])
    assert "ethtool -S IF" in json.loads(done.stdout)["missing"]


def test_a_drop_that_three_tools_show_is_counted_once(workdir):
    found = pasted("""\
$ ethtool -S eth0
     rx_packets: 990000
     rx_missed_errors: 10000
$ ip -s link show eth0
2: eth0: <BROADCAST,MULTICAST,UP,LOWER_UP> mtu 1500 qdisc mq state UP mode DEFAULT qlen 1000
    RX:  bytes packets errors dropped  missed   mcast
      99000000  990000      0       0   10000       0
$ cat /proc/net/dev
  eth0: 99000000  990000 0 10000 0 0 0 0 1000 10 0 0 0 0 0 0
""")
    assert [(each["lost"], each["loss_pct"]) for each in found] == [(10_000, 1)]


def test_drops_that_have_stopped_are_old(workdir):
    def reading(received):
        return f"$ nstat -az\nUdpInDatagrams {received} 0.0\nUdpRcvbufErrors 500000 0.0\n"

    [found] = pasted(reading(1_000_000) + "$ sleep 5\n" + reading(1_100_000))
    assert (found["cause"], found["severity"]) == ("socket_buffer", "risk")


def test_counters_that_cannot_decide_say_so_and_ask_for_more(workdir):
    Path("pasted.txt").write_text("UdpInDatagrams 900000 0.0\nUdpRcvbufErrors 100000 0.0\n")
    found = nicsim.diagnose("pasted.txt")
    assert "cannot tell" in found.findings[0].summary
    assert {"ss -uanmp", "pidstat -t 1 5"} <= set(found.missing)


@pytest.mark.parametrize("name", ["x;reboot", "$(reboot)", "`reboot`", "-reboot", "\x1b[2Jreboot"])
@pytest.mark.parametrize(
    ("incident", "interface"),
    [("tun-queue", "tun1"), ("mlx5-ring", "eth1"), ("fq-flow-limit", "eth0")],
)
def test_a_pasted_name_never_becomes_part_of_a_command(cli, incident, interface, name):
    text = (INCIDENTS / f"{incident}.txt").read_text().replace(interface, name)
    Path("pasted.txt").write_text(text)
    done = cli("diagnose", "pasted.txt")
    assert done.returncode == 0
    assert "Fixes for" in done.stdout
    assert "\x1b[2J" not in done.stdout
    assert name not in done.stdout


@pytest.fixture(scope="module")
def stalling():
    """Recorded on veth: a reader that pauses for 60 ms in each 400, then with a larger buffer."""
    return nicsim.diagnose(BEFORE, after=AFTER)


@pytest.mark.slow
def test_the_twin_keeps_several_explanations_and_predicts_the_fix(stalling):
    first = stalling.to_dict()["findings"][0]
    assert first["cause"] == "socket_buffer"
    assert len(stalling.explanations) > 1
    assert first["fixes"][0]["predicted"]["loss_pct"]["high"] < first["loss_pct"] / 10
    assert first["fixes"][0]["undo"] == ["sysctl -w net.core.rmem_default=212992"]


def test_a_later_snapshot_shows_whether_the_fix_worked(stalling):
    after = stalling.to_dict()["after"]
    assert (after["loss_pct"], after["as_predicted"]) == (0, True)
    unchanged = nicsim.diagnose(BEFORE, after=BEFORE).to_dict()["after"]
    assert "did not work" in unchanged["summary"]
    assert unchanged["as_predicted"] is False


def test_the_saved_twin_loses_what_the_host_lost(stalling, workdir):
    stalling.save("twin.toml")
    result = nicsim.run("twin.toml")
    assert result["loss_pct"] == pytest.approx(stalling.to_dict()["findings"][0]["loss_pct"], 0.3)
    assert result["drops.socket"] == result["packets.dropped"]


def test_the_twin_does_not_replace_its_snapshot(cli):
    Path("snapshot.txt").write_bytes(BEFORE.read_bytes())
    assert cli("diagnose", "snapshot.txt", "-o", "snapshot.txt").returncode == 2
    assert Path("snapshot.txt").read_bytes() == BEFORE.read_bytes()


def test_a_report_has_the_cause_and_the_command(stalling, workdir):
    nicsim.report(stalling, output="ticket.html")
    page = Path("ticket.html").read_text()
    assert "socket_buffer" in page
    assert stalling.findings[0].fixes[0].commands[0] in page


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.slow
def test_a_simulated_fault_is_found_and_cured(seed):
    scored = score(seed)
    assert scored.cause_first and scored.cured, scored.text


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["diagnose", "absent.txt"], "absent.txt"),
        (["diagnose", "sink.toml"], "sink.toml"),
        (["diagnose", str(BEFORE), "--interface", "eth9"], "no counters of eth9"),
        (["diagnose", str(BEFORE), "--seconds", "0"], "not a time"),
        (["diagnose", str(INCIDENTS / "tun-queue.txt"), "-o", "twin.toml"], "two readings"),
        (["snapshot"], "-o FILE"),
        (["snapshot", "--script", "--interface", "a;b"], "not the name of an interface"),
        (["snapshot", "-o", "s.txt", "--interface", "absent0"], "no interface absent0"),
        (["snapshot", "-o", "s.txt", "--seconds", "3601"], "1 to 3600"),
    ],
)
def test_bad_input_is_named(cli, arguments, complaint):
    done = cli(*arguments)
    assert (done.returncode, complaint in done.stderr) == (2, True), done.stderr


def test_a_snapshot_can_be_posted(cli):
    with socket.socket(type=socket.SOCK_DGRAM) as bound:
        bound.bind(("127.7.8.9", 0))
        assert cli("snapshot", "--interface", "lo", "--seconds", "1", "-o", "s.txt").returncode == 0
        text = Path("s.txt").read_text()
        assert f"*:{bound.getsockname()[1]}" in text
    assert not re.search(r"\b\d+\.\d+\.\d+\.\d+\b|\b([0-9a-f]{2}:){5}[0-9a-f]{2}\b|python", text)
    assert not re.search(rf"\b{re.escape(socket.gethostname())}\b", text)
    assert nicsim.diagnose("s.txt", twin=False).notes == []


def test_the_script_goes_on_without_its_tools(cli):
    script = cli("snapshot", "--script", "--interface", "lo", "--seconds", "1").stdout
    absent = "".join(f"{tool}() {{ return 127; }}\n" for tool in ("ethtool", "ip", "ss", "tc"))
    Path("s.txt").write_bytes(subprocess.check_output(["sh", "-c", absent + script]))
    assert "$ ss" not in Path("s.txt").read_text()
    assert "ethtool -S IF" in nicsim.diagnose("s.txt", twin=False).missing


@needs_namespaces
@pytest.mark.slow
def test_a_real_fault_is_found(workdir):
    """Bursts of ten cannot fit this buffer, however fast the machine is."""
    Path("s.txt").write_bytes(snapshot_of(STAGES[0], 1))
    first = findings("s.txt")[0]
    assert (first["cause"], first["severity"]) == ("socket_buffer", "loss")
    assert "SO_RCVBUF" in first["fixes"][0]["what"]
