"""What every language model offers to training, scoring and generation."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

from torch import Tensor, nn

from regard.core.parts import Spec
from regard.errors import RegardError
from regard.layers import checks
from regard.models.architecture import Architecture, Scale
from regard.models.state import State
from regard.models.tables import Tables
from regard.position.counting import number_segments

_CONTEXT = 128


@dataclass(frozen=True)
class LanguageSettings(Architecture):
    task = "language"

    @property
    def named_context(self) -> int | None:
        """The tokens in a training sequence, if these settings say."""
        return vars(self)["context"]

    @abstractmethod
    def build(self, vocabulary: int) -> "LanguageModel": ...

    def context_at(self, scale: Scale) -> int:
        return self.named_context or scale.context or _CONTEXT

    def at_scale(self, scale: Scale, **own: Any) -> Self:
        """With the scale's sizes, and `own`, for what is left open."""
        context = self.context_at(scale)
        return self.filled(dim=scale.dim, context=context, dropout=scale.dropout, **own)

    def check_no_spec(self, spec: Spec | None) -> None:
        if spec is not None:
            raise RegardError(
                f"As a language model {self.name} has no attention, so it cannot take '{spec}'. "
                f"Name plain {self.name}, or gpt with that spec."
            )


@dataclass
class Past(State):
    """What a language model has kept of the tokens so far."""

    real: Tensor | int = 0  # How many were not padding; [batch, 1] once some were.

    def reorder(self, rows: Tensor) -> None:
        super().reorder(rows)
        if isinstance(self.real, Tensor):
            self.real = self.real[rows]


class LanguageModel(Tables, ABC):
    limit: int | None = None  # The most positions, if the position scheme has only so many.
    prefix = 0  # This many tokens at the start of a sequence see each other.
    lossy = False  # Whether its caches drop or round, so that steps differ from one pass.
    bounded = False  # Whether it must be kept within its context, which it may not run past well.

    def __init__(self, vocabulary: int, dim: int, context: int, tied: bool = True) -> None:
        super().__init__(vocabulary, dim, tied)
        self.context = context

    def new_past(self) -> Past:
        return Past()

    def forward(
        self,
        tokens: Tensor,
        mask: Tensor | None = None,
        segments: Tensor | None = None,
        past: Past | None = None,
    ) -> Tensor:
        """The features that predict the token after each of [batch, time] tokens.

        `mask` is True for real tokens, and padding may stand anywhere. `segments` marks each
        packed document by a run of equal ids, and may stay on the CPU, which spares a recurrent
        model a wait for its GPU. `past` is read, and then extended.
        """
        return self.read(nn.functional.embedding(tokens, self.table), mask, segments, past)

    def read(
        self,
        vectors: Tensor,
        mask: Tensor | None = None,
        segments: Tensor | None = None,
        past: Past | None = None,
    ) -> Tensor:
        """As `forward`, from the tokens' rows of the table."""
        checks.check_key_mask(mask, vectors, "tokens")
        if segments is not None:
            if past is not None:
                raise RegardError(
                    "segments packs whole documents, so it cannot be used with past=. Give each "
                    "document a row, and pad with mask=."
                )
            checks.check_per_token("segments", segments, vectors, "tokens", or_on_cpu=True)
            segments = number_segments(segments)
        features = self._mix(vectors, mask, segments, past)
        if past is not None:
            past.advance(vectors.shape[1])
            past.real = past.real + (vectors.shape[1] if mask is None else mask.sum(1, True))
        return features

    @abstractmethod
    def _mix(
        self, x: Tensor, mask: Tensor | None, segments: Tensor | None, past: Past | None
    ) -> Tensor:
        """Here the segments of each row are numbered 0, 1, 2..., perhaps on the CPU."""
