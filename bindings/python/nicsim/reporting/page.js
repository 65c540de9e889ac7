"use strict";

const config = {
  displaylogo: false,
  // A list of our own, since Plotly's has a button that uploads the chart.
  modeBarButtons: [["toImage", "resetScale2d"]],
};

async function draw(figure) {
  const plot = figure.querySelector(".plot");
  const { data, layout } = JSON.parse(figure.querySelector("script").textContent);
  await Plotly.newPlot(plot, data, layout, config);
  addEventListener("resize", () => Plotly.Plots.resize(plot));
  figure.querySelectorAll(".legend button").forEach((button, entry) => {
    const traces = data.flatMap((trace, index) => (trace.legendrank === entry ? [index] : []));
    button.addEventListener("click", () => {
      const visible = button.getAttribute("aria-pressed") === "false";
      button.setAttribute("aria-pressed", visible);
      Plotly.restyle(plot, { visible }, traces);
    });
  });
}

(async () => {
  for (const figure of document.querySelectorAll("figure")) {
    await draw(figure);
    await new Promise((resume) => setTimeout(resume)); // Lets the reader scroll meanwhile.
  }
  document.body.dataset.drawn = "true";
})();
