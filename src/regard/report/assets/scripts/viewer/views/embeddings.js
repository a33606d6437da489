// The inputs' tokens on a plane, with the nearest neighbours of one of them.

import {
  box,
  clamp,
  decimal,
  figure,
  INK,
  MUTED,
  measure,
  NEGATIVE,
  PANEL,
  POSITIVE,
  phrase,
  shape,
  steer,
  write,
} from "../../draw.js";
import { peak } from "../../matrix.js";
import { findings } from "../../store.js";
import { barList } from "../bars.js";
import { wordEnds } from "../scene.js";

const DENSE_PAST = 40; // Tokens. The rest then fade behind the chosen one.

export const embeddingsView = {
  name: "embeddings",
  title: "Embeddings",
  offered: findings.embeddings.length > 0,
  draw: drawEmbeddings,
};

function drawEmbeddings(scene) {
  const tokens = findings.embeddings;
  const axis = tokens.map(({ label }, i) => ({
    label,
    word: label,
    members: [i],
  }));
  const place = scene.token("word", "Word", axis, wordEnds(axis)[1]);
  const chosen = tokens[place];
  const beside = scene.room >= 760;
  const width = beside ? Math.min(760, scene.room - 324) : scene.room;
  const height = Math.round(clamp(width * 0.7, 340, 520));
  const { svg, frame } = figure(
    "plane",
    width,
    height,
    "Embeddings on a plane. Arrow keys choose a word.",
  );
  box(svg, 0, 0, width, height, PANEL, { rx: 6 });

  plotPlane(scene, svg, tokens, chosen, width, height);
  steer(frame, (down, right) =>
    scene.set({ word: clamp(place + down + right, 0, tokens.length - 1) + 1 }),
  );

  const list = barList({
    name: "neighbours",
    title: `Nearest to “${chosen.label}”, by cosine`,
    labels: chosen.neighbours.map((near) => near.label),
    series: [{ values: chosen.neighbours.map((near) => near.similarity) }],
    room: beside ? 300 : scene.room,
  });
  return {
    lead: "Where the tokens lie in the embedding table, before any context. Choose one to see its nearest neighbours in the whole vocabulary.",
    panels: [frame, list],
    remarks: [
      "Circles are tokens of the input, and diamonds are neighbours. A plane loses most of the distances; the cosines use every dimension. Labels that would overlap are left out.",
    ],
  };
}

function plotPlane(scene, svg, tokens, chosen, width, height) {
  const project = projection([...tokens, ...chosen.neighbours], width, height);
  const [links, others, nearest, names] = [0, 1, 2, 3].map(() => shape(svg, "g"));
  names.setAttribute("pointer-events", "none");
  const dense = tokens.length > DENSE_PAST;
  const [x, y] = project(chosen);
  tokens.forEach((token, i) => {
    const [cx, cy] = project(token);
    const target = shape(others, "g", {
      class: "target",
      onclick: () => scene.set({ word: i + 1 }),
      onpointerenter: () => scene.say(phrase`${token.label}`),
    });
    shape(target, "circle", { cx, cy, r: dense ? 6 : 12, fill: PANEL, "fill-opacity": 0 });
    const look = dense ? { r: 3, "fill-opacity": 0.35 } : { r: 4 };
    shape(target, "circle", { class: "token", cx, cy, fill: POSITIVE, ...look });
  });
  for (const near of chosen.neighbours) {
    const [nx, ny] = project(near);
    shape(links, "path", { d: `M${x} ${y}L${nx} ${ny}`, stroke: NEGATIVE, "stroke-opacity": 0.35 });
    shape(nearest, "path", {
      d: `M${nx} ${ny - 5}l5 5-5 5-5-5z`,
      fill: NEGATIVE,
      onpointerenter: () =>
        scene.say(phrase`${chosen.label} and ${near.label}: ${decimal(near.similarity, 4)}`),
    });
  }
  shape(nearest, "circle", {
    cx: x,
    cy: y,
    r: 6.5,
    fill: POSITIVE,
    stroke: PANEL,
    "stroke-width": 2,
  });

  const stressed = [chosen, ...chosen.neighbours];
  const rest = tokens.filter((token) => !stressed.some((other) => other.label === token.label));
  const label = labeller(names, width, height, stressed.map(project));
  label(chosen.label, [x, y], { size: 14, bold: true });
  for (const near of chosen.neighbours)
    label(near.label, project(near), { size: 12, fill: NEGATIVE });
  const dots = rest.map(project);
  for (const token of rest)
    label(token.label, project(token), { size: 12, fill: dense ? MUTED : INK }, dots);
}

/** Fits the points into the figure, with one scale in both directions. */
function projection(points, width, height) {
  const [xs, ys] = [0, 1].map((i) => {
    const values = points.map((point) => point.at[i]);
    const [least, most] = [Math.min(...values), Math.max(...values)];
    return { middle: (least + most) / 2, span: peak([most - least]) };
  });
  const unit = Math.min((width - 70) / xs.span, (height - 50) / ys.span);
  return ({ at: [x, y] }) => [
    width / 2 + (x - xs.middle) * unit,
    height / 2 - (y - ys.middle) * unit,
  ];
}

/**
 * Returns a function that writes a label at the first spot around a point that is clear of earlier
 * labels, of the `marks` and of any more `dots`. With no such spot it writes nothing.
 */
function labeller(parent, width, height, marks) {
  const around = ([x, y]) => ({ left: x - 4, right: x + 4, middle: y, reach: 9 });
  const taken = marks.map(around);
  return (text, [x, y], look, dots = []) => {
    const span = Math.min(140, measure(text, look.size, look.bold) + 1);
    const obstacles = [...taken, ...dots.map(around)];
    const inside = ([left, middle]) =>
      left >= 0 && left + span <= width && middle > 7 && middle < height - 7;
    const clear = ([left, middle]) =>
      obstacles.every(
        (other) =>
          left > other.right ||
          left + span < other.left ||
          Math.abs(middle - other.middle) >= other.reach,
      );
    const spots = [0, -14, 14].flatMap((dy) =>
      [x + 9, x - 9 - span, x - span / 2].map((left) => [left, y + dy]),
    );
    const free = spots.find((spot) => inside(spot) && clear(spot));
    if (!free) return;
    taken.push({ left: free[0] - 4, right: free[0] + span + 4, middle: free[1], reach: 13 });
    write(parent, text, ...free, { ...look, room: span });
  };
}
