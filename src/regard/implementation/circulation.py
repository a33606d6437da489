"""Attention over keys that go round a circle of ranks, forward and backward.

A parcel holds one block of each of a member's two pieces, so under a causal mask every member has
the same work at every hop. One parcel goes all the way round before the next sets out, and the
next hop is under way while this one is attended. Backward sends the parcels round again, attends
to each block once more for its gradients, and passes the keys' gradients on, one hop behind.
"""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor

from regard.backends import dispatch
from regard.core.call import Call, Result
from regard.core.circle import Circle, Passing
from regard.core.dropout import scramble
from regard.core.forms import Pairs
from regard.core.merge import with_sinks
from regard.core.precision import widened
from regard.errors import RegardError
from regard.implementation.pieces import Axes, put_together, taken_apart

_GRADIENTS = 1  # The tag of their passings.
Tensors = dict[int, Tensor]  # Some of a call's, by their place in `taken_apart`.


def circulate(call: Call, circle: Circle, blocks: int) -> Tensor:
    """The output for this member's queries. Its mask and bias have a column for every key."""
    _check(call, circle)
    tensors, axes = taken_apart(call)
    sent = [
        f"{list(x.shape)}{' to learn' * (x.requires_grad and torch.is_grad_enabled())}"
        for x, along in zip(tensors, axes, strict=True)
        if along.keys is not None
    ]
    circle.agree(call.q.device, f"{call.q.dtype} keys with {', '.join(sent)}")
    circle.check_share(call.shape[3])
    # Only autograd keeps the tensors, so that checkpointing and backward can free them.
    empty = put_together(replace(call, sinks=None), [call.q.new_empty(0)] * len(tensors))
    plan = _Plan(empty, axes, *call.shape[2:], circle, blocks, dispatch.forced())
    out, lse = _Circulating.apply(plan, *tensors)
    if call.sinks is not None:
        out = with_sinks(out, lse, call.sinks)
    return out.to(call.q.dtype)


class _Pair(NamedTuple):
    """A block of queries and a block of keys."""

    queries: slice  # Of this member's share.
    keys: slice  # Of the parcel.
    all_keys: slice  # The same keys, in the whole sequence.
    diagonal: bool  # They are the same tokens, under a causal mask.

    def of(self, x: Tensor, along: Axes) -> Tensor:
        for dim, span in zip((along.queries, along.keys, along.all_keys), self[:3], strict=True):
            x = x if dim is None else x.narrow(dim, span.start, span.stop - span.start)
        return x


@dataclass(frozen=True)
class _Plan:
    call: Call  # Without its tensors.
    axes: list[Axes]
    queries: int
    keys: int
    circle: Circle
    blocks: int
    backend: str | None  # Backward may run outside `use_backend`.

    @property
    def is_softmax(self) -> bool:
        return self.call.normalize is None

    def parcels(self) -> list[slice]:
        """Where each one's blocks lie in a piece."""
        return _cut(self.keys // 2, self.blocks)

    def hops(
        self, tensors: Sequence[Tensor], parcel: slice
    ) -> Iterator[tuple[list[Tensor], list[_Pair]]]:
        """The call's tensors with each member's parcel for its keys, and the pairs in sight."""
        circle = self.circle
        held = {
            n: torch.cat(self.blocks_of(tensors[n], n, parcel), along.keys)
            for n, along in enumerate(self.axes)
            if along.keys is not None
        }
        for hop in range(circle.size):
            passing = circle.pass_on(list(held.values())) if hop < circle.size - 1 else None
            pairs = self._pairs((circle.member - hop) % circle.size, parcel)
            yield [held.get(n, x) for n, x in enumerate(tensors)], list(pairs)
            held = dict(zip(held, passing.wait(), strict=True)) if passing else {}

    def blocks_of(self, x: Tensor, n: int, parcel: slice) -> list[Tensor]:
        """Views of the parcel's two blocks, in a tensor that is shaped as the call's nth."""
        dim, width = self.axes[n].keys, parcel.stop - parcel.start
        assert dim is not None
        return [x.narrow(dim, start + parcel.start, width) for start in (0, self.keys // 2)]

    def cut(self, tensors: Sequence[Tensor], pair: _Pair) -> list[Tensor]:
        return [pair.of(x, along) for x, along in zip(tensors, self.axes, strict=True)]

    def run(self, tensors: Sequence[Tensor], pair: _Pair) -> Result:
        call = put_together(self.call, tensors)
        if (dropout := call.dropout) is not None:  # Or every pair would drop the same weights.
            seed = dropout.seed
            for number in (self.circle.member, pair.queries.start, pair.all_keys.start):
                seed = scramble(seed) ^ number
            dropout = replace(dropout, seed=seed)
        sight = replace(call.sight, causal=pair.diagonal)
        call = replace(call, sight=sight, dropout=dropout, wants_lse=self.is_softmax)
        with dispatch.use_backend(self.backend) if self.backend else nullcontext():
            return dispatch.run(call)

    def _pairs(self, owner: int, parcel: slice) -> Iterator[_Pair]:
        piece, width = self.keys // 2, parcel.stop - parcel.start
        for half, number in enumerate(self.circle.pieces(owner)):
            first = number * piece + parcel.start
            keys = slice(half * width, (half + 1) * width), slice(first, first + width)
            if not self.call.sight.causal:
                yield from (_Pair(q, *keys, False) for q in _cut(self.queries, 2 * self.blocks))
                continue
            for own_half, own in enumerate(self.circle.pieces(self.circle.member)):
                for block in self.parcels():
                    if (start := own * piece + block.start) >= first:
                        rows = slice(own_half * piece + block.start, own_half * piece + block.stop)
                        yield _Pair(rows, *keys, diagonal=start == first)


class _Circulating(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, plan: _Plan, *tensors: Tensor) -> tuple[Tensor, Tensor]:
        q, v = tensors[0], tensors[2]
        batch, heads, queries, _ = q.shape
        # In this order, merging the heads copies nothing.
        shape = batch, heads, queries, v.shape[3]
        out = torch.empty_permuted(shape, (0, 2, 1, 3), dtype=widened(q.dtype), device=q.device)
        out.zero_()
        lse = out.new_full(q.shape[:3], -torch.inf)
        for parcel in plan.parcels():
            for held, pairs in plan.hops(tensors, parcel):
                for pair in pairs:
                    piece = plan.run(plan.cut(held, pair), pair)
                    _merge(out[:, :, pair.queries], lse[:, :, pair.queries], piece)
        ctx.plan = plan
        ctx.save_for_backward(out, lse, *tensors)
        return out, lse

    @staticmethod
    def backward(ctx: Any, dout: Tensor, dlse: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise RegardError(
                "Across ranks, ring has no second derivatives. Leave out create_graph=True."
            )
        plan, (out, lse, *tensors) = ctx.plan, ctx.saved_tensors
        learned = [n for n, wanted in enumerate(ctx.needs_input_grad[1:]) if wanted]
        gradients = {n: _zeros(tensors[n]) for n in learned}
        travelling = [n for n in learned if plan.axes[n].keys is not None]
        for parcel in plan.parcels():
            behind: Passing | None = None
            for held, pairs in plan.hops(tensors, parcel):
                here = {n: _zeros(held[n]).contiguous() for n in travelling}
                for pair in pairs:
                    rows = (x[:, :, pair.queries] for x in (out, lse, dout, dlse))
                    _add_gradients(gradients | here, plan, held, pair, *rows)
                if behind is not None:
                    _add(list(here.values()), behind.wait())
                behind = plan.circle.pass_on(list(here.values()), _GRADIENTS)
            assert behind is not None
            for n, home in zip(travelling, behind.wait(), strict=True):
                _add(plan.blocks_of(gradients[n], n, parcel), home.chunk(2, plan.axes[n].keys))
        return None, *map(gradients.get, range(len(tensors)))


def _merge(out: Tensor, lse: Tensor, piece: Result) -> None:
    if piece.lse is None:  # Weights that are not normalised simply add up.
        out += piece.out
        return
    total = torch.logaddexp(lse, piece.lse)
    out.mul_(_part(lse, total)).addcmul_(piece.out, _part(piece.lse, total))
    lse.copy_(total)


def _part(lse: Tensor, total: Tensor) -> Tensor:
    """Some keys' part of each row's weight, [batch, head, query, 1]. A row may have none."""
    return (lse - total.masked_fill(total == -torch.inf, 0)).exp()[..., None]


def _add_gradients(
    sums: Tensors,
    plan: _Plan,
    held: Sequence[Tensor],
    pair: _Pair,
    out: Tensor,
    lse: Tensor,
    dout: Tensor,
    dlse: Tensor,
) -> None:
    """With w = exp(lse_n - lse): do_n = w do, and dlse_n = w (do . (o_n - o) + dlse)."""
    leaves = plan.cut(held, pair)
    for n in sums:
        leaves[n] = leaves[n].detach().requires_grad_()
    with torch.enable_grad():
        piece = plan.run(leaves, pair)
    results, given = [piece.out], [dout]
    if piece.lse is not None:
        part = _part(piece.lse, lse)
        of_lse = part[..., 0] * ((dout * (piece.out - out)).sum(3) + dlse)
        results, given = [piece.out, piece.lse], [part * dout, of_lse]
    found = torch.autograd.grad(results, [leaves[n] for n in sums], given, materialize_grads=True)
    _add([pair.of(x, plan.axes[n]) for n, x in sums.items()], found)


def _add(sums: Sequence[Tensor], more: Sequence[Tensor]) -> None:
    for total, x in zip(sums, more, strict=True):
        total += x


def _zeros(like: Tensor) -> Tensor:
    return torch.zeros_like(like, dtype=widened(like.dtype))


def _cut(length: int, most: int) -> list[slice]:
    count = max(min(most, length), 1)
    return [slice(*ends) for ends in pairwise(n * length // count for n in range(count + 1))]


def _check(call: Call, circle: Circle) -> None:
    sight, (_, _, queries, keys) = call.sight, call.shape
    if sight.edges is not None:
        problem = "edges number the nodes of a whole graph. Pass them as mask="
    elif call.edits or sight.selections:
        problem = "a part of this spec works on whole rows of keys. Leave it out"
    elif sight.causal and queries != keys:
        problem = (
            f"causal attention needs as many queries as keys, and has {queries} and {keys}. "
            "Pass the queries of the whole share"
        )
    elif call.needs_plain_autograd():
        problem = "torch.func and forward-mode derivatives cannot follow the keys. Use backward()"
    elif _hides_weights(call):
        problem = (
            "a score or bias of this spec holds a tensor that would get no gradient. "
            "Detach it, or pass the bias as bias="
        )
    else:
        return
    raise RegardError(f"With ring across {circle.size} ranks, {problem}.")


def _hides_weights(call: Call) -> bool:
    """Whether a plugin's function reads a tensor that learns, besides those of the call."""
    if not torch.is_grad_enabled() or 0 in call.shape:
        return False
    bare = put_together(call, [x.detach() for x in taken_apart(call)[0]])
    corner = bare.tile(slice(0, 1), slice(0, 1))
    values = [term(corner) for term in bare.terms]
    if isinstance(bare.score, Pairs):
        values.append(bare.score(bare.q[:, :, :1], bare.k[:, :1, :1].expand_as(bare.q[:, :, :1])))
    return any(x.requires_grad for x in values)
