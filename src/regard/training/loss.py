"""Cross-entropy over a vocabulary, without the logits of a whole batch."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from regard.backends.product import product
from regard.backends.softmax_error import softmax_error
from regard.core.host import moved
from regard.core.precision import without_autocast

_CHUNK = 2**22  # Logits at a time: few enough to stay in a processor's last cache.
_ON_CUDA = 2**26  # Enough to keep a GPU busy.


@dataclass(frozen=True)
class Loss:
    """Sums over `count` targets, so that batches of any size add up."""

    objective: Tensor  # What is minimised.
    plain: Tensor  # Negative log-likelihood, in nats.
    count: int


def rows_of(counted: Tensor, device: torch.device) -> Tensor:
    """The places of True in a flattened mask. It is on the host: a GPU would stop to count them."""
    return moved(counted.flatten().nonzero().squeeze(1), device)


def vocabulary_loss(features: Tensor, table: Tensor, targets: Tensor, smoothing: float) -> Loss:
    """The loss of the logits `features @ table.T`, with Szegedy et al.'s (2016) label smoothing."""
    objective, plain = _Chunked.apply(features, table, targets, smoothing, torch.is_grad_enabled())
    return Loss(objective, plain, len(targets))


class _Chunked(torch.autograd.Function):
    """Takes each chunk's gradients while its logits are at hand, and so never stores them."""

    @staticmethod
    def forward(
        ctx: Any, features: Tensor, table: Tensor, targets: Tensor, smoothing: float, learn: bool
    ) -> tuple[Tensor, Tensor]:
        dtype, device = table.dtype, table.device.type
        narrows = torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)
        fast = torch.get_autocast_dtype(device) if narrows else dtype
        with without_autocast(table):
            wide, narrow, narrow_table = features.to(dtype), features.to(fast), table.to(fast)
            dfeatures, dtable = torch.empty_like(wide), torch.zeros_like(table)
            plain, normalisers = wide.new_zeros(()), wide.new_zeros(())
            rows = max((_ON_CUDA if table.is_cuda else _CHUNK) // len(table), 128)
            for first in range(0, len(targets), rows):
                x, y = narrow[first : first + rows], targets[first : first + rows]
                logits = product(x, narrow_table.T)
                error, normaliser, chosen = softmax_error(logits, y, 1 - smoothing)
                normalisers += normaliser.sum()
                plain += (normaliser - chosen).sum()
                if learn:
                    dfeatures[first : first + rows] = product(error, narrow_table)
                    if fast == dtype:
                        product(error.T, x, dtable, out=dtable)
                    else:
                        dtable += error.T @ x
            # Smoothing spreads its share evenly, so it needs only the mean row of the table.
            mean_row, summed = table.mean(0), wide.sum(0)
            objective = (1 - smoothing) * plain + smoothing * (normalisers - summed @ mean_row)
        dfeatures -= smoothing * mean_row
        dtable -= smoothing / len(table) * summed
        ctx.save_for_backward(dfeatures.to(features.dtype), dtable)
        ctx.mark_non_differentiable(plain)
        return objective, plain

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, dobjective: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        dfeatures, dtable = ctx.saved_tensors
        return dfeatures * dobjective, dtable * dobjective, None, None, None
