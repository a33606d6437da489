"""A forecaster whose tokens are patches of a series. Only what mixes the tokens is left open.

Nie et al. (2022), "A Time Series is Worth 64 Words", section 3.1, arXiv:2211.14730.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor, nn

from regard.core.arguments import check_choice, check_count, check_fraction
from regard.core.parts import Spec
from regard.errors import RegardError
from regard.layers.dropout import Dropout
from regard.models.architecture import Scale
from regard.models.series.forecaster import Forecaster, SeriesSettings
from regard.nn.series import EPS, Patched, SeriesPatches

_PATCH, _STRIDE = 16, 8  # The paper's, for a look-back of 336.
_TOKENS = 42  # A shorter look-back gets a shorter stride, to keep about as many.


@dataclass(frozen=True, kw_only=True)
class PatchedSettings(SeriesSettings):
    layers: int | None = None
    dim: int | None = None
    dropout: float | None = None
    causal: bool | None = None  # A token and a forecast for every step, from its past alone.
    mixed: bool | None = None  # A token holds every channel. Otherwise each is read by itself.

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count(self.name, layers=self.layers, dim=self.dim)
        check_fraction(self.name, dropout=self.dropout)
        check_choice(self.name, (True, False), causal=self.causal, mixed=self.mixed)

    def resolve(self, spec: Spec | None, scale: Scale) -> Self:
        s = super().resolve(spec, scale)
        s = s.filled(layers=scale.layers, dim=scale.dim, dropout=scale.dropout, causal=False)
        return s.filled(mixed=s.causal)

    def cuts(self, patch: int | None, stride: int | None) -> tuple[int, int]:
        """A patch's steps and the stride, as given or as suits the resolved look-back."""
        assert self.lookback
        if self.causal and stride not in (None, 1):
            raise RegardError(
                f"A causal {self.name} has a token for every step, so its stride is 1, not "
                f"{stride}. Leave the stride out."
            )
        patch = patch or min(_PATCH, max(self.lookback // 3, 1))
        if patch > self.lookback:
            raise RegardError(
                f"{self.name} cannot cut patches of {patch} steps from a look-back of "
                f"{self.lookback}. Shorten the patch, or raise --lookback."
            )
        usual = 1 if self.causal else min(max(self.lookback // _TOKENS, 1), _STRIDE, patch)
        return patch, stride or usual

    def widths(self) -> list[Self]:
        return [replace(self, dim=dim) for dim in range(2, 1025)]

    @property
    def learning_rate(self) -> float:
        assert self.dim
        return 0.006 * 32 / max(self.dim, 32)


class PatchedForecaster(Forecaster):
    """The forecast is a linear map of all the tokens' features or, if causal, of one token's."""

    def __init__(self, s: PatchedSettings, patch: int, stride: int) -> None:
        super().__init__(s)
        assert s.dim
        self.causal, self.mixed = bool(s.causal), bool(s.mixed)
        self.patches = (RunningPatches if s.causal else SeriesPatches)(patch, stride)
        together = self.channels if s.mixed else 1
        read = 1 if s.causal else self.patches.count(self.lookback)
        self.embed = nn.Linear(together * patch, s.dim)
        self.dropout = Dropout(s.dropout or 0.0)
        self.head = nn.Linear(read * s.dim, together * self.horizon)
        nn.init.zeros_(self.head.weight)  # So that it begins by forecasting the mean.
        nn.init.zeros_(self.head.bias)

    @abstractmethod
    def _mix(self, tokens: Tensor) -> Tensor:
        """Features for [sequence, token, dim]. If causal, none depends on a later token."""

    def _features(self, patches: Tensor) -> Tensor:
        """From [example, channel, token, step] to [example, channel or 1, token, dim]."""
        if self.mixed:
            patches = patches.transpose(1, 2).flatten(2)[:, None]
        tokens = self.embed(patches)
        return self._mix(tokens.flatten(0, 1)).unflatten(0, tokens.shape[:2])

    def _forecast(self, history: Tensor) -> Tensor:
        cut = self.patches(history)
        features = self._features(cut.patches)
        ahead = self.head(features[:, :, -1] if self.causal else features.flatten(2))
        ahead = ahead.reshape(-1, self.channels, self.horizon).mT
        return ahead * cut.deviation[:, -1:] + cut.mean[:, -1:]

    def _at_every_step(self, history: Tensor) -> Tensor:
        if not self.causal:
            return super()._at_every_step(history)
        cut = self.patches(history)
        ahead = self.head(self._features(cut.patches)).transpose(1, 2)
        ahead = ahead.reshape(*history.shape, self.horizon).mT
        return ahead * cut.deviation[:, :, None] + cut.mean[:, :, None]


class RunningPatches(SeriesPatches):
    """The patch that ends at each step, standardised by the mean and deviation up to that step.

    These are then [batch, time, channel]. Before the first step, the first value is repeated.
    """

    def starts(self, time: int) -> range:
        return range(1 - self.patch, time + 1 - self.patch)

    def forward(self, x: Tensor) -> Patched:
        change = x - x[:, :1]  # Far from 0, the variance would be lost in rounding.
        seen = torch.arange(1, x.shape[1] + 1, device=x.device)[:, None]
        mean = change.cumsum(1) / seen
        deviation = ((change.square().cumsum(1) / seen - mean.square()).clamp(min=0) + EPS).sqrt()
        patches = nn.functional.pad(change.mT, (self.patch - 1, 0)).unfold(2, self.patch, 1)
        standard = (patches - mean.mT[..., None]) / deviation.mT[..., None]
        return Patched(standard, mean + x[:, :1], deviation)
