// Turns the keys of the page's address into a scene: what they name in these findings, and the
// controls that change them. A view asks for each key it uses, in order, by the methods below.

import { axisOf } from "./axis.js";
import { range } from "./matrix.js";
import { findings } from "./store.js";

const SITES = { self: "Self", encoder: "Encoder", decoder: "Decoder", cross: "Cross" };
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
  /** `set` changes keys and draws again, `say` fills the readout, and `room` is the width. */
  constructor(wanted, { set, say, room }) {
    Object.assign(this, { wanted, set, say, room, controls: [], refused: [] });
  }

  /** The `item` of the option that the address names, or else of the one at `fallback`. */
  choose(key, title, options, { fallback = 0, find } = {}) {
    const value = this.wanted.get(key);
    let chosen = options.find((option) => option.value === value) ?? (value && find?.(value));
    if (!chosen) {
      if (value !== null) this.refused.push(key);
      chosen = options.at(fallback);
    }
    if (options.length > 1) this.controls.push({ key, title, options, chosen });
    return chosen.item;
  }

  toggle(key) {
    const options = [false, true].map((item) => ({ value: String(Number(item)), item }));
    return this.choose(key, SWITCHES[key], options);
  }

  reading() {
    const options = findings.readings.map((item, i) => ({ value: `${i + 1}`, item }));
    return this.choose("input", "Input", options);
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

  /** By default the layer that best shows a translator's alignments, or else the first. */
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
  grouping(...sequences) {
    const split = sequences.some((tokens) => tokens.words.length < tokens.labels.length);
    const mixed = sequences.some((tokens) => tokens.special.includes(true));
    const ordinary = sequences.every((tokens) => tokens.special.includes(false));
    return {
      words: split && this.toggle("words"),
      plain: mixed && ordinary && this.toggle("plain"),
    };
  }

  axes(reading, layer) {
    const sequences = [reading.tokens[layer.queries], reading.tokens[layer.keys]];
    const grouping = this.grouping(...sequences);
    return sequences.map((tokens) => axisOf(tokens, grouping));
  }

  /** A place on an axis, named by position or by text. With no `fallback` there may be none. */
  token(key, title, axis, fallback) {
    const options = axis.map(({ label, members }, item) => ({
      value: `${members[0] + 1}`,
      label: `${label}\u200e · ${members[0] + 1}`,
      item,
    }));
    const find = (value) => {
      const same = (text) => text.replace(/^[␣▁]+/, "").toLowerCase() === value.toLowerCase();
      const tests = /^\d+$/.test(value)
        ? [(item) => item.members.includes(value - 1)]
        : [(item) => item.label === value, (item) => same(item.label), (item) => same(item.word)];
      return options[tests.map((test) => axis.findIndex(test)).find((place) => place >= 0)];
    };
    const none = fallback === undefined ? [{ value: "", label: "none" }] : [];
    return this.choose(key, title, [...none, ...options], { fallback, find });
  }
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

/** What a reader must know about the weights now shown. */
export function caveats(scene, layers) {
  const on = (key) => scene.controls.some((control) => control.key === key && control.chosen.item);
  return [
    layers.some((layer) => layer.implied) &&
      "These weights are what a recurrence or a compression amounts to, not a softmax: they can be negative, and need not sum to 1.",
    on("words") &&
      "A word's weight is the sum over its pieces as keys, and the mean over its pieces as queries.",
    on("plain") && "Special tokens are hidden, and their weight is not shared out among the rest.",
    on("boost") && "Colour goes by the square root of the weight.",
  ];
}
