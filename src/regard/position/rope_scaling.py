"""Rotary positions, slowed down to reach beyond the trained length."""

import math
from dataclasses import dataclass
from typing import Literal, final, get_args

import torch
from torch import Tensor

from regard.core.arguments import (
    MOST_FACTOR,
    MOST_ROWS,
    check_at_most,
    check_choice,
    check_count,
    check_positive,
)
from regard.core.place import Place
from regard.core.positions import Transform
from regard.errors import RegardError
from regard.position.angles import frequencies
from regard.position.rotation import (
    Layout,
    along_a_line,
    check_rotation,
    rotate,
    rotate_at,
    rotated_channels,
)

Method = Literal["linear", "ntk", "dynamic", "yarn", "llama3"]


@final
@dataclass(frozen=True)
class RoPEScaling(Transform):
    """rope with lower frequencies w_n, for `factor` times the `trained` length.

    `linear` divides them all by the factor f (Chen et al. 2023, arXiv:2306.15595). `ntk`
    multiplies the base by f ** (r / (r - 2)), and `dynamic` does so only as far as the sequence
    has outgrown the trained length. `yarn` (Peng et al. 2023, arXiv:2309.00071) and `llama3`
    divide the slow ones, keep the fast ones and blend those between; `yarn` also multiplies q and
    k by 0.1 ln f + 1.
    """

    name = "rope-scaling"
    paper = "Chen et al. 2023; Peng et al. 2023"
    method: Method = "yarn"
    factor: float = 4.0
    trained: int = 2048
    base: float = 10000.0
    layout: Layout = "half"
    channels: int | None = None

    def __post_init__(self) -> None:
        check_choice(self.name, get_args(Method), method=self.method)
        check_positive(self.name, factor=self.factor)
        check_count(self.name, trained=self.trained, most=MOST_ROWS)
        check_at_most(self.name, MOST_FACTOR, factor=self.factor)
        check_rotation(self.name, self.base, self.layout, self.channels)
        if self.factor < 1 or self.base <= 1:
            raise RegardError(
                "rope-scaling needs a factor of 1 or more and a base above 1, but they are "
                f"{self.factor} and {self.base}."
            )

    def __call__(self, x: Tensor, place: Place) -> Tensor:
        r = rotated_channels(self.name, self.channels, x.shape[-1])
        positions = along_a_line(self.name, place)
        gain = 0.1 * math.log(self.factor) + 1 if self.method == "yarn" else 1.0
        if self.method != "dynamic":
            return rotate_at(x, positions, self._frequencies, r, self.layout, gain)
        stretched = self._stretched(r, self._stretch(place), positions.device)
        return rotate(x, positions[..., None] * stretched, self.layout)

    def _stretched(self, r: int, stretch: float | Tensor, device: torch.device) -> Tensor:
        return frequencies(r, self.base * stretch ** (r / max(r - 2, 1)), device)

    def _frequencies(self, r: int, device: torch.device) -> Tensor:
        f = self.factor
        if self.method == "ntk":
            return self._stretched(r, f, device)
        w = frequencies(r, self.base, device)
        if self.method == "linear":
            return w / f
        if self.method == "llama3":
            turns = self.trained * w / (2 * math.pi)
            return torch.lerp(w / f, w, ((turns - 1) / (4 - 1)).clamp(0, 1))
        low = max(math.floor(self._pair_with(32, r)), 0)
        high = min(math.ceil(self._pair_with(1, r)), r - 1)
        pair = torch.arange(len(w), dtype=w.dtype, device=device)
        return torch.lerp(w, w / f, ((pair - low) / (high - low or 1e-3)).clamp(0, 1))

    def _pair_with(self, turns: float, r: int) -> float:
        """The pair that makes this many turns over the trained length."""
        return r * math.log(self.trained / (2 * math.pi * turns)) / (2 * math.log(self.base))

    def _stretch(self, place: Place) -> Tensor:
        lengths = place.lengths()[..., None]
        if place.cached and (lengths > self.trained).any():
            raise RegardError(
                f"rope-scaling(dynamic) and a cache cannot combine beyond {self.trained} tokens: "
                "the frequencies then change with the length, and the cached keys would not. "
                "Use ntk or yarn, or leave out the cache."
            )
        return self.factor * lengths.clamp(min=self.trained) / self.trained - self.factor + 1
