// <heat-map>: a labelled matrix, read with the pointer or the arrow keys. heatmap.py writes it.
"use strict";

class HeatMap extends HTMLElement {
  static moves = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

  connectedCallback() {
    // A page may hold a million cells, so a map inside a closed <details> waits to be opened.
    const closed = this.closest("details:not([open])");
    if (closed) closed.addEventListener("toggle", () => this.connectedCallback(), { once: true });
    else if (!this.cells) this.draw();
  }

  draw() {
    this.rows = JSON.parse(this.dataset.rows);
    this.columns = JSON.parse(this.dataset.columns);
    this.cells = JSON.parse(this.dataset.cells);
    this.decimals = Number(this.dataset.decimals);
    const [height, width] = [this.rows.length, this.columns.length];
    const cell = width <= 7 ? 22 : width <= 25 ? 16 : 13;
    this.style.setProperty("--cell", `${cell}px`);

    const frame = this.add(this, "div", "frame");
    this.add(frame, "div", "corner");
    for (const side of ["columns", "rows"]) {
      const labels = this.add(frame, "div", side);
      for (const word of this[side]) {
        Object.assign(this.add(labels, "span"), { textContent: word, title: word });
      }
    }
    const plot = this.shape(frame, "svg", {
      viewBox: `0 0 ${width} ${height}`,
      width: width * cell,
      height: height * cell,
      tabindex: 0,
    });
    this.paint(plot);
    this.cursor = this.shape(plot, "rect", { class: "cursor", height: 1 });
    this.readout = this.add(this, "output");

    const point = (event) => {
      const box = plot.getBoundingClientRect();
      const [y, x] = [event.clientY - box.top, event.clientX - box.left];
      this.pick(Math.floor(y / cell), Math.floor(x / cell));
    };
    plot.addEventListener("pointermove", point);
    plot.addEventListener("pointerdown", point);
    // A finger leaves as soon as it lifts, before the value can be read.
    plot.addEventListener("pointerleave", (event) => event.pointerType === "touch" || this.clear());
    plot.addEventListener("focus", () => this.picked || this.pick(0, 0));
    plot.addEventListener("blur", () => this.clear());
    plot.addEventListener("keydown", (event) => {
      const move = HeatMap.moves[event.key];
      if (!move) return;
      event.preventDefault();
      const [row, column] = this.picked ?? [0, 0];
      this.pick(row + move[0], column + move[1]);
      this.cursor.scrollIntoView({ block: "nearest", inline: "nearest" });
    });
  }

  // Cells of equal weight share a path, which keeps a dense map to a few hundred elements.
  paint(plot) {
    const across = this.rows.map((_, y) => `M0 ${y}H${this.columns.length}`);
    const down = this.columns.map((_, x) => `M${x} 0V${this.rows.length}`);
    const guides = [across, down].flatMap((lines) => lines.filter((_, i) => i && i % 5 === 0));
    this.shape(plot, "path", { d: guides.join(""), class: "guides" });

    const paths = new Map();
    let signs = "";
    this.cells.forEach((row, y) => {
      row.forEach((value, x) => {
        if (value) paths.set(value, `${paths.get(value) ?? ""}M${x} ${y}h1v1h-1z`);
        if (value < 0) signs += `M${x + 0.25} ${y + 0.5}h.5`;
      });
    });
    for (const [value, d] of paths) {
      this.shape(plot, "path", {
        d,
        class: value < 0 ? "weight negative" : "weight",
        "fill-opacity": Math.min(1, Math.abs(value) / 10 ** this.decimals),
      });
    }
    if (signs) this.shape(plot, "path", { d: signs, class: "sign" });
  }

  pick(row, column) {
    const value = this.cells[row]?.[column];
    if (value === undefined) return;
    this.clear();
    this.picked = [row, column];
    this.querySelector(".rows").children[row].classList.add("picked");
    this.querySelector(".columns").children[column].classList.add("picked");
    for (const [name, length] of Object.entries({ x: column, y: row, width: 1 })) {
      this.cursor.setAttribute(name, length);
    }
    const weight = value === null ? "NaN" : (value / 10 ** this.decimals).toFixed(this.decimals);
    this.add(this.readout, "bdi").textContent = this.rows[row];
    this.readout.append(" ← ");
    this.add(this.readout, "bdi").textContent = this.columns[column];
    this.readout.append(`: ${weight.replace("-", "−")}`);
  }

  clear() {
    this.picked = null;
    for (const label of this.querySelectorAll(".picked")) label.classList.remove("picked");
    this.cursor.setAttribute("width", 0);
    this.readout.replaceChildren();
  }

  add(parent, tag, className = "") {
    return parent.appendChild(Object.assign(document.createElement(tag), { className }));
  }

  shape(parent, tag, attributes) {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    return parent.appendChild(element);
  }
}

customElements.define("heat-map", HeatMap);
