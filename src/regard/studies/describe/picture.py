"""A mechanism's pattern, as the weights of a small layer."""

import functools
import math

import torch
from torch import Tensor

from regard.backends import reference
from regard.backends.dispatch import watch_calls
from regard.catalog.assembly import assemble
from regard.catalog.mechanism import Mechanism
from regard.core.call import Call
from regard.core.edges import Edges
from regard.core.parts import Spec
from regard.core.positions import Embedded
from regard.domain.grid import grid_patterns
from regard.layers.attention import Attention
from regard.layers.record import record
from regard.models.architecture import without
from regard.report.describe.facts import Picture
from regard.studies.specimens.graphs import is_for_graphs, sparse_graph
from regard.studies.specimens.miniature import extent, shrunk, small_grid
from regard.studies.specimens.stack import Stack
from regard.studies.specimens.widths import widths

CELLS = 24
_WIDEST_CELL = 32
_SIDE, _GRID_CELLS, _DEGREE = 14, 256, 3
_FAINT = 0.01  # Scores of such inputs nearly tie, so patterns and biases are all that shows.


@torch.no_grad()
def draw(spec: Spec, role: str) -> Picture:
    """The same picture every time: it is seeded, and in float64."""
    spec = without(spec, Embedded)
    if grid_patterns(spec):
        return _on_grid(spec)
    small = Spec(tuple(shrunk(part, CELLS // 2) for part in spec.parts))
    mechanism = assemble(small)
    if mechanism.turns:  # One picture shows one layer.
        mechanism = mechanism.at(0)
        small = mechanism.spec
    longest = max(map(extent, mechanism.spec.parts))
    cell = 1 if longest < CELLS else min(math.ceil(2 * longest / CELLS), _WIDEST_CELL)
    cached = role == "causal" and _drops_keys(mechanism)
    with torch.random.fork_rng(devices=[]):
        dim, heads = widths(mechanism, None, None)
        torch.default_generator.manual_seed(0)
        layer = Attention(small, dim, heads, causal=role == "causal", bias=False).double().eval()
        x, context = torch.randn(2, 1, CELLS * cell, dim, dtype=torch.float64) * _FAINT
        edges = sparse_graph(CELLS * cell, _DEGREE) if is_for_graphs(mechanism) else None
        weights = _steps(layer, x) if cached else _pass(layer, x, context, role, edges)
    weights = torch.nn.functional.adaptive_max_pool2d(weights.abs().nan_to_num()[None], CELLS)[0]
    relative = (weights / weights.amax(1, keepdim=True)).nan_to_num()
    spelled, count = str(small) or str(mechanism.spec), None if edges is None else len(edges)
    return Picture(spelled, role, relative.tolist(), cell, cached, count)


def _on_grid(spec: Spec) -> Picture:
    """What one query sees of the grid, in each layer until the pattern repeats."""
    parts = small_grid(spec, _GRID_CELLS).parts
    mechanism = assemble(small := Spec(tuple(shrunk(part, (_SIDE - 2) ** 2) for part in parts)))
    grid = grid_patterns(small)[0].grid or (_SIDE, _SIDE)
    query = functools.reduce(lambda index, side: index * side + 2 * side // 5, grid, 0)
    with torch.random.fork_rng(devices=[]):
        dim, heads = widths(mechanism, None, None)
        torch.default_generator.manual_seed(0)
        stack = Stack(mechanism, "full", dim, heads).double().eval()
        with record(stack) as maps:
            stack(torch.randn(1, math.prod(grid), dim, dtype=torch.float64) * _FAINT)
    rows = torch.stack([weights[0, 0, query].abs() for weights in maps.values()])
    relative = (rows / rows.amax(1, keepdim=True)).nan_to_num()
    return Picture(str(small), "full", relative.tolist(), 1, False, grid=list(grid), query=query)


def _drops_keys(mechanism: Mechanism) -> bool:
    """Whether the cache drops keys that a pass would read."""
    storage = mechanism.mixer.storage
    return storage is not None and storage.drops_keys and storage.exact_for() is not None


def _pass(layer: Attention, x: Tensor, context: Tensor, role: str, edges: Edges | None) -> Tensor:
    with record(layer) as maps:
        layer(x, context if role == "cross" else None, edges=edges)
    return maps[""][0, 0]


def _steps(layer: Attention, x: Tensor) -> Tensor:
    """A step's keys are slots of the cache. The value in each slot tells which token it holds."""
    cache, values, weights = layer.new_cache(), None, x.new_zeros(x.shape[1], x.shape[1])
    for row, token in zip(weights, x.split(1, dim=1), strict=True):
        with watch_calls() as alone:
            layer(token, cache=layer.new_cache())
        assert isinstance(alone[-1], Call)
        own = alone[-1].v[0, 0]
        values = own if values is None else torch.cat([values, own])
        with watch_calls() as calls:
            layer(token, cache=cache)
        for call in calls:
            assert isinstance(call, Call)
            tokens = torch.cdist(call.v[0, 0], values).argmin(1)
            row.index_add_(0, tokens, reference.weights(call)[0, 0, 0])
    return weights
