"""Recording the weights that a model's layers apply."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor, nn

from regard.core.edges import EdgeWeights
from regard.core.memory import Cache, SelfCache
from regard.core.stages import Mixed
from regard.errors import RegardError, warn
from regard.layers.attention import Attention

_LARGEST_MAP = 2**28  # Weights in a whole map that `record_edges` will still form.


@dataclass(frozen=True)
class Step:
    """Where a call stands, for a module whose cache is not regard's."""

    keys: Tensor  # [batch, kv_head, key, dim], the very tensor that the cache gave.
    first_query: int = 0  # Counted from the start of the sequence.
    first_key: int = 0


@contextmanager
def record(model: nn.Module) -> Iterator[dict[str, Tensor]]:
    """Yields {module name: weights, [batch, head, query, key]}, filled as the layers run.

    A layer's map is that of its last call. Calls that continue one cache add rows to one map,
    as long as the cache has neither dropped keys nor been reordered. `regard.nn` modules and
    transformers models with `attn_implementation="regard"` are recorded too.
    """
    maps: dict[str, Tensor] = {}
    guests: dict[int, _GuestRecorder] = {}
    with ExitStack() as undo:
        for name, module in model.named_modules():
            if isinstance(module, Attention):
                module.observers.append(recorder := _Recorder(name, maps))
                undo.callback(module.observers.remove, recorder)
            else:
                guests[id(module)] = _GuestRecorder(module, name, maps)
        _recordings.append(guests)
        undo.callback(_recordings.remove, guests)
        yield maps
    if not maps:
        _warn_of_foreign_attention(model)


@contextmanager
def record_edges(model: nn.Module) -> Iterator[dict[str, EdgeWeights]]:
    """As `record`, for large graphs: yields {module name: (edges, weights)}.

    `edges` is [2, edge] and `weights` is [batch, head, edge], in memory linear in the edges. Where
    a layer's weights can only be found as a whole map, the pairs that have any are listed.
    """
    found: dict[str, EdgeWeights] = {}

    @torch.no_grad()
    def observe(name: str, mixed: Mixed, cache: Cache | None) -> None:
        found[name] = mixed.on_edges() if mixed.on_edges else _from_map(name, mixed)

    with ExitStack() as undo:
        for name, module in model.named_modules():
            if isinstance(module, Attention):
                module.observers.append(observer := partial(observe, name))
                undo.callback(module.observers.remove, observer)
        yield found


def is_recorded(module: nn.Module) -> bool:
    return any(id(module) in guests for guests in tuple(_recordings))


def report(module: nn.Module, mixed: Mixed, step: Step | None = None) -> None:
    """Gives a result to whatever records this module, which is not an `Attention`."""
    for guests in tuple(_recordings):
        if recorder := guests.get(id(module)):
            recorder(mixed, step)


def _warn_of_foreign_attention(model: nn.Module) -> None:
    for module in model.modules():
        theirs = getattr(getattr(module, "config", None), "_attn_implementation", None)
        if theirs not in (None, "regard"):
            warn(
                f'record found no weights, as {type(module).__name__} runs "{theirs}" attention. '
                "Call regard.register_transformers(), and load it with "
                'attn_implementation="regard".'
            )
            return
        if type(module) is nn.MultiheadAttention:
            warn(
                "record found no weights, as it cannot see into torch.nn.MultiheadAttention. "
                "Use regard.nn.MultiheadAttention, which takes the same state dict."
            )
            return


def _from_map(name: str, mixed: Mixed) -> EdgeWeights:
    batch, heads, nodes, _ = mixed.out.shape
    if batch * heads * nodes**2 > _LARGEST_MAP:
        raise RegardError(
            f"The weights of {name or 'this layer'} can only be found as a map of node x node, "
            f"which is too large for {nodes:,} nodes. Record a smaller part of the graph."
        )
    weights = mixed.weights()
    query, key = weights.ne(0).flatten(0, 1).any(0).nonzero().T
    return EdgeWeights(torch.stack([key, query]), weights[:, :, query, key])


class _Recorder:
    def __init__(self, name: str, maps: dict[str, Tensor]) -> None:
        self.name, self.maps = name, maps
        self.cache: Cache | None = None
        self.reorders = 0

    @torch.no_grad()
    def __call__(self, mixed: Mixed, cache: Cache | None) -> None:
        weights, earlier = mixed.weights(), self.maps.get(self.name)
        continues = cache is not None and cache is self.cache and cache.reorders == self.reorders
        added = weights.shape[2] if isinstance(cache, SelfCache) else 0
        if continues and earlier is not None and earlier.shape[3] + added == weights.shape[3]:
            weights = torch.cat([nn.functional.pad(earlier, (0, added)), weights], dim=2)
        self.maps[self.name] = weights
        self.cache, self.reorders = cache, cache.reorders if cache else 0


class _GuestRecorder:
    """It cannot see the cache, so it tells from the keys whether a call continues the last."""

    def __init__(self, module: nn.Module, name: str, maps: dict[str, Tensor]) -> None:
        self.module = module  # Held, so that no other takes its id.
        self.name, self.maps = name, maps
        self.keys: Tensor | None = None
        self.last: Step | None = None  # With a copy of the keys: a cache may write over them.
        self.next_query = 0

    @torch.no_grad()
    def __call__(self, mixed: Mixed, step: Step | None) -> None:
        weights, earlier = mixed.weights(), self.maps.get(self.name)
        if step is not None:
            rows = weights.shape[2]
            weights = nn.functional.pad(weights, (step.first_key, 0))
            if earlier is not None and self._continues(step):
                earlier = nn.functional.pad(earlier, (0, weights.shape[3] - earlier.shape[3]))
                weights = torch.cat([earlier, weights], dim=2)
            self.keys, self.last = step.keys, replace(step, keys=step.keys.clone())
            self.next_query = step.first_query + rows
        self.maps[self.name] = weights

    def _continues(self, step: Step) -> bool:
        if (last := self.last) is None:
            return False
        if not step.first_query:  # Cross-attention, if the keys come from a cache.
            return step.keys is self.keys and torch.equal(step.keys, last.keys)
        if step.first_query != self.next_query or step.first_key < last.first_key:
            return False
        dropped, kept = step.first_key - last.first_key, step.first_query - step.first_key
        return torch.equal(step.keys[:, :, :kept], last.keys[:, :, dropped : dropped + kept])


_recordings: list[dict[int, _GuestRecorder]] = []  # One for each open `record`, by module id.
