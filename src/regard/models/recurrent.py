"""Recurrent encoder-decoders, with one context vector or with attention."""

from dataclasses import dataclass, replace
from typing import Self, final

import torch
from torch import Tensor, nn

from regard.catalog.mechanism import assemble
from regard.connectivity.roles import Cross
from regard.core.arguments import check_choice, check_count, check_fraction
from regard.core.parts import Embedded, Spec
from regard.errors import RegardError, warn
from regard.heads.split import head_width
from regard.heads.unprojected import Unprojected
from regard.layers.attention import Attention
from regard.layers.dropout import Dropout
from regard.layers.embedding import Embedding
from regard.models.architecture import Architecture, Scale, without
from regard.models.cells import BidirectionalEncoder, Cells
from regard.models.translator import State, Translator
from regard.position.none import NoPosition


@dataclass(frozen=True)
class RecurrentSettings(Architecture):
    layers: int | None = None  # In each of the encoder and the decoder.
    dim: int | None = None
    heads: int | None = None
    dropout: float | None = None
    input_feeding: bool | None = None
    cross: Spec | None = None

    def __post_init__(self) -> None:
        check_count(self.name, layers=self.layers, heads=self.heads)
        check_count(self.name, least=2, dim=self.dim)
        check_fraction(self.name, dropout=self.dropout)
        check_choice(self.name, (True, False), input_feeding=self.input_feeding)

    def resolve(self, spec: Spec | None, scale: Scale) -> Self:
        if spec and self.cross:
            raise RegardError(f"{self.name} has one attention. Give cross= or ':spec', not both.")
        dropout = scale.dropout if self.dropout is None else self.dropout
        sized = replace(self, layers=self.layers or 1, dim=self.dim or scale.dim, dropout=dropout)
        if (named := spec or self.cross) is None:
            if self.heads or self.input_feeding:
                raise RegardError(
                    f"heads and input_feeding need attention, as in {self.name}:luong-general."
                )
            return sized
        if spec == Spec() + NoPosition():
            warn(
                f"{self.name}:none has scaled-dot attention, and 'none' is its position scheme. "
                f"For no attention, name plain {self.name}."
            )
        mechanism = assemble(named)
        mechanism.check_cross()
        if mechanism.mixer.score.asks_before_step and self.input_feeding:
            raise RegardError(
                f"{mechanism.mixer.score.name} already feeds its context to the next step. "
                "Leave out input_feeding."
            )
        heads = self.heads or (1 if isinstance(mechanism.heads, Unprojected) else 4)
        head_width(sized.dim or 0, heads)
        cross = without(mechanism.spec, Cross) + Cross()
        return replace(sized, heads=heads, input_feeding=bool(self.input_feeding), cross=cross)

    def build(self, vocabulary: int) -> Translator:
        return Recurrent(self, vocabulary)

    def widths(self) -> list[Self]:
        step = self.heads or 1
        return [replace(self, dim=dim) for dim in range(2 * step, 4097, step)]

    @property
    def learning_rate(self) -> float:
        assert self.dim
        return (0.25 if self.name == "rnn" else 0.5) / max(self.dim, 96)


@final
@dataclass(frozen=True)
class RNNSettings(RecurrentSettings):
    name = "rnn"


@final
@dataclass(frozen=True)
class GRUSettings(RecurrentSettings):
    name = "gru"


@final
@dataclass(frozen=True)
class LSTMSettings(RecurrentSettings):
    name = "lstm"


class Recurrent(Translator):
    """A decoder's state z and a context c predict each word through tanh(W [c; z]).

    Without attention, c is the encoder's one summary, given at every step: Cho et al. (2014),
    section 2.2, arXiv:1406.1078. With attention it is a new mix of the encoder's states, asked
    for before the step (Bahdanau) or after it (Luong).
    """

    def __init__(self, s: RecurrentSettings, vocabulary: int) -> None:
        assert s.dim and s.layers
        super().__init__(vocabulary, s.dim)
        dim, dropout = s.dim, s.dropout or 0.0
        mechanism = assemble(s.cross) if s.cross else None
        position = mechanism.embedded if mechanism else None
        self.asks_first = mechanism is not None and mechanism.mixer.score.asks_before_step
        self.input_feeding = bool(s.input_feeding)
        fed = mechanism is None or self.asks_first or self.input_feeding

        self.embed_source = Embedding(dim, position, dropout)
        self.embed_target = Embedding(dim, position, dropout)
        self.encoder = BidirectionalEncoder(s.name, dim, s.layers, dropout)
        self.bridge = nn.Linear(dim, s.layers * dim)
        self.decoder = Cells(s.name, 2 * dim if fed else dim, dim, s.layers, dropout)
        self.attention = None
        if s.cross:
            self.attention = Attention(without(s.cross, Embedded), dim, s.heads or 1)
        self.readout = nn.Linear(2 * dim, dim)
        self.norm = nn.LayerNorm(dim)
        self.dropout = Dropout(dropout)

    def encode(self, source: Tensor, mask: Tensor) -> State:
        states, summary = self.encoder(self.embed_source(self.table, source), mask)
        state = State(tensors=self.decoder.start(torch.tanh(self.bridge(summary))))
        if self.attention is None:
            state.tensors["summary"] = summary[:, None]
        else:
            state.context, state.context_mask = states, mask
            state.caches["cross"] = self.attention.new_cache()
        if self.input_feeding:
            state.tensors["fed"] = torch.zeros_like(summary[:, None])
        return state

    def decode(self, tokens: Tensor, state: State) -> Tensor:
        x = self.embed_target(self.table, tokens, state.seen)
        if self.attention is None:
            features = self._with_summary(x, state)
        elif self.asks_first:
            features = self._asking_before(x, state)
        elif self.input_feeding:
            features = self._feeding(x, state)
        else:  # No step waits for attention, so all of them run in one call.
            z = self.decoder(x, state.tensors)
            features = self._read_out(self._ask(z, state), z)
        state.advance(tokens.shape[1])
        return self.dropout(self.norm(features))

    @property
    def aligner(self) -> str | None:
        return None if self.attention is None else "attention"

    def _with_summary(self, x: Tensor, state: State) -> Tensor:
        context = state.tensors["summary"].expand_as(x)
        return self._read_out(context, self.decoder(torch.cat([x, context], -1), state.tensors))

    def _asking_before(self, x: Tensor, state: State) -> Tensor:
        contexts, outputs = [], []
        for word in x.split(1, dim=1):
            contexts.append(self._ask(self.decoder.output(state.tensors), state))
            outputs.append(self.decoder(torch.cat([word, contexts[-1]], -1), state.tensors))
        return self._read_out(torch.cat(contexts, 1), torch.cat(outputs, 1))

    def _feeding(self, x: Tensor, state: State) -> Tensor:
        features = [state.tensors["fed"]]
        for word in x.split(1, dim=1):
            z = self.decoder(torch.cat([word, features[-1]], -1), state.tensors)
            features.append(self._read_out(self._ask(z, state), z))
        state.tensors["fed"] = features[-1]
        return torch.cat(features[1:], 1)

    def _ask(self, z: Tensor, state: State) -> Tensor:
        assert self.attention is not None
        cache = state.caches["cross"]
        return self.attention(z, state.context, key_mask=state.context_mask, cache=cache)

    def _read_out(self, context: Tensor, z: Tensor) -> Tensor:
        return torch.tanh(self.readout(torch.cat([context, z], -1)))
