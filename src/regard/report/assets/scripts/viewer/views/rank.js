// The heads in order of the weight that one word gives another.

import { decimal, phrase } from "../../draw.js";
import { heatMap } from "../../heatmap.js";
import { at, matrixOf, range } from "../../matrix.js";
import { attends, weightRow } from "../../store.js";
import { barList } from "../bars.js";
import { caveats, headName, isOn, positionOf, wordEnds } from "../scene.js";

const LISTED_HEADS = 15;

export const rankView = { name: "rank", title: "Rank heads", offered: attends, draw: drawRank };

function drawRank(scene) {
  const reading = scene.reading();
  const layers = scene.site(reading);
  const [queries, keys] = scene.axes(reading, layers[0], { words: true });
  const query = scene.token("query", "From", queries, wordEnds(queries)[1]);
  const key = scene.token("key", "To", keys, wordEnds(keys)[0]);

  const heads = Math.max(...layers.map((layer) => layer.heads));
  const matrix = matrixOf(layers.length, heads, (row, head) => {
    if (head >= layers[row].heads) return NaN;
    let sum = 0;
    for (const from of queries[query].members) {
      const weights = weightRow(layers[row], head, from);
      for (const to of keys[key].members) sum += weights[to];
    }
    return sum / queries[query].members.length;
  });
  const ranked = layers
    .flatMap((layer, row) =>
      range(layer.heads).map((head) => ({ layer, row, head, weight: at(matrix, row, head) })),
    )
    .sort((a, b) => Math.abs(b.weight) - Math.abs(a.weight));
  const names = ({ layer, head }) => ({ layer: `${layer.number}`, head: `${head + 1}` });
  const isWanted = (entry) =>
    Object.entries(names(entry)).every(([name, value]) => scene.wanted.get(name) === value);
  const picked = ranked.find(isWanted) ?? ranked[0];
  const pick = (entry) => scene.set(names(entry));
  const open = (entry) => scene.set({ view: "map", ...names(entry) });
  scene.parting = {
    ...names(picked),
    query: positionOf(queries, query),
    key: positionOf(keys, key),
    ...(isOn(scene, "words") && { words: 1 }),
  };

  const listed = ranked.slice(0, LISTED_HEADS);
  const beside = scene.room >= 760;
  const list = barList({
    name: "ranking",
    title: `Weight from “${queries[query].label}” to “${keys[key].label}”`,
    labels: listed.map(({ layer, head }) => `Layer ${layer.number}, head ${head + 1}`),
    series: [{ values: listed.map(({ weight }) => weight) }],
    room: beside ? Math.min(440, scene.room / 2 - 24) : scene.room,
    picked: listed.includes(picked) ? listed.indexOf(picked) : undefined,
    onPick: (place) => pick(listed[place]),
    onOpen: (place) => open(listed[place]),
  });
  const overview = heatMap({
    rows: layers.map((layer) => `${layer.number}`),
    columns: range(heads).map((head) => `${head + 1}`),
    matrix,
    title: "In every head",
    captions: ["Layer", "Head"],
    room: beside ? scene.room / 2 : scene.room,
    largest: 30,
    picked: [picked.row, picked.head],
    say: scene.say,
    describe: (row, head, weight) => phrase`${headName(layers[row], head)}: ${decimal(weight, 4)}`,
    onPick: (row, head) => pick({ layer: layers[row], head }),
    onOpen: (row, head) => open({ layer: layers[row], head }),
  });
  return {
    lead: "Choose two words, and see which heads link them most strongly. Choose a head in the list to open its map.",
    panels: [list, overview],
    remarks: [
      "Heads are ranked by the magnitude of the weight.",
      ranked.length > 1 &&
        `Among ${ranked.length} heads, one may link two words by position or by chance.`,
      matrix.data.every((weight) => !weight) &&
        "No head links these two. In a causal model a token cannot look ahead.",
      ...caveats(scene, layers),
    ],
  };
}
