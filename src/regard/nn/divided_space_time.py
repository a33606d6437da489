"""A block for clips that attends along time, and then within each frame."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from regard.catalog.specs import SpecLike, as_spec
from regard.core.arguments import check_count, check_fraction
from regard.domain.grid import as_grid, has_grid, off_grid, on_grid, spell_grid
from regard.errors import RegardError
from regard.layers.attention import Attention
from regard.layers.block import check_same_width
from regard.layers.checks import check_like_weights
from regard.layers.dropout import Dropout
from regard.layers.make import Make
from regard.layers.recompute import Repeated, recomputed

_NAME = "divided-space-time"


class DividedSpaceTime(Repeated):
    """`divided-space-time`: attention across frames, attention within frames, a feed-forward net.

    The input and the output are [batch, token, dim]: the class token if there is one, and then the
    patches of `grid`, (frames, rows, columns), in row order. Both layers take `spec`, but the
    parts that need a grid act only within frames.
    """

    def __init__(
        self,
        dim: int,
        heads: int,
        grid: Sequence[int],
        *,
        spec: SpecLike = None,
        hidden: int | None = None,
        dropout: float = 0.0,
        class_token: bool = True,
        depth: int = 0,
    ) -> None:
        super().__init__()
        check_count(_NAME, hidden=hidden)
        check_fraction(_NAME, dropout=dropout)
        self.grid, self.class_token, parts = as_grid(_NAME, grid), class_token, as_spec(spec)
        if len(self.grid) != 3:
            raise RegardError(f"{_NAME} is for clips: its grid is [frames, rows, columns].")
        if class_token and has_grid(parts):
            raise RegardError(
                f"'{parts}' needs a grid, on which a class token has no place. "
                "Pass class_token=False, and pool the patches."
            )
        make = Make(activation="gelu")
        self.time = Attention(off_grid(parts), dim, heads, depth=depth)
        self.time_norm, self.time_output = make.new_norm(dim), nn.Linear(dim, dim)
        self.space = Attention(on_grid(parts, self.grid[1:]), dim, heads, depth=depth)
        check_same_width(_NAME, self.space)
        self.space_norm = make.new_norm(dim)
        self.feed_forward = make.new_feed_forward(dim, hidden or 4 * dim)
        self.feed_forward_norm = make.new_norm(dim)
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        first = int(self.class_token)
        if x.shape[1:] != (first + math.prod(self.grid), self.space.dim):
            raise RegardError(
                f"{_NAME} takes [batch, {first + math.prod(self.grid)}, {self.space.dim}]: "
                f"{'a class token and ' * first}{spell_grid(self.grid)} patches. "
                f"The input is {list(x.shape)}."
            )
        check_like_weights(self, x=x)
        return recomputed(self._run, self._run, x) if self._will_recompute() else self._run(x)

    def _run(self, x: Tensor) -> Tensor:
        first = int(self.class_token)
        token, patches = x[:, :first], x[:, first:].unflatten(1, (self.grid[0], -1))
        patches = patches + self._across_frames(patches)  # [batch, frame, patch, dim]
        x = torch.cat([token, patches.flatten(1, 2)], dim=1) + self._within_frames(token, patches)
        return x + self.dropout(self.feed_forward(self.feed_forward_norm(x)))

    def _across_frames(self, patches: Tensor) -> Tensor:
        tracks = self.time_norm(patches.transpose(1, 2))
        attended = self.time_output(self.time(tracks.flatten(0, 1)))
        return self.dropout(attended).view_as(tracks).transpose(1, 2)

    def _within_frames(self, token: Tensor, patches: Tensor) -> Tensor:
        """The class token joins every frame, and its updates are averaged."""
        frames = torch.cat([token[:, None].expand(-1, self.grid[0], -1, -1), patches], dim=2)
        attended = self.dropout(self.space(self.space_norm(frames).flatten(0, 1))).view_as(frames)
        of_token, of_patches = attended.split([token.shape[1], patches.shape[2]], dim=2)
        return torch.cat([of_token.mean(1), of_patches.flatten(1, 2)], dim=1)
