"use strict";

const dark = matchMedia("screen and (prefers-color-scheme: dark)");
// Where a finger scrolls the page, a chart must not take the drag to zoom.
const handheld = matchMedia("(any-pointer: coarse), (max-width: 700px)");
const content = (parent) => JSON.parse(parent.querySelector(":scope > script").textContent);
const escaped = (text) => text.replace(/[&<>]/g, (mark) => `&#${mark.charCodeAt()};`);

function theme(isDark) {
  const [color, gridcolor, zerolinecolor, paper] = isDark
    ? ["#e3e7ec", "#363c45", "#68717d", "#212529"]
    : ["#1f2933", "#e9ecef", "#aab2bb", "#ffffff"];
  const axis = { gridcolor, zerolinecolor };
  return {
    layout: { font: { color }, paper_bgcolor: paper, plot_bgcolor: paper, xaxis: axis, yaxis: axis },
    data: { bar: [{ error_x: { color } }], scatter: [{ marker: { line: { color } } }] },
  };
}

async function setUpChart(figure) {
  const plot = figure.querySelector(".plot");
  const menus = [...figure.querySelectorAll("select")];
  const keys = [...figure.querySelectorAll(".legend button")];
  const chart = content(figure);

  // A copy, since Plotly writes the ranges that it chooses into what it is given.
  function chosen() {
    const data = chart.data.filter(
      (trace) =>
        menus.every((menu, place) => menu.selectedIndex === trace.meta[place]) &&
        keys[trace.legendrank]?.getAttribute("aria-pressed") !== "false",
    );
    return structuredClone({ data, layout: chart.layout });
  }

  function draw() {
    const { data, layout } = chosen();
    Object.assign(layout, { template: theme(dark.matches), dragmode: !handheld.matches && "zoom" });
    if (!data.length) layout.annotations = [{ text: "No rows", xref: "paper", yref: "paper", showarrow: false }];
    return Plotly.react(plot, data, layout, { displayModeBar: false, responsive: true });
  }

  // The page's heading, menus, caption and legend are HTML, so a picture needs Plotly's own.
  function save() {
    const { data, layout } = chosen();
    const filename = figure.querySelector("h3").textContent;
    const held = menus.map((menu) => `${menu.name} ${menu.value}.`).join(" ");
    const note = `${held} ${figure.querySelector("figcaption")?.textContent ?? ""}`;
    const lines = (note.match(/\S.{0,130}(?=\s|$)/g) ?? []).map(escaped);
    const subtitle = { text: lines.join("<br>") };
    const title = { text: escaped(filename), subtitle, x: 0.01, y: 1, yanchor: "top", pad: { t: 12 } };
    for (const trace of data) trace.showlegend = Boolean(keys[trace.legendrank] && trace.name);
    Object.assign(layout, { title, showlegend: true, template: theme(false) });
    layout.margin.t = 50 + 18 * lines.length;
    const height = Math.max(plot.clientHeight, 22 * keys.length) + 50 + layout.margin.t;
    return Plotly.downloadImage({ data, layout }, { filename, width: 1000, height, scale: 2 });
  }

  for (const key of keys) {
    key.addEventListener("click", () => {
      key.setAttribute("aria-pressed", key.getAttribute("aria-pressed") === "false");
      draw();
    });
  }
  // A choice holds for every chart of the section that offers it.
  figure.closest("section").addEventListener("change", ({ target }) => {
    const menu = menus.find((each) => each.name === target.name);
    if (!menu) return;
    menu.selectedIndex = target.selectedIndex;
    draw();
  });
  figure.querySelector(".save").addEventListener("click", save);
  for (const query of [dark, handheld]) query.addEventListener("change", draw);
  await draw();
}

// A cell is its text, or its text and the number that it sorts by.
const textOf = (cell) => (Array.isArray(cell) ? cell[0] : cell);

function column(heading, cells, isLong) {
  const isNumber = heading.classList.contains("number");
  const isRanked = cells.some(Array.isArray);
  const label = heading.textContent;
  const rank = (cell) => (isRanked ? cell[1] : parseFloat(cell.replaceAll(",", "")));
  // The library's list cannot match a text that had to be escaped.
  const texts = new Set(cells.map(textOf));
  const isListed = texts.size <= 40 && [...texts].every((text) => text === escaped(text));
  const filter = isNumber ? "searchNumber" : isListed ? "searchList" : "searchText";
  return {
    type: isNumber || isRanked ? "num" : "string",
    className: heading.className,
    columnControl: isLong ? [{ extend: "dropdown", icon: "search", text: "Filter", content: [filter] }] : [],
    createdCell: (element) => (element.dataset.label = label),
    render(cell, use) {
      if (use === "sort" && (isNumber || isRanked)) return Number.isNaN(rank(cell)) ? "" : rank(cell);
      return escaped(textOf(cell)); // The library takes it as HTML, to filter it too.
    },
  };
}

function setUpTable(DataTable, box) {
  const table = box.querySelector("table");
  const data = content(box);
  const isLong = data.length > 12 && table.dataset.ordering === "true";
  table.tBodies[0].replaceChildren();
  const view = new DataTable(table, {
    data,
    columns: [...table.tHead.rows[0].cells].map((heading, place) =>
      column(heading, data.map((row) => row[place]), isLong),
    ),
    order: [],
    autoWidth: false,
    paging: isLong,
    pageLength: handheld.matches ? 10 : 25,
    layout: { topStart: isLong ? "search" : null, topEnd: isLong ? "pageLength" : null, bottomStart: isLong ? "info" : null },
  });
  // A table that is too wide shows each row as a card, so that no number is out of sight.
  function fit() {
    table.classList.remove("cards");
    table.classList.toggle("cards", table.offsetWidth > table.parentElement.clientWidth + 1);
  }
  view.on("draw", fit);
  box.addEventListener("toggle", fit);
  addEventListener("resize", fit);
  fit();
}

for (const button of document.querySelectorAll(".copy")) {
  button.addEventListener("click", async () => {
    const lines = button.closest(".script").querySelector("pre");
    // The selection is what remains where the browser keeps the clipboard from a page.
    getSelection().selectAllChildren(lines);
    button.textContent = "Selected";
    await navigator.clipboard?.writeText(`${lines.textContent}\n`).then(() => (button.textContent = "Copied"));
    setTimeout(() => (button.textContent = "Copy"), 2000);
  });
}

(async () => {
  const source = new Blob([content(document.body)], { type: "text/javascript" });
  const library = await import(URL.createObjectURL(source));
  library.set_or_remove_dark_class();
  for (const part of document.querySelectorAll("figure, details")) {
    await (part.matches("figure") ? setUpChart(part) : setUpTable(library.default, part));
    await new Promise((resume) => setTimeout(resume)); // Lets the reader scroll meanwhile.
  }
  document.body.dataset.drawn = "true";
})();
