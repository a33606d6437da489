"""Layers that share one set of keys and values."""

from dataclasses import dataclass
from typing import final

from regard.core.arguments import MOST_REPEATS, check_count
from regard.core.heads import Lending
from regard.core.parts import Part


@final
@dataclass(frozen=True)
class CrossLayer(Lending):
    """Of every `layers` layers, the first computes k and v; the others project only q.

    The cache shrinks by that factor. Brandon et al. (2024), "Reducing Transformer Key-Value Cache
    Size with Cross-Layer Attention", section 2.2, arXiv:2405.12981.
    """

    name = "cross-layer"
    axis = "heads"
    paper = "Brandon et al. 2024"
    layers: int = 2

    def __post_init__(self) -> None:
        check_count(self.name, layers=self.layers, most=MOST_REPEATS)

    def needs_layer(self) -> str:
        return "joins the layers of a stack"

    def conflict(self, other: Part) -> str | None:
        if isinstance(other, Lending):
            return f"{other.name} makes each layer's keys from its own queries"
        if other.own_memory:
            return f"a layer that borrows its keys would lack {other.own_memory}"
        return None

    def borrows(self, depth: int) -> bool:
        return depth % self.layers > 0
