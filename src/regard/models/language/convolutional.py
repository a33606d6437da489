"""A stack of gated causal convolutions.

Dauphin et al. (2017), "Language Modeling with Gated Convolutional Networks", arXiv:1612.08083. A
prediction depends on the last layers * (kernel - 1) + 1 tokens, and on none before them.
"""

from dataclasses import dataclass, replace
from typing import Self, final

import torch
from torch import Tensor, nn

from regard.core.arguments import check_count, check_fraction
from regard.core.host import moved
from regard.core.parts import Spec
from regard.layers.dropout import Dropout
from regard.models.architecture import Scale
from regard.models.language.model import LanguageModel, LanguageSettings, Past


@final
@dataclass(frozen=True)
class ConvSettings(LanguageSettings):
    name = "conv"
    layers: int | None = None
    dim: int | None = None
    kernel: int | None = None
    context: int | None = None
    dropout: float | None = None

    def __post_init__(self) -> None:
        check_count(self.name, layers=self.layers)
        check_count(self.name, 2, dim=self.dim, kernel=self.kernel, context=self.context)
        check_fraction(self.name, dropout=self.dropout)

    def resolve(self, spec: Spec | None, scale: Scale) -> Self:
        self.check_no_spec(spec)
        return self.at_scale(scale, layers=scale.layers + 1, kernel=4)

    def build(self, vocabulary: int) -> LanguageModel:
        return Convolutional(self, vocabulary)

    def widths(self) -> list[Self]:
        return [replace(self, dim=dim) for dim in range(2, 4097)]

    @property
    def learning_rate(self) -> float:
        assert self.dim
        return 1.2 / max(self.dim, 96)


class Convolutional(LanguageModel):
    def __init__(self, s: ConvSettings, vocabulary: int) -> None:
        assert s.layers and s.dim and s.kernel and s.context
        super().__init__(vocabulary, s.dim, s.context)
        self.kernel = s.kernel
        self.norms = nn.ModuleList(nn.LayerNorm(s.dim) for _ in range(s.layers))
        self.filters = nn.ModuleList(
            nn.Linear(s.kernel * s.dim, 2 * s.dim) for _ in range(s.layers)
        )
        self.dropout = Dropout(s.dropout or 0.0)
        self.output = nn.Sequential(nn.Linear(s.dim, s.dim), nn.LayerNorm(s.dim))

    def _mix(
        self, x: Tensor, mask: Tensor | None, segments: Tensor | None, past: Past | None
    ) -> Tensor:
        segments = None if segments is None else moved(segments, x.device)
        x, kept = self.dropout(x * x.shape[2] ** 0.5), past.tensors if past else {}
        blank = x.new_zeros(len(x), self.kernel - 1, x.shape[2])
        for depth, (norm, convolve) in enumerate(zip(self.norms, self.filters, strict=True)):
            name = f"inputs {depth}"
            windows, kept[name] = _windows(norm(x), kept.get(name, blank), mask, segments)
            x = x + self.dropout(nn.functional.glu(convolve(windows)))
        return self.output(x)


def _windows(
    x: Tensor, before: Tensor, mask: Tensor | None, segments: Tensor | None
) -> tuple[Tensor, Tensor]:
    """Each token beside the real ones before it, [batch, time, kernel * dim]; and the last ones.

    `before` holds the kernel - 1 inputs that precede x. Another document's tokens count as zeros.
    """
    time, reach = x.shape[1], before.shape[1]
    joined, order = torch.cat([before, x], dim=1), None
    ids = None if segments is None else nn.functional.pad(segments, (reach, 0))[..., None]
    if mask is not None:  # With the padding moved to the front, real tokens are neighbours.
        order = nn.functional.pad(mask, (reach, 0), value=True).byte().argsort(stable=True)
        order = order[..., None]
        joined = joined.take_along_dim(order, dim=1)
        ids = None if ids is None else ids.take_along_dim(order, dim=1)
    taps = [joined[:, tap : tap + time] for tap in range(reach + 1)]
    if ids is not None:
        taps = [x.where(ids[:, n : n + time] == ids[:, reach:], 0) for n, x in enumerate(taps)]
    windows = torch.cat(taps, dim=2)
    if order is not None:
        places = (order.argsort(dim=1)[:, reach:] - reach).clamp(min=0)
        windows = windows.take_along_dim(places, dim=1)
    return windows, joined[:, time:]
