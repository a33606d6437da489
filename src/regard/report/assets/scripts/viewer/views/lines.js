// One head as lines from queries to keys.

import {
  box,
  clamp,
  decimal,
  figure,
  hue,
  INK,
  keepInView,
  MUTED,
  PANEL,
  phrase,
  shape,
  steer,
  widest,
  write,
} from "../../draw.js";
import { at, peak, rowOf, strongest } from "../../matrix.js";
import { strength } from "../../shading.js";
import { attends, weightsOf } from "../../store.js";
import { labelsOf, merged } from "../axis.js";
import { caveats, headName, positionOf } from "../scene.js";

const MOST_LINES = 1500;

export const linesView = { name: "lines", title: "Lines", offered: attends, draw: drawLines };

function drawLines(scene) {
  const reading = scene.reading();
  const layer = scene.layer(scene.site(reading));
  const head = scene.head(layer);
  const [queries, keys] = scene.axes(reading, layer);
  const picked = scene.token("query", "Query", queries);
  const matrix = merged(weightsOf(layer, head), queries, keys);
  const scale = { top: peak(matrix.data), boost: scene.toggle("boost") };

  const longest = Math.max(queries.length, keys.length);
  const [pitch, top, size] = longest > 24 || scene.room < 500 ? [18, 48, 12] : [26, 48, 14];
  const [queryRoom, keyRoom] = [queries, keys].map((axis) =>
    Math.max(40, widest(labelsOf(axis), size, scene.room / 4)),
  );
  const from = queryRoom + 18;
  const to = from + Math.min(380, scene.room - from - keyRoom - 60);
  const width = to + keyRoom + 60;
  const heightOn = (axis, place) => top + (place + 0.5 + (longest - axis.length) / 2) * pitch;
  const { svg, frame } = figure(
    "lines",
    width,
    top + longest * pitch + 2,
    "Lines from queries to keys",
  );
  frame.classList.toggle("bounded", longest > 40);
  write(svg, headName(layer, head), 0, 9, { size: 13, bold: true });
  write(svg, "Query", from - 10, 35, { size: 11, fill: MUTED, anchor: "end" });
  write(svg, "Key", to + 10, 35, { size: 11, fill: MUTED });
  const [all, own] = [0, 1].map(() => shape(svg, "g", { fill: "none", "pointer-events": "none" }));

  function link(parent, query, key, shading) {
    const weight = at(matrix, query, key);
    const shade = strength(weight, shading);
    if (!(shade >= 0.004)) return;
    const [y0, y1, middle] = [heightOn(queries, query), heightOn(keys, key), (from + to) / 2];
    shape(parent, "path", {
      class: "link",
      d: `M${from} ${y0}C${middle} ${y0} ${middle} ${y1} ${to} ${y1}`,
      stroke: hue(weight),
      "stroke-opacity": shade.toFixed(3),
      "stroke-width": (1 + 2.5 * shade).toFixed(2),
      "stroke-dasharray": weight < 0 ? "6 4" : undefined,
    });
  }

  function single(query) {
    own.replaceChildren();
    all.setAttribute("opacity", query === undefined ? 1 : 0.1);
    if (query === undefined) return scene.say([]);
    const weights = rowOf(matrix, query);
    box(own, 0, heightOn(queries, query) - pitch / 2, from - 3, pitch, PANEL, {
      class: "cursor",
      rx: 4,
      stroke: INK,
    });
    weights.forEach((weight, key) => {
      const y = heightOn(keys, key);
      link(own, query, key, { ...scale, top: peak(weights) });
      const shade = 0.35 * strength(weight, { top: peak(weights) }) || 0;
      box(own, to + 3, y - pitch / 2 + 1, width - to - 3, pitch - 2, hue(weight), {
        rx: 4,
        "fill-opacity": shade,
      });
      write(own, decimal(weight), width - 6, y, {
        size: 11,
        anchor: "end",
        fill: shade > 0.07 ? INK : MUTED,
      });
    });
    const [most] = strongest(weights, 1);
    return scene.say(
      phrase`${queries[query].label} looks most at ${keys[most].label} (${decimal(weights[most], 4)})`,
    );
  }

  for (const i of strongest(matrix.data, MOST_LINES))
    link(all, Math.floor(i / keys.length), i % keys.length, scale);
  keys.forEach(({ label }, key) => {
    write(svg, label, to + 10, heightOn(keys, key), { size, room: keyRoom });
  });
  queries.forEach(({ label }, query) => {
    const y = heightOn(queries, query);
    const target = shape(svg, "g", {
      class: "target",
      onpointerenter: () => single(query),
      onpointerleave: () => single(picked),
      onclick: () => scene.set({ query: query === picked ? "" : positionOf(queries, query) }),
    });
    box(target, 0, y - pitch / 2, from, pitch, PANEL, { "fill-opacity": 0 });
    write(target, label, from - 10, y, { size, anchor: "end", room: queryRoom });
  });
  single(picked);
  keepInView(frame, () => ({ y: heightOn(queries, picked) - pitch / 2, height: pitch }), { top });
  const move = (down) => {
    const next = clamp((picked ?? -1) + down, 0, queries.length - 1);
    scene.set({ query: positionOf(queries, next) });
  };
  steer(frame, move, () => scene.set({ view: "token" }));

  return {
    lead: "Each token on the left is joined to the tokens it looks at, more heavily the more it looks. Point at one to see its lines alone.",
    panels: [frame],
    remarks: [
      `The heaviest line is a weight of ${decimal(scale.top)}; a picked token's lines are scaled to its own largest.`,
      matrix.data.some((weight) => weight < 0) && "Negative weights are orange and dashed.",
      matrix.data.length > MOST_LINES &&
        `Until a token is picked, only the ${MOST_LINES} strongest lines are drawn.`,
      ...caveats(scene, [layer]),
    ],
  };
}
