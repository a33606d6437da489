// Saves the figures on the page as one picture, which stands alone.

import { box, element, FONT, MUTED, measure, PAPER, resolved, shape, write } from "../draw.js";

const MARGIN = 20;
const LARGEST_PNG = { side: 16000, pixels: 64e6 }; // What every browser's canvas can hold.

function wrapped(text, room) {
  const lines = [];
  for (const word of text.split(" ").filter(Boolean)) {
    const longer = `${lines.at(-1)} ${word}`;
    if (lines.length && measure(longer, 11) <= room) lines[lines.length - 1] = longer;
    else lines.push(word);
  }
  return lines;
}

/** The frames' figures in the rows that they have on the page, over a caption. */
function compose(frames, caption) {
  const sheet = shape(null, "svg", { "font-family": FONT });
  const paper = box(sheet, 0, 0, "100%", "100%", PAPER);
  let [x, y, right, bottom] = [MARGIN, MARGIN, 360, 0];
  frames.forEach((frame, i) => {
    if (i && frame.offsetTop !== frames[i - 1].offsetTop) [x, y] = [MARGIN, bottom + MARGIN];
    const source = frame.firstElementChild;
    const group = shape(sheet, "g", { transform: `translate(${x} ${y})` });
    group.append(...source.cloneNode(true).children);
    x += source.width.baseVal.value + MARGIN;
    right = Math.max(right, x);
    bottom = Math.max(bottom, y + source.height.baseVal.value);
  });
  const lines = caption.flatMap((text) => wrapped(text, right - 2 * MARGIN));
  lines.forEach((line, i) => {
    write(sheet, line, MARGIN, bottom + MARGIN + 15 * i, {
      size: 11,
      fill: MUTED,
      room: right - 2 * MARGIN,
    });
  });
  const [width, height] = [right, bottom + 1.5 * MARGIN + 15 * lines.length].map(Math.ceil);
  for (const node of [sheet, paper]) {
    node.setAttribute("width", width);
    node.setAttribute("height", height);
  }
  sheet.setAttribute("viewBox", `0 0 ${width} ${height}`);

  for (const node of sheet.querySelectorAll("[data-sticky]")) node.removeAttribute("transform");
  const colours = new Map();
  for (const name of ["fill", "stroke"]) {
    for (const node of sheet.querySelectorAll(`[${name}^="var("]`)) {
      const paint = node.getAttribute(name);
      if (!colours.has(paint)) colours.set(paint, resolved(paint));
      node.setAttribute(name, colours.get(paint));
    }
  }
  return { text: new XMLSerializer().serializeToString(sheet), width, height };
}

async function asPng({ text, width, height }) {
  const image = new Image();
  image.src = `data:image/svg+xml,${encodeURIComponent(text)}`;
  await image.decode();
  const scale = Math.min(
    2,
    LARGEST_PNG.side / Math.max(width, height),
    Math.sqrt(LARGEST_PNG.pixels / width / height),
  );
  const canvas = element("canvas", {
    width: Math.round(width * scale),
    height: Math.round(height * scale),
  });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return new Promise((resolve) => canvas.toBlob(resolve));
}

/** `kind` is "svg" or "png", and `caption` a list of paragraphs. */
export async function save(kind, name, frames, caption) {
  const picture = compose(frames, caption);
  const blob =
    kind === "png" ? await asPng(picture) : new Blob([picture.text], { type: "image/svg+xml" });
  const href = URL.createObjectURL(blob);
  element("a", { href, download: `${name}.${kind}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}
