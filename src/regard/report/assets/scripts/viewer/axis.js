// An axis is a list of { label, word, special, members }: tokens or words, with their positions.
// The first of a word's members stands for it, and so is not a bare space if another will do.

import { matrixOf } from "../matrix.js";

export const isBlank = (label) => /^[␣▁]+$/.test(label);

export function axisOf(tokens, { words, plain }) {
  const items = new Map();
  tokens.labels.forEach((label, position) => {
    const [word, special] = [tokens.words[tokens.wordOf[position]], tokens.special[position]];
    if (plain && special) return;
    const name = words ? tokens.wordOf[position] : position;
    if (!items.has(name))
      items.set(name, { label: words ? word : label, word, special, members: [] });
    items.get(name).members.push(position);
  });
  for (const { members } of items.values())
    members.sort((a, b) => isBlank(tokens.labels[a]) - isBlank(tokens.labels[b]));
  return [...items.values()];
}

export function labelsOf(axis) {
  return axis.map((item) => item.label);
}

/** Summing over a word's keys and averaging over its queries keeps the total of each row. */
export function merged({ data, columns }, queries, keys) {
  return matrixOf(queries.length, keys.length, (i, j) => {
    let sum = 0;
    for (const query of queries[i].members) {
      for (const key of keys[j].members) sum += data[query * columns + key];
    }
    return sum / queries[i].members.length;
  });
}

/**
 * One axis for two, by the fewest edits. Each item has `pair`, its places in the two, of which one
 * may be undefined. Positions are the first's; those only in the second count on from `offset`.
 */
export function aligned(first, second, offset) {
  const edits = matrixOf(first.length + 1, second.length + 1);
  const place = (i, j) => i * edits.columns + j;
  // A swap costs a little more than a gap, so that of two ways the one with more matches wins.
  const paired = (i, j) =>
    edits.data[place(i + 1, j + 1)] + (first[i].label === second[j].label ? 0 : 1.5);
  for (let i = first.length; i >= 0; i--) {
    for (let j = second.length; j >= 0; j--) {
      edits.data[place(i, j)] =
        i === first.length || j === second.length
          ? first.length - i + second.length - j
          : Math.min(
              paired(i, j),
              edits.data[place(i + 1, j)] + 1,
              edits.data[place(i, j + 1)] + 1,
            );
    }
  }
  const axis = [];
  for (let [i, j] = [0, 0]; i < first.length || j < second.length; ) {
    const [a, b, left] = [first[i], second[j], edits.data[place(i, j)]];
    if (a && b && left === paired(i, j)) {
      axis.push({
        ...a,
        label: a.label === b.label ? a.label : `${a.label} / ${b.label}`,
        pair: [i++, j++],
      });
    } else if (a && left === edits.data[place(i + 1, j)] + 1) {
      axis.push({ ...a, label: `${a.label} / –`, pair: [i++, undefined] });
    } else {
      const members = b.members.map((position) => position + offset);
      axis.push({ ...b, members, label: `– / ${b.label}`, pair: [undefined, j++] });
    }
  }
  return axis;
}
