"""Between a layer's [batch, time, dim] and attention's [batch, head, time, head_dim]."""

from torch import Tensor

from regard.errors import RegardError


def head_width(dim: int, heads: int) -> int:
    if dim % heads:
        raise RegardError(
            f"A width of {dim} cannot be split into {heads} heads. Make dim a multiple of heads."
        )
    return dim // heads


def check_groups(owner: str, name: str, groups: int, heads: int) -> None:
    if heads % groups:
        divisors = (str(n) for n in range(1, heads + 1) if heads % n == 0)
        raise RegardError(
            f"{owner} cannot share {groups} KV heads evenly among {heads} heads. "
            f"Choose {name} from: {', '.join(divisors)}."
        )


def split_heads(x: Tensor, heads: int) -> Tensor:
    batch, time, dim = x.shape
    if time == 1:  # One operator less, in each step of decoding.
        return x.view(batch, heads, 1, dim // heads)
    return x.view(batch, time, heads, dim // heads).transpose(1, 2)


def merge_heads(x: Tensor) -> Tensor:
    batch, heads, time, dim = x.shape
    return (x if time == 1 else x.transpose(1, 2)).reshape(batch, time, heads * dim)


def spread(x: Tensor, heads: int) -> Tensor:
    """Each head of x, once for each head in its group."""
    if x.shape[1] == heads:
        return x
    return x[:, :, None].expand(-1, -1, heads // x.shape[1], *x.shape[2:]).flatten(1, 2)
