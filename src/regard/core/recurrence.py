"""The parts of a recurrent mixer: features, a decay and an update, and the layers made of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from torch import Tensor, nn

from regard.core.forms import Dot
from regard.core.heads import Heads, Lending, Projections, Storage
from regard.core.parts import Part, Pattern, Role, Uses, Widths
from regard.core.positions import Position
from regard.core.scores import Conditioning, Scoring, Weightless
from regard.core.stages import Order, Staged

ONE_STATE = "one state serves every query, so only causality, padding and packing can hide a key"


class OfState(Part, ABC):
    """A part of a mixer that keeps one state in place of the keys."""

    axis = "subquadratic"

    def needs_layer(self) -> str | None:
        return "is a recurrent layer, whose recurrence alone is regard.scan"

    def conflict(self, other: Part) -> str | None:
        if isinstance(other, OfState | Role | Conditioning):
            return None
        if isinstance(other, Staged) and other.order == Order.OUTPUT:
            return None if other.uses != "cross" else "a state has no weights to point with"
        if isinstance(other, Storage | Lending) or other.in_pieces:
            return f"{self.name} keeps one state, and no keys for each token"
        if isinstance(other, Pattern) or (isinstance(other, Staged) and other.axis == Pattern.axis):
            return ONE_STATE
        if isinstance(other, Staged | Scoring):
            decay = "; a decay does the work of a bias" * isinstance(other, Position)
            return f"{self.name} forms no matrix of scores{decay}"
        if isinstance(other, Heads) and other.needs_positions:
            return f"{other.name} shrinks a cache of keys, and {self.name} keeps none"
        return None


class Features(OfState, ABC):
    """A feature map of your own: any function of one query or one key.

    Define `__call__`, and name the class with `regard.register`. It replaces a recurrent
    layer's own features, and alone it goes into `linear`.
    """

    slot = "feature map"

    @abstractmethod
    def __call__(self, x: Tensor) -> Tensor:
        """From [batch, head, time, dim] to [batch, head, time, any width]."""


class Decay(OfState, ABC):
    """A decay of your own: any function of a gate, which the layer learns from its input.

    Define `__call__`, and name the class with `regard.register`. Set `per_channel = True` for
    a gate for each channel of the keys. Alone, it goes into `gla`.
    """

    slot = "decay"
    uses: ClassVar[Uses] = "decoder"
    per_channel: ClassVar[bool] = False

    @abstractmethod
    def __call__(self, gate: Tensor) -> Tensor:
        """From [batch, head, time, 1], or dim if `per_channel`, to log-decays of 0 or less."""


class Update(OfState, ABC):
    """An update rule of your own: how one token changes the state, once that has decayed.

    Define `__call__`, and name the class with `regard.register`. It runs token by token, on
    queries and keys of length 1. Alone, it goes into `gated-deltanet`.
    """

    slot = "update rule"
    uses: ClassVar[Uses] = "decoder"

    @abstractmethod
    def __call__(self, state: Tensor, k: Tensor, v: Tensor, beta: Tensor) -> Tensor:
        """The new state, [batch, head, dim, value_dim], which must be linear in the old one and v.

        k is [batch, head, dim] and v is [batch, head, value_dim]. beta, [batch, head, 1], is
        between 0 and 1, and the layer learns it from its input.
        """


class Decayed(NamedTuple):
    """What a layer's decay gives for each token."""

    log: Tensor  # [batch or 1, head, time, 1 or dim]
    step: Tensor | None = None  # [batch, head, time, 1]: a factor of what the token writes.


@dataclass(frozen=True)
class Design:
    """What a paper puts around the recurrence, in the order in which it acts."""

    convolutions: dict[str, nn.Module] = field(default_factory=dict)  # Of "q", "k" and "v".
    features: Callable[[Tensor], Tensor] | None = None
    logarithmic: bool = False  # `features` gives logarithms, of a kernel that estimates softmax.
    unit_keys: bool = False  # Queries and keys get a length of 1.
    # Builds the decay for keys of a given width: a module from the layer's input to `Decayed`.
    decay: Callable[[int], nn.Module] | None = None
    delta: bool = False
    scaled: bool = True  # By 1 / sqrt(d).
    readout: nn.Module | None = None  # From the result, the values and the input to the output.


class Recurrence(OfState, Weightless, ABC):
    """A whole recurrent layer. Its score is the dot product of features."""

    axis = "subquadratic"
    slot = "score"
    normalized: ClassVar[bool] = False  # Each query's weights are divided by their sum.

    def conflict(self, other: Part) -> str | None:
        if self.normalized and isinstance(other, Update):
            return f"{self.name} divides by the sum of its weights, which only adding keeps above 0"
        return super().conflict(other)

    def form(self, dim: int) -> Dot:
        return Dot(max(dim, 1) ** -0.5)

    def project(self, heads: Heads, widths: Widths) -> Projections:
        return heads.build(widths)

    @abstractmethod
    def design(self, widths: Widths, projections: Projections) -> Design: ...
