"""What a fitted profile says about its own predictions."""

import json
import pickle
import subprocess
from pathlib import Path

import pytest

import nicsim
from nicsim_calibration.fit.profile_file import read_provenance

START = 'format = 1\nbase = "ideal"\n[costs]\nrecv = "2us"\ncopy = "1ns"\n'
MEAN = "latency_us.mean"
SMALL, LARGE = {"traffic.payload": 18}, {"traffic.payload": 1400}


@pytest.fixture
def fit(workdir):
    """Fitted to small packets alone, which leave the cost of copying open."""
    Path("start.toml").write_text(START)
    with Path("sink.toml").open("a") as file:
        file.write('[sweep]\n"traffic.payload" = [18, 100, 1400]\n')
    start = nicsim.Scenario.load("sink.toml", "start.toml")
    axes = {"traffic.payload": [18, 20], "nic.rx_usecs": [0, "2us"], "app.wait": ["block"]}
    rows = nicsim.sweep(start.with_({"costs.recv": "3us"}), axes)[[*axes, MEAN]]
    calibration = nicsim.calibrate(start, rows, fit=["costs.recv", "costs.copy"], evaluations=30)
    calibration.save("fitted.toml")
    return calibration


@pytest.fixture
def fitted(fit):
    return nicsim.Scenario.load("sink.toml", "fitted.toml")


def test_a_profile_from_a_pipe_keeps_its_ensemble(fitted, spawn):
    process = spawn(
        "run", "sink.toml", "--profile", "/dev/stdin", "--interval", "--json", stdin=subprocess.PIPE
    )
    printed, _ = process.communicate(Path("fitted.toml").read_text())
    assert (
        json.loads(printed)["interval"] == nicsim.run(fitted, interval=True).to_dict()["interval"]
    )


def test_a_profile_is_read_once(fitted):
    Path("fitted.toml").unlink()
    assert read_provenance(pickle.loads(pickle.dumps(fitted))).priors["costs.recv"].value == "2us"


def width(scenario):
    result = nicsim.run(scenario, interval=True)
    assert result[f"interval.{MEAN}.low"] < result[MEAN] < result[f"interval.{MEAN}.high"]
    return result[f"interval.{MEAN}.high"] / result[f"interval.{MEAN}.low"] - 1


def test_the_interval_widens_where_the_rows_say_little(fitted):
    assert width(fitted.with_(SMALL)) < 0.1 < 0.3 < width(fitted.with_(LARGE))


def test_the_next_measurement_is_where_the_rows_say_least(fit):
    assert (fit.suggestion.settings, fit.suggestion.figure) == (LARGE, MEAN)


def test_a_value_set_since_the_fit_is_not_varied(fitted):
    Path("mine.toml").write_text('base = "fitted.toml"\ncosts.copy = "2ns"\n')
    assert width(fitted.with_profile("mine.toml").with_(LARGE)) < 0.1


def test_intervals_change_no_figure_and_travel_with_the_scenario(cli, fit, fitted):
    done = cli("run", "sink.toml", "--profile", "fitted.toml", "--interval", "--json")
    assert (
        "90% intervals" in cli("run", "sink.toml", "--profile", "fitted.toml", "--interval").stdout
    )
    Path("fitted.toml").unlink()
    for scenario in (fit.scenario, pickle.loads(pickle.dumps(fitted))):
        assert nicsim.run(scenario, interval=True).to_dict() == json.loads(done.stdout)
    result = nicsim.run(fitted, interval=True)
    assert result["latency_us"] == nicsim.run(fitted)["latency_us"]
    assert result["interval.delivered_pps.high"] == result["offered_pps"]
    assert result["interval.transactions_per_s.low"] is None
    assert "No fit row measured delivered_pps" in done.stderr


def test_a_sweep_with_intervals_is_still_a_table_of_measurements(cli, fitted):
    cli("sweep", "sink.toml", "--profile", "fitted.toml", "--interval", "-o", "s.csv")
    assert f"interval.{MEAN}.high" in Path("s.csv").read_text()
    frame = nicsim.sweep(fitted, interval=True)[["traffic.payload", MEAN, f"interval.{MEAN}.low"]]
    for table in ("s.csv", frame):
        errors = nicsim.calibrate(fitted, table, fit="costs.recv", evaluations=8).validation.figures
        assert errors[MEAN].max_pct < 1
        assert not any(figure.startswith("interval") for figure in errors)


@pytest.mark.parametrize(
    ("settings", "warned"),
    [
        ({"traffic.payload": 19, "nic.rx_usecs": "0.002ms"}, None),
        (SMALL | {"nic.rx_usecs": 3}, "nic.rx_usecs = 3 is outside .*0 to 2us"),
        ({"traffic.frame": 65}, None),
        ({"traffic.frame": 67}, "traffic.frame = 67 is outside .*traffic.payload = 18 to 20"),
        ({"traffic.frame": 89, "app.socket": "tcp"}, None),
        (SMALL | {"app.wait": "spin"}, "app.wait = spin is outside .*block"),
    ],
)
def test_a_setting_outside_the_calibrated_range_is_warned_of(fitted, settings, warned):
    cells = nicsim.sweep(fitted, points=[settings])["warnings"].fillna("")
    assert cells.str.contains(warned or "outside").tolist() == [bool(warned)]
    outside = [text for text in nicsim.run(fitted.with_(settings))["warnings"] if "outside" in text]
    assert len(outside) == bool(warned)


@pytest.mark.parametrize(
    ("calibrated", "in_file", "later", "warned"),
    [
        ("frame", "payload = 100", {}, False),
        ("frame", "payload = 160", {}, True),
        ("payload", "payload = 150", {"traffic.frame": 1000}, True),
        ("payload", "payload = 1000", {"traffic.frame": 150}, False),
    ],
)
def test_frame_and_payload_are_one_size(workdir, calibrated, in_file, later, warned):
    span = f'"traffic.{calibrated}" = {{ min = 100, max = 200 }}'
    Path("p.toml").write_text(f'base = "ideal"\n[calibration.ranges]\n{span}\n')
    scenario = nicsim.Scenario.parse(f'profile = "p.toml"\nduration = "1ms"\ntraffic.{in_file}')
    assert ("outside" in str(nicsim.run(scenario.with_(later))["warnings"])) == warned


@pytest.mark.parametrize("command", [["run"], ["sweep"], ["validate", "t.csv"]])
def test_a_profile_without_an_ensemble_is_refused(cli, command):
    Path("t.csv").write_text(f"{MEAN}\n5\n")
    done = cli(command[0], "sink.toml", *command[1:], "--interval", "--profile", "nominal")
    assert done.returncode == 2
    assert "nominal has no ensemble" in done.stderr


@pytest.mark.parametrize(
    "table", ["ranges = 3", "ranges.seed = { min = 1 }", "errors.x = 1", "ensemble.seed = [1]"]
)
def test_a_damaged_record_is_refused(sink, table):
    Path("p.toml").write_text(f"[calibration]\n{table}\n")
    with pytest.raises(nicsim.InputError, match=r"p\.toml: calibration\..*must be"):
        sink.with_profile("p.toml")


def test_validate_counts_ordered_pairs_and_held_figures(cli, fitted):
    points = [SMALL | {"nic.rx_usecs": usecs} for usecs in (0, 1, 2, 3)]
    rows = nicsim.sweep(fitted, points=points)[["traffic.payload", "nic.rx_usecs", MEAN]]
    # The last is now just below the third, a pair too close to count; the first is the largest.
    rows.loc[3, MEAN] = 0.95 * rows.loc[2, MEAN]
    rows.loc[0, MEAN] = 50
    rows.to_csv("t.csv")
    arguments = ("validate", "sink.toml", "t.csv", "--profile", "fitted.toml", "--interval")
    report = json.loads(cli(*arguments, "--json").stdout)
    assert report["ordering"] == {"pairs": 5, "correct": 2, "correct_pct": 40}
    assert (report["coverage"]["held"], report["coverage"]["figures"]) == (2, 4)
    assert 0 < report["coverage"]["median_width_pct"] < 10
    printed = cli(*arguments).stdout
    assert "2 of 5 pairs" in printed
    assert "2 of 4" in printed


@pytest.fixture
def vague(workdir):
    """A profile whose every prediction may be three times too high or too low."""
    Path("vague.toml").write_text(
        f'{START}[calibration]\nensemble."costs.recv" = ["2us", "1us", "3us"]\n'
        f'errors."{MEAN}" = {{ residual_pct = 200, left_out_pct = 200 }}\n'
    )
    return nicsim.Scenario.load("sink.toml", "vague.toml")


@pytest.mark.parametrize("settings", [{}, {"app.kind": "echo"}, {"app.kind": "source"}])
def test_an_interval_ends_at_what_is_offered(vague, settings):
    wanted = ["offered_pps", "delivered_pps", "transactions_per_s", "delivered_gbps"]
    result = nicsim.run(vague.with_(settings), interval=[*wanted, "packets.delivered"])
    ends = result["interval"]
    assert ends["offered_pps"] == {"low": 100_000, "high": 100_000}
    assert ends["delivered_pps"] == {"low": pytest.approx(33_333, rel=0.2), "high": 100_000}
    assert ends["transactions_per_s"]["high"] == (100_000 if "echo" in settings.values() else None)
    assert ends["delivered_gbps"]["high"] == pytest.approx(100_000 * 18 * 8e-9)
    assert ends["packets"]["delivered"]["high"] == result["packets.offered"]


def test_each_stream_has_its_own_ceiling(vague):
    streams = '[[traffic]]\nname = "a"\nrate = "10kpps"\n[[traffic]]\nname = "b"\nrate = "30kpps"'
    scenario = nicsim.Scenario.parse(f'profile = "vague.toml"\nduration = "2ms"\n{streams}')
    wanted = ["streams.a.delivered_pps", "streams.b.delivered_pps", "delivered_pps"]
    result = nicsim.run(scenario, interval=wanted)
    assert [result[f"interval.{key}.high"] for key in wanted] == [10_000, 30_000, 40_000]


def test_a_closed_loop_is_bounded_by_its_link(vague):
    loop = vague.with_({"traffic.pattern": "closed_loop", "app.kind": "echo"})
    far = nicsim.run(loop.with_({"link.delay": "50us"}), interval=True)
    assert far[f"interval.{MEAN}.low"] == pytest.approx(100)
    assert far["interval.transactions_per_s.high"] > far["offered_pps"]
    bulk = {"traffic.outstanding": 8, "traffic.payload": 1400, "link.speed": "1Gbit/s"}
    full = nicsim.run(loop.with_(bulk), interval=["delivered_gbps", "cpus.1.idle_pct"])
    assert full["interval.delivered_gbps.high"] == pytest.approx(1)
    assert 0 < full["interval.cpus.1.idle_pct.low"] < full["interval.cpus.1.idle_pct.high"] == 100


def test_a_mistyped_figure_is_named_with_the_nearest(vague):
    result = nicsim.run(vague)
    for key, words in {
        "latency_us.p999": "did you mean 'latency_us.p99_9'",
        "p50": "did you mean 'latency_us.p50'",
        "latency": "did you mean 'latency_us'",
        f"interval.{MEAN}.low": "interval=True",
        "zzz": "lists those",
    }.items():
        with pytest.raises(KeyError, match=words) as caught:
            result[key]
        assert caught.value.args == (key,)
    warned = nicsim.run(vague, interval=["latency_us.p999", "bottleneck"])["warnings"]
    assert "no number 'latency_us.p999'; did you mean 'latency_us.p99_9'" in warned[-2]


@pytest.mark.parametrize(
    ("key", "values"),
    [
        ("duration", ["1ms", "3ms"]),
        ("warmup", ["1ms", "2ms"]),
        ("traffic.count", [50, 90]),
        ("kernel.rmem_default", [200_000, 400_000]),
    ],
)
def test_a_fit_row_in_disguise_is_not_suggested(workdir, key, values):
    Path("start.toml").write_text(START)
    start = nicsim.Scenario.load("sink.toml", "start.toml")
    rows = [{"traffic.payload": 18 + i, key: value, MEAN: 3} for i, value in enumerate(values)]
    fit = nicsim.calibrate(start, rows, fit=["costs.recv", "costs.copy"], evaluations=12)
    assert fit.suggestion is None


def test_validate_shows_the_notes(cli):
    Path("t.csv").write_text(f"nic.rx_usecs,{MEAN},Notes\n0,5,[bold]noisy neighbour\n5,9,\n")
    assert "[bold]noisy neighbour" in cli("validate", "sink.toml", "t.csv").stdout
    rows = json.loads(cli("validate", "sink.toml", "t.csv", "--json").stdout)["rows"]
    assert [row["notes"] for row in rows] == ["[bold]noisy neighbour", ""]
