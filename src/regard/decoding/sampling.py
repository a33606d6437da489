"""Choosing each next token: the likeliest, or a draw."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from regard.core.arguments import check_count, check_finite, check_fraction, check_positive
from regard.core.host import sent
from regard.errors import RegardError


@dataclass(frozen=True)
class Sampling:
    """Draws from softmax(logits / temperature), which at temperature 0 is the likeliest token.

    `top_k` keeps that many of the likeliest: Fan, Lewis and Dauphin (2018), arXiv:1805.04833. Of
    those, `top_p` keeps the fewest that hold that share: Holtzman et al. (2020), arXiv:1904.09751.
    """

    temperature: float = 1.0
    top_k: int | None = None
    top_p: float | None = None

    def __post_init__(self) -> None:
        check_finite("generate", temperature=self.temperature)
        if self.temperature is None or self.temperature < 0:
            raise RegardError(
                f"generate: temperature must be 0 or more, but is {self.temperature}. "
                "0 takes the likeliest token."
            )
        check_count("generate", top_k=self.top_k)
        check_positive("generate", top_p=self.top_p)
        check_fraction("generate", top_p=self.top_p)

    def choose(self, logits: Tensor, draws: Sequence[float]) -> Tensor:
        """A token for each row of [row, token], at that row's quantile, from 0 up to 1."""
        if self.temperature == 0:
            return logits.argmax(1)
        logits = logits.double()
        p = ((logits - logits.amax(1, keepdim=True)) / self.temperature).softmax(1)
        if self.top_k is not None or self.top_p is not None:
            order = logits.argsort(dim=1, descending=True, stable=True)
            ranked = p.gather(1, order)
            if self.top_k is not None:
                ranked[:, min(self.top_k, p.shape[1]) :] = 0
            if self.top_p is not None:
                sums = ranked.cumsum(1)
                ranked[sums - ranked >= self.top_p * sums[:, -1:]] = 0
            p = p.scatter(1, order, ranked)
        sums = p.cumsum(1)
        quantiles = 1 - sent(draws, sums.dtype, sums.device)[:, None]
        return torch.searchsorted(sums, quantiles * sums[:, -1:])[:, 0]
