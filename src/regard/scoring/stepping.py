"""Attention in which each query's scores depend on the weights of the queries before it.

No kernel gives out its weights, so the reference serves the queries one after another.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, TypeVar

import torch
from torch import Tensor

from regard.backends import dispatch, reference
from regard.core.call import Call, Edit
from regard.core.losses import report_loss
from regard.core.parts import Part, Uses
from regard.core.precision import widened
from regard.core.recomputing import recomputed
from regard.core.scores import Scoring
from regard.core.stages import Attend, LearnedStage, Mixed, Order, Scene, Staged, Weighted
from regard.core.tile import Tile
from regard.heads.split import spread
from regard.scoring.additive import Bahdanau, LuongConcat

_SHORT = 64  # Up to this many queries and keys, keeping every step for backward is cheap.
_STEPS, _BLOCKS = 16, 32  # The most steps in a block, and the most blocks in a larger one.
T = TypeVar("T")

# From the state before a query, [batch, head, 1, key], to the call that the query makes.
Ask = Callable[[Tensor], Call]
# From some queries and the state before them to the state after them, then results by query.
_Work = Callable[[range, Tensor], tuple[Tensor, ...]]


class Stepping(Weighted, ABC):
    """A part that carries a number for each key from one query to the next."""

    uses: ClassVar[Uses] = "cross"
    order = Order.STEPS
    whole_rows: ClassVar[str | None] = "each query needs the finished weights of the one before"

    def implies(self) -> tuple[Part, ...]:
        return (Bahdanau(),)

    def conflict(self, other: Part) -> str | None:
        if isinstance(other, Staged) and other.order >= self.order:
            return f"{self.name} goes through the queries in its own way"
        return None


class Informing(Stepping, ABC):
    """One that adds what it carries to the hidden layer of an additive score."""

    axis = "scoring"

    def conflict(self, other: Part) -> str | None:
        if isinstance(other, Scoring) and not isinstance(other, Bahdanau | LuongConcat):
            return f"{self.name} adds to the hidden layer of bahdanau or luong-concat"
        return super().conflict(other)


class Steps(LearnedStage, Edit, ABC):
    """Its state is in float32 or wider, and follows the weights as they are before dropout."""

    def __init__(self, part: Stepping) -> None:
        super().__init__()
        self.name, self.reason = part.name, f"{part.name}: {part.whole_rows}"

    @abstractmethod
    def start(self, call: Call) -> Tensor:
        """The state before the first query."""

    @abstractmethod
    def asking(self, call: Call, scene: Scene) -> Ask:
        """Backward may ask again, and must get the same answers."""

    def advance(self, state: Tensor, weights: Tensor) -> Tensor:
        return weights

    def loss(self, states: Tensor, weights: Tensor) -> Tensor | None:
        """[batch, head, query], from the state before each query and from its weights."""
        return None

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        if 0 in call.shape:
            return attend(call)
        dispatch.admit(replace(call, edits=(self, *call.edits)))
        wide, kept = _widened(call), scene.kept
        first = kept[self.name] if self.name in kept else self.start(wide)
        walk = partial(self._walk, wide, self.asking(replace(wide, dropout=None), scene))
        queries = range(call.shape[2])

        if is_long(call):
            last, out, *losses = _in_blocks(_without_weights(walk), queries, first)
            applied = None
        else:
            last, applied, out, *losses = walk(queries, first)

        def weights() -> Tensor:
            found = _in_blocks(walk, queries, first)[1] if applied is None else applied
            return found.to(call.q.dtype)

        kept[self.name] = last
        if losses:
            report_loss(self, lambda: losses[0].mean(1))
        return Mixed(out.to(call.q.dtype), weights, partial(reference.gather, call))

    def _walk(self, call: Call, ask: Ask, queries: range, state: Tensor) -> tuple[Tensor, ...]:
        """The last state, the applied weights, the output, and the loss if there is one."""
        states, rows = [], []
        for query in queries:
            states.append(state)
            rows.append(reference.weights(ask(state), call.tile(slice(query, query + 1))))
            state = self.advance(state, rows[-1])
        weights = torch.cat(rows, dim=2)
        loss = self.loss(torch.cat(states, dim=2), weights)
        applied, out = _applied(call, weights, call.tile(slice(queries.start, queries.stop)))
        return state, applied, out, *([] if loss is None else [loss])


def is_long(call: Call) -> bool:
    """A decoder that asks one query at a time will ask about as many as it has keys."""
    return max(call.shape[2:]) > _SHORT


def frugally(work: Callable[..., T], *inputs: Any) -> T:
    """Keeps only the inputs for backward. A compiler makes its own choice of what to keep."""
    return work(*inputs) if torch.compiler.is_compiling() else recomputed(work, *inputs)


def _in_blocks(work: _Work, queries: range, state: Tensor) -> tuple[Tensor, ...]:
    """Blocks nest, so the states that backward holds at once grow as the log of the queries."""
    size = max(_STEPS, math.ceil(len(queries) / _BLOCKS))
    block = work if size == _STEPS else partial(_in_blocks, work)
    results = []
    for first in range(0, len(queries), size):
        state, *found = frugally(block, queries[first : first + size], state)
        results.append(found)
    return state, *(torch.cat(pieces, dim=2) for pieces in zip(*results, strict=True))


def _without_weights(walk: _Work) -> _Work:
    def work(queries: range, state: Tensor) -> tuple[Tensor, ...]:
        last, _, *rest = walk(queries, state)
        return last, *rest

    return work


def _applied(call: Call, weights: Tensor, tile: Tile) -> tuple[Tensor, Tensor]:
    """The weights after dropout, and their sum of the values."""
    applied, v = call.dropout(weights, tile) if call.dropout else weights, call.v
    if call.sight.mask is not None or call.bias is not None:  # What they hide may hold NaN.
        v = v.where(applied.any(2)[..., None], 0)
    return applied, applied @ v


def _widened(call: Call) -> Call:
    """The call in float32 or wider, with keys and values for each query head."""
    dtype, heads = widened(call.q.dtype), call.shape[1]
    k, v = (spread(x, heads).to(dtype) for x in (call.k, call.v))
    return replace(call, q=call.q.to(dtype), keys=k, values=v)
