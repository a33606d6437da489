// The page of a picture or a clip: one query's row of weights, laid over the frames.

import { clamp, decimal, element, steer } from "../draw.js";
import { meanOf, peak, range, rowOf, sum } from "../matrix.js";
import { block, findings, weightsOf } from "../store.js";
import { heatCanvas, heatLegend } from "./heat.js";
import { byId, data, menu, numbered } from "./menu.js";

const layers = findings.readings[0].maps;
const stills = [...byId("plain").querySelectorAll("img")];
// A query is the place of a named unit, "all" for the patches' mean, or [frame, row, column].
const state = { layer: data.view, head: data.head ?? "mean", query: 0 };

const capital = (text) => text[0].toUpperCase() + text.slice(1);
const gridOf = ({ grid }) => grid && (grid.length === 2 ? [1, ...grid] : grid);
/** The frame of a grid that covers a frame of the clip. */
const slabOf = (grid, frame) => Math.floor((frame * grid[0]) / stills.length);
const indexIn = (grid, [frame, row, column]) =>
  (slabOf(grid, frame) * grid[1] + row) * grid[2] + column;
const placeName = ([frame, row, column]) =>
  `${stills.length > 1 ? `frame ${frame + 1}, ` : ""}row ${row + 1}, column ${column + 1}`;

/** Replace a choice that the present layer does not offer. */
function settle(layer) {
  const { head, query } = state;
  if (head === "rollout" ? layer.rollout === null : head >= layer.heads || layer.heads === 1)
    state.head = "mean";
  const [grid, named] = [gridOf(layer.queries), layer.queries.named.length];
  const offered = typeof query === "number" ? query < named : grid;
  if (!offered) state.query = named ? 0 : "all";
  else if (Array.isArray(query)) {
    const limits = [stills.length, grid[1], grid[2]];
    state.query = query.map((place, axis) => clamp(place, 0, limits[axis] - 1));
  }
}

/** The chosen query's weights: on the keys that have names, and on the cells of the grid. */
function weightsFrom(layer, head) {
  const matrix = head === "rollout" ? block(layer.rollout) : weightsOf(layer, head);
  const [{ query }, first] = [state, layer.queries.named.length];
  let row;
  if (query === "all")
    row = meanOf(range(matrix.rows - first).map((i) => rowOf(matrix, first + i)));
  else if (Array.isArray(query)) row = rowOf(matrix, first + indexIn(gridOf(layer.queries), query));
  else row = rowOf(matrix, query);
  const cells = row.subarray(layer.keys.named.length);
  const top = layer.gate ? 1 : peak(cells);
  const scale = { top, boost: byId("boost").checked };
  return { named: row.subarray(0, layer.keys.named.length), cells, scale };
}

function cellsOfFrame(grid, cells, frame) {
  const start = indexIn(grid, [frame, 0, 0]);
  return cells.subarray(start, start + grid[1] * grid[2]);
}

function laidSheets(layer, { cells, scale }) {
  const grid = gridOf(layer.keys);
  return stills.map((still, frame) => {
    const canvas = heatCanvas(cellsOfFrame(grid, cells, frame), grid[1], grid[2], scale);
    return element("div", { class: "sheet laid" }, still.cloneNode(), canvas);
  });
}

/** A menu for one key of the state, from pairs of a value and its label. */
function chooser(key, title, options) {
  const chosen = options.findIndex(([value]) => value === state[key]);
  const labels = options.map(([, label]) => label);
  return menu(key, title, labels, chosen, (n) => choose({ [key]: options[n][0] }));
}

function drawMenus(layer) {
  const heads =
    layer.heads > 1 ? [["mean", "mean"], ...numbered(layer.heads).entries()] : [["mean", "1"]];
  if (layer.rollout !== null) heads.push(["rollout", "rollout"]);
  const queries = [...layer.queries.named.entries()];
  if (layer.queries.grid) queries.push(["all", "all patches"]);
  if (Array.isArray(state.query)) queries.push([state.query, placeName(state.query)]);
  byId("menus").replaceChildren(
    chooser("layer", "Map", [...layers.map(({ name }) => name).entries()]),
    ...(heads.length > 1 ? [chooser("head", "Head", heads)] : []),
    ...(queries.length > 1 ? [chooser("query", "From", queries)] : []),
  );
}

function lead(layer) {
  if (layer.gate) return "Each gate multiplies what passes through it by a factor from 0 to 1.";
  const { query, head } = state;
  const name = layer.queries.named[query];
  let asker = name === "class" ? "the class token" : name;
  if (query === "all") asker = "the average patch";
  if (Array.isArray(query)) asker = `the patch at ${placeName(query)}`;
  const what =
    head === "rollout"
      ? `How much of each patch has reached ${asker} by this layer, with the heads averaged and the residual counted.`
      : `What ${asker} attends to.`;
  return layer.queries.grid ? `${what} Click a patch to see its own, and Esc to go back.` : what;
}

function markQuery(layer) {
  for (const mark of document.querySelectorAll(".mark")) mark.remove();
  if (!Array.isArray(state.query)) return;
  const [[frame, row, column], [, rows, columns]] = [state.query, gridOf(layer.queries)];
  const [high, wide] = [100 / rows, 100 / columns];
  const style = `top: ${row * high}%; left: ${column * wide}%; height: ${high}%; width: ${wide}%`;
  for (const id of ["plain", "laid"]) {
    byId(id)
      .querySelectorAll(".sheet")
      [frame]?.append(element("i", { class: "mark", style }));
  }
}

function drawFrames(layer, weights) {
  const grid = gridOf(layer.keys);
  const figures = (grid ? laidSheets(layer, weights) : []).map((sheet, frame) => {
    const share = sum(cellsOfFrame(grid, weights.cells, frame));
    const told = layer.gate || grid[0] < stills.length ? "" : `: ${decimal(share, 2)}`;
    const caption =
      stills.length > 1 ? [element("figcaption", {}, `Frame ${frame + 1}${told}`)] : [];
    return element("figure", {}, sheet, ...caption);
  });
  byId("laid").replaceChildren(...figures);
  const signed = weights.cells.some((weight) => weight < 0);
  byId("legend").replaceChildren(...(grid ? heatLegend(weights.scale, signed) : []));
}

function drawNamed(layer, { named }) {
  const bars = layer.keys.named.map((name, i) => {
    const style = `--share: ${Math.abs(named[i])}`;
    return element("li", { style }, capital(name), element("span", {}, decimal(named[i])));
  });
  const title = element("h2", {}, layer.gate ? "Gates" : "Weight that is on no patch");
  const parts = bars.length ? [title, element("ul", { class: "bars" }, ...bars)] : [];
  byId("named").replaceChildren(...parts);
}

function drawHeads(layer) {
  const buttons = range(layer.heads > 1 && layer.keys.grid ? layer.heads : 0).map((head) => {
    const sheets = laidSheets(layer, weightsFrom(layer, head));
    const onclick = () => {
      choose({ head: state.head === head ? "mean" : head });
      byId("heads").querySelectorAll("button")[head].focus();
    };
    const attributes = { type: "button", "aria-pressed": state.head === head, onclick };
    const frames = element("div", { class: "frames" }, ...sheets);
    return element("button", attributes, frames, `Head ${head + 1}`);
  });
  const parts = [element("h2", {}, "Every head"), element("div", { class: "heads" }, ...buttons)];
  byId("heads").replaceChildren(...(buttons.length ? parts : []));
}

function choose(changes = {}) {
  Object.assign(state, changes);
  const layer = layers[state.layer];
  settle(layer);
  const weights = weightsFrom(layer, state.head);
  state.shown = weights.cells;
  drawMenus(layer);
  byId("lead").textContent = lead(layer);
  byId("readout").textContent = "";
  byId("stage").classList.toggle("choosing", Boolean(layer.queries.grid));
  drawFrames(layer, weights);
  markQuery(layer);
  drawNamed(layer, weights);
  drawHeads(layer);
}

/** The cell of some units' grid that is under the pointer, or null. */
function cellUnder(event, units) {
  const [sheet, grid] = [event.target.closest(".sheet"), gridOf(units)];
  if (!sheet || !grid) return null;
  const frame = [...sheet.closest(".frames").querySelectorAll(".sheet")].indexOf(sheet);
  const { top, left, height, width } = sheet.getBoundingClientRect();
  const along = (share, cells) => clamp(Math.floor(share * cells), 0, cells - 1);
  const [down, across] = [(event.clientY - top) / height, (event.clientX - left) / width];
  return [frame, along(down, grid[1]), along(across, grid[2])];
}

function readOut(event) {
  const { keys } = layers[state.layer];
  const cell = cellUnder(event, keys);
  const weight = cell && decimal(state.shown[indexIn(gridOf(keys), cell)], 4);
  byId("readout").textContent = cell ? `${capital(placeName(cell))}: ${weight}` : "";
}

/** Past the side of a frame, the choice goes on into the next. */
function movePatch(down, right) {
  const grid = gridOf(layers[state.layer].queries);
  if (!grid) return;
  if (!Array.isArray(state.query)) return choose({ query: [0, 0, 0] });
  const [frame, row, column] = state.query;
  const across = clamp(frame * grid[2] + column + right, 0, stills.length * grid[2] - 1);
  choose({ query: [Math.floor(across / grid[2]), row + down, across % grid[2]] });
}

function setOpacity() {
  document.body.style.setProperty("--opacity", byId("opacity").value);
}

function start() {
  byId("boost").addEventListener("change", () => choose());
  byId("opacity").addEventListener("input", setOpacity);
  byId("stage").addEventListener("pointermove", readOut);
  byId("stage").addEventListener("click", (event) => {
    const query = cellUnder(event, layers[state.layer].queries);
    if (query) choose({ query });
  });
  steer(byId("stage"), movePatch);
  document.addEventListener("keydown", ({ key }) => key === "Escape" && choose({ query: 0 }));
  setOpacity();
  choose();
}

if (layers.length) start();
