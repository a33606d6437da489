"""An encoder alone, with a head for a text's label or for hidden words.

Devlin et al. (2018), "BERT", section 3, arXiv:1810.04805.
"""

from dataclasses import dataclass, replace
from typing import Literal, Self, final, get_args

from torch import Tensor, nn

from regard.catalog.rules import refusal
from regard.connectivity.roles import Full
from regard.core.arguments import check_choice, check_count, check_fraction
from regard.core.arrangement import Arrangement
from regard.core.parts import Spec
from regard.domain.grid import check_no_grid
from regard.domain.perceiver import Perceiver
from regard.domain.set_pooling import SetPooling
from regard.errors import RegardError
from regard.heads.multi_head import MultiHead
from regard.layers import checks
from regard.layers.make import Activation, Make, Norm
from regard.models.architecture import Scale, without
from regard.models.stack import Stack, check_heads, site_spec, stack_widths, table_positions
from regard.models.text.bodies import Bare, Latents
from regard.models.text.classifier import Classifier, ClassifierSettings
from regard.models.text.pooling import Pooling, new_pool
from regard.position.sinusoidal import Sinusoidal
from regard.scoring.parameter_free import ParameterFree

Head = Literal["labels", "words", "none"]


@final
@dataclass(frozen=True, kw_only=True)
class EncoderSettings(ClassifierSettings):
    name = "encoder"
    layers: int | None = None
    dim: int | None = None
    heads: int | None = None
    hidden: int | None = None  # Of the feed-forward nets. With 0, a layer is its attention alone.
    dropout: float | None = None
    attention: Spec | None = None
    pooling: Pooling | None = None
    queries: int | None = None  # Of set-pooling.
    latents: int | None = None  # Of a perceiver.
    # The rest describe published models. With norm=post, the embeddings have a norm too.
    norm: Norm = "pre"
    norm_eps: float = 1e-5
    activation: Activation = "gelu"
    types: int = 0  # How many texts of one input it can tell apart. 0 has no table for that.
    head: Head = "labels"
    dense: Literal["tanh", "relu"] | None = None  # Of a layer between the pooling and the labels.

    def __post_init__(self) -> None:
        check_count(self.name, 0, layers=self.layers, hidden=self.hidden, types=self.types)
        check_count(self.name, dim=self.dim, heads=self.heads)
        check_count(self.name, queries=self.queries, latents=self.latents)
        check_count(self.name, 2, labels=self.labels)
        check_fraction(self.name, dropout=self.dropout)
        check_choice(self.name, get_args(Pooling), pooling=self.pooling)
        check_choice(self.name, get_args(Head), head=self.head)
        check_choice(self.name, ("tanh", "relu"), dense=self.dense)
        self.make.check(self.name)

    @property
    def make(self) -> Make:
        return Make(self.norm, "layer", self.norm_eps, self.activation)

    @property
    def head_weights(self) -> tuple[str, ...]:
        return ("classify.2." if self.dense else "classify.",)

    def resolve(self, spec: Spec | None, scale: Scale) -> Self:
        named = self.one_spec(spec) or Spec()
        arranged, named = self._arranged(named), without(named, Arrangement)
        check_no_grid(named, "a text's words")
        if reason := refusal(named, Full()):
            raise RegardError(f"An encoder is not causal, so it cannot take '{named}': {reason}")
        filled = arranged._at_scale(scale, any(isinstance(p, ParameterFree) for p in named.parts))
        return replace(filled, attention=filled._site(named))

    def build(self, vocabulary: int) -> "Encoder":
        return Encoder(self, vocabulary)

    def widths(self) -> list[Self]:
        return stack_widths(self, step=2)

    @property
    def learning_rate(self) -> float:
        assert self.dim
        return 0.2 / max(self.dim, 64)

    def _arranged(self, spec: Spec) -> Self:
        """With the spec's arrangements as settings."""
        for part in spec.parts:
            if isinstance(part, Perceiver):
                self = replace(self, latents=part.latents)
            elif isinstance(part, SetPooling):
                if self.pooling not in (None, "set"):
                    raise RegardError(
                        f"{part.name} and pooling={self.pooling} both pool the tokens. Keep one."
                    )
                self = replace(self, pooling="set", queries=part.queries)
            elif isinstance(part, Arrangement):
                raise RegardError(
                    f"{part.name} arranges pictures, clips or series, and an encoder reads tokens. "
                    f"It can take {SetPooling.name} or {Perceiver.name}."
                )
        return self

    def _at_scale(self, scale: Scale, parameter_free: bool) -> Self:
        """Attention with no parameters gets no feed-forward net, and so a model with few others."""
        bare = (parameter_free and not self.latents) or self.layers == 0 or self.hidden == 0
        dim = self.dim or scale.dim
        filled = self.filled(
            layers=1 if bare else scale.layers,
            dim=dim,
            heads=4,
            hidden=0 if bare and not self.latents else 2 * dim,
            dropout=scale.dropout,
            pooling="mean" if bare or self.latents else "attention",
        )
        return replace(filled, labels=self.labels_at(scale) if self.head == "labels" else None)

    def _site(self, named: Spec) -> Spec | None:
        assert self.dim and self.heads and self.layers is not None
        if self.latents and not self.hidden:
            raise RegardError("A perceiver's blocks have feed-forward nets. Leave hidden=0 out.")
        if self.queries and self.pooling != "set":
            raise RegardError("queries is a setting of set-pooling. Name that, or leave it out.")
        if not self.layers and not self.latents:
            if named.parts:
                raise RegardError(f"With layers=0 an encoder has no place for '{named}'. Add one.")
            return None
        default = MultiHead() + Sinusoidal() if self.hidden else Spec((MultiHead(),))
        site = site_spec(named, default, Full(), self.layers)
        check_heads(self.dim, self.heads, site)
        return site


class Encoder(Classifier):
    def __init__(self, s: EncoderSettings, vocabulary: int) -> None:
        assert s.dim and s.heads and s.pooling
        super().__init__(vocabulary, s.dim)
        self.types = nn.Embedding(s.types, s.dim) if s.types else None
        self.embedding_norm = s.make.new_norm(s.dim) if s.norm == "post" else nn.Identity()
        self.encoder = _body(s)
        self.limit, self.head, self.pooling = self.encoder.embed.limit, s.head, s.pooling
        # How many learned vectors attend to the tokens to pool them.
        self.queries = (s.queries or 1) * (s.pooling in ("attention", "set"))
        self._is_additive = s.attention is None and s.pooling == "mean" and not s.dense
        if s.head == "words":
            self.transform = nn.Sequential(
                nn.Linear(s.dim, s.dim), s.make.new_activation(), s.make.new_norm(s.dim)
            )
            self.word_bias = nn.Parameter(self.table.new_zeros(vocabulary))
        elif s.head == "labels":
            assert s.labels
            self.pool = new_pool(s.pooling, s.dim, s.heads, self.queries)
            squash = nn.Tanh() if s.dense == "tanh" else nn.ReLU()
            dense = [nn.Linear(s.dim, s.dim), squash] if s.dense else []
            self.classify = nn.Sequential(*dense, nn.Linear(s.dim, s.labels))

    def forward(
        self, tokens: Tensor, mask: Tensor | None = None, types: Tensor | None = None
    ) -> Tensor:
        """The logits of the label; or, with a head for words, of each token's word."""
        mask = None if mask is None else mask.to(self.table.device)
        return self.logits(self.features(tokens, mask, types), mask)

    def features(
        self, tokens: Tensor, mask: Tensor | None = None, types: Tensor | None = None
    ) -> Tensor:
        """Of [batch, time] tokens, or of the latents. `types` numbers the text that each is in."""
        x = self.embed(tokens)
        checks.check_key_mask(mask, x, "tokens")
        if self.types is not None:
            x = x + (self.types.weight[0] if types is None else self.types(types))
        x = self.encoder.embed.place(x, table_positions(x, mask))
        return self.encoder(self.embedding_norm(x), mask)

    def logits(self, features: Tensor, mask: Tensor | None = None) -> Tensor:
        if self.head == "words":
            return nn.functional.linear(self.transform(features), self.table, self.word_bias)
        if self.head == "labels":
            mask = None if isinstance(self.encoder, Latents) else mask
            return self.classify(self.pool(features, mask))
        raise RegardError(
            "This model has no head, so it predicts nothing. Inspect it, or give it one with "
            "`regard train --from`."
        )

    def evidence(self, tokens: Tensor) -> Tensor | None:
        if not self._is_additive or self.head != "labels":
            return None
        features = self.features(tokens[None])[0]
        weight = self.classify.get_submodule("0").weight  # In int8 it is no parameter.
        assert isinstance(weight, Tensor)
        return features @ weight.T / len(tokens)


def _body(s: EncoderSettings) -> Stack | Bare | Latents:
    sizes = {name: getattr(s, name) for name in ("layers", "dim", "heads", "dropout")}
    if s.attention is None or not s.hidden:
        return Bare(s.attention or Spec(), **sizes)
    if s.latents:
        return Latents(s.attention, s.latents, hidden=s.hidden, **sizes)
    return Stack(s.attention, None, hidden=s.hidden, make=s.make, scaled=s.norm == "pre", **sizes)
