"""Finds the layers whose weights a page can work out from queries and keys, and so leave out."""

from dataclasses import dataclass

import torch
from torch import Tensor

from regard.heads.split import spread
from regard.report.inspect.findings import Map
from regard.report.inspect.viewer.blocks import in_16_bits

_WEIGHT_TOLERANCE, _SCORE_TOLERANCE = 1e-3, 2e-2


@dataclass(frozen=True)
class Recipe:
    """weights[i] = softmax over j of scale * q[i] . k[j] + bias[j - i + queries - 1].

    A bias by offset covers causal masks, windows, ALiBi and T5's buckets.
    """

    scale: float
    bias: Tensor  # [head, 1, offset], -inf where masked.
    error: float  # The furthest that a weight from 16-bit q and k lies from the model's.


def find_recipe(layer: Map) -> Recipe | None:
    """A recipe that has been checked against each of the layer's scores and weights."""
    q, k, scores, scale = layer.q, layer.k, layer.scores, layer.scale
    if q is None or k is None or scores is None or scale is None or not scores.numel():
        return None
    heads, queries, keys = scores.shape
    if q.shape[:2] != (heads, queries) or k.shape[1:] != (keys, q.shape[2]):
        return None
    k = spread(k[None], heads)[0]
    # The first column and the first row between them hold every offset.
    column = scores[:, 1:, :1] - scale * q[:, 1:] @ k[:, :1].mT
    row = scores[:, :1] - scale * q[:, :1] @ k.mT
    bias = torch.cat([column.flip(1).mT, row], dim=2)
    rebuilt = bias[:, 0].unfold(1, keys, 1).flip(1)
    rebuilt.baddbmm_(in_16_bits(q), in_16_bits(k).mT, alpha=scale)
    # Where both are masked, the difference is NaN.
    score_error = float((rebuilt - scores).nan_to_num_(nan=0).abs_().max())
    error = float(rebuilt.softmax(-1).sub_(layer.weights).abs_().max())
    close = error <= _WEIGHT_TOLERANCE and score_error <= _SCORE_TOLERANCE
    return Recipe(scale, bias, error) if close else None
