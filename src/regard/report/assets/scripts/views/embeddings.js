// The inputs' tokens on a plane, with the nearest neighbours of one of them.

import { barList } from "../bars.js";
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
} from "../draw.js";
import { peak } from "../matrix.js";
import { wordEnds } from "../scene.js";
import { findings } from "../store.js";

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
    special: /^[[<].+[\]>]$/.test(label),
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

  const project = projection([...tokens, ...chosen.neighbours], width, height);
  const [x, y] = project(chosen);
  for (const near of chosen.neighbours) {
    shape(svg, "path", {
      d: `M${x} ${y}L${project(near).join(" ")}`,
      stroke: NEGATIVE,
      "stroke-opacity": 0.3,
    });
  }
  const own = new Set(tokens.map((token) => token.label));
  const label = labeller(svg, width, height);
  label(chosen.label, x, y, { size: 14, bold: true, fill: INK });
  for (const near of chosen.neighbours.filter((each) => !own.has(each.label))) {
    const [nx, ny] = project(near);
    const onpointerenter = () =>
      scene.say(phrase`${chosen.label} and ${near.label}: ${decimal(near.similarity, 4)}`);
    shape(svg, "path", {
      class: "neighbour",
      d: `M${nx} ${ny - 4.5}l4.5 4.5-4.5 4.5-4.5-4.5z`,
      fill: NEGATIVE,
      onpointerenter,
    });
    label(near.label, nx, ny, { size: 12, fill: MUTED });
  }
  tokens.forEach((token, i) => {
    const [cx, cy] = project(token);
    const target = shape(svg, "g", {
      class: "target",
      onclick: () => scene.set({ word: i + 1 }),
      onpointerenter: () => scene.say(phrase`${token.label}`),
    });
    shape(target, "circle", { cx, cy, r: 10, fill: PANEL, "fill-opacity": 0 });
    shape(target, "circle", { class: "token", cx, cy, r: i === place ? 6 : 4, fill: POSITIVE });
    const text = i !== place && label(token.label, cx, cy, { size: 12, fill: INK });
    if (text) target.append(text);
  });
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

/** Returns a function that writes a label at the first free spot around a point, if any is. */
function labeller(svg, width, height) {
  const taken = [];
  return (text, x, y, look) => {
    const span = Math.min(140, measure(text, look.size, look.bold) + 1);
    const spots = [0, -13, 13].flatMap((dy) => [
      [x + 9, y + dy],
      [x - 9 - span, y + dy],
    ]);
    const free = spots.find(
      ([left, middle]) =>
        left >= 0 &&
        left + span <= width &&
        middle > 6 &&
        middle < height - 6 &&
        taken.every(
          (other) =>
            left > other.right || left + span < other.left || Math.abs(middle - other.middle) >= 13,
        ),
    );
    if (!free) return null;
    taken.push({ left: free[0] - 3, right: free[0] + span + 3, middle: free[1] });
    return write(svg, text, ...free, { ...look, room: span });
  };
}
