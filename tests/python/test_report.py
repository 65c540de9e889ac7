"""What a report says and holds. test_report_in_browser.py checks how it is drawn."""

import html
import json
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nicsim
from nicsim.files.wording import number
from nicsim.reporting.breakdown import WHERE_LINUX_COUNTS

STORED = Path(__file__).parents[1] / "compatibility/format-1"
FIGURES = {"p99": "latency_us.p99", "loss": "loss_pct", "rate": "delivered_pps"}
GRID = {"nic.rx_usecs": [0, 50], "traffic.rate": ["1Mpps", "100kpps", "0.3Mpps"]}


def written(*results):
    """The text of a report and each chart's traces, without a browser."""
    nicsim.report(*results, output="r.html")
    text = Path("r.html").read_text().partition("<main")[2].partition("<footer")[0]
    found = re.findall(r'<figure>.*?<h3>(.*?)</h3>.*?application/json">(.*?)</script>', text, re.S)
    return text, {title: json.loads(figure)["data"] for title, figure in reversed(found)}


def answers(text):
    found = re.findall(r'<p class="answer">(.*?)</p>', text)
    return [html.unescape(each).replace("\xa0", " ") for each in found]


def table_of(text, title):
    """All its rows, with the header first."""
    part = text.partition(f"<summary><h3>{title}</h3>")[2]
    header = re.findall(r"<th(?: .*?)?>(.*?)</th>", part.partition("</thead>")[0])
    return [header, *json.loads(re.search(r'json">(.*?)</script>', part)[1])]


def sweep_of(axes, **figures):
    """A crossed table whose figures are functions of the settings."""
    frame = pd.MultiIndex.from_product(axes.values(), names=axes).to_frame(index=False)
    values = {FIGURES[name]: rule(*frame.to_numpy().T) for name, rule in figures.items()}
    return frame.assign(**values, warnings="", error="")


def test_a_run_opens_with_its_figures_and_names_its_busiest_core(sink):
    run = nicsim.run(sink.with_({"cpu.cores": 8, "traffic.rate": "line"}))
    text, charts = written(run)
    assert answers(text)[0].startswith(
        f"It delivers {run['delivered_pps']:,.0f} messages/s and loses {number(run['loss_pct'])}%"
    )
    assert f"<dt>CPU busy, % of 8 cores</dt><dd>{number(run['cpu_busy_pct'])}<" in text
    assert run["cpu_busy_pct"] < 30
    assert "<dt>Busiest core, %</dt><dd>100.0<" in text
    assert len(charts["CPU time"][0]["x"]) == 2


def test_a_full_ring_has_the_name_that_its_driver_gives_it(sink):
    run = nicsim.run(sink.with_({"nic.driver": "mlx5", "traffic.rate": "line"}))
    row = table_of(written(run)[0], "Where Linux shows these drops")[1]
    assert row[:3] == ["nic", "rx_out_of_buffer", "ethtool -S"]


def test_no_busy_core_of_a_sweep_is_called_idle(sink):
    table = nicsim.sweep(sink, {"traffic.rate": ["1Mpps", "line"]})
    totals = np.sum([trace["x"] for trace in written(table)[1]["CPU time"]], axis=0)
    assert totals == pytest.approx(100 - table.filter(like="idle_pct").to_numpy().ravel())

    many = {f"cpus.{core}.{mode}_pct": 50 for core in range(40) for mode in ("user", "idle")}
    assert "CPU\\u00a031, and 8 no" in written([many | {"loss_pct": 0}])[0]


def test_two_runs_say_what_changed(sink):
    slow = nicsim.run(sink.with_({"nic.rx_usecs": "0.1ms", "traffic.rate": 100_000}))
    fast = nicsim.run(sink.with_({"nic.rx_usecs": 0}))
    text, _ = written(slow, fast)
    assert table_of(text, "What changed")[1:] == [["nic.rx_usecs", "100us", "0"]]
    first, *_ = said = answers(text)
    assert first.startswith("From result 1 to result 2, nic.rx_usecs goes from 100us to 0: ")
    tails = [number(run["latency_us.p99"]) for run in (slow, fast)]
    assert f"p99 latency falls from {tails[0]} to {tails[1]} µs" in " ".join(said)


def test_a_setting_that_one_run_leaves_alone_shows_its_value_there(sink):
    streams = nicsim.Scenario.parse(
        'duration = "2ms"\nwarmup = "200us"\ncpu.max_cstate = "c1"\n'
        '[[traffic]]\nname = "a"\nrate = "1Gbit/s"\n[[traffic]]\nname = "b"\nrate = 5e4'
    )
    others = streams.with_({"traffic.b.flows": 4, "cpu.cores": 3, "app.cpus": "1-2"})
    assert table_of(written(*map(nicsim.run, (streams, others)))[0], "What changed")[1:] == [
        ["app.cpus", "auto", "[1, 2]"],
        ["cpu.cores", "2", "3"],
        ["traffic.b.flows", "1", "4"],
    ]
    changed = table_of(written(*map(nicsim.run, (sink, streams)))[0], "What changed")
    assert ["traffic", "one", "a, b"] in changed
    assert ["traffic.a.rate", "none", "1Gbit/s"] in changed


def test_settings_do_not_show_how_they_were_given(sink):
    Path("p.toml").write_text('base = "generic"\n[nic]\nrx_usecs = "0.05ms"\n')
    ways = (sink.with_({"nic.rx_usecs": 50, "cpu.cores": 2}), sink.with_profile("p.toml"))
    first, second = (pickle.loads(pickle.dumps(nicsim.run(each))).to_dict() for each in ways)
    assert first == second
    assert "nic.rx_usecs=50us" in first["settings"]


def test_a_run_without_settings_is_still_compared(sink):
    stored, run = STORED / "run.json", nicsim.run(sink)
    text, _ = written(stored, run)
    assert f"The settings of {stored} were not recorded" in text
    assert "What changed" not in text
    assert f"falls from 213,500 to {run['delivered_pps']:,.0f} messages/s" in answers(text)[0]


def test_a_sweep_answers_with_the_best_row_that_keeps_up(workdir):
    table = sweep_of(
        {"nic.rx_usecs": [0, 20, 40], "traffic.rate": [1e5, 1e6, 2e6]},
        p99=lambda delay, rate: 5 + delay + rate / 1e6,
        loss=lambda delay, rate: 1.0 * (rate > 5e5 + 3e4 * delay),
        rate=lambda delay, rate: rate - delay,
    )
    text, _ = written(table)
    assert answers(text)[:5] == [
        "The most delivered without loss is 999,980 messages/s, with traffic.rate=1000000 "
        "(2 rows come within 1%).",
        "Of 9 rows, 4 lost packets or fell behind.",
        "At traffic.rate=1000000, the lowest p99 latency without loss is 26.00 µs, "
        "with nic.rx_usecs=20.",
        "The highest without loss is 46.00 µs, with nic.rx_usecs=40.",
        "Of the settings, nic.rx_usecs moves the p99 latency most.",
    ]
    best = table_of(text, "The best p99 latency without loss at each load")
    assert [row[1] for row in best[1:]] == ["nic.rx_usecs=0", "nic.rx_usecs=20", "none keeps up"]


@pytest.mark.parametrize(
    ("key", "levels", "places"),
    [
        ("nic.eth1.rx_usecs", ["1ms", "50", "500ns"], [0.5, 50, 1000]),
        ("app.work", ["2us", "0.5", "1000ns"], [0.5, 1, 2]),
        ("traffic.rate", ["1Gbit/s", "20Mbit/s", "0.5 Gbit/s"], [2e7, 5e8, 1e9]),
        ("traffic.rate", ["1Mpps", "20000", "30kpps"], [2e4, 3e4, 1e6]),
        ("peer.cpu.clock", ["3GHz", "2500MHz", "1.2GHz"], [1.2, 2.5, 3]),
        ("app.so_rcvbuf", ["1MiB", "4096", "8KiB"], [4096, 8192, 2**20]),
    ],
)
def test_an_axis_has_one_unit_however_its_values_are_written(workdir, key, levels, places):
    _, charts = written(pd.DataFrame({key: levels, "loss_pct": [1, 2, 3]}))
    assert [line["x"] for (line,) in charts.values()] == [places]


def test_warnings_and_bottlenecks_that_differ_in_a_number_are_counted_together(workdir):
    table = sweep_of({"nic.rx_usecs": range(20)}, p99=lambda delay: delay + 1).assign(
        warnings=[f"only {row} messages" for row in range(20)],
        bottleneck=[f"CPU {row // 15} is {80 + row}% busy." for row in range(20)],
    )
    text, _ = written(table)
    assert re.findall(r"warning</span> (.*?)<", text) == ["20 warnings like this: only 0 messages"]
    assert len(table_of(text, "Every warning")) == 21
    assert table_of(text, "What limits them")[1:] == [
        ["15", "rx_usecs=0", "CPU 0 is 80% busy."],
        ["5", "rx_usecs=15", "CPU 1 is 95% busy."],
    ]


def test_lists_of_cpus_are_not_decimal_numbers(workdir):
    Path("m.csv").write_text("app.cpus;loss_pct;cpus.0.idle_pct\n0,1;1,5;9\n0,10;2,5;9\n")
    assert [row[0] for row in table_of(written("m.csv")[0], "Rows")[1:]] == ["0,1", "0,10"]


def test_a_column_of_the_users_own_keeps_its_text(workdir):
    Path("m.csv").write_text("host;gain;loss_pct\n192.168.100.200;0,5;1,5\n007;1.500;2,5\n")
    rows = table_of(written("m.csv")[0], "Rows")[1:]
    assert [row[:2] for row in rows] == [["192.168.100.200", ["0.5", 0.5]], ["007", ["1500", 1500]]]


def test_loads_in_different_units_are_ordered_by_what_they_offer(sink):
    axes = {"traffic.rate": ["500kpps", "line", "100kpps", "10Mbit/s"], "nic.rx_usecs": [0, 50]}
    text, _ = written(nicsim.sweep(sink, axes))
    best = table_of(text, "The best p99 latency without loss at each load")
    assert [row[0] for row in best[1:]] == ["10Mbit/s", "100kpps", "500kpps", "line"]
    assert any(each.startswith("At traffic.rate=500kpps, the lowest") for each in answers(text))


def test_rows_without_transactions_keep_their_delivered_rate(sink):
    axes = {"app.kind": ["sink", "echo"], "traffic.rate": ["10kpps", "100kpps"]}
    assert "Delivered rate against load" in written(nicsim.sweep(sink, axes))[1]


def test_a_heat_map_holds_a_third_setting_still(workdir):
    axes = {"traffic.rate": [1, 2, 3], "nic.rx_usecs": [0, 100], "nic.rx_frames": [1, 64]}
    table = sweep_of(axes, p99=lambda rate, delay, frames: 100 + rate + delay * (frames > 1))
    text, charts = written(table)
    layers = charts["Heat map: traffic.rate and nic.rx_usecs"]
    assert [layer["z"] for layer in layers] == [
        [[101, 101], [102, 102], [103, 103]],
        [[101, 201], [102, 202], [103, 203]],
    ]
    assert "median" not in text


def test_a_sample_shows_every_row_and_names_what_it_pools(workdir):
    delay, work, ring = np.random.default_rng(1).uniform(1, 100, (3, 2000))
    table = {"nic.rx_usecs": delay, "app.work": work, "x": ring, "latency_us.p99": delay + work / 9}
    text, charts = written(pd.DataFrame(table))
    dots, _ = charts["p99 latency against nic.rx_usecs"]
    assert (dots["x"], dots["y"]) == (pytest.approx(delay), [*table["latency_us.p99"]])
    assert "large point is the median of 50 rows, which differ in nic.rx_usecs, app.work, x" in text
    assert re.search(r"Each cell is the median of \d+ to \d+ rows, which differ in nic", text)
    assert len(table_of(text, "Rows")) == 2001


def test_a_capacity_search_gives_the_capacity_and_the_limit(sink):
    found = nicsim.capacity(sink, p99="40us", precision=5)
    text, charts = written(found)
    assert answers(text)[0] == (
        f"The capacity is {found.rate_pps:,.0f} messages/s, with loss <= 0% and p99 <= 40 us. "
        f"Above that, {found.limited_by}."
    )
    other = nicsim.capacity(sink.with_({"app.work": "2us"}), p99="40us", precision=5)
    assert answers(written(found, other)[0])[0] == (
        "From result 1 to result 2, app.work goes from 0 to 2us: "
        f"capacity falls from {found.rate_pps:,.0f} to {other.rate_pps:,.0f} messages/s."
    )
    fails, passes = charts["Trials: delivered rate"]
    assert max(passes["x"]) == found.rate_pps
    assert len(fails["x"] + passes["x"]) == len(found.trials)


@pytest.mark.parametrize(("goal", "title"), [("irqs", "Interrupt rate"), ("mean", "mean latency")])
def test_a_tuning_leads_with_the_figure_of_its_goal(sink, goal, title):
    tuning = nicsim.tune(sink.with_({"nic.rx_usecs": 20}), goal, only="nic.rx_usecs")
    key, (text, _) = tuning.aim.goals[0].key, written(tuning)
    old, new = (number(each.figures["as given"][key]) for each in (tuning.before, tuning.best))
    assert f"{title.lower()} goes from {old} to {new} " in answers(text)[0]
    header, now, tuned, *_ = table_of(text, "What each change is worth")
    assert (header[1].partition(",")[0], now[1], tuned[1]) == (title, old, new)
    assert {"CPU busy, % of 2 cores", "Busiest core, %"} <= set(header)


@pytest.mark.parametrize("stored", [False, True])
def test_a_tuning_claims_no_limit_that_it_misses(sink, stored):
    slow = sink.with_({"nic.rx_usecs": 20})
    fresh = None if stored else nicsim.tune(slow, "irqs", "p99<=1us", only="nic.rx_usecs")
    text, _ = written(fresh or STORED / "tune.json")
    missed, advice, met = answers(text)
    assert missed == "No settings were found with p99 latency <= 1 µs."
    assert re.match(r"To come closest, set nic.rx_usecs=0.*: interrupt rate goes from", advice)
    assert met == "That keeps loss <= 0.1%."
    assert "<pre># Set IF to the interface&#39;s name.\n" in text


def test_a_validation_names_its_worst_row(sink):
    rows = [
        {"nic.rx_usecs": delay, "notes": f"rack {delay}"}
        | {"latency_us.p50": nicsim.run(sink.with_({"nic.rx_usecs": delay}))["latency_us.p50"] / by}
        for delay, by in ((0, 1.1), (20, 1.5), (40, 1.2))
    ]
    text, _ = written(nicsim.validate(sink, rows))
    assert answers(text)[0].endswith("the median error is 20.0% and the worst is 50.0%.")
    assert answers(text)[1].startswith("The worst is the p50 latency at nic.rx_usecs=20: ")
    assert table_of(text, "Rows, the worst first")[1][-2:] == ["+50.0%", "rack 20"]


def test_a_validation_shows_its_intervals_and_what_is_out_of_range(workdir):
    rows = [{"app.busy_poll": poll, "transactions_per_s": 80_000} for poll in ("50us", "200us")]
    scenario = nicsim.Scenario.load("busypoll-ixgbe").with_({"duration": "3ms"})
    validation = nicsim.validate(scenario, rows, interval=True)
    text, charts = written(validation)
    points = charts["Predicted against measured: Transaction rate, requests/s"][-1]
    assert sorted(points["y"]) == sorted(each.predicted for each in validation.comparisons)
    assert max(np.add(points["y"], points["error_y"]["array"])) == pytest.approx(
        max(each.high for each in validation.comparisons)
    )
    hollow = points["marker"]["symbol"].index("circle-open")
    assert "200us" in points["hovertext"][hollow]
    assert 'class="mark out-of-range"' in text


def test_a_tuning_shows_its_commands_and_trade_offs(sink):
    slow = sink.with_({"nic.rx_usecs": 100})
    tuning = nicsim.tune(slow, "p99", only="nic.rx_usecs", interface="eth7")
    text, charts = written(tuning)
    assert tuning.steps[0].do in text
    assert tuning.steps[0].undo in text
    (figures,) = tuning.best.figures.values()
    tuned = charts["Trade-off: latency and CPU busy"][-1]
    assert (tuned["x"], tuned["y"]) == ([figures["cpu_busy_pct"]], [figures["latency_us.p99"]])


def test_csv_and_parquet_give_the_same_page(cli, sink):
    axes = ("--vary", "app.wait=block,spin", "--vary", "kernel.version=4.10,4.1,bad")
    pages = []
    for name in ("s.csv", "s.parquet"):
        assert cli("sweep", "sink.toml", *axes, "-o", name).returncode == 0
        pages.append(written(name)[0].replace(name, "s"))
    assert pages[0] == pages[1]
    assert "<td>4.10</td>" in pages[0]


def test_a_large_sweep_is_drawn_as_medians(workdir):
    delay, rate, _ = (each.ravel() for each in np.mgrid[:10, 1:11, :200])
    table = {"nic.rx_usecs": delay, "traffic.rate": [f"{each}kpps" for each in rate], "seed": _}
    table |= {"latency_us.p99": 100 + delay * rate + _ / 199, "warnings": "", "error": ""}
    pd.DataFrame(table).to_csv("big.csv", index=False)
    text, charts = written("big.csv")
    assert "20,000 rows" in text
    assert len(table_of(text, "Rows")) == 20_001
    assert "Each cell is the median of 200 rows, which differ in seed." in text
    assert charts["Heat map: nic.rx_usecs and traffic.rate"][0]["z"][3][4] == pytest.approx(115.5)
    assert charts["p99 latency against load"][-1]["x"] == [1000 * each for each in range(1, 11)]


def test_measurements_that_differ_in_another_setting_are_kept_apart(sink):
    rows = [{"nic.rx_usecs": 0, "app.wait": w, "latency_us.p99": 9} for w in ("block", "spin")]
    text, charts = written(nicsim.sweep(sink, {"nic.rx_usecs": [0, 50]}), rows)
    assert "the sweep does not vary app.wait" in text
    assert not any("Predicted" in title for title in charts)


def test_notes_and_the_spelling_of_a_flag_do_not_keep_measurements_apart(sink):
    rows = [
        {"nic.gro": "on", "latency_us.p99": 9, "notes": "first"},
        {"nic.gro": "FALSE", "latency_us.p99": 8, "notes": "second"},
    ]
    text, charts = written(nicsim.sweep(sink, {"nic.gro": [True, False]}), rows)
    assert charts["Predicted against measured: p99 latency, µs"][-1]["x"] in ([8, 9], [9, 8])
    pairs = table_of(text, "Rows, the worst first")[1:]
    assert {row[0]: row[-1] for row in pairs} == {"gro=true": "first", "gro=false": "second"}


def test_what_tcp_loses_is_told_but_does_not_fail_a_row(sink):
    run = nicsim.run(sink).to_dict() | {"tcp_segments_lost": 1234}
    assert "messages/s while TCP loses 1,234 packets, with" in answers(written(run)[0])[0]
    table = sweep_of({"nic.rx_usecs": [0, 20]}, p99=lambda us: 5 + us, loss=lambda us: 0 * us)
    # TCP repairs what it loses, and the latency already includes that.
    answer = answers(written(table.assign(tcp_segments_lost=[7, 0]))[0])[0]
    assert answer == "The lowest p99 latency is 5.000 µs, with nic.rx_usecs=0."


def test_every_place_of_drop_names_counters_that_exist(sink):
    result = nicsim.run(sink).to_dict()
    assert {*WHERE_LINUX_COUNTS, "peer", "path"} == set(result["drops"])
    assert set().union(*WHERE_LINUX_COUNTS.values()) <= set(result["counters"])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (b'{"offered_pps": 1', "whole JSON"),
        (b'warning: a, a\n{"format": 1}', "has other text before its JSON"),
        (b'{"scenario": {}}', "is not a result"),
        (b'{"bottleneck": "x", "offered_pps": NaN}', "offered_pps is missing or has a wrong value"),
        (b"[nic]\nrx_usecs = 1\n", "neither a table"),
        (b"a,b\n1,2\n", "has no column such as"),
        (b"latency_us.p99\nfast\n", "'fast' is not a number"),
        (b"loss_pct,warnings,error\n", "no rows"),
        (b"PAR1 cut short", "not a readable Parquet file"),
    ],
)
def test_bad_input_is_named_and_nothing_is_lost(cli, content, words):
    Path("in").write_bytes(content)
    Path("r.html").write_text("earlier")
    done = cli("report", "in", "-o", "r.html")
    assert (done.returncode, Path("r.html").read_text()) == (2, "earlier")
    assert done.stderr.startswith("error: in:")
    assert words in done.stderr


@pytest.mark.filterwarnings("error")
def test_a_wide_frame_with_a_named_index(sink):
    _, charts = written(nicsim.sweep(sink, GRID).set_index(list(GRID)))
    assert charts == written(nicsim.sweep(sink, GRID))[1]
