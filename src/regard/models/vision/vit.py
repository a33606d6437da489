"""The settings of the Vision Transformer, for pictures and for clips."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Self, final, get_args

from regard.catalog.assembly import assemble
from regard.connectivity.roles import Full
from regard.core.arguments import check_choice, check_count, check_fraction
from regard.core.parts import Part, Spec
from regard.core.positions import Embedded, Position
from regard.domain.divided_space_time import DividedSpaceTime
from regard.domain.grid import Grid, OnGrid, has_grid, on_grid
from regard.domain.perceiver import Perceiver
from regard.domain.set_pooling import SetPooling
from regard.domain.vit import ViT
from regard.errors import RegardError
from regard.heads.multi_head import MultiHead
from regard.layers.make import Activation, Make
from regard.models.architecture import Scale, without
from regard.models.stack import check_heads, site_spec, stack_widths
from regard.models.vision.patches import check_patch, usual_patch
from regard.models.vision.settings import VisionSettings, find
from regard.models.vision.transformer import VisionTransformer
from regard.position.learned import Learned
from regard.position.none import NoPosition

Pooling = Literal["class", "mean"]
_USUAL_BLOCK = Make(activation="gelu")


@dataclass(frozen=True)
class ViTSettings(VisionSettings):
    name = "vit"
    arrangements: ClassVar[tuple[type[Part], ...]] = (ViT, Perceiver, SetPooling)
    usual_side: ClassVar[int] = 7  # Of the grid of patches.

    layers: int | None = None
    dim: int | None = None
    heads: int | None = None
    hidden: int | None = None  # Of the feed-forward nets.
    patch: int | None = None
    pooling: Pooling | None = None  # None once resolved, if set-pooling does it.
    dropout: float | None = None
    attention: Spec | None = None
    norm_eps: float = _USUAL_BLOCK.norm_eps
    activation: Activation = _USUAL_BLOCK.activation
    inputs: tuple[int, ...] | None = None
    outputs: int | None = None  # 0 for a published model that has no head.

    def __post_init__(self) -> None:
        check_count(self.name, layers=self.layers, dim=self.dim, heads=self.heads)
        check_count(self.name, hidden=self.hidden, patch=self.patch)
        check_count(self.name, 0, outputs=self.outputs)
        check_choice(self.name, get_args(Pooling), pooling=self.pooling)
        check_fraction(self.name, dropout=self.dropout)
        self.make.check(self.name)
        self.check_inputs()

    @property
    def make(self) -> Make:
        return Make(norm_eps=self.norm_eps, activation=self.activation)

    @property
    def sides(self) -> Grid:
        """Of a patch."""
        assert self.patch
        return self.patch, self.patch

    @property
    def grid(self) -> Grid:
        return tuple(side // cut for side, cut in zip(self.size, self.sides, strict=True))

    @property
    def places(self) -> Grid:
        """The grid's axes along which the patches are given positions."""
        return self.grid

    def resolve(self, spec: Spec | None, scale: Scale) -> Self:
        arranged, named = self.divide(self.one_spec(spec) or Spec(), self.arrangements)
        s = replace(self, **self.shapes(scale))
        s = s.filled(layers=scale.layers, dim=scale.dim, heads=4, dropout=scale.dropout)
        assert s.dim and s.heads
        patch, pooling = s._patch(find(arranged, ViT)), self._pooling(arranged, named)
        sized = replace(s.filled(hidden=2 * s.dim), patch=patch, pooling=pooling)
        site = sized._site(arranged, named)
        check_heads(s.dim, s.heads, site)
        return replace(sized, attention=without(arranged, ViT) + site)

    def build(self, vocabulary: int) -> VisionTransformer:
        return VisionTransformer(self)

    def widths(self) -> list[Self]:
        return stack_widths(self)

    @property
    def learning_rate(self) -> float:
        assert self.dim
        return 0.3 / max(self.dim, 64)

    def _patch(self, part: ViT | None) -> int:
        named = {self.patch, part.patch if part else None} - {None}
        if len(named) > 1:
            raise RegardError(f"vit has patch={self.patch}, and its spec has {part}. Drop one.")
        rows, columns = self.size[-2:]
        patch = next(iter(named), None) or usual_patch(rows, columns, self.usual_side)
        check_patch(rows, columns, patch)
        return patch

    def _pooling(self, arranged: Spec, named: Spec) -> Pooling | None:
        if find(arranged, SetPooling):
            if self.pooling:
                raise RegardError(
                    f"This vit has pooling={self.pooling}, and set-pooling would pool it again. "
                    "Train a model that has only one of them."
                )
            return None
        if not (has_grid(named) or find(arranged, Perceiver)):
            return self.pooling or "class"
        if self.pooling == "class":
            what = "a perceiver's latents" if find(arranged, Perceiver) else "the cells of a grid"
            raise RegardError(
                f"This vit has a class token, which has no place among {what}. Choose another "
                "mechanism, or train a model with pooling=mean."
            )
        return "mean"

    def _site(self, arranged: Spec, named: Spec) -> Spec:
        """What the layers run, with the grid and the number of positions written in."""
        assert self.layers
        table = Learned((self.pooling == "class") + math.prod(self.places))
        if (own := find(named, Learned)) not in (None, Learned(), table):
            raise RegardError(
                f"This vit has {table.positions} positions, one for each token, and not "
                f"{own and own.positions}. Write learned with no number."
            )
        named = Spec(tuple(table if part is own else part for part in named.parts))
        site = site_spec(named, MultiHead() + table, Full(), self.layers)
        if block := find(arranged, Perceiver) or find(arranged, DividedSpaceTime):
            self._check_block(block, site)
        return on_grid(site, self.grid[1:] if find(arranged, DividedSpaceTime) else self.grid)

    def _check_block(self, block: Part, site: Spec) -> None:
        """These two arrangements bring blocks of their own."""
        if self.make != _USUAL_BLOCK:
            raise RegardError(
                f"{block.name} has blocks of its own, which take neither this vit's norm_eps nor "
                "its activation. Train a model that leaves those two out."
            )
        mechanism = assemble(site)
        if isinstance(block, DividedSpaceTime):
            if mechanism.borrows(0) is not None:
                raise RegardError(
                    "The blocks of divided-space-time lend no keys to each other, so it cannot "
                    "take cross-layer. Keep one."
                )
            return
        for part in mechanism.parts:
            if isinstance(part, OnGrid | Position) and not isinstance(part, Embedded | NoPosition):
                raise RegardError(
                    f"A perceiver's layers attend among latents, which lie nowhere, so it cannot "
                    f"take {part.name}. Its patches take learned or sinusoidal positions."
                )


@final
@dataclass(frozen=True)
class ClipViTSettings(ViTSettings):
    """A patch attends to those of all frames: Arnab et al. (2021), "ViViT", arXiv:2103.15691."""

    task = "video"
    arrangements = (*ViTSettings.arrangements, DividedSpaceTime)
    usual_side = 4

    tubelet: int = 1  # Frames in a patch.
    frame_order: bool = True  # If false, every frame has the same positions.

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count(self.name, tubelet=self.tubelet)
        check_choice(self.name, (True, False), frame_order=self.frame_order)
        if self.tubelet > 1 and not self.frame_order:
            raise RegardError(
                "vit: a tubelet holds its frames in order, which frame_order=false is to hide. "
                "Drop one."
            )
        if self.inputs and (frames := self.size[0]) % self.tubelet:
            raise RegardError(
                f"vit: tubelets of {self.tubelet} frames do not tile a clip of {frames}. Choose a "
                f"tubelet that divides {frames}, or another number of --frames."
            )

    @property
    def sides(self) -> Grid:
        return self.tubelet, *super().sides

    @property
    def places(self) -> Grid:
        return self.grid if self.frame_order else self.grid[1:]

    def _site(self, arranged: Spec, named: Spec) -> Spec:
        if find(arranged, Perceiver) and find(arranged, DividedSpaceTime):
            raise RegardError(
                "perceiver and divided-space-time cannot combine: latents have no frame. Keep one."
            )
        if not self.frame_order:
            self.check_blind(named)
        return super()._site(arranged, named)
