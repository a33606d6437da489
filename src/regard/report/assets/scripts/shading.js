// The colour scale: blue above zero and orange below, stronger with magnitude. Lightness alone
// carries the magnitude, and the two hues stay apart under every common colour blindness.

import {
  box,
  brief,
  hue,
  MUTED,
  NEGATIVE,
  PANEL,
  POSITIVE,
  resolved,
  shape,
  write,
} from "./draw.js";

/** From 0 to 1. A boosted scale goes by the square root. */
export function strength(value, { top, boost }) {
  const share = Math.min(1, Math.abs(value) / top);
  return boost ? Math.sqrt(share) : share;
}

/** Returns `paint(parent, matrix, x, y, width, height, scale)`, which draws a matrix as an image. */
export function rasteriser() {
  const [above, below] = [POSITIVE, NEGATIVE].map((paint) =>
    resolved(paint).match(/\d+/g).map(Number),
  );
  const canvas = document.createElement("canvas");
  const context = canvas.getContext("2d", { willReadFrequently: true });
  return (parent, matrix, x, y, width, height, scale) => {
    const { rows, columns, data } = shrunk(matrix, Math.ceil(height), Math.ceil(width));
    const image = new ImageData(columns, rows);
    for (let i = 0; i < data.length; i++) {
      const colour = data[i] < 0 ? below : above;
      for (let channel = 0; channel < 3; channel++) image.data[4 * i + channel] = colour[channel];
      image.data[4 * i + 3] = 255 * strength(data[i], scale);
    }
    Object.assign(canvas, { width: columns, height: rows });
    context.putImageData(image, 0, 0);
    box(parent, x, y, width, height, PANEL);
    const look = { preserveAspectRatio: "none", style: "image-rendering: pixelated" };
    shape(parent, "image", { x, y, width, height, href: canvas.toDataURL(), ...look });
  };
}

// A browser would drop the cells that fall between pixels, and the strongest might be among them.
function shrunk(matrix, height, width) {
  const [rows, columns] = [Math.min(matrix.rows, height), Math.min(matrix.columns, width)];
  if (rows === matrix.rows && columns === matrix.columns) return matrix;
  const data = new Float32Array(rows * columns);
  for (let i = 0; i < matrix.rows; i++) {
    const start = Math.floor((i * rows) / matrix.rows) * columns;
    for (let j = 0; j < matrix.columns; j++) {
      const value = matrix.data[i * matrix.columns + j];
      const place = start + Math.floor((j * columns) / matrix.columns);
      if (Math.abs(value) > Math.abs(data[place])) data[place] = value;
    }
  }
  return { rows, columns, data };
}

export const LEGEND = { width: 160, height: 40 };

export function legend(parent, x, y, scale, signed) {
  const group = shape(parent, "g", { class: "legend", "shape-rendering": "crispEdges" });
  const [steps, least] = [40, signed ? -scale.top : 0];
  const valueAt = (share) => least + share * (scale.top - least);
  const step = LEGEND.width / steps;
  box(group, x, y + 12, LEGEND.width, 8, PANEL);
  for (let i = 0; i < steps; i++) {
    const value = valueAt(i / (steps - 1));
    box(group, x + i * step, y + 12, step, 8, hue(value), {
      "fill-opacity": strength(value, scale),
    });
  }
  ["start", "middle", "end"].forEach((anchor, i) => {
    write(group, brief(valueAt(i / 2)), x + (i * LEGEND.width) / 2, y + 31, {
      size: 11,
      fill: MUTED,
      anchor,
    });
  });
}
