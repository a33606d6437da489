"""Recurrent encoder-decoders, with one context vector or with attention."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self, final

import torch
from torch import Tensor, nn

from regard.catalog.assembly import assemble
from regard.connectivity.roles import Cross
from regard.core.arguments import check_choice, check_count, check_fraction
from regard.core.parts import Spec
from regard.core.positions import Embedded
from regard.errors import RegardError, warn
from regard.heads.split import head_width
from regard.heads.unprojected import Unprojected
from regard.layers.attention import Attention
from regard.layers.dropout import Dropout
from regard.layers.embedding import Embedding
from regard.models.architecture import Architecture, Scale, without
from regard.models.cells import BidirectionalEncoder, Cells
from regard.models.copies import Copies
from regard.models.folded import fold
from regard.models.state import State
from regard.models.translation.translator import Translator
from regard.position.none import NoPosition
from regard.scoring.pointer import Pointer
from regard.subquadratic.hybrid import in_stack

# From the decoder's states to their contexts.
_Ask = Callable[[Tensor], Tensor]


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
        sized = self.filled(layers=1, dim=scale.dim, dropout=scale.dropout)
        if (named := self.one_spec(spec, "cross")) is None:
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
        mechanism = assemble(in_stack(named, layers=1))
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
        self.attentional = nn.Linear(2 * dim, dim)
        self.norm = nn.LayerNorm(dim)
        self.dropout = Dropout(dropout)
        self.gate = nn.Linear(3 * dim, 1) if s.cross and Pointer() in s.cross.parts else None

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
        if self.gate is not None:
            state.tensors["source"] = source
        return state

    def decode(self, tokens: Tensor, state: State) -> Tensor:
        x = self.embed_target(self.table, tokens, state.seen)
        pointed: list[Tensor] = []
        ask = partial(self._ask, state, pointed)
        if self.attention is None:
            joined, features = self._with_summary(x, state)
        elif self.asks_first:
            joined, features = self._asking_before(x, state, ask)
        elif self.input_feeding:
            joined, features = self._feeding(x, state, ask)
        else:  # No step waits for attention, so all of them run in one call.
            z = self.decoder(x, state.tensors)
            joined, features = self._read_out(ask(z), z)
        if self.gate is not None:
            gate = self.gate(torch.cat([joined, x], -1))
            state.copies = Copies.of(state.tensors["source"], torch.cat(pointed, 1), gate)
        state.advance(tokens.shape[1])
        return self.dropout(self.norm(features))

    @property
    def aligner(self) -> str | None:
        return None if self.attention is None else "attention"

    def _with_summary(self, x: Tensor, state: State) -> tuple[Tensor, Tensor]:
        context = state.tensors["summary"].expand_as(x)
        return self._read_out(context, self.decoder(torch.cat([x, context], -1), state.tensors))

    def _asking_before(self, x: Tensor, state: State, ask: _Ask) -> tuple[Tensor, Tensor]:
        if self.decoder.can_fold(x, state.tensors) and (folded := fold(self.attention, state)):
            z = self.decoder(x, state.tensors, folded)  # The loop below, in one kernel.
            return self._read_out(folded.contexts, z)
        contexts, outputs = [], []
        for word in x.split(1, dim=1):
            contexts.append(ask(self.decoder.output(state.tensors)))
            outputs.append(self.decoder(torch.cat([word, contexts[-1]], -1), state.tensors))
        return self._read_out(torch.cat(contexts, 1), torch.cat(outputs, 1))

    def _feeding(self, x: Tensor, state: State, ask: _Ask) -> tuple[Tensor, Tensor]:
        steps = []
        for word in x.split(1, dim=1):
            z = self.decoder(torch.cat([word, state.tensors["fed"]], -1), state.tensors)
            steps.append(self._read_out(ask(z), z))
            state.tensors["fed"] = steps[-1][1]
        joined, features = zip(*steps, strict=True)
        return torch.cat(joined, 1), torch.cat(features, 1)

    def _ask(self, state: State, pointed: list[Tensor], z: Tensor) -> Tensor:
        assert self.attention is not None
        cache = state.caches["cross"]
        context = self.attention(z, state.context, key_mask=state.context_mask, cache=cache)
        if Pointer.name in cache.state:
            pointed.append(cache.state.pop(Pointer.name))
        return context

    def _read_out(self, context: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
        """[c; z], and tanh(W [c; z])."""
        joined = torch.cat([context, z], -1)
        return joined, torch.tanh(self.attentional(joined))
