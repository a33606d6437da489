"""What a layer for graphs must do on a sparse one, besides what it does on a complete one."""

import copy
from collections.abc import Iterator

import torch

from regard.core.edges import Edges
from regard.core.parts import Pattern
from regard.core.positions import Position
from regard.errors import RegardError
from regard.position.none import NoPosition
from regard.studies.conformance import backends
from regard.studies.conformance.outcome import Comparison
from regard.studies.conformance.properties import Property, recorded
from regard.studies.conformance.trial import Trial
from regard.studies.specimens.graphs import sparse_graph

_DEGREE = 3


def _graph(trial: Trial) -> Edges:
    return sparse_graph(trial.time, _DEGREE)


def _backends(trial: Trial) -> Iterator[Comparison]:
    exact, training = copy.deepcopy(trial.stack).double(), copy.deepcopy(trial.stack).train()
    edges = {"edges": _graph(trial).index}
    yield from backends.on_each(trial, trial.stack, exact, edges, "a sparse graph")
    padded = edges | {"key_mask": trial.real}
    yield from backends.on_each(trial, training, None, padded, "a padded graph with dropout")


def _relabelling(trial: Trial) -> Iterator[Comparison]:
    index, order = _graph(trial).index, torch.randperm(trial.time)
    renamed = order.argsort()[index][:, torch.randperm(index.shape[1])]
    found = trial.stack(trial.x[:, order], edges=renamed)
    expected = trial.stack(trial.x, edges=index)
    what = "a graph with its nodes and edges in another order, against the graph"
    yield Comparison("nodes, edges", what, found, expected[:, order], tokens=order)


def _takes_edges(trial: Trial) -> bool:
    try:
        for layer in trial.stack.layers:
            layer.mechanism.mixer.check_edges()
    except RegardError:
        return False
    return True


def _ignores_order(trial: Trial) -> bool:
    parts = [part for layer in trial.stack.layers for part in layer.mechanism.parts]
    placed = any(isinstance(p, Position | Pattern) and p != NoPosition() for p in parts)
    return _takes_edges(trial) and not placed and trial.stack.position is None


_EDGES = "a mechanism that takes edges="
PROPERTIES: tuple[Property[Trial], ...] = (
    Property(
        "on a sparse graph, every backend equals the reference",
        _backends,
        "Along edges a part is handed one pair at a time, or the nodes of like degree together, "
        "so it must treat each pair, or each row, by itself.",
        _takes_edges,
        _EDGES,
    ),
    Property(
        "on a sparse graph, recorded weights reproduce the output",
        lambda trial: recorded(trial, edges=_graph(trial)),
        "Recording computes the weights again, so a part must give the same result twice.",
        _takes_edges,
        _EDGES,
    ),
    Property(
        "renumbering the nodes renumbers the outputs",
        _relabelling,
        "A part uses a node's number, or the order in which the edges are listed.",
        _ignores_order,
        "a mechanism with no positions",
    ),
)
