"""`inspect` for a graph: what one node attends to, and what those nodes attend to in turn."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor

from regard.core.edges import EdgeWeights
from regard.core.parts import Role
from regard.errors import RegardError
from regard.heads.unprojected import Unprojected
from regard.layers.attention import Attention, attention_layers
from regard.layers.record import record_edges
from regard.models.architecture import without
from regard.report.inspect import neighbourhood
from regard.report.inspect.neighbourhood import Gaze, Neighbourhood, Node
from regard.studies.inspect.choices import index_of
from regard.studies.inspect.exhibit import Exhibit
from regard.tasks.graph.encoded import Encoded
from regard.tasks.graph.trained import GraphModel, as_id
from regard.tasks.supervised.predictor import Request

_PAGE_WEIGHTS = 120_000  # About 1 MB.
_HOPS = 3  # The farthest that a reader can walk.


def exhibit(model: GraphModel, given: object, request: Request) -> Exhibit:
    """`given` is a node's id."""
    layers = attention_layers(model.network)
    _check_choice(model.name, list(layers.values()), request)
    graph = model.graph(request.options)
    centre = _find(graph, as_id(given))
    with record_edges(model.network) as recorded:
        probabilities = model._logits(graph).float().softmax(1)
    if not probabilities.isfinite().all():
        raise RegardError(f"{model.name} gives numbers that are not finite. Check the features.")

    def describe(number: int) -> Node:
        best = int(probabilities[number].argmax())
        return Node(
            id=graph.ids[number],
            title=graph.titles[number] or None,
            label=graph.labels[number] or None,
            split=graph.parts[number] or None,
            predicted=model.labels[best],
            probability=float(probabilities[number, best]),
        )

    weights = [EdgeWeights(*(x.cpu().contiguous() for x in recorded[name])) for name in layers]
    gazes = _walk(weights, centre)
    own = gazes[centre]
    sources = torch.cat([own.sources, *(gaze.heaviest().sources for gaze in gazes.values())])
    nodes = {number: describe(number) for number in (centre, *sources.unique().tolist())}
    specs = [_called(layer) for layer in layers.values()]
    found = Neighbourhood(
        model.name,
        graph.name,
        specs,
        model.labels,
        centre,
        gazes,
        nodes,
        request.layer,
        request.head,
    )

    def listed(gaze: Gaze) -> dict[str, Any]:
        return {"sources": [graph.ids[n] for n in gaze.sources.tolist()], "weights": gaze.weights}

    linked = graph.edges.sources[slice(*graph.edges.starts[centre : centre + 2].tolist())].tolist()
    facts = {
        "model": model.name,
        "graph": graph.name,
        "node": asdict(nodes[centre]),
        "probabilities": dict(zip(model.labels, probabilities[centre].tolist(), strict=True)),
        "neighbours": [asdict(nodes[number]) for number in own.sources.tolist()],
        "layers": [
            {"layer": depth + 1, "name": name, "spec": specs[depth], "weights": own.weights[depth]}
            for depth, name in enumerate(layers)
        ],
        "second_hop": {graph.ids[number]: listed(_gaze(weights, number)) for number in linked},
    }
    by_layer = dict(zip(layers, own.weights, strict=True))
    page, summary = neighbourhood.render(found), neighbourhood.summary(found)
    return Exhibit(nodes[centre].predicted, by_layer, facts, page, summary)


def _check_choice(name: str, layers: Sequence[Attention], request: Request) -> None:
    if not layers:
        raise RegardError(f"{name} has no attention to inspect. Train a model such as graph:gat.")
    index_of("layer", request.layer or 1, len(layers))
    index_of("head", request.head or 1, layers[0].projections.heads)


def _called(layer: Attention) -> str:
    parts = without(without(layer.mechanism.spec, Role), Unprojected).parts
    return " + ".join(part.name for part in parts)


def _find(graph: Encoded, node: str) -> int:
    """By its id, or else by a title that is its alone."""
    if node in graph.numbers:
        return graph.numbers[node]
    if node and graph.titles.count(node) == 1:
        return graph.titles.index(node)
    raise RegardError(
        f"{graph.name} has no node {node[:40]!r}. Give an id, such as {', '.join(graph.ids[:3])}; "
        "or give another graph with --data."
    )


def _gaze(layers: Sequence[EdgeWeights], node: int) -> Gaze:
    """Layers may differ in their sources, and one that a layer lacks has no weight there."""
    bounds = torch.tensor([node, node + 1])
    spans = [slice(*torch.searchsorted(edges[1], bounds).tolist()) for edges, _ in layers]
    rows = [(e[0, span], w[0, :, span]) for (e, w), span in zip(layers, spans, strict=True)]
    sources = torch.cat([own for own, _ in rows]).unique()

    def spread(own: Tensor, weights: Tensor) -> Tensor:
        blank = torch.zeros(len(weights), len(sources))
        return blank.index_copy(1, torch.searchsorted(sources, own), weights.float())

    return Gaze(sources, torch.stack([spread(*row) for row in rows]))


def _walk(layers: Sequence[EdgeWeights], centre: int) -> dict[int, Gaze]:
    """Outwards from the centre, until a page is full."""
    gazes, hops, room = {}, {centre: 0}, _PAGE_WEIGHTS
    for node in (queue := [centre]):
        gazes[node] = _gaze(layers, node)
        shown = gazes[node].heaviest()
        if (room := room - shown.weights.numel()) < 0:
            break
        for source in shown.sources.tolist() if hops[node] < _HOPS else ():
            if source not in hops:
                hops[source] = hops[node] + 1
                queue.append(source)
    return gazes
