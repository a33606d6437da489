// <heat-map>: a heat map in a comparison's report. heatmap.py writes the element.

import { element } from "./draw.js";
import { heatMap } from "./heatmap.js";
import { matrixOf } from "./matrix.js";

class HeatMapElement extends HTMLElement {
  connectedCallback() {
    // A page may hold a million cells, so a map inside a closed <details> waits to be opened.
    const closed = this.closest("details:not([open])");
    if (closed) closed.addEventListener("toggle", () => this.connectedCallback(), { once: true });
    else this.draw();
  }

  draw() {
    const [rows, columns, cells] = ["rows", "columns", "cells"].map((name) =>
      JSON.parse(this.dataset[name]),
    );
    const places = Number(this.dataset.decimals);
    const readout = element("output");
    const map = heatMap({
      rows,
      columns,
      matrix: matrixOf(rows.length, columns.length, (i, j) => (cells[i][j] ?? NaN) / 10 ** places),
      description: this.getAttribute("aria-label"),
      top: 1,
      places,
      largest: columns.length <= 7 ? 22 : 16,
      zoom: true,
      keyed: false,
      say: (words) => readout.replaceChildren(...words),
    });
    this.replaceChildren(map, readout);
  }
}

customElements.define("heat-map", HeatMapElement);

// The largest maps are images, which do not follow the theme by themselves.
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  for (const map of document.querySelectorAll("heat-map:has(image)")) map.draw();
});
