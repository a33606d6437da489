"""The settings of the convolutional net, for pictures and for clips."""

import math
from dataclasses import dataclass, replace
from typing import Self, final

import torch

from regard.connectivity.roles import Full
from regard.core.arguments import check_choice, check_count, check_fraction
from regard.core.parts import Role, Spec
from regard.core.positions import Embedded
from regard.domain.cbam import CBAM
from regard.domain.grid import on_grid, spell_grid
from regard.domain.non_local import NonLocal
from regard.domain.squeeze_excite import SqueezeExcite
from regard.errors import RegardError
from regard.models.architecture import Scale, without
from regard.models.vision.residual import Layout, ResidualNet
from regard.models.vision.settings import VisionSettings, find
from regard.nn import non_local
from regard.subquadratic.hybrid import in_stack

_LAST_SIDE = 4  # By default, stages halve a picture until no side is longer.
_NARROWEST = 16


@dataclass(frozen=True)
class CNNSettings(VisionSettings):
    name = "cnn"
    layers: int | None = None  # Stages.
    dim: int | None = None  # The last stage's channels.
    dropout: float | None = None
    attention: Spec | None = None
    heads: int = 1  # Of non-local.
    inputs: tuple[int, ...] | None = None
    outputs: int | None = None

    def __post_init__(self) -> None:
        check_count(self.name, layers=self.layers, dim=self.dim, heads=self.heads)
        check_count(self.name, outputs=self.outputs)
        check_fraction(self.name, dropout=self.dropout)
        self.check_inputs()

    @property
    def layouts(self) -> list[Layout]:
        """Each stage halves the sides, and doubles the channels."""
        assert self.layers and self.dim
        layouts, grid = [], self.size
        for depth in range(self.layers):
            channels = max(self.dim >> (self.layers - 1 - depth), min(self.dim, _NARROWEST))
            kernel, stride = self._window(depth)
            grid = tuple(math.ceil(side / step) for side, step in zip(grid, stride, strict=True))
            layouts.append(Layout(channels, kernel, stride, grid))
        return layouts

    @property
    def attended(self) -> int:
        """The stage that non-local follows: the last but one, as in its paper."""
        assert self.layers
        return max(self.layers - 2, 0)

    def resolve(self, spec: Spec | None, scale: Scale) -> Self:
        named = self.one_spec(spec) or Spec()
        shaped = replace(self, **self.shapes(scale))
        halvings = math.ceil(math.log2(max(shaped.size[-2:]) / _LAST_SIDE))
        sized = shaped.filled(layers=max(halvings, 1), dim=scale.dim, dropout=scale.dropout)
        if math.prod(sized.layouts[-1].grid) == 1:
            raise RegardError(
                f"cnn(layers={sized.layers}) halves an input of {spell_grid(sized.size)} down to "
                "one cell, which batch norm cannot take. Use fewer layers, or a larger --size."
            )
        return replace(sized, attention=sized._site(named))

    def build(self, vocabulary: int) -> ResidualNet:
        assert self.outputs
        spec, dropout = self.attention or Spec(), self.dropout or 0.0
        return ResidualNet(
            self.channels, self.layouts, self.outputs, dropout, spec, self.attended, self.heads
        )

    def widths(self) -> list[Self]:
        return [replace(self, dim=dim) for dim in range(4, 4097, 2)]

    @property
    def learning_rate(self) -> float:
        assert self.dim
        return 0.6 / max(self.dim, 64)

    def _window(self, depth: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """A stage's kernel and stride."""
        return (3, 3), (2, 2)

    def _site(self, spec: Spec) -> Spec | None:
        arranged, named = self.divide(spec, (SqueezeExcite, CBAM, NonLocal))
        named = without(named, Role)
        if not find(arranged, NonLocal):
            if named.parts or self.heads > 1:
                raise RegardError(
                    f"A cnn has a layer for {named if named.parts else 'heads'} only in its "
                    f"non-local block. Write cnn:{NonLocal() + arranged + named}, or use a vit."
                )
            return arranged + Full() if arranged.parts else None
        for part in named.parts:
            if isinstance(part, Embedded):
                raise RegardError(
                    f"A cnn has no embeddings to add {part.name} to. Use rope-nd, or a vit."
                )
        layout = self.layouts[self.attended]
        named = on_grid(in_stack(named, 1), layout.grid)
        with torch.device("meta"):  # The block has defaults of its own.
            block = non_local.NonLocal(layout.channels, self.heads, spec=named)
        return arranged + block.attention.mechanism.spec + Full()


@final
@dataclass(frozen=True)
class ClipCNNSettings(CNNSettings):
    """Its kernels span three frames, and each stage after the first halves their number."""

    task = "video"
    frame_order: bool = True  # If false, the kernels span one frame, and no frame is skipped.

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice(self.name, (True, False), frame_order=self.frame_order)

    def _window(self, depth: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
        if not self.frame_order:
            return (1, 3, 3), (1, 2, 2)
        return (3, 3, 3), (2 if depth else 1, 2, 2)

    def _site(self, spec: Spec) -> Spec | None:
        if not self.frame_order:
            self.check_blind(spec)
        return super()._site(spec)
