"""Listening to attention layers: their weights as `record` gets them, and what lay behind those."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from regard.backends import reference, tiled
from regard.cache.heavy_hitters import ORIGINS
from regard.core.call import Call
from regard.core.forms import Dot
from regard.core.memory import Cache, SelfCache
from regard.core.stages import Attend, Mixed, Scene, Stage
from regard.heads.split import spread
from regard.layers.attention import Attention, attention_layers
from regard.mixers.recurrent import Recurrent
from regard.report.inspect.findings import Map
from regard.subquadratic.compressing import Compressing

_TOLERANCE = 1e-3


@dataclass(frozen=True)
class _Rows:
    """What one call of a layer adds to its map. Tensors have no batch axis."""

    weights: Tensor
    scores: Tensor | None = None
    q: Tensor | None = None
    k: Tensor | None = None
    v: Tensor | None = None
    scale: float | None = None
    columns: Tensor | None = None  # Each key's token, [head or 1, key], if a cache moves them.


class _Tap(Stage):
    """A stage that changes nothing, and remembers what passed through it."""

    def __init__(self) -> None:
        self.passed: list[tuple[Call, Mixed]] = []
        self.columns: Tensor | None = None

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        self.columns = _columns(call, scene)
        self.passed.append((call, mixed := attend(call)))
        return mixed


class Listener:
    """Follows one layer through one sequence, whether that is fed whole or token by token."""

    def __init__(self, name: str, layer: Attention) -> None:
        self.name, self.layer = name, layer
        mixer = layer.mechanism.mixer
        compresses = any(isinstance(part, Compressing) for part in mixer.staged)
        self.implied = compresses or isinstance(mixer, Recurrent)
        self._outer, self._inner = _Tap(), _Tap()
        self._rows: list[_Rows] = []

    @contextmanager
    def attached(self) -> Iterator[None]:
        chain = self.layer.chain
        self.layer.chain = [self._outer, *chain, self._inner]
        self.layer.observers.append(self._observe)
        try:
            yield
        finally:
            self.layer.chain = chain
            self.layer.observers.remove(self._observe)

    def map(self, site: str, depth: int, queries: str, keys: str) -> Map:
        rows, first = self._rows, self._rows[0]
        if first.columns is not None:  # A cache's keys may be rounded or moved at any step.
            rows = [_in_place(each, sum(r.weights.shape[1] for r in rows)) for each in rows]
        weights = _joined([each.weights for each in rows])
        assert weights is not None
        return Map(
            name=self.name,
            site=site,
            depth=depth,
            spec=str(self.layer.mechanism.spec),
            queries=queries,
            keys=keys,
            weights=weights,
            implied=self.implied,
            scores=_joined([each.scores for each in rows]),
            q=_joined([each.q for each in rows]),
            k=rows[0].k,
            v=rows[0].v,
            scale=first.scale,
        )

    def _observe(self, mixed: Mixed, cache: Cache | None) -> None:
        ((asked, _),), answered = self._outer.passed, self._inner.passed
        self._outer.passed, self._inner.passed = [], []
        weights = mixed.weights().float()
        if len(answered) == 1 and answered[0][1].weights is mixed.weights and not self.implied:
            rows = _of_call(answered[0][0], weights)
        else:
            calls = [] if self.implied else [call for call, _ in answered]
            v = _values(asked, mixed.out, weights)
            rows = _Rows(weights[0].cpu(), _scores_of_pieces(calls, weights), v=v)
        if isinstance(cache, SelfCache):
            columns, in_order = self._outer.columns, torch.arange(weights.shape[3])[None]
            if columns is None or isinstance(self.layer.mechanism.mixer, Recurrent):
                columns = in_order
            rows = replace(rows, q=None, k=None, v=None, columns=columns)
        self._rows.append(rows)


@contextmanager
def listening(network: nn.Module) -> Iterator[list[Listener]]:
    listeners = [Listener(name, layer) for name, layer in attention_layers(network).items()]
    with ExitStack() as stack:
        for listener in listeners:
            stack.enter_context(listener.attached())
        yield listeners


def _of_call(call: Call, weights: Tensor) -> _Rows:
    """Of a layer whose weights are those of one call to a backend."""
    q, k, v = (_for_each_head(x, call.shape[1]) for x in (call.q, call.k, call.v))
    scale = call.score.scale if isinstance(call.score, Dot) else None
    return _Rows(weights[0].cpu(), _scores(call)[0].cpu(), q, k, v, scale)


def _scores(call: Call) -> Tensor:
    """By blocks of queries, since an additive score takes a vector for each pair."""
    rows = tiled.each_tile(call, lambda t: reference.masked_scores(call, call.tile(t.queries)))
    return (torch.cat(rows, dim=2) if rows[1:] else rows[0]).float()


def _scores_of_pieces(calls: list[Call], weights: Tensor) -> Tensor | None:
    """Calls that share out the keys have one row of scores, if its softmax gives the weights."""
    if not calls or any(call.shape != weights.shape for call in calls):
        return None
    scores = torch.stack([_scores(call) for call in calls]).amax(0)
    explains = torch.allclose(scores.softmax(-1).nan_to_num(), weights, atol=_TOLERANCE)
    return scores[0].cpu() if explains else None


def _values(call: Call, out: Tensor, weights: Tensor) -> Tensor | None:
    """The layer's values, if its result is their weighted sum."""
    _, heads, _, keys = weights.shape
    if (heads, keys) != (call.shape[1], call.shape[3]) or call.v.shape[3] != out.shape[3]:
        return None
    v, out = _for_each_head(call.v, heads), out[0].float().cpu()
    return v if (weights[0].cpu() @ v - out).norm() <= _TOLERANCE * out.norm() else None


def _for_each_head(x: Tensor, heads: int) -> Tensor:
    return spread(x, heads)[0].to("cpu", torch.float32, copy=True)


def _columns(call: Call, scene: Scene) -> Tensor | None:
    if (origins := scene.memory.extras.get(ORIGINS)) is not None:
        return spread(origins, call.shape[1])[0, :, :, 0].to("cpu", copy=True)
    return None if scene.memory.positions is None else scene.memory.positions.clone().cpu()


def _in_place(rows: _Rows, tokens: int) -> _Rows:
    """With a column for each token. One that the cache has dropped is as if masked."""
    assert rows.columns is not None
    index = rows.columns[:, None].long().expand_as(rows.weights)

    def placed(x: Tensor, fill: float) -> Tensor:
        return x.new_full((*x.shape[:2], tokens), fill).scatter_(2, index, x)

    scores = None if rows.scores is None else placed(rows.scores, -torch.inf)
    return replace(rows, weights=placed(rows.weights, 0.0), scores=scores)


def _joined(rows: list[Tensor | None]) -> Tensor | None:
    present = [each for each in rows if each is not None]
    if len(present) < len(rows):
        return None
    return torch.cat(present, dim=1) if present[1:] else present[0]
