// The page of a forecast: its menus, the line under the pointer, and the table.

import { clamp, element } from "../draw.js";
import { byId, data, headMenu, menu, numbered } from "./menu.js";
import { amount, plot } from "./plot.js";

const QUERIES = { last: "the last patch", mean: "all patches, on average" };
const choice = { ...data.start, query: 0 };
let view, drawn, pointed;

function viewOf({ channel, layer, head, query }) {
  const byChannel = data.layers[layer]?.[Object.keys(QUERIES)[query]] ?? [[]];
  const heads = byChannel[channel % byChannel.length];
  const mean = (_, patch) => heads.reduce((sum, row) => sum + row[patch], 0) / heads.length;
  const [history, forecast, truth] = ["history", "forecast", "truth"].map((k) => data[k][channel]);
  const weights = heads[head] ?? data.patches.map(mean);
  return { ...data, history, forecast, truth, heads, weights, head: heads[head] ? head : null };
}

function menus() {
  const set = (key) => (value) => {
    choice[key] = value;
    show();
  };
  const one = (key, title, labels) => menu(key, title, labels, choice[key], set(key));
  const channel = one("channel", "Channel", data.channels);
  if (!data.layers.length) return [channel];
  return [
    channel,
    one("layer", "Layer", numbered(data.layers.length)),
    headMenu(view.heads.length, view.head, set("head")),
    one("query", "Attention from", Object.values(QUERIES)),
  ];
}

const said = (value) => (value === null ? "not known" : amount(value));

function describe(step) {
  const ahead = step - view.history.length;
  if (ahead >= 0) return `forecast ${said(view.forecast[ahead])}, truth ${said(view.truth[ahead])}`;
  const patch = data.patches.findIndex(([, last]) => last >= step);
  if (patch < 0) return said(view.history[step]);
  const [first, last] = data.patches[patch].map((each) => data.dates[each]);
  const weight = amount(view.weights[patch], 3);
  return `${said(view.history[step])}. Weight ${weight} on the patch from ${first} to ${last}`;
}

function point(step) {
  pointed = clamp(step, 0, data.dates.length - 1);
  drawn.cursor.setAttribute("x", drawn.x(pointed));
  drawn.cursor.setAttribute("opacity", 0.5);
  byId("readout").textContent = `${data.dates[pointed]}: ${describe(pointed)}.`;
}

function draw() {
  drawn = plot(view, byId("chart").clientWidth);
  byId("chart").replaceChildren(drawn.svg);
  if (pointed !== undefined) point(pointed);
}

function show() {
  view = viewOf(choice);
  byId("controls").replaceChildren(...menus());
  document.querySelector("#legend .truth").hidden = view.truth.every((value) => value === null);
  const rows = view.forecast.map((value, n) => {
    const cells = [data.dates[view.history.length + n], said(value), said(view.truth[n])];
    return element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
  });
  byId("rows").replaceChildren(...rows);
  draw();
}

byId("chart").addEventListener("pointermove", ({ clientX }) => {
  point(drawn.stepAt(clientX - drawn.svg.getBoundingClientRect().left));
});
byId("chart").addEventListener("keydown", (event) => {
  const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!move) return;
  event.preventDefault();
  point((pointed ?? view.history.length) + move * (event.shiftKey ? 10 : 1));
});
addEventListener("resize", draw);
byId("readout").textContent = "Point at a step, or use the arrow keys, to read its values.";
show();
