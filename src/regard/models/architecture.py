"""What an architecture's settings can do, and the rules that all of them share."""

import os
from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

from torch import nn

from regard.core.circle import processes
from regard.core.parts import Spec, Widths, spell
from regard.errors import RegardError
from regard.implementation.ring import Ring
from regard.subquadratic.hybrid import Hybrid


@dataclass(frozen=True)
class Scale:
    """The sizes that suit a corpus, for the settings that the user leaves out."""

    dim: int = 128
    layers: int = 3
    dropout: float = 0.1
    context: int | None = None  # Tokens in a language model's training sequence.
    deviation: float | None = None  # Of gpt's first weights, if not GPT-2's.
    inputs: tuple[int, ...] | None = None  # The shape of one example, where it is not text.
    outputs: int | None = None  # Classes, or steps ahead.
    season: int | None = None  # Steps in the cycle that a series' calendar suggests.


@dataclass(frozen=True)
class Architecture(ABC):
    """Settings, in which None stands for a default until `resolve` fills it in.

    Any other default is left out of the model's name, which runs save, so it can never change.
    """

    name: ClassVar[str]
    task: ClassVar[str] = "translation"

    @abstractmethod
    def resolve(self, spec: Spec | None, scale: Scale) -> Self:
        """These settings with nothing left open, and `spec` written into its sites."""

    @abstractmethod
    def build(self, vocabulary: int) -> nn.Module:
        """A model with new weights, from resolved settings."""

    @abstractmethod
    def widths(self) -> list[Self]:
        """The same resolved model at other widths, from narrow to wide."""

    @property
    @abstractmethod
    def learning_rate(self) -> float:
        """The peak rate at which the resolved model learns reliably."""

    @property
    def vocabulary(self) -> int | None:
        """The vocabulary of the published model, if these settings name one."""
        return None

    def filled(self, **defaults: Any) -> Self:
        """With these values for the settings that are left open."""
        return replace(self, **{n: x for n, x in defaults.items() if getattr(self, n) is None})

    def one_spec(self, spec: Spec | None, site: str = "attention") -> Spec | None:
        """For a model with one kind of site: the spec after its colon, or else that setting."""
        own: Spec | None = getattr(self, site)
        if spec and own:
            raise RegardError(
                f"{self.name} has two specs, after a colon and as {site}=. Give one, not both."
            )
        return spec or own

    def sized(self) -> Self:
        """The resolved model, with the parts' arguments that follow from its width written out."""
        values = vars(self)
        dim = values.get("dim") or 1  # A baseline may have no width.
        widths = Widths(dim, dim, values.get("heads") or 1)
        specs: dict[str, Any] = {
            site: spec.sized(widths) for site, spec in values.items() if isinstance(spec, Spec)
        }
        return replace(self, **specs)

    def check_whole_sequences(self) -> None:
        """A model counts positions and targets along all that it is given."""
        # torchrun says how many there are before any process group exists.
        if processes() == 1 and os.environ.get("WORLD_SIZE", "1") == "1":
            return
        specs = [spec for spec in vars(self).values() if isinstance(spec, Spec)]
        if ring := next((ring for spec in specs for ring in _rings(spec) if ring.ranks != 1), None):
            raise RegardError(
                f"{ring.name} would read the ranks' rows as shares of one sequence, but each "
                f"rank's {self.name} is given whole sequences. Leave out {ring.name}, or use one "
                "process. To split a sequence, put regard.Attention('ring', ...) in a model of "
                "your own."
            )

    def __str__(self) -> str:
        values = ((field, getattr(self, field.name)) for field in fields(self))
        return spell(self.name, {field.name: x for field, x in values if x != field.default})


def _rings(spec: Spec) -> list[Ring]:
    inner = (each for part in spec.parts if isinstance(part, Hybrid) for each in part.specs)
    own = [part for part in spec.parts if isinstance(part, Ring)]
    return own + [ring for each in inner for ring in _rings(each)]


def without(spec: Spec, kind: type) -> Spec:
    return Spec(tuple(part for part in spec.parts if not isinstance(part, kind)))
