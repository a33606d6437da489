"""Activation checkpointing: a block keeps only its input, and runs again in the backward pass.

Chen et al. (2016), "Training Deep Nets with Sublinear Memory Cost", arXiv:1604.06174.
"""

from collections.abc import Callable
from contextlib import nullcontext

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from regard.backends import dispatch
from regard.core.losses import as_now


class Repeated(nn.Module):
    """A block of which a model has many: the unit in which training recomputes and shards it."""

    _recomputes = False

    def _will_recompute(self) -> bool:
        return self._recomputes and torch.is_grad_enabled()


def recomputed(
    first: Callable[[Tensor], Tensor], again: Callable[[Tensor], Tensor], x: Tensor
) -> Tensor:
    """first(x). `again` must repeat its arithmetic, and change nothing outside itself.

    Whatever `first` hands out on the side, such as keys or a loss, keeps its gradient.
    """
    pending, backend, losses = [first], dispatch.forced(), as_now()

    def run(x: Tensor) -> Tensor:
        if pending:
            return pending.pop()(x)
        with losses(), dispatch.use_backend(backend) if backend else nullcontext():
            return again(x)

    return checkpoint(run, x, use_reentrant=False)
