// Every head of every layer, in small.

import {
  box,
  clamp,
  decimal,
  figure,
  INK,
  MUTED,
  phrase,
  shape,
  steer,
  write,
} from "../../draw.js";
import { peak, range } from "../../matrix.js";
import { rasteriser } from "../../shading.js";
import { attends, block, weightsOf } from "../../store.js";
import { axisOf, merged } from "../axis.js";
import { caveats, headName } from "../scene.js";

export const gridView = { name: "grid", title: "All heads", offered: attends, draw: drawGrid };

function drawGrid(scene) {
  const reading = scene.reading();
  const layers = scene.site(reading);
  const [first] = layers;
  const [queries, keys] = first.previews
    ? [first.queries, first.keys].map((name) => axisOf(reading.tokens[name], {}))
    : scene.axes(reading, first);
  const boost = scene.toggle("boost");
  const layer = scene.layer(layers);
  const head = scene.head(layer, { mean: false });

  const heads = Math.max(...layers.map((each) => each.heads));
  const [left, top, gap] = scene.room < 500 ? [34, 36, 2] : [42, 38, 6];
  const side = clamp(Math.floor((scene.room - left) / heads) - gap, 18, 168);
  const [across, down] = [side, Math.round(side * clamp(queries.length / keys.length, 0.5, 1.25))];
  const corner = (row, column) => [left + column * (across + gap), top + row * (down + gap)];
  const { svg, frame } = figure(
    "grid",
    ...corner(layers.length, heads),
    "All heads. Enter opens one.",
  );
  const look = { size: 11, fill: MUTED };
  write(svg, "Head", left, 7, look);
  write(svg, "Layer", 7, top, { ...look, upwards: true, anchor: "end" });
  for (const column of range(heads)) {
    write(svg, `${column + 1}`, corner(0, column)[0] + across / 2, top - 11, { anchor: "middle" });
  }

  const paint = rasteriser();
  const open = (each, column) => scene.set({ view: "map", layer: each.number, head: column + 1 });
  layers.forEach((each, row) => {
    write(svg, `${each.number}`, left - 7, corner(row, 0)[1] + down / 2, { anchor: "end" });
    for (const column of range(each.heads)) {
      const matrix = each.previews
        ? block(each.previews[column])
        : merged(weightsOf(each, column), queries, keys);
      const scale = { top: peak(matrix.data), boost };
      const tell = () =>
        scene.say(phrase`${headName(each, column)}: largest magnitude ${decimal(scale.top)}`);
      const cell = shape(svg, "g", {
        class: "target",
        onclick: () => open(each, column),
        onpointerenter: tell,
      });
      const [x, y] = corner(row, column);
      paint(cell, matrix, x, y, across, down, scale);
      if (each === layer && column === head) {
        box(cell, x - 1, y - 1, across + 2, down + 2, "none", {
          class: "cursor",
          stroke: INK,
          "stroke-width": 1.5,
          rx: 2,
        });
        tell();
      }
    }
  });
  const move = (rows, columns) => {
    const next = layers[clamp(layers.indexOf(layer) + rows, 0, layers.length - 1)];
    scene.set({ layer: next.number, head: clamp(head + columns, 0, next.heads - 1) + 1 });
  };
  steer(frame, move, () => open(layer, head));

  return {
    lead: "Each small map is one head: its rows are the tokens that look, and its columns the tokens looked at. Choose one to enlarge it.",
    panels: [frame],
    remarks: [
      "Each map is coloured up to its own largest weight: blue if positive, orange if negative.",
      first.previews &&
        `A dot stands for ${first.block} × ${first.block} tokens, and shows their strongest weight.`,
      !first.previews &&
        keys.length > across &&
        "A dot that covers several tokens shows their strongest weight.",
      ...caveats(scene, layers),
    ],
  };
}
