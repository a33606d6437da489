// A node in the middle, its sources in a ring around it, and their sources in an outer one.

import { clamp, decimal, FAINT, FONT, hue, MUTED, PAPER, shape, write } from "../draw.js";

const LARGEST = 560;
const SPACE = 58; // Along the inner ring, for each node: room for an id of seven digits.
const OUTER_SPACE = 15;

const sideFor = (width) => Math.min(width, LARGEST);
const innerRadius = (side, hasOuter) => side * (hasOuter ? 0.28 : 0.36);

/** How many nodes fit the inner ring at this width. */
export function ringRoom(width) {
  return Math.floor((2 * Math.PI * innerRadius(sideFor(width), true)) / SPACE);
}

/** How many fit the outer ring behind each of so many. */
export function fanRoom(width, spokes) {
  return clamp(Math.floor((0.94 * Math.PI * sideFor(width)) / spokes / OUTER_SPACE) - 1, 1, 8);
}

/**
 * `centre` and each of `spokes` is a mark: { name, tip, fill, rim, weight, walk }. A spoke's `fan`
 * holds more marks. The centre's weight is that on itself, and may be undefined.
 */
export function rings(width, centre, spokes, description) {
  const side = sideFor(width);
  const svg = shape(null, "svg", {
    width: side,
    height: side,
    viewBox: `${-side / 2} ${-side / 2} ${side} ${side}`,
    "font-family": FONT,
    role: "img",
    "aria-label": description,
  });
  const [lines, dots, texts] = [0, 1, 2].map(() => shape(svg, "g"));
  const hasOuter = spokes.some(({ fan }) => fan.length);
  const [inner, outer] = [innerRadius(side, hasOuter), 0.47 * side];
  const largest = Math.max(1e-9, ...[centre, ...spokes].map(({ weight }) => Math.abs(weight ?? 0)));
  const pen = (weight) => ({
    stroke: hue(weight),
    "stroke-width": 0.6 + (9 * Math.abs(weight)) / largest,
    opacity: 0.35 + (0.5 * Math.abs(weight)) / largest,
    fill: "none",
  });
  // The heaviest is near the foot, and none is at the top, where the centre has its loop.
  const step = (2 * Math.PI) / spokes.length;
  const at = (angle, radius) => [radius * Math.sin(angle), -radius * Math.cos(angle)];
  const join = ([x1, y1], [x2, y2], style) => shape(lines, "line", { x1, y1, x2, y2, ...style });

  spokes.forEach((spoke, index) => {
    const angle = (index + Math.floor(spokes.length / 2) + 0.5) * step;
    const [x, y] = at(angle, inner);
    join([0, 0], [x, y], { class: "spoke", ...pen(spoke.weight) });
    spoke.fan.forEach((mark, place) => {
      const gap = Math.min(step / (spoke.fan.length + 1), 0.14);
      const end = at(angle + (place - (spoke.fan.length - 1) / 2) * gap, outer);
      join([x, y], end, {
        stroke: FAINT,
        opacity: 0.6,
        "stroke-width": 0.5 + 5 * Math.abs(mark.weight),
      });
      drawNode(dots, mark, end, 5.5);
    });
    drawNode(dots, spoke, [x, y], 10);
    const middle = { anchor: "middle", size: 11 };
    write(texts, spoke.name, x, y + (y > 0 ? 21 : -21), {
      ...middle,
      room: Math.min(inner * step, 120) - 6,
    });
    if (inner * step > 1.3 * SPACE || spoke.weight * spokes.length > 2) {
      write(texts, decimal(spoke.weight, 2), 0.64 * x, 0.64 * y, { ...middle, fill: MUTED });
    }
  });
  if (centre.weight !== undefined) {
    shape(lines, "circle", { class: "loop", cy: -26, r: 15, ...pen(centre.weight) });
    write(texts, `itself ${decimal(centre.weight, 2)}`, 0, -55, {
      anchor: "middle",
      size: 11,
      fill: MUTED,
    });
  }
  drawNode(dots, centre, [0, 0], 16);
  return svg;
}

function drawNode(parent, { tip, fill, rim, walk }, [cx, cy], r) {
  const group = shape(parent, "g", walk ? { class: "walkable", onclick: walk } : {});
  shape(group, "title").textContent = tip;
  shape(group, "circle", { cx, cy, r, fill: PAPER, stroke: rim ?? "none", "stroke-width": r / 4 });
  shape(group, "circle", { cx, cy, r: 0.72 * r, fill });
}
