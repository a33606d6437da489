"""PyTorch's fused attention, for devices other than the CPU."""

from collections.abc import Sequence
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from regard.backends import cuda
from regard.core.call import Call, Result
from regard.core.forms import Dot
from regard.errors import RegardError

_LARGEST_PATTERN = 2**22  # Pairs in a pattern that is still worth writing out as a mask.
_flash = torch._scaled_dot_product_flash_attention


def declines(call: Call) -> str | None:
    if not isinstance(call.score, Dot):
        return "it has only the dot-product score"
    if call.cap or call.terms or call.normalize or call.sinks is not None or call.edits:
        return "it has only softmax, with a dense mask or bias"
    if call.sight.selections or call.sight.unlowered() or (call.sight.patterns and is_large(call)):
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


def is_large(call: Call) -> bool:
    return call.shape[2] * call.shape[3] > _LARGEST_PATTERN


def is_direct(call: Call) -> bool:
    """Whether one of its CUDA kernels reads the call's tensors as they are, with no mask."""
    (_, heads, _, dim), (_, kv_heads, _, value_dim) = call.q.shape, call.values.shape
    if not _is_unmasked(call):
        return False
    if _suits_flash(call):
        return True
    return _same_mask(call) and heads == kv_heads and dim % 8 == value_dim % 8 == 0


def run(call: Call) -> Result:
    return Result(_attend(call))


def _attend(call: Call) -> Tensor:
    q, k, v, scale = call.q, call.k, call.v, call.scale
    group, causal = q.shape[1] // k.shape[1], call.sight.causal and q.shape[2] > 1
    if _is_unmasked(call):
        # The flash kernel aligns a causal mask as we do. cuDNN's would plan anew for each length,
        # which in decoding is every step.
        if call.sight.causal and q.shape[2] < k.shape[2] and _suits_flash(call):
            q, k, v = (x if _is_aligned(x) else x.contiguous() for x in (q, k, v))
            return _flash(q, k, v, is_causal=causal, scale=scale)[0]
        if _same_mask(call):
            return _fused(q, k, v, is_causal=causal, scale=scale, enable_gqa=group > 1)

    offsets = q.new_zeros(1, 1, 1, 1) if call.bias is None else call.bias.to(q.dtype)
    if (allowed := call.allowed()) is not None:
        offsets = torch.where(allowed, offsets, -torch.inf)
    allowed = offsets != -torch.inf
    has_key, seen = allowed.any(-1, keepdim=True), allowed.any(-2)[..., None]
    # Its kernels add the mask, which cancels no NaN, and they differ over an empty row.
    k, v = (torch.where(seen, x.repeat_interleave(group, dim=1), 0) for x in (k, v))
    offsets = torch.where(has_key, offsets, 0).expand(-1, -1, q.shape[2], k.shape[2])
    out = _fused(torch.where(has_key, q, 0), k, v, offsets, scale=scale)
    return torch.where(has_key, out, 0)


def _fused(*arguments: Any, **options: Any) -> Tensor:
    out = scaled_dot_product_attention(*arguments, **options)
    if out.is_cpu and not torch.compiler.is_compiling():
        # Where PyTorch chose its plain formula, and not its kernel, second derivatives work.
        node = out.grad_fn
        if node is not None and node.name().startswith("ScaledDotProduct"):
            node.register_hook(_guard_gradients)
    return out


def _guard_gradients(gradients: Sequence[Tensor | None], given: object) -> None:
    """They may be taken with create_graph=True, so long as nothing differentiates them."""
    for gradient in gradients:
        if gradient is not None and gradient.grad_fn is not None:
            gradient.grad_fn.register_prehook(_refuse_second_derivative)


def _refuse_second_derivative(given: object) -> NoReturn:
    raise RegardError(
        "The sdpa backend has no second derivative. Run the forward pass under "
        'regard.use_backend("tiled").'
    )


def _is_unmasked(call: Call) -> bool:
    """Its kernels may scale the scores after masking them, so the scale must keep -inf as it is."""
    sight = call.sight
    masks = call.bias, sight.mask, sight.key_mask, sight.segments
    return not sight.patterns and all(x is None for x in masks) and call.scale > 0


def _same_mask(call: Call) -> bool:
    """PyTorch's causal mask aligns top-left, and ours hides nothing from a single query."""
    return not call.sight.causal or call.q.shape[2] in (1, call.keys.shape[2])


def _suits_flash(call: Call) -> bool:
    q, (_, _, keys, dim) = call.q, call.values.shape
    narrow = q.is_cuda and q.dtype in (torch.bfloat16, torch.float16) and cuda.is_recent(q.device)
    fits = q.shape[3] == dim and dim % 8 == 0 and dim <= 192
    return narrow and fits and (q.shape[2] <= keys or not call.sight.causal)


def _is_aligned(x: Tensor) -> bool:
    batch, head, token, channel = x.stride()
    return channel == 1 and batch % 8 == head % 8 == token % 8 == 0
