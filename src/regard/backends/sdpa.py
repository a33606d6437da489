"""PyTorch's fused attention, for devices other than the CPU."""

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from regard.core.call import Call, Result
from regard.core.forms import Dot
from regard.core.sight import Sight

_LARGEST_PATTERN = 2**22  # Pairs in a pattern that is still worth writing out as a mask.


def declines(call: Call) -> str | None:
    if not isinstance(call.score, Dot):
        return "it has only the dot-product score"
    if call.cap or call.terms or call.normalize or call.sinks is not None or call.edits:
        return "it has only softmax, with a dense mask or bias"
    large = call.shape[2] * call.shape[3] > _LARGEST_PATTERN
    if call.sight.selections or call.sight.unlowered() or (call.sight.patterns and large):
        return "this choice of keys would need a mask of time x time"
    if call.wants_lse:
        return "it does not give the rows' sums"
    if call.dropout:
        return "it does not reveal which weights it dropped"
    if call.q.dtype == torch.float64:
        return "float64 takes the reference"
    if not call.q.numel() or not call.values.shape.numel():
        return "the call is empty"
    if call.needs_plain_autograd():
        return "torch.func and forward-mode derivatives take the reference"
    return None


def run(call: Call) -> Result:
    return Result(_attend(call))


def _attend(call: Call) -> Tensor:
    assert isinstance(call.score, Dot)
    q, k, v, scale = call.q, call.k, call.v, call.score.scale
    group = q.shape[1] // k.shape[1]
    # PyTorch's causal mask aligns top-left, which is ours only for a square call. Its kernels
    # may also scale the scores after masking them, so the scale must keep -inf as it is.
    same_mask = not call.sight.causal or (q.shape[2] == k.shape[2] and scale > 0)
    if call.bias is None and _only_causal(call.sight) and same_mask:
        return scaled_dot_product_attention(
            q, k, v, is_causal=call.sight.causal, scale=scale, enable_gqa=group > 1
        )

    offsets = q.new_zeros(1, 1, 1, 1) if call.bias is None else call.bias.to(q.dtype)
    if (allowed := call.allowed()) is not None:
        offsets = torch.where(allowed, offsets, -torch.inf)
    allowed = offsets != -torch.inf
    has_key, seen = allowed.any(-1, keepdim=True), allowed.any(-2)[..., None]
    # Its kernels add the mask, which cancels no NaN, and they differ over an empty row.
    k, v = (torch.where(seen, x.repeat_interleave(group, dim=1), 0) for x in (k, v))
    offsets = torch.where(has_key, offsets, 0).expand(-1, -1, q.shape[2], k.shape[2])
    out = scaled_dot_product_attention(torch.where(has_key, q, 0), k, v, offsets, scale=scale)
    return torch.where(has_key, out, 0)


def _only_causal(sight: Sight) -> bool:
    return not sight.patterns and all(
        x is None for x in (sight.mask, sight.key_mask, sight.segments)
    )
