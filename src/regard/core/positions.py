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

    @abstractmethod
    def build(self, dim: int) -> nn.Module:
        """A module from positions, [...], to vectors, [..., dim]."""
