"""From a call to plain forms on a GPU, and from those to the tiles that hold a visible pair.

The Triton kernels and FlexAttention share this. Nothing here reads a tensor's values, or makes a
tensor of time x time.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from regard.backends.native import lowering
from regard.backends.native.launch import Inputs
from regard.core.call import Call
from regard.core.forms import Dot
from regard.core.sight import within
from regard.core.terms import ByOffset, Product, formless

UNSEEN, PARTLY, WHOLLY = range(3)


def obstacle(call: Call) -> str | None:
    """What keeps a call from both of the kernels, if anything."""
    if not isinstance(call.score, Dot):
        return "it has only the dot-product score"
    if call.edits:
        return call.edits[0].reason
    if reason := formless(call.terms):
        return reason
    if not call.q.numel() or not math.prod(call.values.shape):
        return "the call is empty"
    if call.needs_plain_autograd():
        return "torch.func and forward-mode derivatives take the reference"
    return None if call.sight.edges is None else "it takes no edges"


def widths(call: Call) -> tuple[int, int]:
    """Of the keys, with the channels that products of positions add; and of the values."""
    more = sum([term.of_key.shape[3] for term in call.terms if isinstance(term, Product)])
    return call.q.shape[3] + more, call.values.shape[3]


def chosen_spans(call: Call) -> int:
    return math.prod([spans.shape[3] for spans in call.sight.selections])


def nondeterministic(call: Call) -> str | None:
    biases = [call.bias, *(term.table for term in call.terms if isinstance(term, ByOffset))]
    learns = torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in biases)
    if learns and torch.are_deterministic_algorithms_enabled():
        return "it sums a bias's gradient in no fixed order, and PyTorch is set to be deterministic"
    return None


def is_padding(mask: Tensor) -> bool:
    return mask.shape[1] == 1 and mask.shape[2] == 1


def in_two(x: Tensor) -> tuple[Tensor, Tensor]:
    """A float64 as a float32, which takes the gradient, and what that leaves out."""
    high = x.float()
    return high, (x - high).detach().float()


def inputs_of(call: Call) -> Inputs:
    """A mask that is the same for every head and query becomes padding, whose tiles are skipped."""
    x = Inputs(*lowering.inputs_of(call, widen=False))
    if x.mask is None or not is_padding(x.mask):
        return x
    real = x.mask[:, 0, 0].expand(-1, x.k.shape[2])
    return x._replace(mask=None, key_mask=real if x.key_mask is None else real & x.key_mask)


def reach(x: Inputs) -> tuple[Tensor, Tensor]:
    """Each query's [first, last) of keys, by its range and causality: [batch or 1, query]."""
    queries, keys = x.q.shape[2], x.k.shape[2]
    last = torch.arange(keys - queries + 1, keys + 1, dtype=torch.int32, device=x.q.device)[None]
    last = last.clamp(min=0) if x.causal else torch.full_like(last, keys)
    if x.ranges is None:
        return torch.zeros_like(last), last
    return x.ranges[..., 0], x.ranges[..., 1].minimum(last)


def cover(x: Inputs, rows: int, columns: int) -> Tensor:
    """UNSEEN, PARTLY or WHOLLY for each tile: [batch or 1, head or 1, row of tiles, column].

    It errs only towards PARTLY, and leaves out the stride and the dense mask and bias.
    """
    first, last = (bound[:, None, :, None] for bound in reach(x))
    if x.spans is not None:
        first, last = first.maximum(x.spans[..., 0::2]), last.minimum(x.spans[..., 1::2])
    # [batch, head, row of tiles, query, span]. The queries that fill the last row see nothing.
    first, last = (
        pad(bound, (0, 0, 0, -x.q.shape[2] % rows)).unflatten(2, (-1, rows))
        for bound in torch.broadcast_tensors(first, last)
    )
    tiles = slice(0, -(-x.k.shape[2] // columns))
    stop = torch.where(first < last, _up(last, columns), 0)
    some = within(torch.stack([first // columns, stop], dim=-1).flatten(3, 4), tiles)
    whole = within(torch.stack([_up(first.amax(3), columns), last.amin(3) // columns], -1), tiles)
    if x.key_mask is not None:
        real = pad(x.key_mask, (0, -x.k.shape[2] % columns)).unflatten(1, (-1, columns))
        some, whole = some & real.any(2)[:, None, None], whole & real.all(2)[:, None, None]
    return some.int() + whole


def tours(cover: Tensor) -> Tensor:
    """For each row: how many tiles are WHOLLY seen, how many at all, and then those, in turn."""
    counts = [(cover >= least).sum(3, keepdim=True) for least in (WHOLLY, PARTLY)]
    return torch.cat([*counts, cover.argsort(dim=3, descending=True, stable=True)], dim=3).int()


def _up(x: Tensor, size: int) -> Tensor:
    return (x + (size - 1)) // size
