// The page of a node's neighbours. Its state is in the address, so Back undoes a step of a walk.

import { decimal, element, hue, phrase } from "../draw.js";
import { sum } from "../matrix.js";
import { byId, data, headMenu, menu, numbered } from "./menu.js";
import { fanRoom, ringRoom, rings } from "./rings.js";

const { nodes, specs, classes, start } = data;
const colours = new Map(classes);
const heads = nodes[start.node].totals[0].length;
let shownAt;
const nameOf = ({ id, title }) => (title ? `${id} (${title})` : id);

/** Layers and heads count from 1, and head 0 is their mean. */
function state() {
  const given = new URLSearchParams(location.hash.slice(1));
  const read = (key, fits) => {
    const value = Number.parseInt(given.get(key), 10);
    return fits(value) ? value : start[key];
  };
  return {
    node: read("node", (node) => nodes[node]?.sources),
    layer: read("layer", (layer) => layer >= 1 && layer <= specs.length),
    head: read("head", (head) => head >= 0 && head <= heads),
  };
}

function go(change) {
  location.hash = new URLSearchParams({ ...state(), ...change });
  show();
  // A step removes the button that had the focus.
  if ("node" in change) byId("node").focus();
}

const walkTo = (node) => (nodes[node].sources ? () => go({ node }) : undefined);

/** A node's sources from the heaviest down, each with the mean weight and then every head's. */
function sourcesOf(node, layer, head) {
  const { sources = [], weights } = nodes[node];
  const rows = sources.map((source, index) => {
    const each = withMean(weights[layer - 1].map((row) => row[index]));
    return { source, each, weight: each[head] };
  });
  return rows.sort((a, b) => b.weight - a.weight);
}

function withMean(values) {
  return [sum(values) / values.length, ...values];
}

function markOf({ source, weight }) {
  const node = nodes[source];
  const weighs = weight === undefined ? "" : `\nWeight: ${decimal(weight)}`;
  return {
    name: node.title ?? node.id,
    tip: `${nameOf(node)}\nPredicted: ${node.predicted}\nLabel: ${node.label ?? "none"}${weighs}`,
    fill: colours.get(node.predicted),
    rim: node.label === null ? undefined : (colours.get(node.label) ?? "var(--faint)"),
    classes: [node.predicted, node.label],
    weight,
    walk: walkTo(source),
  };
}

function swatch(label) {
  const style = `background: ${colours.get(label) ?? "var(--faint)"}`;
  return [element("i", { class: "swatch", style }), element("bdi", {}, label)];
}

function showControls({ node, layer, head }) {
  const back = phrase`Back to ${nameOf(nodes[start.node])}`;
  const home = element("button", { type: "button", onclick: walkTo(start.node) }, ...back);
  byId("controls").replaceChildren(
    menu("layer", "Layer", numbered(specs.length), layer - 1, (n) => go({ layer: n + 1 })),
    headMenu(heads, head ? head - 1 : null, (n) => go({ head: n === null ? 0 : n + 1 })),
    node === start.node ? "" : home,
  );
}

function showHeading(number) {
  const node = nodes[number];
  const known =
    node.label === null ? ["It has no label"] : ["Its label is ", ...swatch(node.label)];
  byId("node").replaceChildren(...phrase`Node ${nameOf(node)}`);
  byId("verdict").replaceChildren(
    "Predicted ",
    ...swatch(node.predicted),
    ` with probability ${decimal(node.probability)}. `,
    ...known,
    node.split ? `, and it is in the ${node.split} part.` : ".",
  );
}

function showDrawing({ node, layer, head }) {
  const rows = sourcesOf(node, layer, head);
  const width = byId("drawing").clientWidth;
  const own = rows.find(({ source }) => source === node);
  const drawn = rows.filter((row) => row !== own).slice(0, ringRoom(width));
  const room = fanRoom(width, drawn.length);
  const spokes = drawn.map((row) => {
    const behind = layer > 1 ? sourcesOf(row.source, layer - 1, 0) : [];
    const fan = behind.filter(({ source }) => source !== row.source).slice(0, room);
    return { ...markOf(row), fan: fan.map(markOf) };
  });
  const centre = { ...markOf(own ?? { source: node }), walk: undefined };
  byId("drawing").replaceChildren(rings(width, centre, spokes, "The table's nodes, in rings"));

  const marks = [centre, ...spokes, ...spokes.flatMap(({ fan }) => fan)];
  const seen = new Set(marks.flatMap((mark) => mark.classes));
  const shown = [...colours.keys()].filter((label) => seen.has(label));
  byId("legend").replaceChildren(...shown.map((label) => element("li", {}, ...swatch(label))));

  const { count, others } = nodes[node];
  const sentences = [
    "A dot's colour is the prediction, and its rim is the label.",
    count
      ? `Lines are as wide as the weights of layer ${layer} (${specs[layer - 1]}).`
      : "No edge reaches this node, so it attends to nothing.",
    count && `Equal weights would be ${decimal(1 / count)}.`,
    drawn.length < others && `The heaviest ${drawn.length} of ${others} others are drawn.`,
    drawn.length &&
      (layer > 1
        ? `The outer ring is the second hop: what each of them read in layer ${layer - 1}, up to ` +
          `the heaviest ${room} by the mean of the heads.`
        : "Layer 1 reads the neighbours' own features, so it has no second hop."),
  ];
  byId("caption").textContent = sentences.filter(Boolean).join(" ");
}

function showTable({ node, layer, head }) {
  const rows = sourcesOf(node, layer, head);
  const largest = Math.max(1e-9, ...rows.flatMap(({ each }) => each.map(Math.abs)));
  const cells = (weights, shaded) =>
    weights.map((weight, index) => {
      const share = shaded ? (45 * Math.abs(weight)) / largest : 0;
      const style = `background: color-mix(in srgb, ${hue(weight)} ${share}%, transparent)`;
      return element(
        "td",
        { class: index === head ? "chosen" : undefined, style },
        decimal(weight),
      );
    });
  const text = (label) => element("td", { class: "text" }, ...(label ? swatch(label) : []));
  const row = (name, label, predicted, weights) =>
    element(
      "tr",
      {},
      element("th", { scope: "row" }, ...name),
      ...weights.slice(0, 1),
      text(label),
      text(predicted),
      ...weights.slice(1),
    );

  const body = rows.map(({ source, each }) => {
    const other = nodes[source];
    const onclick = source === node ? undefined : walkTo(source);
    const name = element("bdi", {}, source === node ? "itself" : nameOf(other));
    const link = onclick ? element("button", { type: "button", onclick }, name) : name;
    const part = other.split ? [element("small", {}, other.split)] : [];
    return row([link, ...part], other.label, other.predicted, cells(each, true));
  });
  const { count, totals } = nodes[node];
  if (count > rows.length) {
    const listed = (index) => sum(rows.map(({ each }) => each[index]));
    const rest = withMean(totals[layer - 1]).map((total, index) => total - listed(index));
    body.push(row([`${count - rows.length} more, together`], null, null, cells(rest, false)));
  }
  // The mean comes second, so that a phone shows a weight without scrolling.
  const titles = [
    "Attends to",
    "Mean",
    "Label",
    "Predicted",
    ...numbered(heads).map((n) => `Head ${n}`),
  ];
  const header = titles.map((title, index) =>
    element("th", { scope: "col", class: [0, 2, 3].includes(index) ? "text" : undefined }, title),
  );
  byId("weights").replaceChildren(
    element("thead", {}, element("tr", {}, ...header)),
    element("tbody", {}, ...body),
  );
}

function show() {
  const now = state();
  shownAt = location.hash;
  showControls(now);
  showHeading(now.node);
  showDrawing(now);
  showTable(now);
}

addEventListener("hashchange", () => location.hash === shownAt || show());
addEventListener("resize", () => showDrawing(state()));
show();
