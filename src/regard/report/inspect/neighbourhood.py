"""What a graph model's nodes attend to, as plain data, as a page and as a terminal table."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

import torch
from rich.console import Group, RenderableType
from torch import Tensor

from regard.report import formats, templates
from regard.report.layout import line, paragraphs
from regard.report.palette import look, themed
from regard.report.table import Table

MOST_SOURCES = 100  # That a page lists for one node.
_DECIMALS = 4
_PRINTED_ROWS, _PRINTED_NAME = 15, 24


@dataclass(frozen=True)
class Node:
    id: str
    title: str | None
    label: str | None
    split: str | None
    predicted: str
    probability: float

    @property
    def name(self) -> str:
        return f"{self.id} ({self.title})" if self.title else self.id


@dataclass(frozen=True)
class Gaze:
    """What one node attends to, in every layer."""

    sources: Tensor  # [source], the nodes' numbers.
    weights: Tensor  # [layer, head, source]

    def heaviest(self) -> "Gaze":
        """Of a hub's sources, those that some head of some layer weighs the most."""
        if len(self.sources) <= MOST_SOURCES:
            return self
        sizes = self.weights.abs().flatten(0, 1)
        # By rank, so that a head whose weights are nearly equal still keeps its first few.
        ranks = sizes.argsort(dim=1, descending=True, stable=True).argsort(1).amin(0)
        kept = ranks.argsort(stable=True)[:MOST_SOURCES].sort().values
        return Gaze(self.sources[kept], self.weights[..., kept])


@dataclass(frozen=True)
class Neighbourhood:
    model: str
    graph: str
    specs: Sequence[str]  # Of each layer.
    labels: Sequence[str]
    centre: int
    gazes: Mapping[int, Gaze]  # Of the centre, and of the nodes that a reader can walk to.
    nodes: Mapping[int, Node]  # Those, and the heaviest of their sources.
    layer: int | None  # As chosen, from 1.
    head: int | None

    @property
    def result(self) -> str:
        node = self.nodes[self.centre]
        return f"{node.predicted} ({node.probability:.3f})"


def render(found: Neighbourhood) -> str:
    nodes = {number: asdict(node) for number, node in found.nodes.items()}
    for number, whole in found.gazes.items():
        gaze = whole.heaviest()
        nodes[number] |= {
            "count": len(whole.sources),
            "others": int((whole.sources != number).sum()),
            "sources": gaze.sources.tolist(),
            "weights": _rounded(gaze.weights),
            "totals": _rounded(whole.weights.sum(2)),
        }
    data = {
        "nodes": nodes,
        "specs": found.specs,
        "classes": [[label, themed(look(n).colour)] for n, label in enumerate(found.labels)],
        "start": {
            "node": found.centre,
            "layer": found.layer or len(found.specs),
            "head": found.head or 0,
        },
    }
    return templates.fill(
        "inspect/neighbours.html", shown=found, data=data, most=MOST_SOURCES, decimals=_DECIMALS
    )


def summary(found: Neighbourhood) -> RenderableType:
    """The centre's sources, with a column for each layer, or for each head of a chosen one."""
    centre, gaze = found.nodes[found.centre], found.gazes[found.centre]
    known = f"Its label is {centre.label}" if centre.label else "It has no label"
    part = f", and it is in the {centre.split} part" if centre.split else ""
    heading = line(f"Node {centre.name} → {found.result}. {known}{part}.", "bold")
    if not len(gaze.sources):
        return paragraphs([heading, line("No edge reaches it, so it attends to nothing.")])

    columns, what = _columns(found, gaze.weights)
    weights = torch.stack(list(columns.values()), dim=1)
    order = (weights.mean(1) if found.layer else weights[:, -1]).argsort(descending=True)
    rows = []
    for index in order[:_PRINTED_ROWS].tolist():
        node = found.nodes[number := int(gaze.sources[index])]
        name = "itself" if number == found.centre else node.name
        texts = (
            formats.clipped(x, _PRINTED_NAME) for x in (name, node.label or "", node.predicted)
        )
        rows.append([*texts, *(f"{weight:.3f}" for weight in weights[index])])
    if len(rest := order[_PRINTED_ROWS:]):
        totals = (f"{weight:.3f}" for weight in weights[rest].sum(0))
        rows.append([f"{len(rest):,} more, together", "", "", *totals])
    table = Table(["Attends to", "Label", "Predicted", *columns], rows)
    note = f"Weights of {what}. Equal weights would be {1 / len(gaze.sources):.3f}."
    return paragraphs([heading, Group(table, line(note, "dim"))])


def _columns(found: Neighbourhood, weights: Tensor) -> tuple[dict[str, Tensor], str]:
    if found.layer:
        heads = [found.head] if found.head else range(1, weights.shape[1] + 1)
        columns = {f"Head {head}": weights[found.layer - 1, head - 1] for head in heads}
        return columns, f"layer {found.layer}"
    chosen = weights[:, found.head - 1] if found.head else weights.mean(1)
    what = f"head {found.head}" if found.head else "the mean of each layer's heads"
    return {f"Layer {layer}": row for layer, row in enumerate(chosen, 1)}, what


def _rounded(weights: Tensor) -> list[object]:
    return weights.double().round(decimals=_DECIMALS).tolist()
