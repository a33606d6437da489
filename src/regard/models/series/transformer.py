"""`forecaster`: Transformer blocks over a series' patches, with any mechanism."""

from dataclasses import dataclass, replace
from typing import Self, final

import torch
from torch import Tensor

from regard.catalog.assembly import assemble
from regard.catalog.rules import refusal
from regard.connectivity.roles import Causal, Full
from regard.core.arguments import check_count
from regard.core.arrangement import Arrangement
from regard.core.parts import Role, Spec
from regard.domain.patchtst import PatchTST
from regard.errors import RegardError
from regard.heads.multi_head import MultiHead
from regard.layers.make import Make
from regard.models.architecture import Scale, without
from regard.models.series.forecaster import Forecaster
from regard.models.series.patched import PatchedForecaster, PatchedSettings
from regard.models.stack import Stack, check_heads, site_spec, stack_widths
from regard.nn import SeriesPatches
from regard.position.learned import Learned
from regard.position.rope import RoPE


@final
@dataclass(frozen=True, kw_only=True)
class ForecasterSettings(PatchedSettings):
    name = "forecaster"
    heads: int | None = None
    hidden: int | None = None  # Of the feed-forward nets.
    attention: Spec | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count(self.name, heads=self.heads, hidden=self.hidden)

    def resolve(self, spec: Spec | None, scale: Scale) -> Self:
        named = self.one_spec(spec) or Spec()
        causal = Causal() in named.parts if self.causal is None else self.causal
        s = PatchedSettings.resolve(replace(self, causal=causal), None, scale)
        assert s.dim
        given = _patchtst(named)
        patching = PatchTST(*s.cuts(given.patch, given.stride))
        site, heads = s._site(without(named, Arrangement), patching), s.heads or 4
        check_heads(s.dim, heads, site)
        return replace(s, heads=heads, hidden=s.hidden or 2 * s.dim, attention=patching + site)

    def build(self, vocabulary: int) -> Forecaster:
        return TransformerForecaster(self)

    def widths(self) -> list[Self]:
        return stack_widths(self, step=2)

    def _site(self, named: Spec, patching: PatchTST) -> Spec:
        """Patches see each other both ways, unless the mechanism can only look back."""
        assert self.lookback and self.layers and patching.patch and patching.stride
        role: Role = Causal() if self.causal or refusal(named, Full()) else Full()
        if reason := refusal(named, role):
            which = "A causal forecaster" if self.causal else "forecaster"
            raise RegardError(f"{which} cannot take '{named}': {reason}")
        tokens = SeriesPatches(patching.patch, patching.stride).count(self.lookback)
        position = RoPE() if self.causal else Learned(tokens)
        site = site_spec(named, MultiHead() + position, role, self.layers)
        if self.causal and assemble(site).prefix:
            raise RegardError(
                f"A causal forecaster cannot take '{named}': the steps of a prefix see later ones."
            )
        return site


def _patchtst(spec: Spec) -> PatchTST:
    arrangements = [part for part in spec.parts if isinstance(part, Arrangement)]
    match arrangements:
        case []:
            return PatchTST()
        case [PatchTST() as only]:
            return only
    raise RegardError(
        f"forecaster cannot take '{Spec(tuple(arrangements))}': its tokens are one set of patches "
        "of a series. Name patchtst once, and a mechanism for its layers."
    )


class TransformerForecaster(PatchedForecaster):
    def __init__(self, s: ForecasterSettings) -> None:
        assert s.layers and s.dim and s.heads and s.hidden and s.attention
        patching = _patchtst(s.attention)
        super().__init__(s, *s.cuts(patching.patch, patching.stride))
        self.encoder = Stack(
            without(s.attention, Arrangement),
            None,
            layers=s.layers,
            dim=s.dim,
            heads=s.heads,
            hidden=s.hidden,
            dropout=s.dropout or 0.0,
            make=Make(activation="gelu"),
            scaled=False,
        )

    def _mix(self, tokens: Tensor) -> Tensor:
        positions = torch.arange(tokens.shape[1], device=tokens.device)
        return self.encoder(self.encoder.embed.place(tokens, positions))
