"""The kinds of part that tell a model where its tokens stand."""

from abc import ABC, abstractmethod
from typing import ClassVar

from torch import Tensor, nn

from regard.core.parts import Part, Uses
from regard.core.place import Place


class Position(Part):
    axis = "position"


class Transform(Position, ABC):
    """A position scheme that acts on queries and keys."""

    slot = "rotation"
    uses: ClassVar[Uses] = "self"

    @abstractmethod
    def __call__(self, x: Tensor, place: Place) -> Tensor:
        """`x` is [batch, head, time, dim]."""


class Embedded(Position, ABC):
    """A position scheme that a model adds to its embeddings."""

    slot = "position embedding"

    @property
    def limit(self) -> int | None:
        """The number of positions that the scheme has, if that is finite."""
        return None

    def longest(self) -> int | None:
        return self.limit

    @abstractmethod
    def build(self, dim: int) -> nn.Module:
        """A module from positions, [...], to vectors, [..., dim]."""
