"""What a part is, and what each kind of part must provide.

A part is a frozen value. One that has weights builds a module, which the layer owns.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import ClassVar, Literal, Self

from torch import Tensor, nn

from regard.core.forms import Form, Pairs
from regard.core.memory import SelfCache
from regard.core.place import Place

# all: self- or cross-attention.  self: within one sequence, causal or not.
# decoder: causal only.  encoder: in both directions only.  cross: between two sequences only.
# noncausal: in both directions, or between two sequences.
Uses = Literal["all", "self", "decoder", "encoder", "cross", "noncausal"]
ROLES: dict[Uses, set[str]] = {
    "all": {"causal", "full", "cross"},
    "self": {"causal", "full"},
    "decoder": {"causal"},
    "encoder": {"full"},
    "cross": {"cross"},
    "noncausal": {"full", "cross"},
}


@dataclass(frozen=True)
class Widths:
    """The sizes of a layer: its input, the sequence that its keys come from, and its heads."""

    dim: int
    context_dim: int
    heads: int
    bias: bool = True
    projects_keys: bool = True  # False if the keys come from the queries or from another layer.
    projects_values: bool = True


@dataclass(frozen=True)
class Part:
    name: ClassVar[str]
    axis: ClassVar[str]
    paper: ClassVar[str] = ""
    uses: ClassVar[Uses] = "all"
    # A mechanism holds at most one part for each slot. None lets parts of a kind accumulate.
    slot: ClassVar[str | None] = None
    # What the rules of combination ask about.
    in_pieces: ClassVar[bool] = False  # It attends to a row's keys in pieces, and merges them.
    whole_rows: ClassVar[str | None] = None  # Why a row's keys cannot be attended in pieces.
    whole_sequence: ClassVar[str | None] = None  # Why one process must hold all the tokens.
    own_channels: ClassVar[str | None] = None  # Why it needs each head's own queries and keys.
    drops_keys: ClassVar[bool] = False  # Its cache forgets tokens by a rule of its own.
    own_memory: ClassVar[str | None] = None  # What it keeps in the cache for its own layer.
    knows_order: ClassVar[bool] = False  # So a model gives it no position scheme by default.

    def implies(self) -> tuple["Part", ...]:
        """Parts that come with this one, unless they cannot combine with the spec's others."""
        return ()

    def conflict(self, other: "Part") -> str | None:
        """Why the part cannot combine with another, if so. One of the two need say it."""
        return None

    def needs_layer(self) -> str | None:
        """Why the part cannot act on tensors that are already projected, if so."""
        return None

    def covers(self) -> int | None:
        """For a part that prunes keys: the longest sequence in which it still prunes none."""
        return None

    def longest(self) -> int | None:
        """For a part with weights for each position: the longest sequence that it takes."""
        return None

    def period(self) -> int:
        """For a part whose pattern changes with depth: after how many layers it repeats."""
        return 1

    def sized(self, widths: Widths) -> Self:
        """The part with the arguments that follow from a layer's sizes written out."""
        return self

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

    def sized(self, widths: Widths) -> "Spec":
        return Spec(tuple(part.sized(widths) for part in self.parts))

    def __str__(self) -> str:
        return " + ".join(map(str, self.parts))


def common_uses(parts: Iterable[Part]) -> Uses | None:
    """The roles in which all the parts can serve. None if there is none."""
    common = ROLES["all"].intersection(*(ROLES[part.uses] for part in parts))
    return next((uses for uses, roles in ROLES.items() if roles == common), None)


def spell(name: str, arguments: dict[str, object]) -> str:
    """`name(key=value, ...)` as the parser reads it. Arguments that are None are left out."""
    words = [f"{key}={word(value)}" for key, value in arguments.items() if value is not None]
    return f"{name}({', '.join(words)})" if words else name


def word(value: object) -> str:
    """An argument as the parser reads it."""
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(word, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value)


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
    """A score of your own: any function of a query and a key."""

    own_channels = "it may be any function of them"

    @abstractmethod
    def __call__(self, q: Tensor, k: Tensor) -> Tensor:
        """From [batch, head, query, dim] and [batch, head, key, dim] to each pair's score."""

    def form(self, dim: int) -> Form:
        return Pairs(self)


class Pattern(Part, ABC):
    """Which keys a query may see, by their positions in one sequence.

    `allows` is enough. The other methods lower it to the kernels and bound its cache.
    """

    axis = "connectivity"
    uses: ClassVar[Uses] = "self"

    @abstractmethod
    def allows(self, query: Tensor, key: Tensor) -> Tensor:
        """The definition: True where the query's position may attend to the key's."""

    def reach(self, query: Tensor) -> Sequence[tuple[Tensor, Tensor]] | None:
        """The same for kernels: each query's key positions, as a union of [first, last)."""
        return None

    def stride(self) -> int:
        """Within `reach`, only keys at a multiple of this distance are allowed."""
        return 1

    def horizon(self) -> int | None:
        """How many of the latest keys a causal query can need, or None if there is no bound."""
        return None

    def pinned(self) -> int:
        """How many of the first keys it can need besides."""
        return 0

    def prefix(self) -> int:
        """How many first tokens see each other in a causal layer, whose mask it then replaces."""
        return 0


class Role(Part):
    """Asserts how the layer is used."""

    axis = "connectivity"
    slot = "role"


class Projections(nn.Module, ABC):
    """From [batch, time, dim] to [batch, head, time, head_dim], and back."""

    heads: int
    kv_heads: int
    query_dim: int
    key_dim: int
    value_dim: int
    output_dim: int

    @abstractmethod
    def queries(self, x: Tensor, place: Place) -> Tensor: ...

    @abstractmethod
    def keys_and_values(self, x: Tensor, place: Place) -> tuple[Tensor, Tensor]:
        """Values that are the keys, or a view of their first channels, are cached once."""

    @abstractmethod
    def merge(self, mixed: Tensor) -> Tensor: ...


class Heads(Part, ABC):
    axis = "heads"
    slot: ClassVar[str | None] = "head layout"
    needs_positions: ClassVar[bool] = False

    def named_kv_heads(self) -> int | None:
        """How many KV heads the part asks for, if it says."""
        return None

    def named_head_dim(self) -> int | None:
        """How wide a head is to be, if the part says."""
        return None

    @abstractmethod
    def build(self, widths: Widths) -> Projections: ...


class Lending(Part, ABC):
    """Takes keys or values from elsewhere than the layer's own projections."""

    def keys_are_queries(self) -> bool:
        return False

    def borrows(self, depth: int) -> bool | None:
        """Whether this layer of a stack reads an earlier one's keys and values; None if none do."""
        return None


class Storage(Part, ABC):
    """How a cache keeps its keys and values."""

    axis = "heads"
    slot: ClassVar[str | None] = "cache"

    def needs_layer(self) -> str | None:
        return "describes a layer's cache"

    @abstractmethod
    def new_cache(self, horizon: int | None, pinned: int) -> SelfCache:
        """No query needs more than the `horizon` latest keys and the `pinned` first."""

    def exact_for(self) -> int | None:
        """If the cache is lossy: the most tokens for which cached steps still equal one pass."""
        return None

    def tolerance(self) -> float:
        """If the cache rounds: its step, for numbers from -1 to 1. By default, that of two bits."""
        return 2 / 3


class Arrangement(Part):
    """What a model builds around its layers: how its units are cut, gated or pooled."""

    axis = "domain"
    uses: ClassVar[Uses] = "encoder"
    does: ClassVar[str]  # What it does, to follow its name in a sentence.
    model: ClassVar[str]  # An architecture that has a place for it.
    module: ClassVar[str]  # Its class in `regard.nn`.

    @property
    def example(self) -> str:
        """The name of a model that has it."""
        return self.name if self.model == self.name else f"{self.model}:{self.name}"


class Position(Part):
    axis = "position"


class Transform(Position, ABC):
    """A position scheme that acts on queries and keys."""

    slot = "rotation"
    uses: ClassVar[Uses] = "self"

    @abstractmethod
    def __call__(self, x: Tensor, place: Place) -> Tensor:
        """`x` is [batch, head, time, dim]."""


class Conditioning(Part, ABC):
    """Maps queries and keys before the score's own maps, and before any rotation."""

    axis = "scoring"

    def needs_layer(self) -> str | None:
        return "has weights"

    @abstractmethod
    def build(self, query_dim: int, key_dim: int) -> tuple[nn.Module, nn.Module]:
        """The maps of the queries and of the keys."""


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
