"""What a part is, and what each kind of part must provide.

A part is a frozen value. One that has weights builds a module, which the layer owns.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import ClassVar, Self

from torch import Tensor, nn

from regard.core.forms import Form


@dataclass(frozen=True)
class Widths:
    """The sizes of a layer: its input, the sequence that its keys come from, and its heads."""

    dim: int
    context_dim: int
    heads: int
    bias: bool = True


@dataclass(frozen=True)
class Part:
    name: ClassVar[str]
    axis: ClassVar[str]
    # A mechanism holds at most one part for each slot. None lets parts of a kind accumulate.
    slot: ClassVar[str | None] = None

    def implies(self) -> tuple["Part", ...]:
        """Parts that come with this one, unless the spec names others for their slots."""
        return ()

    def needs_layer(self) -> str | None:
        """Why the part cannot act on tensors that are already projected, if so."""
        return None

    def __add__(self, other: "Part | Spec") -> "Spec":
        return Spec((self,)) + other

    def __str__(self) -> str:
        given = [(field.name, getattr(self, field.name)) for field in fields(self)]
        return spell(self.name, dict(given))


@dataclass(frozen=True)
class Spec:
    """Parts joined by `+`. Its `str` is the text that names it, with every argument."""

    parts: tuple[Part, ...] = ()

    def __add__(self, other: "Part | Spec") -> "Spec":
        if not isinstance(other, Part | Spec):
            return NotImplemented
        return Spec(self.parts + (other.parts if isinstance(other, Spec) else (other,)))

    def __str__(self) -> str:
        return " + ".join(map(str, self.parts))


def spell(name: str, arguments: dict[str, object]) -> str:
    """`name(key=value, ...)` as the parser reads it. Arguments that are None are left out."""
    words = [
        f"{key}={str(value).lower() if isinstance(value, bool) else value}"
        for key, value in arguments.items()
        if value is not None
    ]
    return f"{name}({', '.join(words)})" if words else name


class Scorer(ABC):
    """A score, as maps of single queries and keys and a form that joins the two.

    Keys are mapped before they are cached, so a decoder maps each source state once.
    """

    def query(self, q: Tensor) -> Tensor:
        return q

    def key(self, k: Tensor) -> Tensor:
        return k

    @abstractmethod
    def form(self, dim: int) -> Form:
        """The form for mapped queries and keys of this width."""


class Score(Part, ABC):
    axis = "scoring"
    slot = "score"
    # Whether a recurrent decoder asks with its state before the step, rather than after it.
    asks_before_step: ClassVar[bool] = False

    @abstractmethod
    def build(self, heads: int, query_dim: int, key_dim: int) -> Scorer:
        """A scorer for heads of these widths: a module, if the score has weights."""


class Pattern(Part, ABC):
    """Which keys a query may see, by their positions in one sequence."""

    axis = "connectivity"

    @abstractmethod
    def allows(self, query: Tensor, key: Tensor) -> Tensor:
        """The definition: True where the query's position may attend to the key's."""

    @abstractmethod
    def reach(self, query: Tensor) -> tuple[Tensor, Tensor]:
        """The same for kernels: each query's key positions, as [first, last)."""

    def horizon(self) -> int | None:
        """How many earlier keys a causal query can need, or None if there is no bound."""
        return None


class Role(Part):
    """Asserts how the layer is used."""

    axis = "connectivity"
    slot = "role"


class Projections(nn.Module, ABC):
    """From [batch, time, dim] to [batch, head, time, head_dim], and back."""

    heads: int
    query_dim: int
    key_dim: int
    output_dim: int

    @abstractmethod
    def queries(self, x: Tensor) -> Tensor: ...

    @abstractmethod
    def keys_and_values(self, x: Tensor) -> tuple[Tensor, Tensor]: ...

    @abstractmethod
    def merge(self, mixed: Tensor) -> Tensor: ...


class Heads(Part, ABC):
    axis = "heads"
    slot = "heads"

    @abstractmethod
    def build(self, widths: Widths) -> Projections: ...


class Position(Part):
    axis = "position"


class Transform(Position, ABC):
    """A position scheme that acts on queries and keys."""

    slot = "rotation"

    @abstractmethod
    def __call__(self, x: Tensor, positions: Tensor) -> Tensor:
        """`x` is [batch, head, time, dim]; `positions` is [batch or 1, time]."""


class Embedded(Position, ABC):
    """A position scheme that a model adds to its embeddings."""

    slot = "position embedding"

    @property
    def limit(self) -> int | None:
        """The number of positions that the scheme has, if that is finite."""
        return None

    @abstractmethod
    def build(self, dim: int) -> nn.Module:
        """A module from positions, [...], to vectors, [..., dim]."""


class Weightless(Score, Scorer, ABC):
    """A score with nothing to learn is its own scorer."""

    def build(self, heads: int, query_dim: int, key_dim: int) -> Self:
        return self
