"""Turning pairs of channels, as every rotary scheme does."""

from collections.abc import Callable
from functools import lru_cache
from typing import Literal

import torch
from torch import Tensor

from regard.backends import rotary
from regard.core.arguments import check_choice, check_count, check_positive
from regard.core.host import CPU
from regard.core.place import Place
from regard.core.precision import widened
from regard.errors import RegardError

Layout = Literal["half", "interleaved"]
Frequencies = Callable[[int, torch.device], Tensor]  # For so many channels, always the same.


def check_rotation(name: str, base: float, layout: Layout, channels: int | None) -> None:
    check_positive(name, base=base)
    check_choice(name, ("half", "interleaved"), layout=layout)
    check_count(name, least=2, channels=channels)
    if channels and channels % 2:
        raise RegardError(f"{name} rotates pairs, so channels must be even, not {channels}.")


def rotated_channels(name: str, channels: int | None, dim: int) -> int:
    """By default, all that make pairs."""
    count = channels or max(dim - dim % 2, 2)
    if count > dim:
        raise RegardError(
            f"{name} cannot rotate {count} channels of heads that are {dim} wide. "
            "Lower channels, or use fewer and wider heads."
        )
    return count


def along_a_line(name: str, place: Place) -> Tensor:
    """The positions, [batch or 1, time], for a scheme that cannot use coordinates."""
    if place.coordinates is not None:
        raise RegardError(f"{name} takes one position for each token. For a grid, use rope-nd.")
    return place.at


def rotate(x: Tensor, angle: Tensor, layout: Layout, gain: float = 1.0) -> Tensor:
    """Turns the first pairs of [batch, head, time, dim] by [batch or 1, time, pair]."""
    r, half = 2 * angle.shape[-1], layout == "half"
    wide = widened(x.dtype)
    cos, sin = angle[:, None].cos().to(wide), angle[:, None].sin().to(wide)
    if gain != 1:
        cos, sin = cos * gain, sin * gain
    a, b = x[..., :r].chunk(2, dim=-1) if half else (x[..., 0:r:2], x[..., 1:r:2])
    pair = [a * cos - b * sin, a * sin + b * cos]
    turned = torch.stack(pair, dim=-2 if half else -1).flatten(-2).to(x.dtype)
    return turned if r == x.shape[-1] else torch.cat([turned, x[..., r:]], dim=-1)


def rotate_at(
    x: Tensor, positions: Tensor, frequencies: Frequencies, r: int, layout: Layout, gain: float = 1
) -> Tensor:
    """Turns the first `r` channels by position * frequency."""
    if rotary.takes(x, positions):
        return rotary.rotate(x, positions, _kept(frequencies, r), layout == "interleaved", gain)
    return rotate(x, positions[..., None] * frequencies(r, positions.device), layout, gain)


@lru_cache(1024)
def _kept(frequencies: Frequencies, r: int) -> Tensor:
    return frequencies(r, CPU)
