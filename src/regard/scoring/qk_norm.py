"""Normalised queries and keys."""

from dataclasses import dataclass
from typing import final

from torch import nn

from regard.core.arguments import check_positive
from regard.core.parts import Part
from regard.core.scores import Conditioning
from regard.scoring.cosine import Cosine
from regard.scoring.rms import RMSNorm


@final
@dataclass(frozen=True)
class QKNorm(Conditioning):
    """q = rms(q) and k = rms(k), each with one gain vector for all heads, before any rotation.

    Dehghani et al. (2023), "Scaling Vision Transformers to 22 Billion Parameters", section 2,
    arXiv:2302.05442.
    """

    name = "qk-norm"
    paper = "Dehghani et al. 2023"
    own_channels = "it divides by their lengths"
    eps: float = 1e-6

    def __post_init__(self) -> None:
        check_positive(self.name, eps=self.eps)

    def conflict(self, other: Part) -> str | None:
        return "both normalise the same vectors" if isinstance(other, Cosine) else None

    def build(self, query_dim: int, key_dim: int) -> tuple[nn.Module, nn.Module]:
        return RMSNorm(query_dim, self.eps), RMSNorm(key_dim, self.eps)
