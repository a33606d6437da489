// One head on two inputs, and the difference.

import { decimal, FAINT, POSITIVE, phrase } from "../../draw.js";
import { crowded } from "../../heatmap.js";
import { at, matrixOf, peak, rowOf, strongest } from "../../matrix.js";
import { attends, findings, weightsOf } from "../../store.js";
import { aligned, axisOf, labelsOf, merged } from "../axis.js";
import { barList } from "../bars.js";
import { caveats, headName } from "../scene.js";
import { tokenMap, zoomFor } from "./map.js";

const LISTED_KEYS = 10;

export const compareView = {
  name: "compare",
  title: "Two inputs",
  offered: attends && findings.readings.length === 2,
  draw: drawCompare,
};

function drawCompare(scene) {
  const { readings } = findings;
  const layer = scene.layer(scene.site(readings[0]));
  const head = scene.head(layer);
  const sequences = [layer.queries, layer.keys].map((name) =>
    readings.map((reading) => reading.tokens[name]),
  );
  const grouping = scene.grouping(sequences.flat());
  const [ownQueries, ownKeys] = sequences.map((pair) =>
    pair.map((tokens) => axisOf(tokens, grouping)),
  );
  const [queries, keys] = [ownQueries, ownKeys].map((pair, i) =>
    aligned(...pair, sequences[i][0].labels.length),
  );
  const picked = [scene.token("query", "Query", queries), scene.token("key", "Key", keys)];
  const boost = scene.toggle("boost");

  const maps = readings.map((reading, side) => {
    const own = reading.maps[readings[0].maps.indexOf(layer)];
    const weights = merged(weightsOf(own, head), ownQueries[side], ownKeys[side]);
    return matrixOf(queries.length, keys.length, (i, j) => {
      const [query, key] = [queries[i].pair[side], keys[j].pair[side]];
      return query === undefined || key === undefined ? NaN : at(weights, query, key);
    });
  });
  const difference = matrixOf(
    queries.length,
    keys.length,
    (i, j) => at(maps[1], i, j) - at(maps[0], i, j),
  );
  const shown = (value) => (Number.isNaN(value) ? "–" : decimal(value, 4));
  const describe = (i, j) => {
    const [first, second, gain] = [...maps, difference].map((matrix) => shown(at(matrix, i, j)));
    return phrase`${queries[i].label} ← ${keys[j].label}: ${first} in 1, ${second} in 2, difference ${gain}`;
  };

  // Maps that would lose their labels even alone may as well stand side by side.
  const fits = (count) => scene.room / count >= 14 * keys.length + 140;
  const abreast =
    [3, 2, 1].find(fits) ?? (scene.room >= 900 && crowded(keys.length, scene.room) ? 3 : 1);
  const room = Math.floor((scene.room - 24 * (abreast - 1)) / abreast);
  const { zoom, shrinking } = zoomFor(scene, keys.length, room);
  const sizedFor = { rows: labelsOf(queries), columns: labelsOf(keys) };
  const common = { picked, boost, describe, room, zoom, sizedFor };
  const top = Math.max(...maps.map((matrix) => peak(matrix.data)));
  const panels = maps.map((matrix, side) => {
    const own = (axis, axes) => axis.map(({ pair }) => axes[side][pair[side]]?.label ?? "–");
    const sides = { rows: own(queries, ownQueries), columns: own(keys, ownKeys) };
    const title = `Input ${side + 1}`;
    return tokenMap(scene, queries, keys, { ...common, ...sides, matrix, top, title, name: title });
  });
  panels.push(
    tokenMap(scene, queries, keys, {
      ...common,
      matrix: difference,
      signed: true,
      title: "2 minus 1",
      name: "difference",
    }),
  );
  if (picked[0] !== undefined)
    panels.push(rowBars(maps, picked[0], queries, keys, Math.min(460, scene.room)));

  return {
    lead: "The same head on both inputs, and their difference: blue where the second gives more weight, orange where less. Pick a row to compare it.",
    panels,
    remarks: [
      `${headName(layer, head)}. Rows are queries and columns are keys. The inputs are aligned by the fewest edits; a cell with no counterpart has no difference, and is struck, or blank in a large map.`,
      keys.length > LISTED_KEYS &&
        picked[0] !== undefined &&
        `The bars are the ${LISTED_KEYS} strongest keys.`,
      shrinking,
      ...caveats(scene, [layer]),
    ],
  };
}

function rowBars(maps, query, queries, keys, room) {
  const rows = maps.map((matrix) => rowOf(matrix, query));
  const larger = keys.map((_, key) => Math.max(...rows.map((row) => Math.abs(row[key]) || 0)));
  const listed = strongest(larger, LISTED_KEYS);
  return barList({
    name: "row",
    title: `Where “${queries[query].label}” looks`,
    labels: listed.map((key) => keys[key].label),
    series: rows.map((row, side) => ({
      name: `Input ${side + 1}`,
      values: listed.map((key) => row[key]),
      paint: [FAINT, POSITIVE][side],
    })),
    room,
  });
}
