// The menus and switches of a scene, and the keys that work them.

import { clamp, element } from "../draw.js";
import { KEYS } from "./scene.js";

const STEPS = { "[": ["layer", -1], "]": ["layer", 1], ",": ["head", -1], ".": ["head", 1] };
const CYCLES = { w: "words", s: "plain", b: "boost", z: "zoom", i: "input", a: "site" };

export function controlsOf(scene) {
  const ordered = scene.controls.toSorted((a, b) => KEYS.indexOf(a.key) - KEYS.indexOf(b.key));
  return ordered.map(({ key, title, options, chosen, fallback }) => {
    if (typeof chosen.item === "boolean") {
      const off = fallback ? 0 : "";
      const onchange = () => scene.set({ [key]: chosen.item ? off : 1 });
      const input = element("input", { type: "checkbox", "data-name": key, onchange });
      input.checked = chosen.item;
      return element("label", {}, input, title);
    }
    const menu = element(
      "select",
      { "data-name": key, onchange: () => scene.set({ [key]: menu.value }) },
      ...options.map(({ value, label }) => element("option", { value }, label ?? value)),
    );
    menu.value = chosen.value;
    return element("label", {}, title, menu);
  });
}

/** Work the control that a pressed key stands for. Returns whether the scene has one. */
export function shortcut(scene, pressed) {
  const [key, step] = STEPS[pressed] ?? [CYCLES[pressed]];
  const control = scene.controls.find((each) => each.key === key);
  if (!control) return false;
  const { options, chosen } = control;
  const place = options.indexOf(chosen);
  const next = step ? clamp(place + step, 0, options.length - 1) : (place + 1) % options.length;
  scene.set({ [key]: options[next].value });
  return true;
}
