"""Logistic regression on which words a text has.

Wang and Manning (2012), "Baselines and Bigrams", section 4.4, find that a word is best counted once
however often it occurs. Pairs share the rows of a table by a hash: Joulin et al. (2016), section
2.2, arXiv:1607.01759.
"""

from dataclasses import dataclass, replace
from typing import Self, final

import torch
from torch import Tensor, nn

from regard.core.arguments import check_choice, check_count
from regard.core.parts import Spec
from regard.models.architecture import Scale
from regard.models.text.classifier import Classifier, ClassifierSettings, real_tokens

_PAIRS_PER_TOKEN = 32
_PRIME = 1_000_003


@final
@dataclass(frozen=True, kw_only=True)
class BagSettings(ClassifierSettings):
    name = "bag-of-words"
    bigrams: bool = False  # Whether each pair of neighbours is a word too.

    def __post_init__(self) -> None:
        check_count(self.name, 2, labels=self.labels)
        check_choice(self.name, (True, False), bigrams=self.bigrams)

    @property
    def head_weights(self) -> tuple[str, ...]:
        return ("table", "pairs", "bias")

    def resolve(self, spec: Spec | None, scale: Scale) -> Self:
        self.check_no_spec(spec)
        return replace(self, labels=self.labels_at(scale))

    def build(self, vocabulary: int) -> "Bag":
        return Bag(self, vocabulary)

    def widths(self) -> list[Self]:
        return [self]

    @property
    def learning_rate(self) -> float:
        return 0.01


class Bag(Classifier):
    def __init__(self, s: BagSettings, vocabulary: int) -> None:
        assert s.labels
        super().__init__(vocabulary, s.labels, deviation=0)
        rows = _PAIRS_PER_TOKEN * vocabulary + 1
        self.pairs = nn.Parameter(torch.zeros(rows, s.labels)) if s.bigrams else None
        self.bias = nn.Parameter(torch.zeros(s.labels))

    def forward(self, tokens: Tensor, mask: Tensor | None = None) -> Tensor:
        return self._terms(tokens, mask).sum(1) + self.bias

    def evidence(self, tokens: Tensor) -> Tensor:
        return self._terms(tokens[None], None)[0]

    def _terms(self, tokens: Tensor, mask: Tensor | None) -> Tensor:
        """[batch, time, label]. A pair's two tokens get half of its term each."""
        tokens = tokens.to(self.table.device)
        mask = real_tokens(tokens, mask)
        terms = _once(tokens, mask, self.table)
        if self.pairs is None:
            return terms
        rows = (tokens[:, :-1] * _PRIME + tokens[:, 1:]) % len(self.pairs)
        half = _once(rows, mask[:, :-1] & mask[:, 1:], self.pairs) / 2
        return terms + nn.functional.pad(half, (0, 0, 1, 0)) + nn.functional.pad(half, (0, 0, 0, 1))


def _once(rows: Tensor, mask: Tensor, table: Tensor) -> Tensor:
    """Each row of the table, shared out among the places where a text has it."""
    rows = rows.where(mask, -1)
    ordered = rows.sort(1).values
    count = torch.searchsorted(ordered, rows, right=True) - torch.searchsorted(ordered, rows)
    return nn.functional.embedding(rows.clamp(min=0), table) * (mask / count)[..., None]
