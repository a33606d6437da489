// Turns the keys of the page's address into a scene: what they name in these findings, and the
// controls that change them. A view asks for each key it uses, in order, by the methods below.

import { range } from "../matrix.js";
import { findings } from "../store.js";
import { axisOf, isBlank } from "./axis.js";

const SITES = {
  self: "Self",
  encoder: "Encoder",
  decoder: "Decoder",
  cross: "Cross",
  pooling: "Pooling",
  reading: "Reading",
};
const SWITCHES = {
  words: "Whole words",
  plain: "Hide special tokens",
  boost: "Boost faint",
  zoom: "Zoom",
};

export const KEYS = [
  ...["view", "input", "site", "sequence", "against", "layer", "head", "query", "key", "word"],
  ...Object.keys(SWITCHES),
  "theme",
];

export class Scene {
  /**
   * `set` changes keys and draws again, `say` fills the readout, and `room` is the width. `marks`
   * outlives the scene, and holds the word that each position last stood for. A view may fill
   * `parting` with keys that the next view is to have.
   */
  constructor(wanted, { set, say, room, marks }) {
    Object.assign(this, { wanted, set, say, room, marks });
    Object.assign(this, { controls: [], refused: [], parting: {}, input: findings.readings[0] });
  }

  /** The `item` of the option that the address names, or else of the one at `fallback`. */
  choose(key, title, options, { fallback = 0, find } = {}) {
    const value = this.wanted.get(key);
    let chosen = options.find((option) => option.value === value) ?? (value && find?.(value));
    if (!chosen) {
      if (value !== null) this.refused.push(key);
      chosen = options.at(fallback);
    }
    if (options.length > 1) this.controls.push({ key, title, options, chosen, fallback });
    return chosen.item;
  }

  toggle(key, on = false) {
    const options = [false, true].map((item) => ({ value: String(Number(item)), item }));
    return this.choose(key, SWITCHES[key], options, { fallback: Number(on) });
  }

  reading() {
    const options = findings.readings.map((item, i) => ({ value: `${i + 1}`, item }));
    this.input = this.choose("input", "Input", options);
    return this.input;
  }

  /** The layers of one kind of attention. */
  site(reading, preferred = "cross") {
    const sites = [...new Set(reading.maps.map((layer) => layer.site))];
    const options = sites.map((value) => ({ value, label: SITES[value], item: value }));
    const site = this.choose("site", "Attention", options, {
      fallback: Math.max(0, sites.indexOf(preferred)),
    });
    return reading.maps.filter((layer) => layer.site === site);
  }

  /** By default the layer in which a translator looks at what it is to write, or else the first. */
  layer(layers, { title = "Layer", last = false } = {}) {
    const aligner = layers.findIndex((layer) => layer.name === findings.aligner);
    const fallback = last ? -1 : Math.max(0, aligner);
    const options = layers.map((item) => ({ value: `${item.number}`, item }));
    return this.choose("layer", title, options, { fallback });
  }

  head(layer, { mean = true } = {}) {
    const options = range(layer.heads).map((item) => ({ value: `${item + 1}`, item }));
    if (mean && layer.heads > 1) options.push({ value: "mean", item: "mean" });
    return this.choose("head", "Head", options);
  }

  /** How to make axes. A switch that would change nothing in these sequences is not offered. */
  grouping(sequences, { words = false } = {}) {
    const split = sequences.some((tokens) => tokens.words.length < tokens.labels.length);
    const mixed = sequences.some((tokens) => tokens.special.includes(true));
    const ordinary = sequences.every((tokens) => tokens.special.includes(false));
    return {
      words: split && this.toggle("words", words),
      plain: mixed && ordinary && this.toggle("plain"),
    };
  }

  axes(reading, layer, defaults) {
    const sequences = [reading.tokens[layer.queries], reading.tokens[layer.keys]];
    const grouping = this.grouping(sequences, defaults);
    return sequences.map((tokens) => axisOf(tokens, grouping));
  }

  /** A place on an axis, named by position or by text. With no `fallback` there may be none. */
  token(key, title, axis, fallback) {
    const options = axis.map(({ label, members }, item) => ({
      value: `${members[0] + 1}`,
      label: `${label}\u200e · ${members[0] + 1}`,
      item,
    }));
    const find = (value) => options[placeOf(axis, value)];
    const none = fallback === undefined ? [{ value: "", label: "none" }] : [];
    this.follow(key, axis);
    const place = this.choose(key, title, [...none, ...options], { fallback, find });
    const value = this.wanted.get(key);
    if (isPosition(value) && !this.refused.includes(key))
      this.marks.set(key, { value, input: this.input, axis, place });
    return place;
  }

  /** Move a position that was chosen in the other input to the same word, if this one has it. */
  follow(key, axis) {
    const mark = this.marks.get(key);
    if (!mark || mark.input === this.input || mark.value !== this.wanted.get(key)) return;
    const item = mark.axis[mark.place];
    const twins = (items) =>
      items.filter(({ word, label }) => word === item.word && label === item.label);
    const twin = twins(axis)[twins(mark.axis).indexOf(item)] ?? twins(axis).at(-1);
    const place = twin ? axis.indexOf(twin) : axis.findIndex(beginsWord(item.word));
    if (place >= 0) this.wanted.set(key, positionOf(axis, place));
  }
}

const isPosition = (value) => /^\d+$/.test(value);
const folded = (text) => text.replace(/^[␣▁]+/, "").toLowerCase();
const beginsWord = (text) => (item) => folded(item.word) === folded(text) && !isBlank(item.label);

/** Digits are a position, unless they are in quotes. A word goes before a piece spelt like it. */
function placeOf(axis, value) {
  if (isPosition(value)) return axis.findIndex((item) => item.members.includes(value - 1));
  const text = value.replace(/^"(\d+)"$/, "$1");
  const tests = [
    (item) => item.word === text && !isBlank(item.label),
    (item) => item.label === text,
    beginsWord(text),
    (item) => folded(item.label) === text.toLowerCase(),
  ];
  return tests.map((test) => axis.findIndex(test)).find((place) => place >= 0);
}

/** The value of "query" or "key" that names a place on an axis. */
export function positionOf(axis, place) {
  return axis[place].members[0] + 1;
}

/** A label that is told from any like it by its position. */
export function placed(axis, place) {
  const { label } = axis[place];
  const repeated = axis.some((other, i) => i !== place && other.label === label);
  return repeated ? `${label}\u200e · ${positionOf(axis, place)}` : label;
}

/** The first and the last place that hold a word, as opposed to a mark or a special token. */
export function wordEnds(axis) {
  const worded = (item) => !item.special && /[\p{L}\p{N}]/u.test(item.label);
  return [axis.findIndex(worded), axis.findLastIndex(worded)].map((place) => Math.max(0, place));
}

export function headName(layer, head) {
  const site = layer.site === "self" ? "Layer" : `${SITES[layer.site] ?? layer.site} layer`;
  return `${site} ${layer.number}, ${head === "mean" ? "mean of heads" : `head ${head + 1}`}`;
}

export function isOn(scene, key) {
  return scene.controls.some((control) => control.key === key && control.chosen.item);
}

/** What a reader must know about the weights now shown. */
export function caveats(scene, layers) {
  const on = (key) => isOn(scene, key);
  return [
    layers.some((layer) => layer.implied) &&
      "These weights are what a recurrence or a compression amounts to, not a softmax: they can be negative, and need not sum to 1.",
    on("words") &&
      "A word's weight is the sum over its pieces as keys, and the mean over its pieces as queries.",
    on("plain") && "Special tokens are hidden, and their weight is not shared out among the rest.",
    on("boost") && "Colour goes by the square root of the weight.",
  ];
}
