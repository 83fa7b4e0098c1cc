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

  // A trace's meta.links holds the address that each of its points leads to. A click anywhere in a
  // category's column counts; among scattered points, the nearest within reach does.
  function linkAt(plot, event) {
    const layout = plot._fullLayout;
    if (!layout || event.target.closest(".legend")) return "";
    const box = plot.querySelector(".main-svg").getBoundingClientRect();
    const [x, y] = [event.clientX - box.left, event.clientY - box.top];
    const { l, t, w, h } = layout._size;
    if (x < l || x > l + w || y < t || y > t + h) return "";
    const pixel = (axis, value) => axis._offset + axis.d2p(value);
    const categories = layout.meta?.categories;
    let nearest = { distance: categories ? Infinity : 20, link: "" };
    for (const trace of plot.data) {
      const yaxis = trace.yaxis === "y2" ? layout.yaxis2 : layout.yaxis;
      trace.meta?.links?.forEach((link, n) => {
        const across = categories === "y" ? 0 : pixel(layout.xaxis, trace.x[n]) - x;
        const down = categories === "x" ? 0 : pixel(yaxis, trace.y[n]) - y;
        const distance = Math.hypot(across, down);
        if (distance < nearest.distance) nearest = { distance, link };
      });
    }
    return nearest.link;
  }

  // Plotly's own click event needs its hover state, which it updates at most every 50 ms and clears while
  // the button is down. A click straight after a move would be lost, so the pointer is read here instead.
  function followClicks(plot) {
    let pressed;
    plot.addEventListener("pointerdown", (event) => {
      pressed = event.button === 0 && { link: linkAt(plot, event), x: event.clientX, y: event.clientY };
    });
    // While the button is down Plotly covers the page, so the release does not reach the plot.
    document.addEventListener("pointerup", (event) => {
      const isClick = pressed && Math.hypot(event.clientX - pressed.x, event.clientY - pressed.y) < 10;
      if (isClick && pressed.link) window.location.assign(pressed.link);
      pressed = undefined;
    });
    document.addEventListener("pointercancel", () => (pressed = undefined));
  }

  async function draw(card) {
    card.dataset.chart = "loading";
    const figure = JSON.parse(card.querySelector("script").textContent);
    const plot = card.querySelector(".chart-plot");
    followClicks(plot);
    await Promise.all([loadPlotly(), document.fonts.ready]); // Plotly measures its labels once.
    await Plotly.newPlot(plot, figure.data, figure.layout, options);
    card.dataset.chart = "drawn";
  }

  const drawNew = () => document.querySelectorAll('[data-chart=""]').forEach(draw);
  document.addEventListener("DOMContentLoaded", drawNew);
  document.addEventListener("htmx:afterSettle", drawNew);
})();
