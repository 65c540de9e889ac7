"""The report, as a browser with no network draws it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nicsim
from nicsim.files.wording import number

QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
MARKUP = '</script><b>x</b><a href="#y">y</a><img src=z> &amp; %{x} {{7*7}} <!--'
GRID = {"nic.rx_usecs": [0, 50], "traffic.rate": ["1Mpps", "100kpps", "0.3Mpps"]}
RATES = {"100kpps": 1e5, "500kpps": 5e5, "1Mpps": 1e6}
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}
P99 = "latency_us.p99"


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
    contexts, events, url = [], [], (workdir / "r.html").as_uri()

    def on_request(request):
        if request.url != url and not request.url.startswith("blob:"):
            events.append(request.url)

    def open_report(**options):
        desktop = {"offline": True, "viewport": {"width": 1280, "height": 800}}
        contexts.append(browser.new_context(**desktop | options))
        contexts[-1].set_default_timeout(120_000)
        page = contexts[-1].new_page()
        page.on("request", on_request)
        page.on("console", lambda line: line.type == "error" and events.append(line.text))
        page.on("pageerror", lambda error: events.append(error.message))
        page.goto(url)
        page.wait_for_selector("body[data-drawn]")
        return page

    yield open_report
    for context in contexts:
        context.close()
    assert events == []


def card(page, title):
    return page.locator("figure, details", has=page.locator("h3", has_text=title)).first


def drawn(page, title):
    """A chart's traces as Plotly holds them, and the element that it drew them in."""
    plot = card(page, title).locator(".plot")
    return plot.evaluate("plot => plot.data"), plot


def test_each_kind_of_chart_shows_its_result(visit, cli, sink):
    Path("run.txt").write_text(cli("run", "sink.toml", "--set=traffic.rate=line", "--json").stdout)
    Path("m.csv").write_text("traffic.rate;nic.rx_usecs;latency_us.p99\n100000;50us;61,5\n")
    poisson = sink.with_({"traffic.pattern": "poisson"})
    table = nicsim.sweep(poisson, GRID | {"nic.rx_usecs": [0, 50, -1]}, replicates=2)
    table.to_parquet("sweep.dat")
    assert cli("report", "run.txt", "sweep.dat", "m.csv", "-o", "r.html").returncode == 0
    page, run = visit(), json.loads(Path("run.txt").read_text())

    assert page.locator(".answer").nth(1).inner_text() == run["bottleneck"]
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
    assert [row[1] for row in drawn(page, "Heat map")[0][0]["z"]] == [*tails]
    pair = drawn(page, "Predicted against measured")[0][-1]
    assert (pair["x"], pair["y"]) == ([61.5], [tails[0]])
    assert page.get_by_role("cell", name="-1 is out of range").count() == 3

    page.get_by_role("button", name="rx_usecs=0").first.click()
    assert plot.locator(".scatterlayer .point").count() == 4


def test_users_text_stays_text(visit, sink):
    run = nicsim.run(sink).to_dict()
    run |= {"streams": {MARKUP: dict(run), "b": dict(run)}, "warnings": [MARKUP]}
    rows = [
        {"variant": MARKUP, "<i>k</i>": level, "latency_us.p99": 1 + level, "error": error}
        for level, error in ((1, ""), (2, ""), (3, MARKUP))
    ]
    rows += [row | {"variant": "plain"} for row in rows]
    bars = [{"variant": name, "latency_us.p50": 1} for name in (MARKUP, "__proto__")]
    grid = [
        {"variant": name, "a": a, MARKUP: b, "latency_us.p90": a + b}
        for name in (MARKUP, "__proto__")
        for a, b in np.ndindex(3, 8)
    ]
    other = run | {"settings": [f"{MARKUP[:12]}={MARKUP}"]}
    nicsim.report(run, other, rows, bars, grid, output="r.html", names=[MARKUP] * 5, title=MARKUP)
    page = visit()
    page.locator("th", has_text="variant").locator(".dtcc-button").click()
    page.locator(".dtcc-dropdown input").fill("<b>x</b>")
    page.get_by_text("of 24 entries").wait_for()

    assert page.locator("body :is(b, img, a[href='#y']), svg a, svg [style*=italic]").count() == 0
    assert page.title() == MARKUP
    for place in ("h1", "h2", "h3", ".answer", ".notice", "th", "td", "option", ".legend button"):
        assert any(MARKUP in text for text in page.locator(place).all_text_contents()), place
    assert "<i>k</i>" in page.locator(".xtitle").all_text_contents()
    plot = drawn(page, "p50 latency")[1]
    plot.evaluate("plot => Plotly.Fx.hover(plot, [{curveNumber: 0, pointNumber: 0}])")
    for place in (".ytick", ".hovertext"):
        shown = plot.locator(place).first.text_content()
        assert MARKUP.replace(" ", "") in shown.replace(" ", ""), place


def numbers(texts):
    return [float(text.replace(",", "")) for text in texts]


def as_shown(values):
    """A table or a cell of a heat map has four digits, and three decimals at most."""
    return pytest.approx(list(values), rel=5e-4, abs=5e-4)


def column(table, heading):
    """The cells that are on the screen."""
    return table.locator(f'td[data-label="{heading}"]').all_inner_texts()


def test_a_grid_of_13_by_3_shows_the_values_of_its_csv(visit, cli):
    axes = ("--vary=nic.rx_usecs=0..120:step=10", f"--vary=traffic.rate={','.join(RATES)}")
    cli("sweep", "coalescing", "--set=duration=2ms", "--set=warmup=1ms", *axes, "-o", "s.csv")
    assert cli("report", "s.csv", "-o", "r.html").returncode == 0
    page, csv = visit(), pd.read_csv("s.csv")

    def cells(figure):
        return csv.pivot(index="nic.rx_usecs", columns="traffic.rate", values=figure)[[*RATES]]

    lines, plot = drawn(page, "p99 latency against nic.rx_usecs")
    assert {line["name"]: (line["x"], line["y"]) for line in lines} == {
        f"rate={rate}": ([*range(0, 121, 10)], [*cells(P99)[rate]]) for rate in RATES
    }
    assert plot.locator(".scatterlayer .point").count() == 39
    assert "median" not in page.locator("main").inner_text()
    top, first = cells(P99)["1Mpps"], page.locator(".answer").first.inner_text()
    assert first.startswith("At traffic.rate=1Mpps, the lowest p99 latency")
    assert first.endswith(f"is {number(top.min())}\xa0µs, with nic.rx_usecs={top.idxmin()}.")

    heat = card(page, "Heat map")
    for title, figure in (("p99 latency, µs", P99), ("CPU busy, % of 2 cores", "cpu_busy_pct")):
        heat.get_by_label("Figure").select_option(label=title)
        labels = heat.locator(".heatmap-label text").all_text_contents()
        assert numbers(labels) == as_shown(cells(figure).to_numpy().ravel())

    table = card(page, "Rows")
    table.locator(".dt-length select").select_option("50")
    assert numbers(column(table, "p99 latency, µs")) == as_shown(csv[P99])
    table.locator("th", has_text="traffic.rate").locator(".dt-column-title").click()
    table.locator("th.dt-ordering-asc").wait_for()
    assert column(table, "traffic.rate") == [rate for rate in RATES for _ in range(13)]

    # What Save hands to Plotly, drawn once more as text that a test can read.
    page.evaluate("""() => {
        const save = Plotly.downloadImage;
        Plotly.downloadImage = async (figure, options) => {
            window.saved = await Plotly.toImage(figure, {...options, format: "svg"});
            return save(figure, options);
        };
    }""")
    with page.expect_download() as download:
        card(page, "p99 latency against").get_by_role("button", name="Save").click()
    assert Path(download.value.path()).read_bytes().startswith(b"\x89PNG")
    picture = page.evaluate("decodeURIComponent(saved)")
    for text in ("p99 latency against nic.rx_usecs", *(f"rate={rate}" for rate in RATES)):
        assert f">{text}<" in picture


EVERY_PAGE = """(table, heading) => {
    const seen = [];
    for (let more = true; more; ) {
        const cells = table.querySelectorAll(`[data-label="${heading}"]`);
        seen.push(...[...cells].map((cell) => cell.textContent));
        const next = table.querySelector("button.next");
        if ((more = !next.matches(".disabled"))) next.click();
    }
    return seen;
}"""


@pytest.mark.slow
def test_2000_rows_are_all_drawn_sorted_and_filtered(visit, sink):
    rates = [f"{100 * step}kpps" for step in range(1, 11)]
    axes = {"nic.rx_usecs": range(0, 100, 5), "traffic.rate": rates, "app.batch": range(1, 11)}
    short = sink.with_({"duration": "300us", "warmup": "100us", "traffic.pattern": "poisson"})
    shown = [*axes, P99, "loss_pct", "cpu_busy_pct", "warnings", "error"]
    nicsim.sweep(short, axes)[shown].to_csv("s.csv", index=False)
    nicsim.report("s.csv", output="r.html")
    page, csv = visit(), pd.read_csv("s.csv")
    assert len(csv) == 2000

    chart = card(page, "p99 latency against load")
    for batch in (1, 10):
        chart.get_by_label("app.batch").select_option(label=str(batch))
        rows = csv[csv["app.batch"] == batch]
        assert {line["name"]: line["y"] for line in drawn(page, "p99 latency against")[0]} == {
            f"rx_usecs={delay}": pytest.approx([*part[P99]], rel=1e-12)
            for delay, part in rows.groupby("nic.rx_usecs")
        }
        (cells,), _ = drawn(page, "Heat map: nic.rx_usecs and traffic.rate")
        assert numbers(np.ravel(cells["text"])) == as_shown(rows[P99])

    table, heading = card(page, "Rows"), "p99 latency, µs"
    table.locator(".dt-length select").select_option("100")
    seen = table.evaluate(EVERY_PAGE, heading)
    assert numbers(seen) == as_shown(csv[P99])
    table.locator(".dt-length select").select_option("10")
    for way in ("asc", "desc"):
        table.locator("th", has_text=heading).locator(".dt-column-title").click()
        table.locator(f"th.dt-ordering-{way}").wait_for()
    assert numbers(column(table, heading)) == as_shown(csv[P99].nlargest(10))

    table.locator(".dt-search input").fill("700kpps")
    table.get_by_text("of 200 entries").wait_for()
    table.locator("th", has_text=heading).locator(".dtcc-button").click()
    page.locator(".dtcc-dropdown select").select_option("less")
    page.locator(".dtcc-dropdown input").fill("30")
    kept = csv[(csv["traffic.rate"] == "700kpps") & (csv[P99].round(2) < 30)]
    table.get_by_text(f"of {len(kept)} entries").wait_for()
    assert numbers(column(table, heading)) == as_shown(kept[P99].nlargest(10))


OUT_OF_SIGHT = """() => [...document.querySelectorAll("td, dd, pre")].filter((each) => {
    const range = document.createRange();
    range.selectNodeContents(each);
    const box = range.getBoundingClientRect();
    const isNumber = /^[\\d,.]+$/.test(each.textContent);
    const room = each.closest("dl > div, .parts > *").getBoundingClientRect();
    return box.right > room.right || (isNumber && range.getClientRects().length > 1);
}).map((each) => each.textContent)"""


@pytest.mark.slow
def test_a_dark_phone_scrolls_copies_and_shows_every_number(visit, sink):
    flood = nicsim.run(sink.with_({"traffic.rate": "line"}))
    tuning = nicsim.tune(sink.with_({"nic.rx_usecs": 100}), "p99", only="nic.rx_usecs")
    sweep = nicsim.sweep(sink, GRID)[[*GRID, P99, "delivered_pps", "warnings", "error"]]
    nicsim.report(flood, tuning, sweep, output="r.html")
    page = visit(**PHONE, color_scheme="dark", permissions=["clipboard-read", "clipboard-write"])

    assert page.locator(".answer").first.bounding_box()["y"] < 300
    assert page.locator("dd", has_text=f"{flood['offered_pps']:,.0f}").count() == 1
    assert page.evaluate(OUT_OF_SIGHT) == []
    assert page.evaluate("document.documentElement.scrollWidth") == 390

    plot = drawn(page, "Latency distribution")[1]
    plot.evaluate("plot => plot.scrollIntoView({block: 'center'})")
    start, touch = page.evaluate("scrollY"), page.context.new_cdp_session(page)
    for kind, y in (("Start", 450), *(("Move", y) for y in range(430, 290, -20)), ("End", 0)):
        points = [{"x": 220, "y": y}] if y else []
        touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    page.wait_for_function("start => scrollY > start + 100", arg=start)

    def brightness(element, style):
        text = element.first.evaluate(f"each => getComputedStyle(each).{style}")
        return np.mean(numbers(text.strip("rgb()").split()))

    assert brightness(page.locator("body"), "backgroundColor") < 50
    assert brightness(plot.locator(".main-svg"), "backgroundColor") < 50
    assert brightness(plot.locator(".xtick text"), "fill") > 200
    assert brightness(page.locator("td"), "color") > 200

    page.get_by_role("button", name="Copy").first.click()
    page.get_by_role("button", name="Copied").wait_for()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied.startswith("# Set IF to the interface's name.\n")
    assert f"\n{tuning.steps[0].do}\n" in copied
