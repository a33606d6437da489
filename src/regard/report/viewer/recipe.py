"""Finds the layers whose weights a page can work out from queries and keys, and so leave out."""

from dataclasses import dataclass

import torch
from torch import Tensor

from regard.report.inspection import Map
from regard.report.viewer.blocks import in_16_bits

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
    q, k, scores = layer.q, layer.k, layer.scores
    if q is None or k is None or scores is None or layer.implied or not scores.numel():
        return None
    heads, queries, keys = scores.shape
    if q.shape[:2] != (heads, queries) or k.shape[1:] != (keys, q.shape[2]):
        return None
    k = k.repeat_interleave(heads // len(k), dim=0)
    products = in_16_bits(q) @ in_16_bits(k).mT
    # The first column and the first row between them hold every offset.
    edge_products, edge_scores = _edge(q @ k[:, :1].mT, q[:, :1] @ k.mT), _edge(scores, scores)
    for scale in (q.shape[2] ** -0.5, 1.0):
        bias = edge_scores - scale * edge_products
        rebuilt = bias.unfold(1, keys, 1).flip(1).add_(products, alpha=scale)
        if not (rebuilt - scores).nan_to_num_(nan=0).abs_().max() <= _SCORE_TOLERANCE:
            continue
        error = float(rebuilt.softmax(-1).sub_(layer.weights).abs_().max())
        if error <= _WEIGHT_TOLERANCE:
            return Recipe(scale, bias[:, None], error)
    return None


def _edge(for_column: Tensor, for_row: Tensor) -> Tensor:
    return torch.cat([for_column[:, 1:, 0].flip(1), for_row[:, 0]], dim=1)
