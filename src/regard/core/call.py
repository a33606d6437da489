"""One call of pairwise attention, as backends receive it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.autograd import forward_ad

from regard.core.dropout import Dropout
from regard.core.forms import Dot, Form
from regard.core.packed import Stored, dense
from regard.core.sight import Sight
from regard.core.terms import Term
from regard.core.tile import Tile


class Edit:
    """Work on whole rows of scores or weights, [batch, head, query, key]. No kernel takes it."""

    reason: str  # For `regard show`: who needs it, and why.

    def scores(self, scores: Tensor) -> Tensor:
        """Before the masks."""
        return scores

    def select(self, scores: Tensor) -> Tensor | None:
        """Which keys to keep, given scores that are -inf where masked."""
        return None

    def weights(self, weights: Tensor, tile: Tile) -> Tensor:
        """After the normaliser, and before dropout."""
        return weights

    def output(self, weights: Tensor, tile: Tile) -> Tensor | None:
        """What the weights add to the output, besides their sum of the values."""
        return None


@dataclass(frozen=True)
class Call:
    """Score, cap, add the biases, mask, normalise, drop, and sum the values."""

    q: Tensor  # [batch, head, query, dim]
    keys: Stored  # [batch, kv_head, key, dim]
    values: Stored  # [batch, kv_head, key, value_dim]
    score: Form
    sight: Sight
    bias: Tensor | None = None  # Four axes that broadcast to [batch, head, query, key].
    dropout: Dropout | None = None
    cap: float | None = None  # Turns the score s into cap * tanh(s / cap).
    terms: tuple[Term, ...] = ()
    # From rows of scores, -inf where masked, to weights. None is softmax.
    normalize: Callable[[Tensor], Tensor] | None = None
    sinks: Tensor | None = None  # [head]: one more term of softmax's denominator, as a score.
    edits: tuple[Edit, ...] = ()
    wants_lse: bool = False  # Only with softmax, and without sinks.
    fused: bool = False  # The spec asserts that a kernel takes the call.

    @property
    def k(self) -> Tensor:
        return dense(self.keys)

    @property
    def v(self) -> Tensor:
        return dense(self.values)

    @property
    def shape(self) -> tuple[int, int, int, int]:
        """[batch, head, query, key]"""
        batch, heads, queries, _ = self.q.shape
        return batch, heads, queries, self.keys.shape[2]

    @property
    def scale(self) -> float:
        """What a term that is a dot product with q or k is multiplied by."""
        return self.score.scale if isinstance(self.score, Dot) else max(self.q.shape[3], 1) ** -0.5

    def needs_plain_autograd(self) -> bool:
        """Whether torch.func or forward-mode differentiation is tracing the call.

        A fused kernel has only a backward rule, and PyTorch would give it a tangent of zero.
        """
        return traced_by_functorch()

    def tile(self, queries: slice | None = None, keys: slice | None = None) -> Tile:
        """By default, the whole call."""
        _, heads, rows, columns = self.shape
        return Tile(
            slice(0, rows) if queries is None else queries,
            slice(0, columns) if keys is None else keys,
            heads,
            self.q.device,
            self.sight.query_positions,
            self.sight.key_positions,
        )

    def allowed(self, tile: Tile | None = None) -> Tensor | None:
        return self.sight.allowed(tile or self.tile(), self.keys.shape[2] - self.q.shape[2])

    def asking(self, q: Tensor) -> Self:
        return replace(self, q=q)

    def adding(self, *terms: Term) -> Self:
        return replace(self, terms=self.terms + terms)

    def editing(self, edit: Edit) -> Self:
        return replace(self, edits=(*self.edits, edit))

    def selecting(self, spans: Tensor) -> Self:
        """The call with only the keys in `spans`, which is shaped as `Lowered.spans`."""
        return replace(self, sight=replace(self.sight, selections=(*self.sight.selections, spans)))


def traced_by_functorch() -> bool:
    return torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0


class Result(NamedTuple):
    out: Tensor  # [batch, head, query, value_dim]
    # If wanted: log sum exp of each row's scores, [batch, head, query], in at least float32 and
    # with a gradient. It is -inf for a row with no key.
    lse: Tensor | None = None
