// One query's arithmetic in one head: keys, scores, weights, weighted values, and their sum.

import {
  box,
  clamp,
  decimal,
  element,
  figure,
  INK,
  keepInView,
  MUTED,
  phrase,
  RULE,
  shape,
  splitSpace,
  steer,
  widest,
  write,
} from "../../draw.js";
import { dot, matrixOf, peak, rowOf, strongest } from "../../matrix.js";
import { rasteriser } from "../../shading.js";
import { attends, scoreRow, vectorsOf, weightRow } from "../../store.js";
import { axisOf } from "../axis.js";
import { barScale } from "../bars.js";
import { caveats, headName, positionOf, wordEnds } from "../scene.js";

const MOST_KEYS = 48;
const PITCH = 24;

export const tokenView = { name: "token", title: "One token", offered: attends, draw: drawToken };

function drawToken(scene) {
  const reading = scene.reading();
  const layer = scene.layer(scene.site(reading));
  const head = scene.head(layer, { mean: false });
  const [queries, keys] = [layer.queries, layer.keys].map((name) =>
    axisOf(reading.tokens[name], {}),
  );
  const query = scene.token("query", "Query", queries, wordEnds(queries)[1]);
  const weights = weightRow(layer, head, query);
  const shown = strongest(weights, MOST_KEYS);
  const columns = workings(layer, head, query, weights).filter(
    (column) => !column.vectors || scene.room >= 640,
  );
  const asker = queries[query].label;

  const labels = shown.map((key) =>
    shown.length < keys.length ? `${keys[key].label}\u200e · ${key + 1}` : keys[key].label,
  );
  const panels = [
    sentenceOf(scene, queries, query),
    tableOf(scene, headName(layer, head), asker, labels, shown, columns),
  ];
  for (const panel of panels) {
    steer(panel, (down, right) =>
      scene.set({ query: clamp(query + down + right, 0, queries.length - 1) + 1 }),
    );
  }
  const [most] = strongest(weights, 1);
  scene.say(phrase`${asker} looks most at ${keys[most].label} (${decimal(weights[most], 4)})`);
  const has = (name) => columns.some((column) => column.name === name);
  return {
    lead: "Pick a token. Its query is scored against every key, the scores become weights, and the values are summed by those weights.",
    panels,
    remarks: [
      has("score")
        ? "A score is what was normalised, with its scaling and any bias."
        : "The page has no scores for this layer.",
      has("length")
        ? "The sum is this head's output, before the output projection."
        : "The page has no values for this layer.",
      columns.some((column) => column.vectors) &&
        "A strip is a vector: blue where positive, orange where negative.",
      shown.length < keys.length &&
        `The ${MOST_KEYS} keys of greatest weight are listed, of ${keys.length}; sums are over all.`,
      ...caveats(scene, [layer]),
    ],
  };
}

/** The table's columns. Each has `numbers` or `vectors` by key, and may have an `above` or a `sum`. */
function workings(layer, head, query, weights) {
  const [q, k, v] = ["q", "k", "v"].map((name) => vectorsOf(layer, name, head));
  const scores = scoreRow(layer, head, query);
  const columns = [];
  if (k?.rows === weights.length) {
    columns.push({ name: "key", title: "Key", vectors: k, above: q && rowOf(q, query) });
  }
  if (scores) columns.push({ name: "score", title: "Score", numbers: scores, places: 2 });
  columns.push({
    name: "weight",
    title: "Weight",
    numbers: weights,
    sum: weights.reduce((a, b) => a + b),
  });
  if (v?.rows === weights.length) {
    const sum = new Float32Array(v.columns);
    const vectors = matrixOf(v.rows, v.columns, (key, i) => {
      const share = weights[key] * v.data[key * v.columns + i];
      sum[i] += share;
      return share;
    });
    const norm = (vector) => Math.sqrt(dot(vector, vector));
    const numbers = weights.map((_, key) => norm(rowOf(vectors, key)));
    columns.push({ name: "value", title: "Weight × value", vectors, sum });
    columns.push({ name: "length", title: "‖Weight × value‖", numbers, sum: norm(sum) });
  }
  return columns;
}

function sentenceOf(scene, queries, query) {
  const chips = queries.map(({ label }, place) => {
    const onclick = () => scene.set({ query: positionOf(queries, place) });
    const [space, rest] = splitSpace(label);
    const attributes = { class: place === query ? "picked" : undefined, onclick };
    return element("span", attributes, element("i", {}, space), rest);
  });
  const attributes = {
    class: "sentence",
    "data-name": "sentence",
    tabindex: 0,
    role: "application",
  };
  const sentence = element(
    "div",
    { ...attributes, "aria-label": "The query. Arrow keys choose another." },
    ...chips,
  );
  const chip = chips[query];
  keepInView(
    sentence,
    () => ({ y: chip.offsetTop - sentence.offsetTop, height: chip.offsetHeight }),
    { top: 3 },
  );
  return sentence;
}

function tableOf(scene, title, asker, labels, shown, columns) {
  const left = widest([...labels, asker, "Sum"], 13, Math.min(130, scene.room / 4)) + 16;
  const gap = scene.room < 640 ? 8 : 22;
  const shares = columns.map((column) => (column.vectors ? 1.6 : 1));
  const unit = Math.min(
    220,
    (scene.room - left - gap * (columns.length - 1)) / shares.reduce((a, b) => a + b),
  );
  const asking = columns.find((column) => column.above);
  const top = asking ? 96 : 52;
  const bottom = top + shown.length * PITCH + 6;
  const width = Math.floor(shares.reduce((sum, share) => sum + share * unit + gap, left - gap));
  const { svg, frame } = figure(
    "workings",
    width,
    bottom + PITCH + 8,
    "Scores, weights and weighted values",
  );
  const label = (text, y, bold) =>
    write(svg, text, left - 12, y, { size: 13, anchor: "end", room: left - 16, bold });
  const heightOf = (place) => top + (place + 0.5) * PITCH;
  const last = bottom + PITCH / 2 + 5;
  write(svg, `${title}, query “${asker}”`, 0, 9, { size: 13, bold: true, room: width * 0.92 });
  labels.forEach((text, place) => {
    label(text, heightOf(place));
  });
  label("Sum", last);
  for (const y of [top - 3, bottom]) box(svg, 0, y, width, 1, RULE);

  const paint = rasteriser();
  let x = left;
  columns.forEach((column, c) => {
    const span = shares[c] * unit;
    const group = shape(svg, "g", { class: column.name });
    const strip = (data, y, most) =>
      paint(group, { rows: 1, columns: data.length, data }, x, y - 8, span, 16, { top: most });
    const heading = column.name === "length" && span < 110 ? "‖w × v‖" : column.title;
    write(svg, heading, x, top - 15, { size: 11, fill: MUTED });
    if (column.vectors) {
      const most = peak(shown.flatMap((key) => [...rowOf(column.vectors, key)]));
      shown.forEach((key, place) => {
        strip(rowOf(column.vectors, key), heightOf(place), most);
      });
      if (column.sum) strip(column.sum, last, Math.max(most, peak(column.sum)));
      if (column.above) {
        write(svg, "Query", x, 35, { size: 11, fill: MUTED });
        label(asker, 54);
        strip(column.above, 54, peak(column.above));
      }
    } else {
      const bar = barScale(
        shown.map((key) => column.numbers[key]),
        x + 50,
        span - 50,
      );
      const print = (value, y) => {
        const masked = value === -Infinity;
        const look = { size: 11, anchor: "end", fill: masked || !value ? MUTED : INK };
        write(group, masked ? "masked" : decimal(value, column.places), x + 43, y, look);
      };
      shown.forEach((key, place) => {
        print(column.numbers[key], heightOf(place));
        bar(group, column.numbers[key], heightOf(place));
      });
      if (column.sum !== undefined) print(column.sum, last);
    }
    x += span + gap;
  });
  return frame;
}
