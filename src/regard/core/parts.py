"""What a part is, how parts join into a spec, and the kinds that say who may see whom.

A part is a frozen value. One that has weights builds a module, which the layer owns.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from typing import ClassVar, Literal, Self, TypeVar, cast

from torch import Tensor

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
P = TypeVar("P")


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


class Pattern(Part, ABC):
    """A pattern of your own: which keys a query may see, by their positions in one sequence.

    Define `allows`, and name the class with `regard.register`. With `reach` it also runs on the
    kernels, and with `horizon` its cache stops growing.
    """

    axis = "connectivity"
    uses: ClassVar[Uses] = "self"

    @abstractmethod
    def allows(self, query: Tensor, key: Tensor) -> Tensor:
        """True where the query's position may attend to the key's.

        The positions are [batch or 1, 1, query, 1] and [batch or 1, 1, 1, key].
        """

    def reach(self, query: Tensor) -> Sequence[tuple[Tensor, Tensor]] | None:
        """The same for kernels: each query's key positions, as a union of [first, last).

        `query` is [batch or 1, query], and so is each bound, as in `[(query - 7, query + 1)]`.
        """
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


def of_kind(parts: Sequence[Part], kind: Callable[..., P]) -> tuple[P, ...]:
    """`kind` is a class. Type checkers take no abstract class for a `type[P]`."""
    return tuple(cast(P, part) for part in parts if isinstance(part, cast(type, kind)))
