// The page of `regard inspect`. Its whole state is the keys after "#" in its address, and any
// change draws the view anew.
//
// A view is { name, title, offered, draw }. `draw(scene)` returns { lead, panels, remarks }: the
// line that explains it, its figures, and the small print.

import { element } from "../draw.js";
import { findings } from "../store.js";
import { controlsOf, shortcut } from "./controls.js";
import { save } from "./export.js";
import { KEYS, Scene } from "./scene.js";
import { compareView } from "./views/compare.js";
import { embeddingsView } from "./views/embeddings.js";
import { gridView } from "./views/grid.js";
import { linesView } from "./views/lines.js";
import { mapView, rolloutView } from "./views/map.js";
import { rankView } from "./views/rank.js";
import { similarityView } from "./views/similarity.js";
import { tokenView } from "./views/token.js";

const ALL_VIEWS = [
  gridView,
  mapView,
  linesView,
  tokenView,
  rankView,
  rolloutView,
  similarityView,
  embeddingsView,
  compareView,
];
const views = ALL_VIEWS.filter((view) => view.offered);
const part = (id) => document.getElementById(id);
const darkByDefault = matchMedia("(prefers-color-scheme: dark)");
const page = { wanted: null, scene: null, view: null, marks: new Map() };

function readOut(words) {
  part("readout").replaceChildren(...words);
}

function change(changes) {
  const leaving = "view" in changes && changes.view !== page.view.name;
  for (const [key, value] of Object.entries({ ...(leaving && page.scene.parting), ...changes })) {
    if (value === "") page.wanted.delete(key);
    else page.wanted.set(key, value);
  }
  render();
  // Each view is a step for Back, but not in a frame, whose history is that of the page around it.
  const record = leaving && window.parent === window ? "pushState" : "replaceState";
  // A notebook's frame has no address of its own, and Safari refuses many changes in a row.
  try {
    history[record]({ own: true }, "", `#${page.wanted}`);
  } catch (error) {
    if (error.name !== "SecurityError") throw error;
  }
}

/** Draw, keeping the focus and the scrolling of whatever is drawn again under the same name. */
function render() {
  const named = () => [...document.querySelectorAll("[data-name]")];
  const focused = document.activeElement?.dataset?.name;
  const inFigure = part("panels").contains(document.activeElement);
  const scrolled = new Map(
    named().map((node) => [node.dataset.name, [node.scrollLeft, node.scrollTop]]),
  );
  const before = page.view;
  drawView();
  for (const node of named()) {
    if (page.view === before && scrolled.has(node.dataset.name))
      node.scrollTo(...scrolled.get(node.dataset.name));
    node.dispatchEvent(new Event("reveal"));
    if (node.dataset.name === focused) node.focus({ preventScroll: true });
  }
  if (inFigure && !part("panels").contains(document.activeElement)) focusFigure();
}

function drawView() {
  const scene = new Scene(page.wanted, {
    set: change,
    say: readOut,
    room: part("panels").clientWidth || 800,
    marks: page.marks,
  });
  const themes = ["light dark", "light", "dark"].map((value) => ({ value, item: value }));
  document.documentElement.style.colorScheme = scene.choose("theme", "", themes);
  const view = scene.choose(
    "view",
    "",
    views.map((item) => ({ value: item.name, item })),
  );
  scene.controls.length = 0; // Those two have buttons of their own.
  Object.assign(page, { scene, view });

  readOut([]);
  const { lead, panels, remarks = [] } = view.draw(scene);
  for (const tab of part("views").children)
    tab.setAttribute("aria-current", tab.value === view.name);
  part("lead").replaceChildren(...[lead].flat());
  part("controls").replaceChildren(...controlsOf(scene));
  part("panels").replaceChildren(...panels);
  part("remarks").textContent = remarks.filter(Boolean).join(" ");
  part("complaint").hidden = true;
  for (const kind of ["svg", "png"]) part(`save-${kind}`).disabled = !figures().length;
  document.body.dataset.view = view.name;
}

function openAddress() {
  page.wanted = new URLSearchParams(location.hash.slice(1) || findings.start);
  page.marks.clear();
  render();
  if (history.state?.own) return; // The page wrote this address, with keys kept for other views.
  const unknown = [...page.wanted.keys()].filter((key) => !KEYS.includes(key));
  const faults = [...unknown, ...page.scene.refused].map((key) => `${key}=${page.wanted.get(key)}`);
  part("complaint").textContent =
    `The link asks for ${faults.join(" and ")}, which this view does not have.`;
  part("complaint").hidden = !faults.length;
}

function figures() {
  return [...part("panels").querySelectorAll(".frame")];
}

function captionOfExport() {
  const { readings, model, rounded } = findings;
  const chosen = page.scene.controls.find(({ key }) => key === "input")?.chosen.value;
  const quotes = readings.map(({ quote }, i) =>
    readings.length > 1 ? `${i + 1}: “${quote}”` : `“${quote}”`,
  );
  return [
    `${model}${chosen ? `, input ${chosen}` : ""}. ${quotes.join(" ")}`,
    part("remarks").textContent,
    rounded ? part("precision").textContent : "",
  ];
}

function focusFigure() {
  part("panels").querySelector("[tabindex]")?.focus({ preventScroll: true });
}

function switchTheme() {
  const theme = page.wanted.get("theme");
  change({
    theme: theme === "dark" || (theme !== "light" && darkByDefault.matches) ? "light" : "dark",
  });
}

function onKey(event) {
  // Some keyboards need AltGr or Option for the brackets.
  if (event.metaKey || (event.ctrlKey && !event.altKey)) return;
  const pressed = event.key.toLowerCase();
  const alphanumeric = /^[a-z\d]$/.test(pressed);
  if (alphanumeric && (event.altKey || event.target.matches("select"))) return; // Typing finds an option.
  if (views[pressed - 1]) change({ view: views[pressed - 1].name });
  else if (pressed === "escape") change({ query: "", key: "" });
  else if (pressed === "t") switchTheme();
  else if (pressed === "f") focusFigure();
  else if (!shortcut(page.scene, pressed)) return;
  event.preventDefault();
}

function startPage() {
  for (const [i, { name, title }] of views.entries()) {
    const attributes = {
      type: "button",
      value: name,
      title: `Key ${i + 1}`,
      onclick: () => change({ view: name }),
    };
    part("views").append(element("button", attributes, title));
  }
  for (const kind of ["svg", "png"]) {
    const onClick = () => save(kind, `regard-${page.view.name}`, figures(), captionOfExport());
    part(`save-${kind}`).addEventListener("click", onClick);
  }
  part("theme").addEventListener("click", switchTheme);
  document.addEventListener("keydown", onKey);
  addEventListener("hashchange", openAddress);
  darkByDefault.addEventListener("change", render);
  openAddress();

  new ResizeObserver(() => {
    requestAnimationFrame(() => {
      const room = part("panels").clientWidth;
      // Growing by less than a scroll bar is let pass, or the bar could come and go for ever.
      if (room && (room < page.scene.room || room > page.scene.room + 20)) render();
      // Where a notebook lets the page reach its frame, the frame takes the page's height.
      window.frameElement?.style.setProperty("height", `${document.body.offsetHeight + 4}px`);
    });
  }).observe(document.body);
}

if (views.length) startPage();
else part("lead").textContent = "This model has no attention maps, vectors or embeddings to show.";
