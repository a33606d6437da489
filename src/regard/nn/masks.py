"""PyTorch's masks, where True means "blocked" and floats are added, in regard's terms."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import pad

from regard.core.call import Call
from regard.core.sight import Sight
from regard.errors import RegardError
from regard.layers.checks import check_device


def restricted(
    call: Call, padding: Tensor | None, pairs: Tensor | None, is_causal: bool, added: int
) -> Call:
    """The call under `key_padding_mask` and `attn_mask`. No mask hides its last `added` keys."""
    batch, heads, queries, keys = call.shape
    keys -= added
    # regard aligns the last query with the last key, and PyTorch the first with the first.
    causal = is_causal and queries == keys and not added
    if is_causal and not causal and pairs is None:
        pairs = call.q.new_ones(queries, keys, dtype=torch.bool).triu(1)

    key_mask = mask = bias = None
    if pairs is not None:
        _check("attn_mask", pairs, call.q, [queries, keys], [batch * heads, queries, keys])
        pairs = pairs[None, None] if pairs.ndim == 2 else pairs.unflatten(0, (batch, heads))
        pairs = pad(pairs, (0, added)) if added else pairs
        mask, bias = (None, pairs) if pairs.is_floating_point() else (~pairs, None)
    if padding is not None:
        _check("key_padding_mask", padding, call.q, [batch, keys])
        padding = pad(padding, (0, added)) if added else padding
        if padding.is_floating_point():
            bias = padding[:, None, None] if bias is None else bias + padding[:, None, None]
        else:
            key_mask = ~padding
    return replace(call, sight=Sight(causal, key_mask, mask), bias=bias)


def _check(name: str, mask: Tensor, q: Tensor, *shapes: list[int]) -> None:
    if mask.dtype != torch.bool and not mask.is_floating_point():
        raise RegardError(
            f"{name} has dtype {mask.dtype}. Make it boolean (True = blocked), "
            "or floating-point to add it to the scores."
        )
    if not any(list(mask.shape) == shape for shape in shapes):
        raise RegardError(
            f"{name} has shape {list(mask.shape)}, but these inputs need "
            f"{' or '.join(map(str, shapes))}."
        )
    check_device(name, mask, q)
