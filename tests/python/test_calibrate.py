"""Calibration and validation, on measurements made by a profile whose costs are known."""

import json
import tomllib
from pathlib import Path

import pytest

import nicsim

START = """\
format = 1
base = "ideal"

[costs]
irq = { value = "1500cycles + 500ns", origin = "assumed", note = "a guess" }
recv = { value = "2us", origin = "measured", note = "with a stopwatch" }
xdp = "30cycles"

[variants.plain]

[variants.slow.costs]
irq = "3us"
"""
AXES = {"cpu.clock": ["1GHz", "3GHz"], "nic.rx_usecs": [0, 30]}


@pytest.fixture
def start(workdir):
    Path("start.toml").write_text(START)
    return nicsim.Scenario.load("sink.toml", "start.toml")


@pytest.fixture
def measured(start):
    """A sweep's output, from a machine whose interrupts cost 1.6 times the prior."""
    truth = start.with_profile_values({"costs.irq": "2400cycles + 800ns"})
    nicsim.sweep(truth, AXES).to_csv("measured.csv", index=False)
    return "measured.csv"


def term(scenario, key):
    return scenario.quantity(key).terms[0]


def test_recovers_a_cost_from_a_sweeps_own_output(cli, start):
    Path("p.csv").write_text("nic.rx_usecs\n0\nsoon\n30\n")
    truth = ["--set", "costs.irq=2400cycles + 800ns"]
    cli("sweep", "sink.toml", "--profile", "start.toml", *truth, "--points", "p.csv", "-o", "m.csv")
    options = ["--profile", "start.toml", "--fit", "costs.irq", "-o", "fitted.toml"]
    done = cli("calibrate", "sink.toml", "m.csv", *options)
    assert done.returncode == 0
    assert "determined" in done.stdout
    fitted = term(start.with_profile("fitted.toml"), "costs.irq")
    assert (fitted.cycles, fitted.seconds) == pytest.approx((2400, 800e-9), rel=0.01)


def test_the_clock_separates_cycles_from_time(start):
    rows = nicsim.sweep(start.with_({"costs.irq": "3000cycles + 300ns"}), AXES)
    fit = nicsim.calibrate(start, rows, fit=["costs.irq.cycles", "costs.irq.time"], noise=0.2)
    fitted = term(fit.scenario, "costs.irq")
    assert (fitted.cycles, fitted.seconds) == pytest.approx((3000, 300e-9), rel=0.02)


def test_fits_a_duration_that_the_profile_lacks(start):
    rows = nicsim.sweep(start.with_({"nic.rx_latency": "7us"}), AXES)
    fit = nicsim.calibrate(start, rows, fit={"nic.rx_latency": {"prior": "3us"}})
    assert fit.scenario.quantity("nic.rx_latency").number == pytest.approx(7e-6, rel=0.01)


def test_fits_a_variants_own_value(start):
    truth = start.with_profile_values({"variants.slow.costs.recv": "3us"})
    rows = nicsim.sweep(truth, {"variant": ["plain", "slow"]})
    fit = nicsim.calibrate(start, rows, fit=["variants.slow.costs.recv"])
    fit.save("fitted.toml")
    saved = start.with_profile("fitted.toml")
    assert term(saved, "variants.slow.costs.recv").seconds == pytest.approx(3e-6, rel=0.01)
    assert term(saved, "variants.plain.costs.recv").seconds == pytest.approx(2e-6)


def test_tied_keys_share_a_factor_within_their_limits(start, measured):
    tied = {"costs.irq": {"tie": "all"}, "costs.recv": {"tie": "all", "max": "2.1us"}}
    fit = nicsim.calibrate(start, measured, fit=tied)
    assert fit.unknowns == 1
    assert [(each.value, each.at_limit) for each in fit.parameters] == [
        ("1575cycles + 525ns", True),
        ("2.1us", True),
    ]


def test_screening_takes_only_costs_that_the_rows_feel(start, measured):
    fit = nicsim.calibrate(start, measured, evaluations=40)
    costs = {each.name for each in fit.parameters if each.name.startswith("costs.")}
    assert {"costs.irq", "costs.recv"} <= costs and "costs.send" not in costs


def test_an_outlying_row_is_pointed_out(start):
    rows = nicsim.sweep(start.with_({"costs.recv": "3us"}), {"nic.rx_usecs": [0, 1, 2, 3, 4]})
    rows = rows[["nic.rx_usecs", "latency_us.mean"]]
    rows.loc[2, "latency_us.mean"] *= 3
    fit = nicsim.calibrate(start, rows, fit="costs.recv")
    assert [each.source for each in fit.outliers] == ["table, row 3"]
    assert term(fit.scenario, "costs.recv").seconds == pytest.approx(3e-6, rel=0.02)


def test_the_profile_stands_alone_and_gives_the_reported_errors(start, measured, workdir):
    fit = nicsim.calibrate(start, workdir / measured, fit=["costs.irq"], evaluations=30)
    fit.save("fitted.toml")
    Path("start.toml").unlink()
    profile = tomllib.loads(text := Path("fitted.toml").read_text())
    assert profile["base"] == ""
    assert profile["costs"]["irq"]["origin"] == "fitted"
    assert profile["costs"]["recv"] == tomllib.loads(START)["costs"]["recv"]
    assert profile["calibration"]["priors"] == {"costs.irq": tomllib.loads(START)["costs"]["irq"]}
    assert str(workdir) not in text
    for scenario in (nicsim.Scenario.load("sink.toml", "fitted.toml"), fit.scenario):
        assert nicsim.validate(scenario, workdir / measured) == fit.validation


@pytest.mark.parametrize(
    "fit", ["", '[fit]\n"costs.irq.time" = { prior = "1us" }\n"costs.recv" = { within = 3 }\n']
)
@pytest.mark.slow
def test_refitting_in_place_gives_the_same_bytes_for_any_jobs(cli, measured, fit):
    Path("host.toml").write_text(f'profile = "mine.toml"\n{Path("sink.toml").read_text()}{fit}')
    written = []
    for jobs in ("1", "4", "2"):
        options = ["-o", "mine.toml", "--jobs", jobs, "--evaluations", "30" if fit else "150"]
        done = cli("calibrate", "host.toml", measured, "--where", "cpu.clock=1GHz", *options)
        assert done.returncode == 0, done.stderr
        written.append((Path("mine.toml").read_text(), done.stdout))
    assert written[0] == written[1] == written[2]
    assert any(
        each.origin == "fitted" for each in nicsim.Scenario.load("host.toml").profile_settings()
    )


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (["costs.irqq"], "costs.irq"),
        (["app.wait"], "it is a choice"),
        (["nic.rx_latency.time"], "only a cost has parts"),
        (["costs.irq", "costs.irq.time"], "costs.irq is already being fitted"),
        (["costs.recv.cycles"], "its prior is zero"),
        (["cpu.clock"], "measured.csv:2 sets it in a column"),
        (["warmup"], "the scenario or --set makes it 200us"),
        (["variants.slwo.costs.irq"], "slow"),
        ({"costs.irq": {"whithin": 2}}, "did you mean 'within'"),
        ({"costs.irq": {"within": 1}}, "a factor above 1"),
        ({"costs.irq": {"prior": "fast"}}, "fast"),
        ({"costs.irq": {"min": "2us", "max": "1us"}}, "min must be below max"),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_the_reason(start, measured, fit, message):
    with pytest.raises(nicsim.InputError, match=message):
        nicsim.calibrate(start, measured, fit=fit)


def test_a_key_that_every_rows_variant_replaces_is_refused(start, measured):
    with pytest.raises(nicsim.InputError, match=r"fit variants\.slow\.costs\.irq"):
        nicsim.calibrate(start.with_({"variant": "slow"}), measured, fit="costs.irq")


def test_a_failed_fit_keeps_the_old_profile(cli):
    Path("old.toml").write_text("old")
    Path("rate.csv").write_text("traffic.rate,offered_pps\n100kpps,100000\n")
    done = cli("calibrate", "sink.toml", "rate.csv", "--profile", "ideal", "-o", "old.toml")
    assert (done.returncode, Path("old.toml").read_text()) == (2, "old")
    assert "no cost of profile ideal moves" in done.stderr


def test_validate_scores_the_model_and_interpolation(cli, start):
    # Each measurement is the prediction over a known factor.
    predicted = nicsim.sweep(start, {"nic.rx_usecs": [2, 4, 6]})["latency_us.mean"]
    values = (predicted / [1.1, 0.8, 1.4]).tolist()
    rows = "".join(f"{usecs},{value}\n" for usecs, value in zip((2, 4, 6), values, strict=True))
    Path("check.csv").write_text(f"nic.rx_usecs,latency_us.mean\n{rows}")
    Path("fit.csv").write_text("nic.rx_usecs,latency_us.mean\n0us,10\n0.005ms,20\n")

    report = json.loads(
        cli("validate", "sink.toml", "check.csv", "--profile", "start.toml", "--json").stdout
    )
    assert report == nicsim.validate(start, "check.csv").to_dict()
    assert [row["error_pct"] for row in report["rows"]] == pytest.approx([10, -20, 40])
    assert [row["interpolated"] for row in report["rows"]] == pytest.approx([14, 18, 20])
    errors = report["figures"]["latency_us.mean"]
    assert (errors["median_pct"], errors["p90_pct"]) == pytest.approx((20, 36))
    assert report["worst"][0]["source"] == "check.csv:4"
    printed = cli("validate", "sink.toml", "check.csv", "--profile", "start.toml").stdout
    assert "-20.0%" in printed
    assert "interpolation" in printed


def test_where_and_figures_select_whatever_the_spelling(start, measured):
    check = nicsim.validate(start, measured, where={"CPU.clock": "1000MHz"}, figures=["Loss_pct"])
    assert [(each.source, each.figure, each.error_pct) for each in check.comparisons] == [
        ("measured.csv:2", "loss_pct", 0),
        ("measured.csv:3", "loss_pct", 0),
    ]


def test_a_figure_that_the_run_lacks_counts_as_wrong(start):
    check = nicsim.validate(start, [{"transactions_per_s": 5}])
    assert check.figures["transactions_per_s"].median_pct == 100
    assert any("gives no transactions_per_s" in text for text in check.warnings)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([{"seed": 1}], {}, "no row holds a measurement"),
        ([{"drops.sokcet": 1}], {}, "did you mean 'drops.socket'"),
        ([{"irqs_per_s": 1}], {"figures": ["irq_per_s"]}, "did you mean 'irqs_per_s'"),
        ([{"irqs_per_s": 1}], {"where": {"seed": 9}}, "no measured row has seed=9"),
        ([{"irqs_per_s": 1, "app.wait": "nap"}], {}, "table, row 1"),
    ],
)
def test_validate_refuses(start, rows, options, message):
    with pytest.raises(nicsim.InputError, match=message):
        nicsim.validate(start, rows, **options)


def test_a_stall_that_is_harmless_at_the_prior_is_not_cut_from_the_runs(sink):
    stalling = sink.with_profile("nominal").with_(
        {"duration": "100ms", "app.stall": "1ms", "app.stall_every": "80ms"}
    )
    small = stalling.with_({"kernel.rmem_default": 40_000})
    rows = [
        {
            "traffic.rate": rate,
            "loss_pct": nicsim.run(small.with_({"traffic.rate": rate}))["loss_pct"],
        }
        for rate in ("60kpps", "80kpps", "100kpps")
    ]
    fit = nicsim.calibrate(stalling, rows, fit=["kernel.rmem_default"])
    assert fit.scenario.quantity("kernel.rmem_default").number == pytest.approx(40_000, rel=0.05)
