"""The encoder-decoder Transformer: Vaswani et al. (2017), "Attention Is All You Need"."""

from dataclasses import dataclass, replace
from typing import Any, Self, final

import torch
from torch import Tensor, nn

from regard.cache.source import SourceCache
from regard.catalog.assembly import assemble
from regard.catalog.rules import refusal
from regard.connectivity.roles import Causal, Cross, Full
from regard.core.arguments import check_choice, check_count, check_fraction
from regard.core.parts import Role, Spec
from regard.domain.grid import check_no_grid
from regard.errors import RegardError
from regard.heads.multi_head import MultiHead
from regard.layers.make import Activation, Make, Norm, NormKind
from regard.models.architecture import Architecture, Scale
from regard.models.copies import Copies
from regard.models.stack import Stack, check_heads, site_spec, stack_widths
from regard.models.state import State
from regard.models.translation.translator import Translator
from regard.position.sinusoidal import Sinusoidal
from regard.scoring.pointer import Pointer

PRESETS: dict[str, dict[str, Any]] = {
    "base": {"layers": 6, "dim": 512, "heads": 8, "hidden": 2048, "norm": "post", "dropout": 0.1},
}
_PRESET_VOCABULARY = 37_000
_ROLES: dict[str, Role] = {"encoder": Full(), "decoder": Causal(), "cross": Cross()}


@final
@dataclass(frozen=True)
class TransformerSettings(Architecture):
    name = "transformer"
    layers: int | None = None  # In each of the encoder and the decoder.
    dim: int | None = None
    heads: int | None = None
    hidden: int | None = None  # Of the feed-forward nets.
    norm: Norm | None = None
    dropout: float | None = None
    encoder: Spec | None = None
    decoder: Spec | None = None
    cross: Spec | None = None
    preset: str | None = None
    decoder_layers: int | None = None  # If not as many as the encoder's.
    norm_kind: NormKind = "layer"
    norm_eps: float = 1e-5
    activation: Activation = "relu"
    bias: bool = True
    tied: bool = True  # Whether the table that embeds the tokens also scores the output.

    def __post_init__(self) -> None:
        check_count(self.name, layers=self.layers, dim=self.dim, heads=self.heads)
        check_count(self.name, hidden=self.hidden, decoder_layers=self.decoder_layers)
        check_choice(self.name, tuple(PRESETS), preset=self.preset)
        check_fraction(self.name, dropout=self.dropout)
        check_choice(self.name, (True, False), tied=self.tied)
        self.make.check(self.name)

    @property
    def make(self) -> Make:
        norm = "pre" if self.norm is None else self.norm
        return Make(norm, self.norm_kind, self.norm_eps, self.activation, self.bias)

    @property
    def vocabulary(self) -> int | None:
        return _PRESET_VOCABULARY if self.preset else None

    def resolve(self, spec: Spec | None, scale: Scale) -> Self:
        s = self.filled(**PRESETS.get(self.preset or "", {}))
        s = s.filled(layers=scale.layers, dim=scale.dim, heads=4, norm="pre", dropout=scale.dropout)
        assert s.layers and s.dim and s.heads
        sites: dict[str, Any] = self._sites(spec, s.layers)
        check_heads(s.dim, s.heads, *sites.values())
        return replace(s.filled(hidden=2 * s.dim), preset=None, **sites)

    def build(self, vocabulary: int) -> Translator:
        return Transformer(self, vocabulary)

    def widths(self) -> list[Self]:
        return stack_widths(self)

    @property
    def learning_rate(self) -> float:
        assert self.dim
        # A step moves every weight alike, so a wider layer's output moves further at one rate.
        return (0.5 if self.norm == "pre" else 0.3) / max(self.dim, 96)

    def _sites(self, spec: Spec | None, layers: int) -> dict[str, Spec]:
        """The model's spec goes to the self-attention sites that accept it and have no other."""
        free = [site for site in ("encoder", "decoder") if getattr(self, site) is None]
        reasons = {site: _refusal(site, spec) for site in free} if spec else {}
        if spec and all(reasons.values()):
            raise RegardError(
                f"No self-attention site of this transformer can take '{spec}'. "
                + "".join(f"In the {site}: {reason} " for site, reason in reasons.items())
                + "Set the sites one by one: transformer(encoder=..., decoder=..., cross=...)."
            )
        sites = {}
        for site, role in _ROLES.items():
            takes_spec = site in reasons and not reasons[site]
            named = (spec if takes_spec else getattr(self, site)) or Spec()
            check_no_grid(named, "a sentence's words")
            if site == "cross":
                assemble(named).check_cross()
                assemble(named).check_no_embedding()
            if reason := _refusal(site, named):
                raise RegardError(f"The {site} site cannot take '{named}': {reason}")
            default = Spec() + MultiHead() if site == "cross" else MultiHead() + Sinusoidal()
            depth = layers if site == "encoder" else self.decoder_layers or layers
            sites[site] = site_spec(named, default, role, depth)
        return sites


def _refusal(site: str, spec: Spec) -> str | None:
    if site == "decoder" and assemble(spec).prefix > 1:
        return "a prefix would show the words that are still to be written; use it in a gpt."
    return refusal(spec, _ROLES[site])


class Transformer(Translator):
    def __init__(self, s: TransformerSettings, vocabulary: int) -> None:
        assert s.layers and s.dim and s.encoder and s.decoder
        super().__init__(vocabulary, s.dim, s.tied)
        names = "dim", "heads", "hidden", "dropout", "make"
        sizes = {name: getattr(s, name) for name in names}
        self.encoder = Stack(s.encoder, None, layers=s.layers, **sizes)
        self.decoder = Stack(s.decoder, s.cross, layers=s.decoder_layers or s.layers, **sizes)
        # The last block's output holds its context and its state, so the gate reads that.
        self.gate = nn.Linear(2 * s.dim, 1) if s.cross and Pointer() in s.cross.parts else None
        self._pointing = f"cross {len(self.decoder.blocks) - 1}"

    def encode(self, source: Tensor, mask: Tensor) -> State:
        state = self.read(source, mask)
        state.caches = self.decoder.new_caches()
        return state

    def read(self, source: Tensor, mask: Tensor) -> State:
        """One pass does without the layers' caches, some of which lose what they hold."""
        context = self.encoder(self.encoder.embed(self.table, source), mask)
        state = State(context=context, context_mask=mask)
        if self.gate is not None:
            state.tensors["source"], state.caches[self._pointing] = source, SourceCache()
        return state

    def decode(self, tokens: Tensor, state: State) -> Tensor:
        words = self.decoder.embed(self.table, tokens, state.seen)
        features = self.decoder(words, state=state)
        if self.gate is not None:
            pointed = state.caches[self._pointing].state.pop(Pointer.name)
            gate = self.gate(torch.cat([features, words], -1))
            state.copies = Copies.of(state.tensors["source"], pointed, gate)
        state.advance(tokens.shape[1])
        return features

    @property
    def aligner(self) -> str:
        # A deep decoder aligns best in its last block but one: Garg et al., arXiv:1909.02074.
        blocks = len(self.decoder.blocks)
        return f"decoder.blocks.{blocks - 2 if blocks > 3 else blocks - 1}.cross"

    @property
    def input_aligner(self) -> str | None:
        # The early blocks of a deep decoder do so: Kobayashi et al., arXiv:2004.10102, and Chen
        # et al., arXiv:2004.14837. The second of six is the best in t5-small.
        blocks = len(self.decoder.blocks)
        return f"decoder.blocks.{blocks // 3 - 1}.cross" if blocks >= 6 else None
