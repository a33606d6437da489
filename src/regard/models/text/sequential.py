"""Two classifiers that know the order of words without attention."""

from abc import ABC
from dataclasses import dataclass, replace
from typing import Self, final

import torch
from torch import Tensor, nn

from regard.core.arguments import check_count, check_fraction
from regard.core.parts import Spec
from regard.layers.dropout import Dropout
from regard.models.architecture import Scale
from regard.models.cells import BidirectionalEncoder
from regard.models.text.classifier import Classifier, ClassifierSettings, real_tokens


@dataclass(frozen=True, kw_only=True)
class _Settings(ClassifierSettings, ABC):
    dim: int | None = None
    dropout: float | None = None

    def __post_init__(self) -> None:
        check_count(self.name, 2, dim=self.dim, labels=self.labels)
        check_fraction(self.name, dropout=self.dropout)

    def resolve(self, spec: Spec | None, scale: Scale) -> Self:
        self.check_no_spec(spec)
        return self.filled(labels=self.labels_at(scale), dim=scale.dim, dropout=scale.dropout)

    def widths(self) -> list[Self]:
        return [replace(self, dim=dim) for dim in range(2, 4097)]

    @property
    def learning_rate(self) -> float:
        assert self.dim
        return 0.2 / max(self.dim, 64)


@final
@dataclass(frozen=True, kw_only=True)
class GRUClassifierSettings(_Settings):
    name = "gru"

    def build(self, vocabulary: int) -> Classifier:
        return GRUClassifier(self, vocabulary)


@final
@dataclass(frozen=True, kw_only=True)
class ConvClassifierSettings(_Settings):
    name = "conv"
    kernel: int = 5

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count(self.name, kernel=self.kernel)

    def build(self, vocabulary: int) -> Classifier:
        return ConvClassifier(self, vocabulary)


class GRUClassifier(Classifier):
    """Reads the text both ways, and decides from the two last states."""

    def __init__(self, s: _Settings, vocabulary: int) -> None:
        assert s.dim and s.labels
        super().__init__(vocabulary, s.dim)
        self.dropout = Dropout(s.dropout or 0.0)
        self.encoder = BidirectionalEncoder("gru", s.dim, 1, 0.0)
        self.classify = nn.Linear(s.dim, s.labels)

    def forward(self, tokens: Tensor, mask: Tensor | None = None) -> Tensor:
        x = self.dropout(self.embed(tokens) * self.table.shape[1] ** 0.5)
        return self.classify(self.dropout(self.encoder(x, real_tokens(x, mask))[1]))


class ConvClassifier(Classifier):
    """Each filter's largest response to any `kernel` tokens in a row: Kim (2014), 1408.5882."""

    def __init__(self, s: ConvClassifierSettings, vocabulary: int) -> None:
        assert s.dim and s.labels
        super().__init__(vocabulary, s.dim)
        self.dropout = Dropout(s.dropout or 0.0)
        self.kernel, self.filters = s.kernel, nn.Linear(s.kernel * s.dim, 2 * s.dim)
        self.classify = nn.Linear(2 * s.dim, s.labels)

    def forward(self, tokens: Tensor, mask: Tensor | None = None) -> Tensor:
        x = self.dropout(self.embed(tokens) * self.table.shape[1] ** 0.5)
        real = real_tokens(x, mask)[..., None]
        x = nn.functional.pad(x * real, (0, 0, self.kernel // 2, (self.kernel - 1) // 2))
        responses = torch.relu(self.filters(x.unfold(1, self.kernel, 1).flatten(2))) * real
        return self.classify(self.dropout(responses.amax(1)))
