"""The two layouts in which Cora is published, and with it CiteSeer and others."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from regard.data import limits
from regard.data.graphs.graph import Column, Graph, Nodes, link
from regard.data.part_names import PARTS
from regard.data.sources import File
from regard.data.text import decode, split_lines
from regard.errors import RegardError

PLANETOID = ("feature.txt", "net.txt", "label.txt")
PLANETOID_PARTS = dict(zip(("train.txt", "dev.txt", "test.txt"), PARTS, strict=True))


def read_linqs(name: str, content: File, cites: File, directed: bool) -> Graph:
    """`id, a number for each word, class`, and `cited, citing`: Sen et al. (2008)."""
    ids, rows, labels = [], list[np.ndarray](), []
    for line, (node, *cells) in _lines(content):
        if len(cells) < 2 or (rows and len(cells) != len(rows[0]) + 1):
            raise _misshapen(content, line, "an id, a number for every word, and a class")
        # A number is parsed once for each line, since nearly all are 0 or 1.
        values = {cell: _number(content, line, cell) for cell in set(cells[:-1])}
        rows.append(np.fromiter(map(values.__getitem__, cells[:-1]), np.float32))
        ids.append(node)
        labels.append(cells[-1])
    _check_ids(content, ids)
    words = dict(enumerate(np.stack(rows, axis=1)))
    note = f"Read in the LINQS layout, from {content.name} and {cites.name}, which give no split."
    nodes = Nodes(ids, _named(words), labels, notes=[note])
    citations = [(citing, cited) for cited, citing in _pairs(cites, "the cited id and the citing")]
    return link(name, nodes, citations, directed)


def read_planetoid(name: str, files: Mapping[str, File], directed: bool) -> Graph:
    """The split of Yang, Cohen and Salakhutdinov (2016), as text: Qu, Bengio and Tang (2019)."""
    features, net, labelled = (files[each] for each in PLANETOID)
    lines = list(_lines(features))
    ids = [cells[0] for _, cells in lines]
    _check_ids(features, ids)
    words: dict[int, np.ndarray] = {}
    for node, (line, cells) in enumerate(lines):
        for word, _, value in (cell.partition(":") for cell in cells[1:]):
            if not (word.isdecimal() and len(word) < 10 and value):
                raise _misshapen(features, line, "a node, and then pairs such as 19:1.0")
            if int(word) not in words:
                limits.check_cells(len(ids) * (len(words) + 1), features.place)
                words[int(word)] = np.zeros(len(ids), np.float32)
            words[int(word)][node] = _number(features, line, value)

    labels, parts = dict.fromkeys(ids, ""), dict.fromkeys(ids, "")
    for line, cells in _lines(labelled):
        if len(cells) != 2:
            raise _misshapen(labelled, line, "a node and its class")
        _assign(labels, cells[0], cells[1], labelled, line)
    for file in (files[each] for each in PLANETOID_PARTS if each in files):
        for line, cells in _lines(file):
            _assign(parts, cells[0], PLANETOID_PARTS[file.name], file, line)
    nodes = Nodes(
        ids,
        _named(words),
        list(labels.values()),
        list(parts.values()) if any(parts.values()) else None,
        lists_zeros=False,
        notes=["Read in the Planetoid layout."],
    )
    return link(name, nodes, _pairs(net, "two nodes"), directed)


def _named(words: Mapping[int, Column]) -> dict[str, Column]:
    return {f"word {word}": words[word] for word in sorted(words)}


def _lines(file: File) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(split_lines(decode(file)), 1):
        if cells := line.split():
            yield number, cells


def _pairs(file: File, expected: str) -> list[tuple[str, str]]:
    pairs = []
    for line, cells in _lines(file):
        if len(cells) not in (2, 3):  # The third is a weight.
            raise _misshapen(file, line, expected)
        pairs.append((cells[0], cells[1]))
    return pairs


def _number(file: File, line: int, cell: str) -> float:
    try:
        if math.isfinite(value := float(cell)):
            return value
    except ValueError:
        pass
    raise RegardError(f"{file.place}, line {line}: {cell[:40]!r} is not a number. Correct it.")


def _assign(values: dict[str, str], node: str, value: str, file: File, line: int) -> None:
    at = f"{file.place}, line {line}: the node {node[:40]!r}"
    if node not in values:
        raise RegardError(f"{at} is not in {PLANETOID[0]}. Add it there, or remove this line.")
    if values[node] not in ("", value):
        raise RegardError(f"{at} is already given as {values[node]!r}. Keep one of the two.")
    values[node] = value


def _check_ids(file: File, ids: list[str]) -> None:
    if not ids:
        raise RegardError(f"{file.place} is empty. Copy or download it again.")
    seen = set()
    for node in ids:
        if node in seen:
            raise RegardError(f"{file.place} has two lines for the node {node[:40]!r}. Keep one.")
        seen.add(node)


def _misshapen(file: File, line: int, expected: str) -> RegardError:
    return RegardError(f"{file.place}, line {line} should hold {expected}. Correct or remove it.")
