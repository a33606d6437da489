"""Queries and keys as features, and the division that makes a query's weights sum to 1."""

from typing import NamedTuple

from torch import Tensor

_EPS = 1e-6


class Featured(NamedTuple):
    """Each is [batch, head, time, feature]. Without a rotation, they are one tensor."""

    plain: Tensor  # For the sum of a query's weights.
    turned: Tensor  # For the weights themselves.
    logarithmic: bool  # They are the features' logarithms.


def without_padding(x: Tensor, real: Tensor | None, fill: float = 0.0) -> Tensor:
    """`x` is [batch, head, time, any]."""
    return x if real is None else x.where(real[:, None, :, None], fill)


def divisor(total: Tensor, logarithmic: bool) -> Tensor:
    """Features from logarithms have no scale against which a constant would be small."""
    return total.where(total > 0, 1) if logarithmic else total + _EPS


def queries_under(log_q: Tensor, peak: Tensor) -> Tensor:
    """The queries that go with keys of exp(log_k - peak), where `peak` is each feature's largest.

    Each query is scaled so that its largest term is 1. Nothing then overflows, and its total is at
    least 1. The division cancels the scale, so that needs no gradient.
    """
    log_q = log_q + peak
    return (log_q - log_q.detach().amax(-1, keepdim=True)).exp()
