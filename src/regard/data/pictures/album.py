"""Labelled pictures or clips in memory."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]


@dataclass(frozen=True)
class Album:
    pixels: Pixels  # [example, channel, row, column], or [example, channel, frame, row, column]
    labels: list[str]
    names: list[str]  # A path from the class's folder on, or a row of an array.

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Sequence[int]) -> Self:
        labels, names = ([each[row] for row in rows] for each in (self.labels, self.names))
        return type(self)(self.pixels[np.asarray(rows, np.int64)], labels, names)

    def digests(self) -> list[bytes]:
        """Equal for examples whose pixels are equal."""
        return [hashlib.blake2b(each.tobytes(), digest_size=16).digest() for each in self.pixels]


@dataclass(frozen=True)
class Collection:
    """What one source holds."""

    name: str
    parts: dict[str, Album]  # Those that it keeps apart. If it keeps none, all is in "train".
    dropped: dict[str, list[str]] = field(default_factory=dict)  # The files, by reason.
    ordered: bool = False  # Its examples are the rows of an array.
    generated: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one example."""
        return next(iter(self.parts.values())).pixels.shape[1:]


def natural(name: str) -> tuple[list[tuple[str, int]], str]:
    """A key that sorts numbers by value, so that frame2 comes before frame10."""
    pieces = re.findall(r"([^0-9]*)([0-9]{0,30})", name.casefold())
    return [(text, int(digits or -1)) for text, digits in pieces], name
