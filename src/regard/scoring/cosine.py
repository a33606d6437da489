"""Scoring by direction alone."""

import math
from dataclasses import dataclass
from typing import final

import torch
from torch import Tensor, nn

from regard.core.arguments import check_choice, check_positive
from regard.core.forms import Dot
from regard.core.precision import widened
from regard.core.scores import Scorer, Scoring
from regard.core.weights import empty_weights


@final
@dataclass(frozen=True)
class Cosine(Scoring):
    """s_ij = scale * (q_i / |q_i|) . (k_j / |k_j|). With `learned`, each head learns its scale.

    Graves, Wayne and Danihelka (2014), "Neural Turing Machines", equations 5 and 6,
    arXiv:1410.5401; Henry et al. (2020), "Query-Key Normalization", arXiv:2010.04245.
    """

    name = "cosine"
    paper = "Graves et al. 2014; Henry et al. 2020"
    own_channels = "it divides by their lengths"
    scale: float = 10.0
    learned: bool = False

    def __post_init__(self) -> None:
        check_positive(self.name, scale=self.scale)
        check_choice(self.name, (True, False), learned=self.learned)

    def needs_layer(self) -> str | None:
        return "has weights" if self.learned else None

    def build(self, heads: int, kv_heads: int, query_dim: int, key_dim: int) -> Scorer:
        return _Learned(heads, self.scale) if self.learned else _Fixed(float(self.scale))


class _Fixed(Scorer):
    def __init__(self, scale: float) -> None:
        self.scale = scale

    def query(self, q: Tensor) -> Tensor:
        return _unit(q)

    def key(self, k: Tensor) -> Tensor:
        return _unit(k)

    def form(self, dim: int) -> Dot:
        return Dot(self.scale)


class _Learned(nn.Module, Scorer):
    def __init__(self, heads: int, scale: float) -> None:
        super().__init__()
        self.log_scale, self.first_scale = empty_weights(heads), scale
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.constant_(self.log_scale, math.log(self.first_scale))

    def query(self, q: Tensor) -> Tensor:
        return _unit(q) * self.log_scale.exp().to(q.dtype)[:, None, None]

    def key(self, k: Tensor) -> Tensor:
        return _unit(k)

    def form(self, dim: int) -> Dot:
        return Dot(1.0)


def _unit(x: Tensor) -> Tensor:
    """x / |x|. A zero vector stays zero, and NaN in padding stays out of the gradients."""
    wide = x.to(widened(x.dtype))
    usable = wide.detach().square().sum(-1, keepdim=True).nan_to_num(0.0, 0.0) > 0
    direction = torch.where(usable, wide, 1)
    unit = torch.where(usable, direction / direction.norm(dim=-1, keepdim=True), wide.detach() * 0)
    return unit.to(x.dtype)
