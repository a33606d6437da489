"""Pictures or clips as the trainer takes them. They stay bytes until a batch is drawn."""

import math
from collections.abc import Sequence
from typing import final

import torch
from torch import Tensor

from regard.data.pictures.album import Album
from regard.tasks.image.augmentation import Augmentation
from regard.tasks.image.encoding import Encoding
from regard.tasks.supervised.examples import Batch, Examples, hash_of

_NUMBERS_AT_ONCE = 2**20


def at_once(encoding: Encoding) -> int:
    """How many examples are read together when nothing is learned."""
    return max(1, min(Examples.at_once, _NUMBERS_AT_ONCE // math.prod(encoding.canvas.shape)))


@final
class Pictures(Examples):
    def __init__(
        self, album: Album, encoding: Encoding, augment: Augmentation | None = None
    ) -> None:
        numbers = {label: number for number, label in enumerate(encoding.labels)}
        self.pixels, self.names = torch.from_numpy(album.pixels), album.names
        self.targets = torch.tensor([numbers[label] for label in album.labels], dtype=torch.long)
        self.encoding, self.augment, self.at_once = encoding, augment, at_once(encoding)

    def __len__(self) -> int:
        return len(self.targets)

    def batch(self, indices: Tensor, training: bool = False) -> Batch:
        pixels = self.pixels[indices]
        if training and self.augment:
            pixels = self.augment(pixels)
        return Batch((self.encoding.standardised(pixels),), self.targets[indices])

    def hashes(self) -> Sequence[int]:
        return [hash_of(example) for example in self.pixels]
