"""`gru` and `conv`: the forecaster's patches and head, around layers that have no attention."""

from dataclasses import dataclass, replace
from typing import Self, final

import torch
from torch import Tensor, nn

from regard.core.arguments import check_count
from regard.core.parts import Spec
from regard.models.architecture import Scale
from regard.models.cells import Cells
from regard.models.series.forecaster import Forecaster
from regard.models.series.patched import PatchedForecaster, PatchedSettings


@dataclass(frozen=True, kw_only=True)
class _Settings(PatchedSettings):
    patch: int | None = None
    stride: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count(self.name, patch=self.patch, stride=self.stride)

    def resolve(self, spec: Spec | None, scale: Scale) -> Self:
        s = super().resolve(spec, scale)
        patch, stride = s.cuts(s.patch, s.stride)
        return replace(s, patch=patch, stride=stride)


@final
@dataclass(frozen=True, kw_only=True)
class GRUSettings(_Settings):
    name = "gru"

    def build(self, vocabulary: int) -> Forecaster:
        return RecurrentForecaster(self)


@final
@dataclass(frozen=True, kw_only=True)
class ConvSettings(_Settings):
    """By default it has as many layers as let the last token see the first."""

    name = "conv"
    kernel: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count(self.name, 2, kernel=self.kernel)

    def resolve(self, spec: Spec | None, scale: Scale) -> Self:
        s, layers = super().resolve(spec, scale), 1
        assert s.lookback and s.patch and s.stride
        while (s.kernel**layers - 1) * s.stride + s.patch < s.lookback:
            layers += 1
        return replace(s, layers=self.layers or layers)

    def build(self, vocabulary: int) -> Forecaster:
        return ConvolutionalForecaster(self)


class RecurrentForecaster(PatchedForecaster):
    def __init__(self, s: GRUSettings) -> None:
        assert s.layers and s.dim and s.patch and s.stride
        super().__init__(s, s.patch, s.stride)
        self.state_width = s.layers * s.dim
        self.cells = Cells(s.name, s.dim, s.dim, s.layers, s.dropout or 0.0)
        self.norm = nn.LayerNorm(s.dim)

    def _mix(self, tokens: Tensor) -> Tensor:
        x, state = self.dropout(tokens), tokens.new_zeros(len(tokens), self.state_width)
        return self.norm(x + self.dropout(self.cells(x, self.cells.start(state))))


class ConvolutionalForecaster(PatchedForecaster):
    """Gated causal convolutions, each `kernel` times as dilated as the last.

    Van den Oord et al. (2016), "WaveNet", section 2.1, arXiv:1609.03499.
    """

    def __init__(self, s: ConvSettings) -> None:
        assert s.layers and s.dim and s.patch and s.stride
        super().__init__(s, s.patch, s.stride)
        self.kernel = s.kernel
        self.norms = nn.ModuleList(nn.LayerNorm(s.dim) for _ in range(s.layers))
        self.filters = nn.ModuleList(
            nn.Linear(s.kernel * s.dim, 2 * s.dim) for _ in range(s.layers)
        )
        self.norm = nn.LayerNorm(s.dim)

    def _mix(self, tokens: Tensor) -> Tensor:
        x, time = self.dropout(tokens), tokens.shape[1]
        for depth, (norm, convolve) in enumerate(zip(self.norms, self.filters, strict=True)):
            gap = min(self.kernel**depth, time)  # Any wider one would read only padding too.
            padded = nn.functional.pad(norm(x), (0, 0, (self.kernel - 1) * gap, 0))
            taps = torch.cat([padded[:, n * gap :][:, :time] for n in range(self.kernel)], dim=2)
            x = x + self.dropout(nn.functional.glu(convolve(taps)))
        return self.norm(x)
