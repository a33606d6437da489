// The cosine between tokens' vectors at one layer, and between two of them at every layer.

import {
  box,
  clamp,
  decimal,
  figure,
  MUTED,
  PAPER,
  POSITIVE,
  phrase,
  RULE,
  shape,
  steer,
  write,
} from "../../draw.js";
import { dot, matrixOf, meanOf, rowOf } from "../../matrix.js";
import { block, findings, remember } from "../../store.js";
import { axisOf } from "../axis.js";
import { wordEnds } from "../scene.js";
import { tokenMap, zoomFor } from "./map.js";

const sequencesOf = (reading) =>
  Object.keys(reading.tokens).filter((name) => reading.tokens[name].states);

export const similarityView = {
  name: "similarity",
  title: "Similarity",
  offered: findings.readings.every((reading) => sequencesOf(reading).length),
  draw: drawSimilarity,
};

const stageName = (stage) => (stage ? `After layer ${stage}` : "In the embeddings");

/** A word's vector is the mean of its tokens'. A zero vector has no direction, and gives NaN. */
function direction(tokens, stage, { members }) {
  const states = block(tokens.states[stage]);
  const vector = meanOf(members.map((position) => rowOf(states, position)));
  const length = Math.sqrt(dot(vector, vector));
  return vector.map((value) => value / length);
}

function drawSimilarity(scene) {
  const reading = scene.reading();
  const name = scene.choose(
    "sequence",
    "Tokens",
    sequencesOf(reading).map((value) => ({ value, item: value })),
  );
  const others = findings.readings.filter((other) => other !== reading);
  const against = scene.choose("against", "Against", [
    { value: "same", label: "the same input", item: reading },
    ...others.map((item) => ({ value: "other", label: "the other input", item })),
  ]);
  const sides = [reading.tokens[name], against.tokens[name]];
  const stages = sides[0].states.map((_, item) => ({
    value: `${item}`,
    label: `${item || "embeddings"}`,
    item,
  }));
  const stage = scene.choose("layer", "Layer", stages, { fallback: -1 });
  const grouping = scene.grouping(sides);
  const [rows, columns] = sides.map((tokens) => axisOf(tokens, grouping));
  const row = scene.token("query", "Row", rows, wordEnds(rows)[1]);
  const column = scene.token("key", "Column", columns, wordEnds(columns)[0]);

  const matrix = remember(
    JSON.stringify([sides.map((tokens) => tokens.states[stage]), grouping]),
    () => {
      const [a, b] = [rows, columns].map((axis, i) =>
        axis.map((item) => direction(sides[i], stage, item)),
      );
      return matrixOf(a.length, b.length, (i, j) => dot(a[i], b[j]));
    },
  );
  const curve = stages.map(({ item }) =>
    dot(direction(sides[0], item, rows[row]), direction(sides[1], item, columns[column])),
  );
  const beside = scene.room >= 860;
  const room = beside ? scene.room - 384 : scene.room;
  const { zoom, shrinking } = zoomFor(scene, columns.length, room);
  const inputs = [reading, against].map((each) => `Input ${findings.readings.indexOf(each) + 1}`);
  const map = tokenMap(scene, rows, columns, {
    matrix,
    title: stageName(stage),
    captions: against === reading ? undefined : inputs,
    top: 1,
    room,
    zoom,
    picked: [row, column],
    describe: (i, j, cosine) =>
      phrase`${rows[i].label} and ${columns[j].label}: ${decimal(cosine, 4)}`,
  });
  map.style.maxWidth = `${room}px`;
  const title = `“${rows[row].label}” and “${columns[column].label}”, by layer`;
  return {
    lead: "How alike the tokens' vectors are, by their cosine: 1 is the same direction. Pick a cell to follow that pair through the layers.",
    panels: [map, curveOf(scene, curve, stage, title, Math.min(360, scene.room))],
    remarks: [
      "In many models all the vectors of a layer share a direction, so compare cosines within a layer before comparing across layers.",
      grouping.words && "A word's vector is the mean of its pieces'.",
      shrinking,
    ],
  };
}

function curveOf(scene, cosines, stage, title, width) {
  const [left, top, right, bottom] = [38, 44, width - 18, 244];
  const least = Math.floor(5 * Math.min(0, ...cosines.filter(Number.isFinite))) / 5;
  const pitch = (right - left - 10) / Math.max(1, cosines.length - 1);
  const place = (i, cosine) => [
    left + 10 + i * pitch,
    bottom - ((cosine - least) / (1 - least)) * (bottom - top),
  ];
  const { svg, frame } = figure("curve", width, bottom + 44, title);
  const look = { size: 11, fill: MUTED };
  write(svg, title, 0, 9, { size: 13, bold: true, room: width * 0.92 });
  for (let level = 1; level > least - 0.1; level -= 0.2) {
    const [, y] = place(0, level);
    box(svg, left, y, right - left, 1, RULE);
    write(svg, decimal(level, 1), left - 6, y, { ...look, anchor: "end" });
  }
  write(svg, "Layer (0 is the embeddings)", (left + right) / 2, bottom + 34, {
    ...look,
    anchor: "middle",
  });
  const points = cosines.flatMap((cosine, i) => (Number.isNaN(cosine) ? [] : place(i, cosine)));
  shape(svg, "polyline", {
    points: points.join(" "),
    fill: "none",
    stroke: POSITIVE,
    "stroke-width": 2,
  });
  cosines.forEach((cosine, i) => {
    const [x, y] = place(i, cosine || 0);
    if (i % Math.ceil(20 / pitch) === 0)
      write(svg, `${i}`, x, bottom + 14, { ...look, anchor: "middle" });
    const target = shape(svg, "g", {
      class: "stage target",
      onclick: () => scene.set({ layer: i }),
      onpointerenter: () => scene.say(phrase`${stageName(i)}: ${decimal(cosine, 4)}`),
    });
    box(target, x - Math.min(pitch, 24) / 2, top, Math.min(pitch, 24), bottom - top, PAPER, {
      "fill-opacity": 0,
    });
    if (Number.isNaN(cosine)) return;
    const [r, fill] = i === stage ? [5, POSITIVE] : [3, PAPER];
    shape(target, "circle", { cx: x, cy: y, r, fill, stroke: POSITIVE, "stroke-width": 1.5 });
    if (i === stage)
      write(svg, decimal(cosine, 2), x, y - 15, { size: 11, bold: true, anchor: "middle" });
  });
  steer(frame, (down, across) =>
    scene.set({ layer: clamp(stage + across - down, 0, cosines.length - 1) }),
  );
  return frame;
}
