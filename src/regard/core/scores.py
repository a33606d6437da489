"""The kinds of part that decide how well a key answers a query."""

from abc import ABC, abstractmethod
from typing import ClassVar, Self

from torch import Tensor, nn

from regard.core.forms import Form, Pairs
from regard.core.parts import Part
from regard.core.place import Place


class Scorer(ABC):
    """A score, as maps of single queries and keys and a form that joins the two.

    Keys are mapped before they are cached, so a decoder maps each source state once.
    """

    def query(self, q: Tensor) -> Tensor:
        return q

    def key(self, k: Tensor) -> Tensor:
        return k

    def key_at(self, k: Tensor, place: Place) -> Tensor:
        """What a layer calls, so that a score may also read where its keys stand."""
        return self.key(k)

    @abstractmethod
    def form(self, dim: int) -> Form:
        """The form for heads whose queries were this wide before they were mapped."""


class Scoring(Part, ABC):
    axis = "scoring"
    slot = "score"
    # Whether a recurrent decoder asks with its state before the step, rather than after it.
    asks_before_step: ClassVar[bool] = False

    @abstractmethod
    def build(self, heads: int, kv_heads: int, query_dim: int, key_dim: int) -> Scorer:
        """A scorer for heads of these widths: a module, if the score has weights."""

    def mapped_width(self, query_dim: int) -> int:
        """How wide queries and keys are once the scorer has mapped them."""
        return query_dim


class Weightless(Scoring, Scorer, ABC):
    """A score with nothing to learn is its own scorer."""

    def build(self, heads: int, kv_heads: int, query_dim: int, key_dim: int) -> Self:
        return self


class Score(Weightless, ABC):
    """A score of your own: any function of a query and a key.

    Define `__call__`, and name the class with `regard.register`. It is given some of the queries
    and keys at a time, padding included, so it must treat each pair by itself.
    """

    own_channels = "it may be any function of them"

    @abstractmethod
    def __call__(self, q: Tensor, k: Tensor) -> Tensor:
        """From [batch, head, query, dim] and [batch, head, key, dim] to each pair's score."""

    def form(self, dim: int) -> Form:
        return Pairs(self)


class Conditioning(Part, ABC):
    """Maps queries and keys before the score's own maps, and before any rotation."""

    axis = "scoring"

    def needs_layer(self) -> str | None:
        return "has weights"

    @abstractmethod
    def build(self, query_dim: int, key_dim: int) -> tuple[nn.Module, nn.Module]:
        """The maps of the queries and of the keys."""
