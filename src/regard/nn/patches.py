"""From an image or a clip to tokens."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from regard.core.arguments import check_count
from regard.core.weights import draw_normal, empty_weights
from regard.domain.grid import as_grid, spell_grid
from regard.errors import RegardError
from regard.layers.checks import check_like_weights


class PatchEmbedding(nn.Module):
    """`vit`: projects each patch, puts a class token first, and adds learned positions.

    From [batch, channel, *size] to [batch, token, dim], with the patches in row order. `size` is
    (rows, columns), or (frames, rows, columns). A `patch` that is one number is one frame deep.
    """

    def __init__(
        self,
        channels: int,
        dim: int,
        size: Sequence[int],
        patch: int | Sequence[int] = 16,
        *,
        class_token: bool = True,
        positions: bool = True,
    ) -> None:
        super().__init__()
        check_count("vit", channels=channels, dim=dim)
        self.channels, self.size = channels, as_grid("vit", size, "size")
        sides = patch if isinstance(patch, Sequence) else (1, patch, patch)[-len(self.size) :]
        self.patch = as_grid("vit", sides, "patch")
        if len(self.patch) != len(self.size) or any(map(int.__mod__, self.size, self.patch)):
            raise RegardError(
                f"vit: patches of {spell_grid(self.patch)} do not tile an input of "
                f"{spell_grid(self.size)}. Choose a patch that divides each side, or resize."
            )
        self.grid = tuple(side // cut for side, cut in zip(self.size, self.patch, strict=True))
        self.project = nn.Linear(channels * math.prod(self.patch), dim)
        self.class_token = empty_weights(dim) if class_token else None
        tokens = class_token + math.prod(self.grid)
        self.positions = empty_weights(tokens, dim) if positions else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for weights in (self.class_token, self.positions):
            if weights is not None:
                draw_normal(weights, 0.02)

    def forward(self, x: Tensor) -> Tensor:
        if x.shape[1:] != (self.channels, *self.size):
            raise RegardError(
                f"vit was built for inputs of [batch, {self.channels}, "
                f"{', '.join(map(str, self.size))}], but this one is {list(x.shape)}. Resize it."
            )
        check_like_weights(self, x=x)
        tokens = self.project(self._cut(x))
        if self.class_token is not None:
            tokens = torch.cat([self.class_token.expand(len(x), 1, -1), tokens], dim=1)
        return tokens if self.positions is None else tokens + self.positions

    def extra_repr(self) -> str:
        return f"size={self.size}, patch={self.patch}"

    def _cut(self, x: Tensor) -> Tensor:
        """[batch, patch, number]. A patch flattens as (channel, row, column), as kernels do."""
        for axis, side in enumerate(self.patch, start=2):
            x = x.unfold(axis, side, side)
        axes = len(self.grid)
        return x.movedim(1, 1 + axes).flatten(1 + axes).flatten(1, axes)
