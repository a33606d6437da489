"""The three ways in which a Vision Transformer's tokens attend, and where their weights lie.

Each takes [batch, token, dim] and ends with a norm. Its `units` are those of its output.
"""

from typing import Any

import torch
from torch import Tensor, nn

from regard.core.parts import Spec
from regard.layers.make import Make
from regard.models.stack import Stack
from regard.models.vision.views import Recorded, Units, View
from regard.nn.divided_space_time import DividedSpaceTime
from regard.nn.perceiver import Perceiver


class Joint(Stack):
    """All the tokens are one sequence."""

    def __init__(self, spec: Spec, tokens: Units, **sizes: Any) -> None:
        super().__init__(spec, None, **sizes)
        self.units = tokens

    def views(self, recorded: Recorded) -> list[View]:
        return _of_blocks(self.blocks, self.units, recorded)


class Latent(nn.Module):
    """`perceiver`: latents read the tokens, and then attend to each other."""

    def __init__(
        self, spec: Spec, tokens: Units, latents: int, *, dim: int, make: Make, **sizes: Any
    ) -> None:
        super().__init__()
        self.perceiver = Perceiver(dim, latents=latents, spec=spec, **sizes)
        self.norm = make.new_norm(dim)
        self.tokens, self.units = tokens, Units.numbered("latent", latents)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(self.perceiver(x))

    def views(self, recorded: Recorded) -> list[View]:
        (weights,) = recorded[self.perceiver.read.attention]
        reading = View("reading", weights, self.units, self.tokens)
        return [reading, *_of_blocks(self.perceiver.blocks, self.units, recorded)]


class Divided(nn.Module):
    """`divided-space-time`: each patch attends across frames, and then within its own."""

    def __init__(
        self, spec: Spec, tokens: Units, *, layers: int, dim: int, make: Make, **sizes: Any
    ) -> None:
        super().__init__()
        sizes |= {"grid": tokens.grid, "spec": spec, "class_token": bool(tokens.named)}
        self.blocks = nn.Sequential(
            *(DividedSpaceTime(dim, depth=depth, **sizes) for depth in range(layers))
        )
        self.norm = make.new_norm(dim)
        self.units = tokens

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(self.blocks(x))

    def views(self, recorded: Recorded) -> list[View]:
        found, tokens, patches = [], self.units, Units(grid=self.units.grid)
        for number, block in enumerate(self.blocks, start=1):
            time = _across_frames(recorded[block.get_submodule("time")])
            space = _within_frames(recorded[block.get_submodule("space")], len(tokens.named))
            found.append(View(f"layer {number}, time", time, patches, patches))
            found.append(View(f"layer {number}, space", space, tokens, tokens))
        return found


def _of_blocks(blocks: nn.ModuleList, units: Units, recorded: Recorded) -> list[View]:
    return [
        View(f"layer {number}", recorded[block.get_submodule("attention")][0], units, units)
        for number, block in enumerate(blocks, start=1)
    ]


def _across_frames(weights: Tensor) -> Tensor:
    """From [patch, head, frame, frame] to the whole clip's [head, query, key]."""
    whole = torch.diag_embed(weights.movedim(0, -1), dim1=2, dim2=4)
    return whole.flatten(3).flatten(1, 2)


def _within_frames(weights: Tensor, first: int) -> Tensor:
    """From [frame, head, token, token] to the whole clip's [head, query, key].

    A class token stands `first` in every frame. Its updates are averaged, and so are its rows.
    """
    frames, heads, tokens, _ = weights.shape
    patches = tokens - first
    whole = weights.new_zeros(heads, first + frames * patches, first + frames * patches)
    for frame, own in enumerate(weights):
        at = torch.arange(tokens, device=weights.device)
        at[first:] += frame * patches
        whole[:, at[:, None], at] += own
    whole[:, :first] /= frames
    return whole
