"""The one size to which every picture or clip of a run is brought."""

import math
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image

from regard.data.pictures.album import Pixels
from regard.errors import RegardError
from regard.machine.memory import physical_memory

Size = tuple[int, int]  # Rows and columns.

SMALLEST_SIDE = 8
_NOUNS = {False: "picture", True: "clip"}
_LONGEST_SIDE = {"picture": 64, "clip": 48}
MOST_FRAMES = 8
_COPIES = 3  # As read, as split, and room for the model.


@dataclass(frozen=True)
class Canvas:
    rows: int
    columns: int
    frames: int | None = None  # None for pictures.
    channels: int = 3
    resampling: str = "bilinear"

    @classmethod
    def of(cls, shape: Sequence[int], resampling: str = "bilinear") -> Self:
        channels, *frames, rows, columns = shape
        return cls(rows, columns, frames[0] if frames else None, channels, resampling)

    @property
    def shape(self) -> tuple[int, ...]:
        frames = () if self.frames is None else (self.frames,)
        return self.channels, *frames, self.rows, self.columns

    @property
    def of_clips(self) -> bool:
        return self.frames is not None

    @property
    def noun(self) -> str:
        return _NOUNS[self.of_clips]

    def __str__(self) -> str:
        frames = "" if self.frames is None else f"{self.frames} frames of "
        return f"{frames}{self.rows} x {self.columns}, {'grey' if self.channels == 1 else 'colour'}"

    def fit(self, frames: Sequence[Image.Image]) -> Pixels:
        """A picture, as one frame, or a clip. It is stretched, so that no part of it is lost."""
        size, how = (self.columns, self.rows), Image.Resampling[self.resampling.upper()]
        mode = "L" if self.channels == 1 else "RGB"
        chosen = (frames[i] for i in evenly(len(frames), self.frames or 1))
        fitted = (np.asarray(each.convert(mode).resize(size, how)) for each in chosen)
        stacked = np.stack([np.atleast_3d(each) for each in fitted])
        return np.moveaxis(stacked, -1, 0).reshape(self.shape)

    def blank(self, count: int) -> Pixels:
        """Room for so many examples, at a byte for each channel of a pixel."""
        needed, memory = count * math.prod(self.shape), physical_memory()
        if memory is not None and _COPIES * needed > memory:
            raise RegardError(
                f"{count:,} examples ({self}) take {needed / 1e9:,.1f} GB, over a third of this "
                f"machine's {memory / 1e9:,.0f} GB. Lower --size"
                f"{'' if self.frames is None else ' or --frames'}, or use fewer examples."
            )
        return np.zeros((count, *self.shape), np.uint8)


@dataclass(frozen=True)
class Wish:
    """What is asked of a reader. It settles the rest by what it finds."""

    clips: bool
    size: Size | None = None
    frames: int | None = None
    canvas: Canvas | None = None  # A trained model's, which leaves nothing to settle.

    @property
    def noun(self) -> str:
        return _NOUNS[self.clips]

    def settle(self, sizes: Sequence[Size], lengths: Sequence[int], channels: int = 3) -> Canvas:
        """`sizes`, and `lengths` in frames, are those of some of the examples."""
        if self.canvas:
            return self.canvas
        frames = self.frames or min(MOST_FRAMES, statistics.median_high(lengths))
        size = self.size or _default_size(sizes, _LONGEST_SIDE[self.noun])
        return Canvas(*size, frames if self.clips else None, channels)


def evenly(length: int, count: int) -> list[int]:
    """The middle of each of `count` equal spans. They repeat if `length` is less."""
    return [(2 * span + 1) * length // (2 * count) for span in range(count)]


def parse_size(size: int | str) -> Size:
    found = re.fullmatch(r"\s*([0-9]{1,5})(?:\s*[xX×,]\s*([0-9]{1,5}))?\s*", str(size))
    sides = [int(side) for side in found.groups(found[1])] if found else [0]
    if min(sides) < SMALLEST_SIDE:
        raise RegardError(
            f"--size takes a side of {SMALLEST_SIDE} to 99,999 pixels, as in 64, or rows and "
            f"columns, as in 48x64, not {size!r:.40}."
        )
    return sides[0], sides[1]


def _default_size(sizes: Sequence[Size], longest: int) -> Size:
    """The median size, made no longer than `longest`, with sides that patches can divide."""
    median = [statistics.median(sides) for sides in zip(*sizes, strict=True)]
    scale, unit = min(1.0, longest / max(median)), 4 if max(median) <= 32 else 8
    rows, columns = (max(SMALLEST_SIDE, unit * round(side * scale / unit)) for side in median)
    return rows, columns
