"""The recorded lab traces: reading them, whole or damaged, and fitting and proving without root."""

import gzip
import json
import subprocess
import tomllib
from pathlib import Path

import pytest
from probe_rig import needs_namespaces

import nicsim
from nicsim.files.kit import kit_path
from nicsim_calibration.traces import calibrate_trace, read_trace
from nicsim_calibration.traces.held_out import HELD_OUT

TRACES = Path(__file__).parents[2] / "calibration" / "traces"
LAB, PROOF = TRACES / "veth-lab", TRACES / "veth-lab-proof"


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    path = tmp_path_factory.mktemp("fit") / "lab.toml"
    calibrate_trace(LAB, evaluations=250).save(path)
    return str(path)


@pytest.fixture
def lines():
    return gzip.decompress((LAB / "trace.jsonl.gz").read_bytes()).decode().splitlines(keepends=True)


def write(text):
    Path("trace").mkdir()
    Path("trace/trace.jsonl").write_text("".join(text))


@pytest.mark.slow
def test_the_profile_says_where_each_value_is_from_and_claims_no_hardware(profile):
    settings = nicsim.Scenario.parse("").with_profile(profile).profile_settings()
    origins = {setting.key: setting.origin for setting in settings}
    assert set(origins.values()) == {"measured", "fitted", "assumed"}
    assert origins["costs.syscall"] == origins["nic.truesize"] == "measured"
    assert origins["costs.wakeup"] == origins["costs.udp_rx"] == "fitted"
    assert origins["costs.tcp_rx"] == "assumed"
    hardware = ("nic.", "link.", "cpu.c1", "cpu.c3", "cpu.c6", "cpu.max_cstate", "costs.irq")
    assert {key for key in origins if key.startswith(hardware)} == {"nic.driver", "nic.truesize"}


def test_the_recorded_proof_holds(cli, profile):
    result = cli("prove", profile, "--recorded", str(PROOF), "--json")
    proof = json.loads(result.stdout)
    assert proof["configurations"] >= 15
    assert max(proof["median_error_pct"].values()) <= 10
    assert proof["capacity_miss"] <= 1
    assert result.returncode == 0


def test_no_configuration_of_the_proof_is_in_the_fit(profile):
    used = tomllib.loads(Path(profile).read_text())["calibration"]["trace"]["configurations"]
    assert "echo spin" in used
    assert not {trial.configuration() for trial in HELD_OUT} & set(used)


@pytest.mark.parametrize("kind", ["sink", "echo"])
def test_a_plain_scenario_runs_under_the_profile(cli, profile, kind):
    Path("plain.toml").write_text(f'[app]\nkind = "{kind}"\n[traffic]\nrate = "10kpps"\n')
    result = json.loads(cli("run", "plain.toml", "--profile", profile, "--json").stdout)
    assert result["delivered_pps"] == pytest.approx(10_000, rel=0.01)
    assert (result["irqs_per_s"], result["warnings"]) == (0, [])


@needs_namespaces
@pytest.mark.slow
def test_a_live_proof_measures_every_configuration(cli, profile):
    # One repeat proves nothing on a busy machine, so only the runs are looked at.
    cli("prove", profile, "--lab", "--repeats", "1", "--time", "6", "-o", "kept")
    trace = read_trace("kept")
    tried = [series.trial for series in trace.series]
    tried += [trial for trial, _ in [*trace.rejected, *trace.skipped]]
    assert set(tried) == set(HELD_OUT)


def test_a_trace_cut_in_mid_line_keeps_its_finished_rounds(workdir, lines):
    last = max(index for index, line in enumerate(lines) if '"record":"verdict"' in line)
    write([*lines[:last], lines[last][:40]])
    trace = read_trace("trace")
    assert len(trace.series) > 30
    assert any("cut short" in warning for warning in trace.warnings)


def test_unknown_records_and_keys_are_ignored(workdir, lines):
    newer = [line.replace("{", '{"newer":1,', 1) for line in lines]
    write([*newer, '{"record":"newer"}\n'])
    assert len(read_trace("trace").series) == len(read_trace(LAB).series)


def _reject_all(lines):
    verdict = json.loads(lines[-2])
    verdict["series"] = [
        {"trial": each["trial"], "rejected": "noise"} for each in verdict["series"]
    ]
    return [*lines, json.dumps(verdict) + "\n"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda lines: [], "ends before its first round"),
        (lambda lines: lines[:70], "ends before its first round"),
        (lambda lines: lines[1:], "is not a trace"),
        (lambda lines: [lines[0].replace('"format":1', '"format":2'), *lines[1:]], "has format 2"),
        (lambda lines: [*lines[:4], "{oops\n", *lines[4:]], "trace.jsonl:5: is damaged"),
        (
            lambda lines: [line.replace('"payload":64', '"payload":"x"') for line in lines],
            "payload",
        ),
        (lambda lines: [line for line in lines if '"record":"run"' not in line], "verdict"),
        (
            lambda lines: [line.replace('"napi":true', '"napi":false') for line in lines],
            "NAPI mode",
        ),
        (_reject_all, "when the machine is quieter"),
    ],
)
def test_a_bad_trace_is_refused(cli, lines, damage, cause):
    write(damage(lines))
    result = cli("calibrate", "trace", "-o", "out.toml")
    assert (result.returncode, cause in result.stderr) == (2, True), result.stderr
    assert not Path("out.toml").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("calibrate . -o out.toml", "holds no trace.jsonl"),
        ("calibrate sink.toml -o out.toml", "needs a TABLE"),
        ("calibrate . -o out.toml --fit costs.irq", "need a TABLE"),
        ("prove generic", "one of --lab"),
        ("prove generic --lab", "not fitted to a trace"),
        ("prove generic --recorded . --time 5", "measures nothing"),
    ],
)
def test_bad_arguments_are_named(cli, arguments, cause):
    result = cli(*arguments.split())
    assert (result.returncode, cause in result.stderr) == (2, True), result.stderr


def test_the_kit_accepts_the_plan_of_a_proof(workdir):
    Path("plan").write_text("".join(trial.plan_line() + "\n" for trial in HELD_OUT))
    shown = subprocess.check_output([kit_path(), "--show-plan", "--plan", "plan"], text=True)
    assert len(shown.splitlines()) == len(HELD_OUT)
