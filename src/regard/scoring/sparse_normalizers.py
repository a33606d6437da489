"""Normalisers that give most keys a weight of exactly 0.

Each finds the row's threshold without a gradient, and then writes it again as a function of the
scores that passed, so autograd never sees the sort.
"""

from dataclasses import dataclass
from typing import final

import torch
from torch import Tensor

from regard.core.stages import Normalizer


@final
@dataclass(frozen=True)
class Sparsemax(Normalizer):
    """a = max(s - tau, 0), with the tau for which the row sums to 1.

    Martins and Astudillo (2016), "From Softmax to Sparsemax", algorithm 1, arXiv:1602.02068.
    """

    name = "sparsemax"
    paper = "Martins and Astudillo 2016"

    def __call__(self, scores: Tensor) -> Tensor:
        s = _within_one_of_the_top(scores)
        z, n = _descending(s)
        passed = _largest(s, z, (1 + n * z > z.cumsum(-1)).sum(-1, keepdim=True))
        tau = (_sum(s, passed) - 1) / passed.sum(-1, keepdim=True)
        return (s - tau).clamp(min=0) * passed


@final
@dataclass(frozen=True)
class Entmax(Normalizer):
    """a = max(s / 2 - tau, 0) ** 2, with the tau for which the row sums to 1: alpha is 1.5.

    Peters, Niculae and Martins (2019), "Sparse Sequence-to-Sequence Models", algorithm 2,
    arXiv:1905.05702.
    """

    name = "entmax"
    paper = "Peters et al. 2019"

    def __call__(self, scores: Tensor) -> Tensor:
        s = _within_one_of_the_top(scores / 2)
        z, n = _descending(s)
        taus = _threshold(z.cumsum(-1), z.square().cumsum(-1), n)
        passed = _largest(s, z, (taus <= z).sum(-1, keepdim=True))
        tau = _threshold(_sum(s, passed), _sum(s.square(), passed), passed.sum(-1, True).to(s))
        return (s - tau).clamp(min=0).square() * passed


def _threshold(total: Tensor, of_squares: Tensor, n: Tensor) -> Tensor:
    mean = total / n
    return mean - (1 / n - of_squares / n + mean.square()).clamp(min=0).sqrt()


def _within_one_of_the_top(s: Tensor) -> Tensor:
    """No weight is above 1, so a score further below the largest gets none, whatever it is."""
    return (s - s.detach().amax(-1, keepdim=True)).clamp(min=-2)


def _descending(s: Tensor) -> tuple[Tensor, Tensor]:
    z = s.detach().sort(-1, descending=True).values
    return z, torch.arange(1, s.shape[-1] + 1, dtype=s.dtype, device=s.device)


def _largest(s: Tensor, z: Tensor, count: Tensor) -> Tensor:
    return s >= z.gather(-1, (count - 1).clamp(min=0))


def _sum(s: Tensor, passed: Tensor) -> Tensor:
    return (s * passed).sum(-1, keepdim=True)
