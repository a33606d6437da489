"""Which tensors a kernel may read by their address, and how its results lie in memory.

A step of decoding asks these questions many times, so each is one flat expression.
"""

import torch
from torch import Tensor
from torch.compiler import is_compiling

from regard.core.call import traced_by_functorch

ABSENT = (0,) * 4  # In a job, a tensor is an address and the strides of all axes but the last.
_PLAIN = (torch.nn.Parameter, Tensor)  # Unlike a subclass such as a sharded tensor.
count_modes, is_jit_tracing = torch._C._len_torch_dispatch_stack, torch._C._is_tracing


def is_traced(x: Tensor) -> bool:
    """Whether a compiler, a subclass or a mode must see each operator that is applied to x."""
    return is_compiling() or type(x) is not Tensor or count_modes() > 0 or is_jit_tracing()


def is_concrete(x: Tensor) -> bool:
    """Whether x has numbers that may be read, and the tensors made beside it may be kept."""
    return not (is_traced(x) or traced_by_functorch())


def _is_lazy(x: Tensor) -> bool:
    """Whether its memory does not hold its numbers: it stands for zeros, or for their negation."""
    return x._is_zerotensor() or x.is_neg()


def is_ordinary(x: Tensor) -> bool:
    """Whether x is float32 on the CPU, with its numbers where its strides say."""
    return (
        type(x) in _PLAIN
        and x.dtype is torch.float32
        and x.is_cpu
        and x.layout is torch.strided
        and not x.is_nested
        and torch._C._has_storage(x)  # A batch of gradients has none.
        and not _is_lazy(x)
    )


def is_dense(x: Tensor) -> bool:
    """Whether x is contiguous float32 on the CPU, as a weight is."""
    return (
        type(x) in _PLAIN
        and x.is_cpu
        and x.dtype is torch.float32
        and x.layout is torch.strided
        and x.is_contiguous()
    )


def is_plain_inference(x: Tensor) -> bool:
    """Whether x is float32 on the CPU, and nothing differentiates, traces or casts its use."""
    return (
        not (torch.is_grad_enabled() or is_traced(x))
        and x.is_cpu
        and x.dtype is torch.float32
        and not (torch.is_autocast_enabled("cpu") or traced_by_functorch() or _is_lazy(x))
    )


def new_by_token(like: Tensor, batch: int, heads: int, time: int, dim: int) -> Tensor:
    """[batch, head, time, dim], with a token's heads side by side so that merging them is free."""
    strides = time * heads * dim, dim, heads * dim, 1
    return like.new_empty_strided((batch, heads, time, dim), strides)
