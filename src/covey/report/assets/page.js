"use strict";
// Draws each figure from the JSON beside it, and keeps it as wide as its box.
const config = { displaylogo: false, showSendToCloud: false, showTips: false, displayModeBar: false };
const plots = [...document.querySelectorAll(".plot")];
const isTouch = matchMedia("(hover: none)").matches;

function fit(plot) {
  const width = plot.clientWidth;
  if (plot.layout.width !== width) Plotly.relayout(plot, { width });
  // A heat map that lacks room shrinks its type.
  const least = Number(getComputedStyle(plot).getPropertyValue("--least"));
  const size = 12 * Math.min(1, width / least);
  if (least && width && size !== plot.data[0].textfont.size) {
    Plotly.update(plot, { "textfont.size": size }, { "xaxis.tickfont.size": size, "yaxis.tickfont.size": size });
  }
}

function draw(plot) {
  if (plot.layout) return;
  const { data, layout } = JSON.parse(plot.nextElementSibling.textContent);
  // A finger that starts on a figure must scroll the page.
  Plotly.newPlot(plot, data, { ...layout, width: plot.clientWidth, dragmode: isTouch ? false : "zoom" }, config);
  new ResizeObserver(() => requestAnimationFrame(() => fit(plot))).observe(plot);
}

// A browser lays out for paper after the last chance to redraw, so the page takes the paper's width first.
addEventListener("beforeprint", () => {
  document.body.classList.add("paper");
  plots.forEach((plot) => (draw(plot), fit(plot)));
});
addEventListener("afterprint", () => document.body.classList.remove("paper"));

// One at a time, so that the text can be read and scrolled meanwhile.
(async () => {
  for (const plot of plots) {
    await new Promise((resume) => setTimeout(resume));
    draw(plot);
  }
  document.body.classList.add("drawn");
})();
