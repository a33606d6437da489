// One channel's history and forecast over its shading, with a row of bars for each head.

import { box, FAINT, hue, INK, MUTED, measure, RULE, shape, widest, write } from "../draw.js";

const HEIGHT = 280;
const STRIP = 34;
const AXIS = 30;

const largest = (values) => values.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
export const amount = (value, digits = 6) =>
  value.toLocaleString("en", { maximumSignificantDigits: Math.abs(value) < 1e6 ? digits : 12 });

/** Round values that span the known ones. */
function ticks(values) {
  const known = values.filter((value) => value !== null);
  const [low, high] = [Math.min(...known), Math.max(...known)];
  const rough = (high - low || Math.abs(high) || 1) / 5;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.floor(low / step);
  const count = Math.max(Math.ceil(high / step) - first, 1) + 1;
  return Array.from({ length: count }, (_, n) => (first + n) * step);
}

/** A line that breaks at an unknown value. A lone value is a dot. */
function trace(svg, values, first, x, y, attributes) {
  const moves = values.map((value, n) => {
    if (value === null) return "";
    const point = `${x(first + n).toFixed(1)} ${y(value).toFixed(1)}`;
    return (values[n - 1] ?? null) === null ? `M${point}h0` : `L${point}`;
  });
  const line = { fill: "none", "stroke-linecap": "round", "stroke-linejoin": "round" };
  shape(svg, "path", { d: moves.join(""), "stroke-width": 1.4, ...line, ...attributes });
}

function shade(svg, { patches, history }, weights, x, unit) {
  const sums = history.map(() => 0);
  patches.forEach(([first, last], patch) => {
    for (let step = first; step <= last; step++) sums[step] += weights[patch] / (last - first + 1);
  });
  const peak = largest(sums) || 1;
  const group = shape(svg, "g", { class: "shading", "shape-rendering": "crispEdges" });
  sums.forEach((sum, step) => {
    const opacity = (0.4 * Math.abs(sum)) / peak;
    box(group, x(step - 0.5), 0, unit, HEIGHT, hue(sum), { opacity });
  });
}

function strip(svg, { patches }, weights, top, x, unit, chosen) {
  const stride = patches.length > 1 ? patches.at(-1)[1] - patches.at(-2)[1] : 1;
  const [peak, floor, width] = [largest(weights) || 1, top + STRIP - 4, stride * unit];
  const group = shape(svg, "g", { class: "head", opacity: chosen ? 1 : 0.35 });
  patches.forEach(([, last], patch) => {
    const height = ((STRIP - 8) * Math.abs(weights[patch])) / peak;
    const gap = width > 3 ? 1 : 0;
    box(
      group,
      x(last + 0.5) - width + gap,
      floor - height,
      width - gap,
      height,
      hue(weights[patch]),
    );
  });
  return peak;
}

function dateAxis(svg, { dates, history }, x, unit, left, right) {
  const room = measure(dates[0], 11);
  const every = Math.ceil((room + 24) / unit);
  const now = history.length - 1;
  for (let step = now % every; step < dates.length; step += every) {
    const middle = Math.min(x(step), right - room / 2);
    if (x(step) - room / 2 < left - 30 || (step > now && middle < x(step))) continue;
    box(svg, x(step), HEIGHT, 1, 5, FAINT);
    write(svg, dates[step], middle, HEIGHT + 15, { size: 11, fill: MUTED, anchor: "middle" });
  }
}

/** Returns the picture, and the place of a step in it with its inverse. */
export function plot(view, width) {
  const { history, forecast, truth, heads, dates } = view;
  const levels = ticks([...history, ...forecast, ...truth]);
  const labels = levels.map((level) => amount(level + 0, 10));
  const left = widest([...labels, `Head ${heads.length}`], 11, width / 3) + 8;
  const right = width - (heads.length ? 30 : 4);
  const unit = (right - left) / dates.length;
  const x = (step) => left + (step + 0.5) * unit;
  const y = (value) => HEIGHT - ((value - levels[0]) / (levels.at(-1) - levels[0])) * (HEIGHT - 8);
  const height = HEIGHT + AXIS + STRIP * heads.length;
  const svg = shape(null, "svg", { width, height, viewBox: `0 0 ${width} ${height}` });
  const small = { size: 11, fill: MUTED };

  if (heads.length) shade(svg, view, view.weights, x, unit);
  levels.forEach((level, n) => {
    box(svg, left, y(level), right - left, 1, RULE, { opacity: 0.7 });
    write(svg, labels[n], left - 6, y(level), { ...small, anchor: "end" });
  });
  dateAxis(svg, view, x, unit, left, width);
  const end = x(history.length - 0.5);
  box(svg, end, 0, 1, HEIGHT, FAINT);
  trace(svg, history, 0, x, y, { class: "history", stroke: INK });
  const dotted = { stroke: MUTED, "stroke-width": 1.8, "stroke-dasharray": "0.1 3.5" };
  trace(svg, truth, history.length, x, y, { class: "truth", ...dotted });
  const bold = { stroke: "var(--forecast)", "stroke-width": forecast.length > 1 ? 2.2 : 6 };
  trace(svg, forecast, history.length, x, y, { class: "forecast", ...bold });

  heads.forEach((weights, head) => {
    const top = HEIGHT + AXIS + STRIP * head;
    const peak = strip(svg, view, weights, top, x, unit, (view.head ?? head) === head);
    box(svg, left, top + STRIP - 4, end - left, 1, RULE);
    write(svg, `Head ${head + 1}`, left - 6, top + STRIP / 2, { ...small, anchor: "end" });
    write(svg, amount(peak, 2), end + 5, top + 9, small);
  });
  const cursor = box(svg, 0, 0, 1, height, INK, { opacity: 0 });
  return { svg, cursor, x, stepAt: (place) => Math.floor((place - left) / unit) };
}
