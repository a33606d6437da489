"""What the parts that replace a sequence's keys by a few mixtures of them have in common."""

from abc import ABC
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from regard.backends import reference
from regard.connectivity.choosing import take
from regard.core.call import Call
from regard.core.heads import Storage
from regard.core.parts import Part, Pattern
from regard.core.positions import Position
from regard.core.sight import Sight
from regard.core.stages import Attend, Mixed, Order, Staged
from regard.errors import RegardError


class Compressing(Staged, ABC):
    """A part whose queries attend to mixtures of tokens, and so to no token by itself."""

    axis = "subquadratic"
    slot = "compression of the keys"
    order = Order.BRANCHES

    def conflict(self, other: Part) -> str | None:
        mixes = f"each key of {self.name} mixes many tokens"
        if isinstance(other, Staged) and (isinstance(other, Position) or other.order is Order.BIAS):
            return f"{other.name} needs each key's position, and {mixes}"
        chooses = isinstance(other, Staged) and Order.SELECT <= other.order < Order.PIECES
        if chooses or isinstance(other, Pattern):
            return f"{other.name} tells single tokens apart, and {mixes}"
        if isinstance(other, Storage):
            return f"{other.name} caches a key for each token, and {mixes}"
        return None

    def by_sequence(self, call: Call, mix: Attend) -> Mixed:
        """Gives `mix` calls with one sequence in each row, and no restriction but a key mask."""
        real, segments = self._real_keys(call), call.sight.segments
        call = replace(call, sight=Sight(key_mask=real))
        if segments is None or not segments.numel():
            return mix(call)
        if torch.compiler.is_compiling() or segments.is_meta:
            self._cannot_trace(segments)
        return _unpacked(call, segments, mix)

    def _cannot_trace(self, segments: Tensor) -> None:
        reason = (
            f"With segments=, the shapes inside {self.name} depend on the sequences' lengths, so "
            "it runs neither on the meta device nor as one compiled graph. Give each sequence a "
            "row, and pad with key_mask=."
        )
        if segments.is_meta:
            raise RegardError(reason)
        torch._dynamo.graph_break(msg=reason)

    def _real_keys(self, call: Call) -> Tensor | None:
        """A mask that is the same for every head and query is padding."""
        real, mask = call.sight.key_mask, call.sight.mask
        if call.bias is not None:
            raise RegardError(
                f"{self.name} takes no bias: each of its keys mixes many tokens, so no pair of "
                "tokens has a score. Leave out bias=."
            )
        if mask is None:
            return real
        if mask.shape[1] != 1 or mask.shape[2] != 1:
            raise RegardError(
                f"{self.name} takes no mask of shape {list(mask.shape)}: all heads and queries "
                "read the same mixtures of tokens. For padding, pass a layer's key_mask=, or a "
                "mask of [batch, 1, 1, key]."
            )
        kept = mask[:, 0, 0].expand(call.shape[0], call.shape[3])
        return kept if real is None else kept & real


def implied(call: Call, out: Tensor, weights: Callable[[], Tensor]) -> Mixed:
    """A result that is linear in the call's values, with the weights that this implies."""
    return Mixed(out, weights, partial(reference.gather, call))


class RealFirst:
    """Moves each row's real tokens to its front, so that a token's index is its position."""

    def __init__(self, key_mask: Tensor | None) -> None:
        self._order = self.real = None  # `real` is the key mask after the move.
        if key_mask is not None:
            self._order = (~key_mask).byte().argsort(dim=1, stable=True)
            self.real = key_mask.gather(1, self._order)

    def moved(self, x: Tensor) -> Tensor:
        """`x` is [batch, head, time, dim]."""
        return x if self._order is None else take(x, 2, self._order[:, None])

    def cleared(self, moved: Tensor) -> Tensor:
        """With zeros for the padding, which may hold NaN."""
        return moved if self.real is None else moved.where(self.real[:, None, :, None], 0)

    def restored(self, moved: Tensor) -> Tensor:
        return moved if self._order is None else take(moved, 2, self._order.argsort()[:, None])

    def on_keys(self, weights: Tensor) -> Tensor:
        """From weights on the moved keys to weights on the keys where they were."""
        return self.restored(self.cleared(weights.mT)).mT


def _unpacked(call: Call, segments: Tensor, mix: Attend) -> Mixed:
    """Gives each packed sequence a row of its own. Tokens are numbered through the whole batch."""
    batch, heads, time, _ = call.shape
    q, k, v = (x.transpose(1, 2).flatten(0, 1) for x in (call.q, call.k, call.v))
    real, groups, results = call.sight.key_mask, _groups(segments), []
    for number, (tokens, inside) in enumerate(groups):
        rows = replace(
            call,
            q=q[tokens].transpose(1, 2),
            keys=k[tokens].transpose(1, 2),
            values=v[tokens].transpose(1, 2),
            sight=Sight(key_mask=inside if real is None else inside & real.flatten()[tokens]),
            dropout=call.dropout and replace(call.dropout, seed=call.dropout.seed ^ number),
        )
        results.append((tokens, inside, mix(rows)))

    def weights() -> Tensor:
        whole = call.q.new_zeros(batch * time, time, heads)
        for tokens, inside, mixed in results:
            row, query, key = (inside[:, :, None] & inside[:, None]).nonzero().unbind(1)
            whole[tokens[row, query], tokens[row, key] % time] = mixed.weights()[row, :, query, key]
        return whole.unflatten(0, (batch, time)).permute(0, 3, 1, 2)

    back = torch.cat([tokens[inside] for tokens, inside in groups]).argsort()
    out = torch.cat([mixed.out.transpose(1, 2)[inside] for _, inside, mixed in results])[back]
    return implied(call, out.unflatten(0, (batch, time)).transpose(1, 2), weights)


def _groups(segments: Tensor) -> list[tuple[Tensor, Tensor]]:
    """Batches of sequences, longest first: their tokens, and which of these are not filling.

    A batch's lengths differ by less than a factor of two. With one batch for all, a long sequence
    among many short ones would take memory quadratic in the row's length.
    """
    batch, time = segments.shape
    numbers = segments + time * torch.arange(batch, device=segments.device)[:, None]
    lengths = numbers.flatten().unique_consecutive(return_counts=True)[1]
    starts, octaves, groups = lengths.cumsum(0) - lengths, lengths.float().log2().ceil(), []
    for octave in octaves.unique().flip(0):
        start, length = starts[octaves == octave, None], lengths[octaves == octave, None]
        steps = torch.arange(int(length.max()), device=segments.device)
        groups.append((start + steps.minimum(length - 1), steps < length))
    return groups
