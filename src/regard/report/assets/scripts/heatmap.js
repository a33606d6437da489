// A labelled matrix, read with the pointer or the arrow keys.

import {
  box,
  clamp,
  decimal,
  figure,
  hue,
  INK,
  keepInView,
  MUTED,
  measure,
  PANEL,
  PAPER,
  POSITIVE,
  phrase,
  shape,
  steer,
  widest,
  write,
} from "./draw.js";
import { at, peak } from "./matrix.js";
import { LEGEND, legend, rasteriser, strength } from "./shading.js";

const LEGIBLE = 12; // The smallest cell that has room for a label.
const NUMBERED = 28; // The smallest that has room for its value.
const TICKS = [5, 10, 20, 50, 100, 200, 500, 1000, 5000];
const VECTOR_CELLS = 16384; // More are drawn as an image.

/**
 * `rows` and `columns` label `matrix`. The map shrinks to the width `room` unless `zoom` is set, and
 * then scrolls. `say` is given what to read out for a cell, `onPick` the cell that was clicked or
 * moved to, and `onOpen` the one where Enter was pressed. Maps line up if they are `sizedFor` the
 * same { rows, columns }.
 */
export function heatMap(options) {
  const { rows, columns, matrix, title, captions, keyed = true } = options;
  const layout = layOut(options);
  const { left, top, cell } = layout;
  const scale = { top: options.top ?? peak(matrix.data), boost: options.boost };
  const [across, down] = [columns.length * cell, rows.length * cell];
  const width = Math.ceil(left + Math.max(across, keyed ? LEGEND.width : 0) + 2);
  const height = Math.ceil(top + down + (keyed ? LEGEND.height : 2));
  const { svg, frame } = figure(
    options.name ?? "map",
    width,
    height,
    options.description ?? title ?? "Heat map",
  );
  frame.classList.toggle("bounded", Boolean(options.zoom));

  const plot = shape(svg, "g", { class: "plot", transform: `translate(${left} ${top})` });
  if (cell >= 4 && matrix.data.length <= VECTOR_CELLS) paintCells(plot, matrix, cell, scale);
  else rasteriser()(plot, matrix, 0, 0, across, down, scale);
  if (keyed) legend(svg, left, top + down, scale, options.signed ?? matrix.data.some((v) => v < 0));
  const cursor = shape(plot, "path", {
    class: "cursor",
    fill: "none",
    stroke: INK,
    "stroke-width": 1.5,
  });

  const side = shape(svg, "g", { class: "rows", "data-sticky": "" });
  const head = shape(svg, "g", { class: "columns", "data-sticky": "" });
  const corner = shape(svg, "g", { "data-sticky": "" });
  box(side, 0, top, left - 1, down, PAPER);
  box(head, left, 0, across + 2, top - 1, PAPER);
  box(corner, 0, 0, left - 1, top - 1, PAPER);
  const labels = labelSides(side, head, options, layout);
  if (title) write(corner, title, 0, 9, { size: 13, bold: true, room: width * 0.92 });
  if (captions) {
    const look = { size: 11, fill: MUTED };
    write(corner, captions[0], 7, top, {
      ...look,
      upwards: true,
      anchor: "end",
      room: height - top,
    });
    write(corner, captions[1], left, title ? 31 : 7, { ...look, room: width - left });
  }
  frame.addEventListener("scroll", () => {
    const [x, y] = [frame.scrollLeft, frame.scrollTop];
    side.setAttribute("transform", `translate(${x} 0)`);
    head.setAttribute("transform", `translate(0 ${y})`);
    corner.setAttribute("transform", `translate(${x} ${y})`);
  });
  makeReadable({ frame, svg, plot, cursor, labels }, options, layout);
  return frame;
}

/** Whether a map of this many columns may have no room for its labels at this width. */
export function crowded(columns, room) {
  return columns * LEGIBLE > room - (room < 420 ? 101 : 139);
}

function layOut(options) {
  const { title, captions, room = Infinity, zoom, largest = 36 } = options;
  const { rows, columns } = options.sizedFor ?? options;
  const limit = room < 420 ? 72 : 110;
  const captionRoom = captions ? 18 : 0;
  const fitting = (labelRoom) => (room - labelRoom - captionRoom - 11) / columns.length;
  let [rowRoom, columnRoom] = [widest(rows, 12, limit), widest(columns, 12, limit)];
  const comfortable = clamp(Math.floor(520 / Math.max(rows.length, columns.length)), 14, largest);
  let cell = Math.min(comfortable, fitting(rowRoom));
  if (zoom) cell = Math.max(cell, LEGIBLE + 1);
  const ticked = cell < LEGIBLE - 2; // Positions are marked instead of labels.
  if (ticked) {
    rowRoom = 32;
    cell = Math.min(LEGIBLE, fitting(rowRoom), 640 / Math.max(rows.length, columns.length));
  }
  if (cell >= 4) cell = Math.floor(cell);
  const upright = ticked || columns.every((text) => measure(text) <= cell - 4);
  const top = (title ? 24 : 0) + captionRoom + (upright ? 20 : columnRoom + 8);
  return { left: rowRoom + 8 + captionRoom, top, cell, ticked, upright, rowRoom, columnRoom };
}

// Cells of one shade share a path, which keeps a dense map to a few hundred elements.
function paintCells(plot, matrix, cell, scale) {
  const cells = shape(plot, "g", { class: "cells", "shape-rendering": "crispEdges" });
  box(cells, 0, 0, matrix.columns * cell, matrix.rows * cell, PANEL);
  const side = cell >= LEGIBLE ? cell - 1 : cell;
  const paths = new Map();
  let [signs, blanks] = ["", ""];
  matrix.data.forEach((value, i) => {
    const [x, y] = [(i % matrix.columns) * cell, Math.floor(i / matrix.columns) * cell];
    const square = `M${x} ${y}h${side}v${side}h${-side}z`;
    const shade = strength(value, scale);
    const level = Math.sign(value) * Math.round(255 * shade);
    if (Number.isNaN(value))
      blanks += `M${x + side * 0.3} ${y + side * 0.7}l${side * 0.4} ${-side * 0.4}`;
    else if (level) paths.set(level, (paths.get(level) ?? "") + square);
    if (cell >= NUMBERED && shade >= 0.12 && Math.abs(value) >= 0.005) {
      const text = decimal(value, Math.abs(value) < 0.995 ? 2 : Number(Math.abs(value) < 9.95));
      const look = { size: 10, anchor: "middle", fill: shade > 0.6 ? PAPER : INK };
      write(plot, text.replace(/^(−?)0\./, "$1."), x + side / 2, y + side / 2, look);
    } else if (value < 0 && shade >= 0.12) signs += `M${x + side / 4} ${y + side / 2}h${side / 2}`;
  });
  for (const [level, d] of paths) {
    shape(cells, "path", {
      d,
      fill: hue(level),
      "fill-opacity": (Math.abs(level) / 255).toFixed(3),
    });
  }
  if (cell >= LEGIBLE) {
    let d = "";
    for (let j = 1; j <= matrix.columns; j++) d += `M${j * cell - 0.5} 0V${matrix.rows * cell}`;
    for (let i = 1; i <= matrix.rows; i++) d += `M0 ${i * cell - 0.5}H${matrix.columns * cell}`;
    shape(cells, "path", { d, stroke: PAPER });
  }
  if (signs) shape(plot, "path", { class: "sign", d: signs, stroke: INK, "stroke-width": 1.2 });
  if (blanks) shape(plot, "path", { d: blanks, stroke: MUTED, "stroke-opacity": 0.5 });
}

function labelSides(side, head, { rows, columns, positions = [] }, layout) {
  const { left, top, cell, ticked, upright, rowRoom, columnRoom } = layout;
  const size = ticked ? 11 : Math.min(12, cell - 1);
  const stride = ticked ? TICKS.find((step) => step * cell >= 40) : 1;
  const each = (texts, numbers, label) =>
    texts.map((text, i) => {
      if ((i + 1) % stride) return null;
      return label(ticked ? `${numbers?.[i] ?? i + 1}` : text, (i + 0.5) * cell);
    });
  return [
    each(rows, positions[0], (text, y) =>
      write(side, text, left - 6, top + y, { size, anchor: "end", room: rowRoom }),
    ),
    each(columns, positions[1], (text, x) =>
      upright
        ? write(head, text, left + x, top - 10, { size, anchor: "middle" })
        : write(head, text, left + x, top - 6, { size, upwards: true, room: columnRoom }),
    ),
  ];
}

function makeReadable({ frame, svg, plot, cursor, labels }, options, { left, top, cell }) {
  const { rows, columns, matrix, say, onPick, onOpen, places = 4 } = options;
  const describe =
    options.describe ??
    ((i, j, value) => phrase`${rows[i]} ← ${columns[j]}: ${decimal(value, places)}`);
  let picked = options.picked ?? [];
  let lit = [];

  // A row may be picked without a column.
  function show([row, column]) {
    for (const label of lit) label.setAttribute("fill", INK);
    lit = [labels[0][row], labels[1][column]].filter(Boolean);
    for (const label of lit) label.setAttribute("fill", POSITIVE);
    const [x, width] = column === undefined ? [0, columns.length * cell] : [column * cell, cell];
    const pad = cell < 6 ? 3 : 0;
    const outline = `M${x - pad} ${row * cell - pad}h${width + 2 * pad}v${cell + 2 * pad}H${x - pad}z`;
    cursor.setAttribute("d", row === undefined ? "" : outline);
    return row === undefined || column === undefined
      ? []
      : describe(row, column, at(matrix, row, column));
  }

  function pick(row, column) {
    picked = [clamp(row, 0, rows.length - 1), clamp(column, 0, columns.length - 1)];
    say(show(picked));
    frame.dispatchEvent(new Event("reveal"));
    onPick?.(...picked);
  }

  function under(event) {
    const { x, y } = svg.getBoundingClientRect();
    const [row, column] = [event.clientY - y - top, event.clientX - x - left].map((d) =>
      Math.floor(d / cell),
    );
    return [clamp(row, 0, rows.length - 1), clamp(column, 0, columns.length - 1)];
  }

  const span = () => ({
    x: left + picked[1] * cell,
    y: top + picked[0] * cell,
    width: cell,
    height: cell,
  });
  keepInView(frame, span, { left, top });
  plot.addEventListener("pointermove", (event) => say(show(under(event))));
  plot.addEventListener("pointerleave", () => say(show(picked)));
  plot.addEventListener("click", (event) => pick(...under(event)));
  steer(
    frame,
    (down, right) =>
      pick(...[down, right].map((step, i) => (picked[i] === undefined ? 0 : picked[i] + step))),
    onOpen && (() => onOpen(picked[0] ?? 0, picked[1] ?? 0)),
  );
  const reading = show(picked);
  if (reading.length) say(reading);
}
