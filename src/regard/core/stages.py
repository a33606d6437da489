"""Stages: the parts that stand between a layer and the backends.

A stage receives a call and the rest of the chain. Most change the call and pass it on: they add a
bias, choose keys or set the normaliser. Some make several calls and join the results.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum, auto
from typing import ClassVar

from torch import Tensor, nn

from regard.core.call import Call
from regard.core.circle import Circle
from regard.core.edges import EdgeWeights
from regard.core.heads import Heads, Projections
from regard.core.memory import Cache, Memory
from regard.core.parts import Part, Uses, Widths
from regard.core.place import Place
from regard.core.positions import Position
from regard.core.scores import Scoring
from regard.core.tile import Tile


@dataclass(frozen=True)
class Site:
    """What a stage with weights is built for. Widths are those of one head."""

    widths: Widths
    heads: int
    kv_heads: int
    head_dim: int  # Of queries and keys, as the score reads them.
    value_dim: int
    depth: int = 0  # The layer's index in its stack.


@dataclass(frozen=True)
class Scene:
    """What a stage may read besides the call."""

    x: Tensor | None  # The layer's input, [batch, time, dim]. `attend` has none.
    place: Place  # Of the queries.
    memory: Memory
    cache: Cache | None = None
    training: bool = False
    # The call's queries as they would be at another place. None if they are the same everywhere.
    queries_at: Callable[[Place], Tensor] | None = None
    observed: bool = False  # `record` will ask for the weights.

    @property
    def kept(self) -> dict[str, Tensor]:
        """What stages carry from call to call. Without a cache, whatever is put here is lost."""
        return {} if self.cache is None else self.cache.state


@dataclass(frozen=True)
class Mixed:
    """A result, and on demand the weights behind it."""

    out: Tensor  # [batch, head, query, value_dim]
    weights: Callable[[], Tensor]  # [batch, head, query, key]
    # For the conformance suite: `out` as it follows from given weights.
    explain: Callable[[Tensor], Tensor]
    lse: Tensor | None = None
    # The same weights, if they can be found from the edges alone.
    on_edges: Callable[[], EdgeWeights] | None = None

    def then(self, function: Callable[[Tensor], Tensor]) -> "Mixed":
        """The same weights, with the output passed through a function."""
        return replace(self, out=function(self.out), explain=lambda w: function(self.explain(w)))


Attend = Callable[[Call], Mixed]


class Stage(ABC):
    @abstractmethod
    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed: ...

    def read(self, x: Tensor, place: Place) -> Tensor:
        """The input of self-attention, as the projections are to see it."""
        return x

    def remember(self, x: Tensor, place: Place) -> dict[str, Tensor]:
        """What to keep beside these tokens' keys. It comes back in `scene.memory.extras`."""
        return {}


class Order(IntEnum):
    """Earlier stages wrap later ones, so each sees the call as those before it left it."""

    OUTPUT = auto()  # Acts on the finished result.
    SCALE = auto()
    BIAS = auto()
    NORMALIZE = auto()
    MAPS = auto()  # Combines the heads' results.
    SELECT = auto()  # Chooses keys.
    STEPS = auto()  # Attends one query after another.
    BRANCHES = auto()  # Makes several calls over different keys.
    PIECES = auto()  # Changes only the cost.
    RANKS = auto()  # Meets the keys of other processes, and asks the backends itself.


class Staged(Part, ABC):
    """A part that acts through a stage. One with nothing to learn may be its own."""

    order: ClassVar[Order]
    # Whether it reads keys that the patterns hide from a query, so that a cache must keep them.
    reads_every_key: ClassVar[bool] = False

    def build(self, site: Site) -> Stage:
        """A module, if the stage has weights."""
        assert isinstance(self, Stage)
        return self


class Weighted(Staged, ABC):
    """A part whose stage has weights."""

    def needs_layer(self) -> str | None:
        return "has weights"

    @abstractmethod
    def build(self, site: Site) -> Stage: ...


class Spreading(Staged, ABC):
    """A part under which each process is given only its share of a sequence."""

    @abstractmethod
    def circle(self) -> Circle | None:
        """The processes that share it. None if this one has it all."""


class LearnedStage(nn.Module, Stage, ABC):
    """A stage with weights."""


class WholeLayer(Scoring, ABC):
    """A score that is published with its own projections, and a stage around all others."""

    def needs_layer(self) -> str | None:
        return "has weights"

    @abstractmethod
    def project(self, heads: Heads, widths: Widths) -> Projections: ...

    @abstractmethod
    def stage(self, site: Site) -> Stage: ...


class Bias(Staged, Stage, Position, ABC):
    """A bias of your own: any function of the head and the two positions.

    Define `__call__`, and name the class with `regard.register`. In a model it replaces the
    default position scheme, unless the spec names that too.
    """

    order = Order.BIAS
    uses: ClassVar[Uses] = "self"

    @abstractmethod
    def __call__(self, heads: int, query: Tensor, key: Tensor) -> Tensor:
        """What to add to the scores, in a shape that broadcasts to [batch, head, query, key].

        The positions are [batch or 1, 1, query, 1] and [batch or 1, 1, 1, key].
        """

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        return attend(call.adding(_OnTile(self)))


@dataclass(frozen=True)
class _OnTile:
    bias: Bias

    @property
    def name(self) -> str:
        return self.bias.name

    def __call__(self, tile: Tile) -> Tensor:
        return self.bias(tile.heads, tile.query, tile.key)


class Normalizing(Staged, ABC):
    """A part that turns scores into weights."""

    axis = "scoring"
    slot = "normaliser"
    order = Order.NORMALIZE
    is_softmax: ClassVar[bool] = False


class Normalizer(Normalizing, Stage, ABC):
    """A normaliser of your own, in place of softmax: any function of a row of scores.

    Define `__call__`, and name the class with `regard.register`.
    """

    whole_rows: ClassVar[str | None] = "it needs a whole row of scores"

    @abstractmethod
    def __call__(self, scores: Tensor) -> Tensor:
        """Weights from scores, along the last axis.

        Masked scores are -inf, and their weights are set to 0 afterwards. No row is wholly masked.
        """

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        return attend(replace(call, normalize=self))


def replaces_softmax(part: Part) -> bool:
    return isinstance(part, Normalizing) and not part.is_softmax
