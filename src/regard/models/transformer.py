"""The encoder-decoder Transformer: Vaswani et al. (2017), "Attention Is All You Need"."""

from dataclasses import dataclass, replace
from typing import Any, Self, final

import torch
from torch import Tensor, nn

from regard.catalog.mechanism import assemble
from regard.connectivity.roles import Causal, Cross, Full
from regard.core.arguments import check_choice, check_count, check_fraction
from regard.core.parts import Embedded, Role, Spec
from regard.errors import RegardError
from regard.heads.multi_head import MultiHead
from regard.heads.split import head_width
from regard.layers.attention import Attention
from regard.layers.block import Block, Norm
from regard.layers.embedding import Embedding
from regard.models.architecture import Architecture, Scale, without
from regard.models.copies import Copies
from regard.models.translator import State, Translator
from regard.position.sinusoidal import Sinusoidal
from regard.scoring.parameter_free import ParameterFree
from regard.scoring.pointer import Pointer

PRESETS: dict[str, dict[str, Any]] = {
    "base": {"layers": 6, "dim": 512, "heads": 8, "hidden": 2048, "norm": "post", "dropout": 0.1},
}
_ROLES = {"encoder": Full(), "decoder": Causal(), "cross": Cross()}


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

    def __post_init__(self) -> None:
        check_count(self.name, layers=self.layers, dim=self.dim, heads=self.heads)
        check_count(self.name, hidden=self.hidden)
        check_choice(self.name, ("pre", "post"), norm=self.norm)
        check_choice(self.name, tuple(PRESETS), preset=self.preset)
        check_fraction(self.name, dropout=self.dropout)

    def resolve(self, spec: Spec | None, scale: Scale) -> Self:
        values = {"layers": scale.layers, "dim": scale.dim, "heads": 4, "norm": "pre"}
        values |= {"dropout": scale.dropout, **PRESETS.get(self.preset or "", {})}
        sizes: dict[str, Any] = values | {k: v for k, v in vars(self).items() if v is not None}
        sizes.setdefault("hidden", 2 * sizes["dim"])
        head_width(sizes["dim"], sizes["heads"])
        sizes |= {**self._sites(spec), "preset": None}
        return replace(self, **sizes)

    def build(self, vocabulary: int) -> Translator:
        return Transformer(self, vocabulary)

    def widths(self) -> list[Self]:
        assert self.dim and self.heads and self.hidden
        return [
            replace(self, dim=dim, hidden=max(1, round(self.hidden * dim / self.dim)))
            for dim in range(2 * self.heads, 4097, self.heads)
        ]

    @property
    def learning_rate(self) -> float:
        assert self.dim
        # Adam moves every weight alike, so a wider layer's output moves further at one rate.
        return (0.4 if self.norm == "pre" else 0.25) / max(self.dim, 96)

    def _sites(self, spec: Spec | None) -> dict[str, Spec]:
        """The model's spec goes to the self-attention sites that accept it and have no other."""
        open_sites = [
            site
            for site in ("encoder", "decoder")
            if spec and getattr(self, site) is None and _accepts(site, spec)
        ]
        if spec and not open_sites:
            raise RegardError(
                f"No self-attention site of this transformer can take '{spec}'. Set the sites "
                "one by one: transformer(encoder=..., decoder=..., cross=...)."
            )
        sites = {}
        for site, role in _ROLES.items():
            named = (spec if site in open_sites else getattr(self, site)) or Spec()
            if not _accepts(site, named):
                raise RegardError(f"The {site} site is {role}, so it cannot take '{named}'.")
            default = Spec() + MultiHead() if role == Cross() else MultiHead() + Sinusoidal()
            if any(isinstance(part, ParameterFree) for part in named.parts):
                default = without(default, MultiHead)  # Projections would give it parameters.
            mechanism = assemble(without(named, Role), default + role)
            if role == Cross():
                mechanism.check_no_embedding()
            sites[site] = mechanism.spec
        return sites


def _accepts(site: str, spec: Spec) -> bool:
    return all(part == _ROLES[site] for part in spec.parts if isinstance(part, Role))


class Transformer(Translator):
    def __init__(self, s: TransformerSettings, vocabulary: int) -> None:
        assert s.dim
        super().__init__(vocabulary, s.dim)
        self.encoder = _Stack(s, s.encoder, None)
        self.decoder = _Stack(s, s.decoder, s.cross)
        # The last block's output holds its context and its state, so the gate reads that.
        self.gate = nn.Linear(2 * s.dim, 1) if s.cross and Pointer() in s.cross.parts else None

    def encode(self, source: Tensor, mask: Tensor) -> State:
        x = self.encoder.embed(self.table, source)
        for block in self.encoder.blocks:
            x = block(x, mask)
        state = State(context=self.encoder.norm(x), context_mask=mask)
        for index, block in enumerate(self.decoder.blocks):
            assert isinstance(block, Block) and block.cross
            state.caches[f"self {index}"] = block.attention.new_cache()
            state.caches[f"cross {index}"] = block.cross.new_cache()
        if self.gate is not None:
            state.tensors["source"] = source
        return state

    def decode(self, tokens: Tensor, state: State) -> Tensor:
        x = words = self.decoder.embed(self.table, tokens, state.seen)
        for index, block in enumerate(self.decoder.blocks):
            own, cross = state.caches[f"self {index}"], state.caches[f"cross {index}"]
            x = block(x, None, own, state.context, state.context_mask, cross)
        state.advance(tokens.shape[1])
        x = self.decoder.norm(x)
        if self.gate is not None:
            pointed = state.caches[f"cross {len(self.decoder.blocks) - 1}"].state.pop(Pointer.name)
            gate = self.gate(torch.cat([x, words], -1))
            state.copies = Copies.of(state.tensors["source"], pointed, gate)
        return x

    @property
    def aligner(self) -> str:
        # A deep decoder aligns best in its last block but one: Garg et al., arXiv:1909.02074.
        blocks = len(self.decoder.blocks)
        return f"decoder.blocks.{blocks - 2 if blocks > 3 else blocks - 1}.cross"


class _Stack(nn.Module):
    def __init__(self, s: TransformerSettings, own: Spec | None, cross: Spec | None) -> None:
        super().__init__()
        assert own and s.layers and s.dim and s.heads and s.hidden and s.norm
        dropout = s.dropout or 0.0
        self.embed = Embedding(s.dim, assemble(own).embedded, dropout)
        # Only the last block points.
        crosses = [cross and without(cross, Pointer)] * (s.layers - 1) + [cross]
        self.blocks = nn.ModuleList(
            Block(
                Attention(without(own, Embedded), s.dim, s.heads),
                Attention(cross, s.dim, s.heads) if cross else None,
                s.hidden,
                s.norm,
                dropout,
            )
            for cross in crosses
        )
        self.norm = nn.LayerNorm(s.dim) if s.norm == "pre" else nn.Identity()
