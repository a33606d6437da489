"""Between a layer's [batch, time, dim] and attention's [batch, head, time, head_dim]."""

from torch import Tensor

from regard.errors import RegardError


def head_width(dim: int, heads: int) -> int:
    if dim % heads:
        raise RegardError(
            f"A width of {dim} cannot be split into {heads} heads. Make dim a multiple of heads."
        )
    return dim // heads


def split_heads(x: Tensor, heads: int) -> Tensor:
    batch, time, dim = x.shape
    return x.view(batch, time, heads, dim // heads).transpose(1, 2)


def merge_heads(x: Tensor) -> Tensor:
    return x.transpose(1, 2).flatten(2)
