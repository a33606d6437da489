"""A causal mask with a prefix that is read in both directions."""

from dataclasses import dataclass
from typing import final

import torch
from torch import Tensor

from regard.core.arguments import check_count
from regard.core.parts import Part, Pattern, Role
from regard.core.sight import POSITIONS


@final
@dataclass(frozen=True)
class PrefixLM(Pattern):
    """Query i sees the keys with j <= i or j < `length`.

    The prefix must reach a cache in one call. Raffel et al. (2020), "Exploring the Limits of
    Transfer Learning", section 3.2.1, arXiv:1910.10683.
    """

    name = "prefix-lm"
    paper = "Raffel et al. 2020"
    uses = "decoder"
    slot = "prefix"
    length: int = 16

    def __post_init__(self) -> None:
        check_count(self.name, least=0, length=self.length)

    def conflict(self, other: Part) -> str | None:
        if other.uses == "decoder" and not isinstance(other, Role):
            return f"{other.name} only looks back, and the prefix looks ahead"
        return None

    def allows(self, query: Tensor, key: Tensor) -> Tensor:
        return (key <= query) | (key < self.prefix())

    def reach(self, query: Tensor) -> list[tuple[Tensor, Tensor]]:
        return [(torch.zeros_like(query), (query + 1).clamp(min=self.prefix()))]

    def prefix(self) -> int:
        return min(self.length, POSITIONS)
