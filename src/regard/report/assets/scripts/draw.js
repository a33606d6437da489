// Elements, text and paint. Text only ever enters a page as a text node, so it stays text.

const SVG = "http://www.w3.org/2000/svg";
export const FONT = 'system-ui, "Segoe UI", Helvetica, Arial, sans-serif';
export const INK = "var(--ink)";
export const MUTED = "var(--muted)";
export const FAINT = "var(--faint)";
export const RULE = "var(--rule)";
export const PAPER = "var(--paper)";
export const PANEL = "var(--panel)";
export const POSITIVE = "var(--positive)";
export const NEGATIVE = "var(--negative)";

const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const ruler = document.createElement("canvas").getContext("2d");

function assign(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== undefined) node.setAttribute(name, value);
  }
  return node;
}

export function element(tag, attributes = {}, ...children) {
  const node = assign(document.createElement(tag), attributes);
  node.append(...children);
  return node;
}

export function shape(parent, tag, attributes = {}) {
  const node = assign(document.createElementNS(SVG, tag), attributes);
  parent?.append(node);
  return node;
}

export function box(parent, x, y, width, height, fill, attributes = {}) {
  return shape(parent, "rect", { x, y, width, height, fill, ...attributes });
}

export function measure(text, size = 12, bold = false) {
  ruler.font = `${bold ? 600 : 400} ${size}px ${FONT}`;
  return ruler.measureText(text).width;
}

export function widest(texts, size, limit) {
  return Math.min(limit, Math.ceil(Math.max(0, ...texts.map((text) => measure(text, size)))) + 1);
}

/** Text centred on the height y. What is wider than `room` is cut, and whole in a tooltip. */
export function write(parent, text, x, y, options = {}) {
  const { size = 12, fill = INK, anchor, bold, room = Infinity, upwards } = options;
  const node = shape(parent, "text", {
    x,
    y,
    dy: "0.35em",
    fill,
    "font-size": size,
    "font-weight": bold ? 600 : undefined,
    "text-anchor": anchor,
    transform: upwards ? `rotate(-90 ${x} ${y})` : undefined,
  });
  let kept = text;
  if (room < Infinity && measure(text, size) > room) {
    const letters = [...text].slice(0, Math.ceil(room / 2));
    while (letters.length > 1 && measure(`${letters.join("")}…`, size) > room) letters.pop();
    kept = `${letters.join("")}…`;
  }
  const [space, rest] = splitSpace(kept);
  if (space) shape(node, "tspan", { fill: FAINT }).textContent = space;
  node.append(rest);
  if (kept !== text) shape(node, "title").textContent = text;
  return node;
}

/** The mark of the space before a word, which is drawn faintly, and the rest. */
export function splitSpace(text) {
  return /^␣[^␣]/.test(text) ? ["␣", text.slice(1)] : ["", text];
}

/**
 * Scroll a frame so that the span `place()` = { x, y, width, height } is in view, whenever the
 * frame gets the event "reveal". A span that was out of sight goes to the middle.
 */
export function keepInView(frame, place, { left = 0, top = 0 } = {}) {
  const scroll = (now, start, length, inset, extent) => {
    const nearest = clamp(now, start + length + 2 - extent, start - inset);
    return Math.abs(nearest - now) > 2 * length ? start - (extent + inset) / 2 : nearest;
  };
  frame.addEventListener("reveal", () => {
    const { x, y, width, height } = place();
    if (x >= 0) frame.scrollLeft = scroll(frame.scrollLeft, x, width, left, frame.clientWidth);
    if (y >= 0) frame.scrollTop = scroll(frame.scrollTop, y, height, top, frame.clientHeight);
  });
}

/** An empty figure in a frame that scrolls and takes the focus. */
export function figure(name, width, height, description) {
  const svg = shape(null, "svg", { width, height, "font-family": FONT });
  const attributes = { class: "frame", "data-name": name, tabindex: 0, role: "application" };
  return { svg, frame: element("div", { ...attributes, "aria-label": description }, svg) };
}

/** Call `move(down, right)` for the arrow keys, and `open()` for Enter. */
export function steer(node, move, open) {
  node.addEventListener("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const arrow = ARROWS[event.key];
    if (arrow) move(...arrow.map((step) => step * (event.shiftKey ? 10 : 1)));
    else if (event.key === "Enter" && open) open();
    else return;
    event.preventDefault();
    // The figure that now has the focus may be a new one.
    const cursor = document.activeElement.querySelector(".cursor");
    if (arrow) cursor?.scrollIntoView({ block: "nearest", inline: "nearest" });
  });
}

export function clamp(value, least, most) {
  return Math.max(least, Math.min(most, value));
}

export function decimal(value, places = 3) {
  const text = value.toFixed(places);
  return (Number(text) === 0 ? text.replace("-", "") : text).replace("-", "−");
}

export function brief(value) {
  return String(Number(value.toPrecision(2))).replace("-", "−");
}

/** A template whose values are isolated, so that right-to-left tokens keep their places. */
export function phrase(parts, ...values) {
  return parts.flatMap((part, i) =>
    i < values.length ? [part, element("bdi", {}, values[i])] : part,
  );
}

export function hue(value) {
  return value < 0 ? NEGATIVE : POSITIVE;
}

/** What one of the paints above comes to in the present theme, as "rgb(...)". */
export function resolved(paint) {
  const probe = document.body.appendChild(element("i", { hidden: "", style: `color: ${paint}` }));
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}
