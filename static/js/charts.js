// Draws each [data-chart] from the figure beside it. Plotly loads only on pages that have one.
(() => {
  const plotlyUrl = document.currentScript.dataset.plotly;
  const options = { responsive: true, displayModeBar: false, showSendToCloud: false };
  let plotly;

  function loadPlotly() {
    plotly ??= new Promise((resolve) => {
      document.head.append(Object.assign(document.createElement("script"), { src: plotlyUrl, onload: resolve }));
    });
    return plotly;
  }

  async function draw(card) {
    card.dataset.chart = "loading";
    const figure = JSON.parse(card.querySelector("script").textContent);
    const plot = card.querySelector(".chart-plot");
    await loadPlotly();
    await Plotly.newPlot(plot, figure.data, figure.layout, options);
    // A trace's meta.links holds the address that each of its points leads to.
    plot.on("plotly_click", ({ points: [point] }) => {
      const link = point.data.meta?.links?.[point.pointNumber];
      if (link) window.location.assign(link);
    });
    card.dataset.chart = "drawn";
  }

  const drawNew = () => document.querySelectorAll('[data-chart=""]').forEach(draw);
  document.addEventListener("DOMContentLoaded", drawNew);
  document.addEventListener("htmx:afterSettle", drawNew);
})();
