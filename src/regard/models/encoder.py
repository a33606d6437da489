"""An encoder alone, with a head for hidden words or for a text's label.

Devlin et al. (2018), "BERT", section 3, arXiv:1810.04805.
"""

from dataclasses import dataclass, replace
from typing import Literal, Self, final

from torch import Tensor, nn

from regard.catalog.mechanism import refusal
from regard.connectivity.roles import Full
from regard.core.parts import Spec
from regard.errors import RegardError
from regard.heads.multi_head import MultiHead
from regard.layers import checks
from regard.layers.make import Activation, Make
from regard.models.architecture import Architecture, Scale
from regard.models.stack import Stack, site_spec
from regard.position.counting import count_positions
from regard.position.learned import Learned


@final
@dataclass(frozen=True, kw_only=True)
class EncoderSettings(Architecture):
    """Only published models have it, so every size is given."""

    name = "encoder"
    task = "encoding"
    layers: int
    dim: int
    heads: int
    hidden: int
    dropout: float
    attention: Spec
    norm_eps: float
    activation: Activation
    types: int  # How many texts of one input it can tell apart. 0 has no table for that.
    head: Literal["words", "labels", "none"]
    labels: int | None = None
    pooling: Literal["tanh", "relu"] | None = None  # Between the first token and the labels.

    def resolve(self, spec: Spec | None, scale: Scale) -> Self:
        named = spec or self.attention
        if reason := refusal(named, Full()):
            raise RegardError(f"An encoder is not causal, so it cannot take '{named}': {reason}")
        return replace(
            self, attention=site_spec(named, MultiHead() + Learned(), Full(), self.layers)
        )

    def build(self, vocabulary: int) -> "Encoder":
        return Encoder(self, vocabulary)

    def widths(self) -> list[Self]:
        return [self]

    @property
    def learning_rate(self) -> float:
        return 3e-5


class Encoder(nn.Module):
    def __init__(self, s: EncoderSettings, vocabulary: int) -> None:
        super().__init__()
        make = Make("post", "layer", s.norm_eps, s.activation)
        self.table = nn.Embedding(vocabulary, s.dim).weight
        self.types = nn.Embedding(s.types, s.dim) if s.types else None
        self.embedding_norm = make.new_norm(s.dim)
        sizes = {name: getattr(s, name) for name in ("layers", "dim", "heads", "hidden", "dropout")}
        self.encoder = Stack(s.attention, None, make=make, scaled=False, **sizes)
        self.limit, self.head = self.encoder.embed.limit, s.head
        if s.head == "words":
            self.transform = nn.Sequential(
                nn.Linear(s.dim, s.dim), make.new_activation(), make.new_norm(s.dim)
            )
            self.word_bias = nn.Parameter(self.table.new_zeros(vocabulary))
        elif s.head == "labels":
            assert s.labels
            squash = nn.Tanh() if s.pooling == "tanh" else nn.ReLU()
            self.classify = nn.Sequential(
                nn.Linear(s.dim, s.dim), squash, nn.Linear(s.dim, s.labels)
            )

    def forward(
        self, tokens: Tensor, mask: Tensor | None = None, types: Tensor | None = None
    ) -> Tensor:
        """Features for [batch, time] tokens. `types` numbers the text that each belongs to."""
        x = nn.functional.embedding(tokens, self.table)
        checks.check_key_mask(mask, x, "tokens")
        if self.types is not None:
            x = x + (self.types.weight[0] if types is None else self.types(types))
        positions = count_positions(x, mask, None)
        if mask is not None:  # Padding after a full table's last token would stand past its end.
            positions = positions.where(mask, 0)
        return self.encoder(self.embedding_norm(self.encoder.embed.place(x, positions)), mask)

    def logits(self, features: Tensor) -> Tensor:
        """Of each token's word, [batch, time, word]; or of the label, from the first token."""
        if self.head == "words":
            return nn.functional.linear(self.transform(features), self.table, self.word_bias)
        if self.head == "labels":
            return self.classify(features[:, 0])
        raise RegardError(
            "This model has no head, so it predicts nothing. Inspect it, or choose one that was "
            "trained to fill in words or to classify."
        )
