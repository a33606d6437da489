// A list of labelled bars, with one bar in each row for each series.

import {
  box,
  clamp,
  decimal,
  figure,
  hue,
  INK,
  MUTED,
  PANEL,
  RULE,
  shape,
  steer,
  widest,
  write,
} from "../draw.js";
import { peak } from "../matrix.js";

/** Returns `draw(parent, value, y)` for bars in the span from `x`, with zero placed to fit all. */
export function barScale(values, x, width, thickness = 10) {
  const finite = Array.from(values).filter(Number.isFinite);
  const [least, most] = [Math.min(0, ...finite), Math.max(0, ...finite)];
  const unit = width / peak([most - least]);
  const zero = x - least * unit;
  return (parent, value, y, paint = hue(value)) => {
    if (!Number.isFinite(value)) return;
    const [start, length] = [zero + Math.min(0, value) * unit, Math.abs(value) * unit];
    box(parent, start, y - thickness / 2, length, thickness, paint, { rx: 1.5 });
    box(parent, zero - 0.5, y - thickness / 2 - 2, 1, thickness + 4, RULE);
  };
}

/** `series` is a list of { values, name, paint }. Rows can be picked if there is an `onPick`. */
export function barList({ name, title, labels, series, room, picked, onPick, onOpen }) {
  const [pitch, keyed] = [10 + 12 * series.length, series.length > 1];
  const top = keyed ? 50 : 28;
  const left = widest(labels, 12, room * 0.45) + 14;
  const { svg, frame } = figure(name, room, top + labels.length * pitch + 2, title);
  write(svg, title, 0, 9, { size: 13, bold: true, room: room * 0.92 });
  if (keyed) {
    series.forEach((each, i) => {
      box(svg, left + 80 * i, 29, 10, 10, each.paint, { rx: 1.5 });
      write(svg, each.name, left + 80 * i + 15, 34, { size: 11, fill: MUTED });
    });
  }
  const bar = barScale(
    series.flatMap((each) => each.values),
    left,
    room - left - 58,
  );
  labels.forEach((text, i) => {
    const y = top + i * pitch;
    const row = shape(svg, "g", {
      class: onOpen ? "bar target" : "bar",
      onclick: () => onOpen?.(i),
    });
    box(row, 0, y, room, pitch, PANEL, { rx: 4, "fill-opacity": Number(i === picked) });
    write(row, text, left - 8, y + pitch / 2, { anchor: "end", room: left - 14 });
    series.forEach(({ values, paint }, s) => {
      const middle = y + 11 + 12 * s;
      bar(row, values[i], middle, paint);
      const shown = Number.isNaN(values[i]) ? "–" : decimal(values[i]);
      write(row, shown, room - 6, middle, {
        size: 11,
        anchor: "end",
        fill: i === picked ? INK : MUTED,
      });
    });
  });
  if (onPick) {
    const move = (down) => onPick(clamp((picked ?? -1) + down, 0, labels.length - 1));
    steer(frame, move, () => onOpen(picked ?? 0));
  }
  return frame;
}
