"""The forms of what is added to scores. None of them holds a number for each pair.

Each gives its values on a tile, in a shape that broadcasts to [batch, head, query, key].
i and j are the positions of the query and the key.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor

from regard.core.tile import Tile


@dataclass(frozen=True)
class Slopes:
    """-slopes[head] * |i - j|. The slopes get no gradient."""

    slopes: Tensor  # [head]

    def __call__(self, tile: Tile) -> Tensor:
        return -self.slopes[:, None, None] * (tile.query - tile.key).abs()


@dataclass(frozen=True)
class ByOffset:
    """table[batch, head, token, clip(j - i, -R, R) + R], for a last axis of 2R + 1.

    The token is the query, or with `per_key` the key. The first three axes may broadcast.
    """

    table: Tensor
    per_key: bool = False

    def __call__(self, tile: Tile) -> Tensor:
        radius = self.table.shape[3] // 2
        index = (tile.key - tile.query).clamp(-radius, radius) + radius
        if not self.per_key:
            return _look_up(tile.rows_of(self.table), index)
        return _look_up(self.table[:, :, tile.keys], index.mT).mT


@dataclass(frozen=True)
class Difference:
    """of_query[batch, head, query] - of_key[batch, head, key]

    Both are float64, because they may be large where their difference is small.
    """

    of_query: Tensor
    of_key: Tensor

    def __call__(self, tile: Tile) -> Tensor:
        return self.of_query[:, :, tile.queries, None] - self.of_key[:, :, None, tile.keys]


@dataclass(frozen=True)
class Product:
    """of_query[batch, head, query] . of_key[batch or 1, 1, key]: more channels of a dot product."""

    of_query: Tensor
    of_key: Tensor

    def __call__(self, tile: Tile) -> Tensor:
        return self.of_query[:, :, tile.queries] @ self.of_key[:, :, tile.keys].mT


# Any other function of a tile is a term too, which no kernel takes.
Term = Callable[[Tile], Tensor]


def formless(terms: Sequence[Term]) -> str | None:
    """Why no kernel takes these terms, if so."""
    for term in terms:
        if not isinstance(term, Slopes | ByOffset | Difference | Product):
            return f"{getattr(term, 'name', 'a bias')} may be any function of the two positions"
    return None


def _look_up(table: Tensor, index: Tensor) -> Tensor:
    # torch.broadcast_shapes would take longer than the rest of a decoding step's look-up.
    shape = [m if n == 1 else n for n, m in zip(table.shape[:3], index.shape[:3], strict=True)]
    return table.expand(*shape, -1).gather(3, index.expand(*shape, -1))
