// One head as a heat map, and the rollout of all the heads up to a layer.

import { clamp, element } from "../../draw.js";
import { crowded, heatMap } from "../../heatmap.js";
import { at, matrixOf, peak, rowOf, strongest } from "../../matrix.js";
import { attends, block, weightsOf } from "../../store.js";
import { labelsOf, merged } from "../axis.js";
import { barList } from "../bars.js";
import { caveats, headName, placed, positionOf } from "../scene.js";

const MOST_BARS = 10;
const CLOSE_BY = 7; // Tokens on each side in a close-up.

export const mapView = { name: "map", title: "Heat map", offered: attends, draw: drawMap };
export const rolloutView = {
  name: "rollout",
  title: "Rollout",
  offered: attends,
  draw: drawRollout,
};

/** A heat map over two axes, whose picked cell is the scene's query and key. */
export function tokenMap(scene, queries, keys, options) {
  const choose = (row, column) => ({
    query: positionOf(queries, row),
    key: positionOf(keys, column),
  });
  return heatMap({
    rows: labelsOf(queries),
    columns: labelsOf(keys),
    positions: [queries, keys].map((axis) => axis.map((_, place) => positionOf(axis, place))),
    room: scene.room,
    say: scene.say,
    onPick: (row, column) => scene.set(choose(row, column)),
    onOpen:
      options.opens &&
      ((row, column) => scene.set({ view: options.opens, ...choose(row, column) })),
    ...options,
  });
}

/** Offers zoom to a map too wide for its labels, and returns it with what must then be said. */
export function zoomFor(scene, columns, room) {
  if (!crowded(columns, room)) return { zoom: false };
  const zoom = scene.toggle("zoom");
  const warning =
    "The map is shrunk to fit. Where labels have no room it is marked with positions, and a pixel that covers several cells shows the strongest. Zoom shows all.";
  return { zoom, shrinking: !zoom && warning };
}

function weightMap(scene, reading, layer, weights, options) {
  const [queries, keys] = scene.axes(reading, layer);
  const picked = [scene.token("query", "Query", queries), scene.token("key", "Key", keys)];
  const { zoom, shrinking } = zoomFor(scene, keys.length, scene.room);
  const matrix = merged(weights, queries, keys);
  const shading = { top: peak(matrix.data), boost: scene.toggle("boost") };
  const panels = [tokenMap(scene, queries, keys, { matrix, picked, zoom, ...shading, ...options })];
  const spare = scene.room - panels[0].firstElementChild.width.baseVal.value - 40;
  const room = Math.min(420, spare >= 280 ? spare : scene.room);
  if (shrinking && !picked.includes(undefined)) {
    panels.push(closeUp(scene, queries, keys, matrix, picked, { ...shading, room }));
  }
  if (picked[0] !== undefined) {
    const row = rowOf(matrix, picked[0]);
    const listed = strongest(row, MOST_BARS).sort((a, b) => Math.abs(row[b]) - Math.abs(row[a]));
    const list = barList({
      name: "row",
      title: `The strongest in the row of “${queries[picked[0]].label}”`,
      labels: listed.map((key) => placed(keys, key)),
      series: [{ values: listed.map((key) => row[key]) }],
      room,
      picked: listed.indexOf(picked[1]),
    });
    panels.push(list);
  }
  return { panels, notes: [shrinking, ...caveats(scene, [layer])] };
}

/** The cells around the picked one, with their labels. */
function closeUp(scene, queries, keys, matrix, picked, options) {
  const axes = [queries, keys];
  const starts = axes.map((axis, i) =>
    clamp(picked[i] - CLOSE_BY, 0, axis.length - 2 * CLOSE_BY - 1),
  );
  const [rows, columns] = axes.map((axis, i) =>
    axis.slice(starts[i], starts[i] + 2 * CLOSE_BY + 1),
  );
  return tokenMap(scene, rows, columns, {
    matrix: matrixOf(rows.length, columns.length, (i, j) =>
      at(matrix, starts[0] + i, starts[1] + j),
    ),
    picked: picked.map((place, i) => place - starts[i]),
    name: "close-up",
    title: "Close up",
    keyed: false,
    largest: 20,
    ...options,
  });
}

function drawMap(scene) {
  const reading = scene.reading();
  const layer = scene.layer(scene.site(reading));
  const head = scene.head(layer);
  const options = { title: headName(layer, head), captions: ["Query", "Key"], opens: "token" };
  const { panels, notes } = weightMap(scene, reading, layer, weightsOf(layer, head), options);
  return {
    lead: "Each row shows how one token spreads its attention over the columns. Point at a cell to read it, or pick it.",
    panels,
    remarks: [`${layer.name}: ${layer.spec}.`, ...notes],
  };
}

function drawRollout(scene) {
  const lead =
    "Attention followed down through the layers: each row estimates how much of each input token has reached that position.";
  const reading = scene.reading();
  const layers = scene.site(reading, "encoder");
  const { flows, obstacle } = reading.rollouts[layers[0].site];
  if (obstacle)
    return {
      lead,
      panels: [element("p", { class: "caution" }, `Rollout has no meaning here. ${obstacle}`)],
    };

  const layer = scene.layer(layers, { title: "Up to layer", last: true });
  const options = {
    title: `Rollout up to layer ${layer.number}`,
    captions: ["Position", "Input token"],
  };
  const { panels, notes } = weightMap(
    scene,
    reading,
    layer,
    block(flows[layers.indexOf(layer)]),
    options,
  );
  const crossed = layer.site === "decoder" && "cross" in reading.rollouts;
  return {
    lead,
    panels,
    remarks: [
      "In each layer the heads are averaged, the identity is added for the residual connection, and rows are scaled to sum to 1, so a token keeps about half of itself. The layers are then multiplied (Abnar and Zuidema, 2020). This ignores values, norms and feed-forward layers, and in deep models the rows grow alike.",
      crossed && "What the decoder takes from the source is not counted.",
      ...notes,
    ],
  };
}
