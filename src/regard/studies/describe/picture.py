"""A mechanism's pattern, as the weights of a small layer."""

import math

import torch
from torch import Tensor

from regard.backends import reference
from regard.backends.dispatch import watch_calls
from regard.catalog.mechanism import Mechanism, assemble
from regard.core.call import Call
from regard.core.parts import Embedded, Spec
from regard.layers.attention import Attention
from regard.layers.record import record
from regard.report.facts import Picture
from regard.studies.conformance.sizes import widths
from regard.studies.miniature import extent, shrunk

CELLS = 24
_WIDEST_CELL = 32
_FAINT = 0.01  # Scores of such inputs nearly tie, so patterns and biases are all that shows.


@torch.no_grad()
def draw(spec: Spec, role: str) -> Picture:
    """The same picture every time: it is seeded, and in float64."""
    small = Spec(tuple(shrunk(p, CELLS // 2) for p in spec.parts if not isinstance(p, Embedded)))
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
        weights = _steps(layer, x) if cached else _pass(layer, x, context, role)
    weights = torch.nn.functional.adaptive_max_pool2d(weights.abs().nan_to_num()[None], CELLS)[0]
    relative = (weights / weights.amax(1, keepdim=True)).nan_to_num()
    return Picture(str(small) or str(mechanism.spec), role, relative.tolist(), cell, cached)


def _drops_keys(mechanism: Mechanism) -> bool:
    """Whether the cache drops keys that a pass would read."""
    storage = mechanism.mixer.storage
    return storage is not None and storage.drops_keys and storage.exact_for() is not None


def _pass(layer: Attention, x: Tensor, context: Tensor, role: str) -> Tensor:
    with record(layer) as maps:
        layer(x, context if role == "cross" else None)
    return maps[""][0, 0]


def _steps(layer: Attention, x: Tensor) -> Tensor:
    """A step's keys are slots of the cache. The value in each slot tells which token it holds."""
    cache, values, weights = layer.new_cache(), None, x.new_zeros(x.shape[1], x.shape[1])
    for row, token in zip(weights, x.split(1, dim=1), strict=True):
        with watch_calls() as alone:
            layer(token, cache=layer.new_cache())
        own = alone[-1].v[0, 0]
        values = own if values is None else torch.cat([values, own])
        with watch_calls() as calls:
            layer(token, cache=cache)
        for call in calls:
            assert isinstance(call, Call)
            tokens = torch.cdist(call.v[0, 0], values).argmin(1)
            row.index_add_(0, tokens, reference.weights(call)[0, 0, 0])
    return weights
