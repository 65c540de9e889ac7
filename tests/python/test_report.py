"""The report, as a browser with no network draws it."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nicsim
from nicsim.reporting.breakdown import WHERE_LINUX_COUNTS

QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
MARKUP = '</script><b>x</b><a href="#y">y</a><img src=z> &amp; %{x} {{7*7}} <!--'
GRID = {"nic.rx_usecs": [0, 50], "traffic.rate": ["1Mpps", "100kpps", "0.3Mpps"]}


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (path := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with api.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=QUIET.split())


@pytest.fixture
def visit(browser, workdir):
    """Opens a report, and fails the test if it asks for anything or complains."""
    context = browser.new_context(offline=True, viewport={"width": 1280, "height": 800})
    context.set_default_timeout(300_000)
    page, events = context.new_page(), []
    url = (workdir / "r.html").as_uri()
    page.on("request", lambda request: request.url == url or events.append(request.url))
    page.on("console", lambda line: line.type == "error" and events.append(line.text))
    page.on("pageerror", lambda error: events.append(error.message))

    def open_report():
        page.goto(url)
        page.wait_for_selector("body[data-drawn]")
        return page

    yield open_report
    context.close()
    assert events == []


def drawn(page, title):
    """A chart's traces as Plotly holds them, and the element that it drew them in."""
    plot = page.locator("figure", has=page.get_by_role("heading", name=title)).first.locator(
        ".plot"
    )
    return plot.evaluate("plot => plot.data"), plot


def written(*results):
    """The text of a report and each chart's traces, without a browser."""
    nicsim.report(*results, output="r.html")
    text = Path("r.html").read_text().partition("<footer")[0]
    found = re.findall(r'<figure>\s*<h3>(.*?)</h3>.*?application/json">(.*?)</script>', text, re.S)
    return text, {title: json.loads(figure)["data"] for title, figure in reversed(found)}


def test_each_kind_of_chart_shows_its_result(visit, cli, sink):
    Path("run.txt").write_text(cli("run", "sink.toml", "--set=traffic.rate=line", "--json").stdout)
    Path("m.csv").write_text("traffic.rate;nic.rx_usecs;latency_us.p99\n100000;50us;61,5\n")
    poisson = sink.with_({"traffic.pattern": "poisson"})
    table = nicsim.sweep(poisson, GRID | {"nic.rx_usecs": [0, 50, -1]}, replicates=2)
    table.to_parquet("sweep.dat")
    assert cli("report", "run.txt", "sweep.dat", "m.csv", "-o", "r.html").returncode == 0
    page, run = visit(), json.loads(Path("run.txt").read_text())

    assert page.locator(".answer").first.inner_text() == run["bottleneck"]
    assert page.locator("header .mark").all_inner_texts() == ["simulated", "simulated", "measured"]
    (quantiles,), plot = drawn(page, "Latency distribution")
    assert quantiles["y"] == [value for key, value in run["latency_us"].items() if key != "mean"]
    assert plot.locator(".scatterlayer .point").count() == 6
    (stages,), plot = drawn(page, "Mean time by stage")
    assert sum(stages["x"]) == pytest.approx(run["latency_us"]["mean"])
    widths = [bar.bounding_box()["width"] for bar in plot.locator(".barlayer .point path").all()]
    assert np.array(widths) / max(widths) == pytest.approx(
        np.array(stages["x"]) / max(stages["x"]), abs=0.01
    )
    modes = {trace["name"]: trace["x"] for trace in drawn(page, "CPU time")[0]}
    assert modes["softirq"][0] == run["cpus"][0]["softirq_pct"]
    assert sum(drawn(page, "Drops by place")[0][0]["x"]) == run["packets"]["dropped"]
    assert "ethtool -S" in page.locator("tr", has_text="rx_no_dma_resources").first.inner_text()

    tails, reach = (
        table[k].to_numpy()[[4, 5, 3]] for k in ("latency_us.p99", "ci95.latency_us.p99")
    )
    (_, band, _, line, measured), plot = drawn(page, "p99 latency against load")
    assert (line["name"], line["x"], line["y"]) == ("rx_usecs=50", [1e5, 3e5, 1e6], [*tails])
    assert band["y"] == pytest.approx([*(tails - reach), *(tails + reach)[::-1]])
    assert (measured["x"], measured["y"]) == ([1e5], [61.5])
    assert drawn(page, "Heat map: p99")[0][0]["z"][1] == [*tails]
    pair = drawn(page, "Predicted against measured")[0][-1]
    assert (pair["x"], pair["y"]) == ([61.5], [tails[0]])
    assert page.get_by_role("cell", name="-1 is out of range").count() == 3

    page.get_by_role("button", name="rx_usecs=0").first.click()
    assert plot.locator(".scatterlayer .point").count() == 4
    page.set_viewport_size({"width": 380, "height": 800})
    page.wait_for_selector("section >> nth=-1")
    page.evaluate("Promise.all([...document.querySelectorAll('.plot')].map(Plotly.Plots.resize))")
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_users_text_stays_text(visit, sink):
    run = nicsim.run(sink).to_dict()
    run |= {"streams": {MARKUP: dict(run), "b": dict(run)}, "warnings": [MARKUP]}
    rows = [
        {"variant": MARKUP, "<i>k</i>": level, "latency_us.p99": 1 + level, "error": error}
        for level, error in ((1, ""), (2, ""), (3, MARKUP))
    ]
    rows += [row | {"variant": "plain"} for row in rows]
    bars = [{"variant": name, "latency_us.p50": 1} for name in (MARKUP, "__proto__")]
    nicsim.report(run, rows, bars, output="r.html", names=[MARKUP] * 3, title=MARKUP)
    page = visit()

    assert page.locator("body :is(b, img, a[href='#y']), svg a, svg [style*=italic]").count() == 0
    assert page.title() == MARKUP
    for place in ("h1", "h2", ".notice", "td", ".legend button"):
        assert any(MARKUP in text for text in page.locator(place).all_text_contents()), place
    assert "<i>k</i>" in page.locator(".xtitle").all_text_contents()
    plot = drawn(page, "p50 latency")[1]
    plot.evaluate("plot => Plotly.Fx.hover(plot, [{curveNumber: 0, pointNumber: 0}])")
    for place in (".ytick", ".hovertext"):
        shown = plot.locator(place).first.text_content()
        assert MARKUP.replace(" ", "") in shown.replace(" ", ""), place


def test_a_validation_shows_its_intervals_and_what_is_out_of_range(workdir):
    rows = [{"app.busy_poll": poll, "transactions_per_s": 80_000} for poll in ("50us", "200us")]
    scenario = nicsim.Scenario.load("busypoll-ixgbe").with_({"duration": "3ms"})
    validation = nicsim.validate(scenario, rows, interval=True)
    text, charts = written(validation)
    points = charts["Predicted against measured: Transactions a second"][-1]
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
    tuned = charts["Trade-off: latency and CPU"][-1]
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
    delay, rate, _ = (each.ravel() for each in np.mgrid[:10, 1:11, :1000])
    table = {"nic.rx_usecs": delay, "traffic.rate": [f"{each}kpps" for each in rate], "seed": _}
    table |= {"latency_us.p99": 100 + delay * rate + _ / 999, "warnings": "", "error": ""}
    pd.DataFrame(table).to_csv("big.csv", index=False)
    text, charts = written("big.csv")
    assert "100,000 rows" in text
    assert len(text) < 100_000
    assert charts["Heat map: p99 latency, µs"][0]["z"][3][4] == pytest.approx(115.5)
    assert charts["p99 latency against load"][-1]["x"] == [1000 * each for each in range(1, 11)]


def test_measurements_that_differ_in_another_setting_are_kept_apart(sink):
    rows = [{"nic.rx_usecs": 0, "app.wait": w, "latency_us.p99": 9} for w in ("block", "spin")]
    text, charts = written(nicsim.sweep(sink, {"nic.rx_usecs": [0, 50]}), rows)
    assert "the sweep does not vary app.wait" in text
    assert not any("Predicted" in title for title in charts)


def test_every_place_of_drop_names_counters_that_exist(sink):
    result = nicsim.run(sink).to_dict()
    assert {*WHERE_LINUX_COUNTS, "peer"} == set(result["drops"])
    assert set().union(*WHERE_LINUX_COUNTS.values()) <= set(result["counters"])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (b'{"offered_pps": 1', "whole JSON"),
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
    assert done.stderr.startswith("error: in: ")
    assert words in done.stderr


@pytest.mark.filterwarnings("error")
def test_a_wide_frame_with_a_named_index(sink):
    _, charts = written(nicsim.sweep(sink, GRID).set_index(list(GRID)))
    assert charts == written(nicsim.sweep(sink, GRID))[1]
