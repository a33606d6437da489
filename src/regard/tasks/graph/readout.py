"""What `regard data graph` shows."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from regard.data.graphs.encoding import Encoding
from regard.data.graphs.graph import Graph
from regard.data.part_names import PARTS
from regard.tasks.supervised.task import Readout

_LISTED, _SAMPLES = 12, 3


def size_of(graph: Graph) -> str:
    kind = "directed" if graph.directed else "undirected"
    return f"{len(graph.nodes.ids):,} nodes and {graph.edges.shape[1]:,} {kind} edges"


def readout(graph: Graph) -> Readout:
    nodes = graph.nodes
    degrees = np.bincount(graph.edges.ravel(), minlength=len(nodes.ids))
    counts = sorted(Counter(filter(None, nodes.labels)).items())
    labels = [f"{label} ({count:,})" for label, count in counts[:_LISTED]]
    labels += [f"and {len(counts) - _LISTED:,} more"] * (len(counts) > _LISTED)
    lines = {
        "Read": size_of(graph),
        "Edges at a node": f"median {np.median(degrees):g}, at most {degrees.max():,}; "
        f"nodes with none: {(degrees == 0).sum():,}",
        "Features": str(Encoding.fit(nodes)),
        "Labels": ", ".join(labels) or "none",
        "Unlabelled": f"{nodes.labels.count(''):,}",
    }
    if nodes.parts:
        lines["Split"] = ", ".join(f"{part} {nodes.parts.count(part):,}" for part in PARTS)
    lines["Notes"] = " ".join(graph.notes)
    first = zip(nodes.ids[:_SAMPLES], nodes.labels, degrees, strict=False)
    samples = [f"{node}: {label or 'no label'}, edges: {degree}" for node, label, degree in first]
    return Readout(graph.name, lines, _rows(graph), graph.dropped, samples)


def _rows(graph: Graph) -> Iterator[dict[str, Any]]:
    """Each node, without its features that are zero, and then each edge."""
    nodes = graph.nodes
    features: list[dict[str, Any]] = [{} for _ in nodes.ids]
    for name, column in nodes.features.items():
        if isinstance(column, list):
            for own, cell in zip(features, column, strict=True):
                own[name] = cell or None
        else:
            for row in np.flatnonzero(column).tolist():
                features[row][name] = None if math.isnan(column[row]) else float(column[row])
    for row, node in enumerate(nodes.ids):
        part = {"split": nodes.parts[row] or None} if nodes.parts else {}
        yield {"id": node, "label": nodes.labels[row] or None, **part, "features": features[row]}
    for source, target in graph.edges.T:
        yield {"source": nodes.ids[source], "target": nodes.ids[target]}
