// Weights as colours over a picture: from black through red to yellow, and below zero to blue.

import { brief, element } from "../draw.js";
import { range } from "../matrix.js";
import { strength } from "../shading.js";

const WARM = [
  [0, 0, 10],
  [90, 20, 110],
  [190, 55, 85],
  [250, 140, 15],
  [255, 250, 170],
];
const COLD = [
  [0, 0, 10],
  [10, 90, 190],
  [140, 230, 255],
];

function heat(value, scale) {
  const stops = value < 0 ? COLD : WARM;
  const place = strength(value, scale) * (stops.length - 1);
  const below = Math.min(Math.floor(place), stops.length - 2);
  return stops[below].map((level, i) => level + (place - below) * (stops[below + 1][i] - level));
}

/** A canvas with a pixel for each cell of a frame. */
export function heatCanvas(cells, rows, columns, scale) {
  const image = new ImageData(columns, rows);
  cells.forEach((value, i) => {
    image.data.set([...heat(value, scale), 255], 4 * i);
  });
  const canvas = element("canvas", { width: columns, height: rows });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

export function heatLegend(scale, signed) {
  const least = signed ? -scale.top : 0;
  const valueAt = (share) => least + share * (scale.top - least);
  const stops = range(41).map((i) => `rgb(${heat(valueAt(i / 40), scale).join(" ")})`);
  const ticks = [0, 0.5, 1].map((share) => element("span", {}, brief(valueAt(share))));
  const style = `background: linear-gradient(90deg, ${stops.join(", ")})`;
  return [element("i", { style }), element("div", {}, ...ticks)];
}
