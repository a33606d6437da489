// The findings, and the matrices that viewer/blocks.py encoded, decoded when first asked for.

import { dot, matrixOf, meanOf, range, rowOf, sum } from "./matrix.js";

export const findings = JSON.parse(document.getElementById("outline").textContent);

const blocks = document.getElementById("blocks").children;
const remembered = new Map(); // The least recently used comes first.
const REMEMBERED_NUMBERS = 24e6;
let heldNumbers = 0;

export function remember(name, make) {
  let matrix = remembered.get(name);
  if (!remembered.delete(name)) {
    matrix = make();
    heldNumbers += matrix.data.length;
  }
  for (const [oldest, { data }] of remembered) {
    if (heldNumbers <= REMEMBERED_NUMBERS) break;
    remembered.delete(oldest);
    heldNumbers -= data.length;
  }
  remembered.set(name, matrix);
  return matrix;
}

export function block(place) {
  return remember(place, () => decode(blocks[place]));
}

function decode({ dataset, textContent }) {
  const [rows, columns, bits] = [dataset.rows, dataset.columns, dataset.bits].map(Number);
  const text = atob(textContent);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  if (bits === 32) return { rows, columns, data: new Float32Array(bytes.buffer) };

  const peaks = new Float32Array(bytes.buffer, 0, rows);
  const codes = new (bits === 16 ? Int16Array : Int8Array)(bytes.buffer, 4 * rows);
  const largest = 2 ** (bits - 1) - 1;
  return matrixOf(rows, columns, (i, j) => {
    const fraction = codes[i * columns + j] / largest;
    if (fraction < -1) return -Infinity;
    return peaks[i] * fraction * (bits === 8 ? Math.abs(fraction) : 1);
  });
}

/** A head's "q", "k" or "v", or null. Several heads may share their keys and values. */
export function vectorsOf(layer, name, head) {
  const places = layer[name];
  return places && block(places[Math.floor((head * places.length) / layer.heads)]);
}

/** One query's scores, or null. viewer/recipe.py states the formula for those not stored. */
export function scoreRow(layer, head, query) {
  if (!layer.bias) return layer.scores && rowOf(block(layer.scores[head]), query);
  const [q, k] = [vectorsOf(layer, "q", head), vectorsOf(layer, "k", head)];
  const scores = block(layer.bias[head]).data.slice(
    q.rows - 1 - query,
    q.rows - 1 - query + k.rows,
  );
  const asking = rowOf(q, query);
  for (let key = 0; key < k.rows; key++) {
    if (scores[key] > -Infinity) scores[key] += layer.scale * dot(asking, rowOf(k, key));
  }
  return scores;
}

export function weightRow(layer, head, query) {
  if (layer.weights) return rowOf(block(layer.weights[head]), query);
  const scores = scoreRow(layer, head, query);
  const most = scores.reduce((a, b) => Math.max(a, b));
  const powers = scores.map((score) => Math.exp(score - most));
  const total = sum(powers);
  return powers.map((power) => power / total);
}

/** [query, key] for a head counted from 0, or for "mean". */
export function weightsOf(layer, head) {
  const name = `${(layer.weights ?? layer.bias)[0]} ${head}`;
  if (head === "mean") {
    return remember(name, () => {
      const heads = range(layer.heads).map((each) => weightsOf(layer, each));
      return { ...heads[0], data: meanOf(heads.map(({ data }) => data)) };
    });
  }
  if (layer.weights) return block(layer.weights[head]);
  return remember(name, () => {
    const weights = matrixOf(vectorsOf(layer, "q", head).rows, vectorsOf(layer, "k", head).rows);
    for (let i = 0; i < weights.rows; i++) rowOf(weights, i).set(weightRow(layer, head, i));
    return weights;
  });
}

export const attends = findings.readings.every((reading) => reading.maps.length);
