"""What every model of a text's label has: a table of tokens, and one way to be called."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from regard.core.parts import Spec
from regard.errors import RegardError
from regard.models.architecture import Architecture, Scale

# Of a new table. A word that training hardly meets then stays near 0, and sways no decision.
_DEVIATION = 0.002


@dataclass(frozen=True, kw_only=True)
class ClassifierSettings(Architecture, ABC):
    task = "sentiment"
    labels: int | None = None

    @property
    def head_weights(self) -> tuple[str, ...]:
        """How the names begin of the weights that belong to these labels."""
        return ("classify.",)

    def labels_at(self, scale: Scale) -> int:
        if self.labels and scale.outputs and self.labels != scale.outputs:
            raise RegardError(
                f"{self.name} is given {self.labels} labels, but the data have {scale.outputs}. "
                "Leave labels out."
            )
        return self.labels or scale.outputs or 2

    def check_no_spec(self, spec: Spec | None) -> None:
        if spec:
            raise RegardError(
                f"{self.name} labels a text with no attention, so it cannot take '{spec}'. "
                f"Try encoder:{spec}."
            )


class Classifier(nn.Module, ABC):
    limit: int | None = None  # The most tokens for which it has positions.

    def __init__(self, vocabulary: int, dim: int, deviation: float = _DEVIATION) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.randn(vocabulary, dim) * deviation)
        self.vectors = nn.Identity()  # Where a hook can read or move the tokens' vectors.

    @abstractmethod
    def forward(self, tokens: Tensor, mask: Tensor | None = None) -> Tensor:
        """Logits, [batch, label], for [batch, time] tokens that are padded on the right."""

    def evidence(self, tokens: Tensor) -> Tensor | None:
        """If the logits of one text are a bias plus a term for each token: those, [time, label]."""
        return None

    def embed(self, tokens: Tensor) -> Tensor:
        return self.vectors(nn.functional.embedding(tokens.to(self.table.device), self.table))


def real_tokens(x: Tensor, mask: Tensor | None) -> Tensor:
    """The mask for [batch, time, dim] vectors, on their device."""
    return x.new_ones(x.shape[:2], dtype=torch.bool) if mask is None else mask.to(x.device)
