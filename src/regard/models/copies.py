"""Copying words from the source: See, Liu and Manning (2017), section 2.2, arXiv:1704.04368."""

from dataclasses import dataclass

import torch
from torch import Tensor

from regard.core.precision import widened

_LEAST = 1e-30  # A probability whose log, and the log's gradient, are still finite.


@dataclass(frozen=True)
class Copies:
    """What `pointer` offers to each prediction. All three have the same leading axes."""

    words: Tensor  # [..., key]: the source's tokens.
    weights: Tensor  # [..., key]
    gate: Tensor  # [..., 1]: the logit of p, the chance of writing from the vocabulary.

    @staticmethod
    def of(source: Tensor, weights: Tensor, gate: Tensor) -> "Copies":
        """From the source, [batch, key], and the rest for each query, [batch, query, ...]."""
        return Copies(source[:, None].expand_as(weights), weights, gate)

    def at(self, rows: Tensor) -> "Copies":
        """Of some predictions, by their places in the flattened [batch, query]."""
        return Copies(*(x.flatten(0, 1)[rows] for x in (self.words, self.weights, self.gate)))

    def mixed_with(self, logits: Tensor) -> Tensor:
        """log(p softmax(logits) + (1 - p) * the weight on each word), [..., word].

        Not every mechanism's weights sum to 1. What they fall short by goes to the vocabulary, and
        a larger sum is scaled down, so the mixture always does.
        """
        dtype = widened(logits.dtype)
        gate, weights = self.gate.to(dtype), self.weights.to(dtype)
        total, copying = weights.sum(-1, keepdim=True), torch.sigmoid(-gate)
        most = total.clamp(min=1)
        writing = torch.sigmoid(gate) + copying * (most - total)
        written = writing * logits.softmax(-1, dtype=dtype)
        return written.scatter_add(-1, self.words, copying / most * weights).clamp(min=_LEAST).log()
