"""The default model and length of training, by the amount of data."""

from dataclasses import dataclass
from typing import Self

from regard.data.pictures.canvas import Canvas
from regard.models.architecture import Scale

_PASSES = 16
# The fewest and the most examples that a run sees. The most take minutes on two cores.
_SEEN = {"picture": (16_000, 320_000), "clip": (8_000, 64_000)}
_BATCHES = {"picture": (32, 64), "clip": (16, 32)}
_MANY = 2_000  # Examples, from which the larger batch is used.
_SHIFT = 0.07


@dataclass(frozen=True, kw_only=True)
class Plan:
    dim: int
    layers: int
    steps: int
    batch_size: int
    shift: float = 0.0

    @classmethod
    def suited_to(cls, examples: int, canvas: Canvas) -> Self:
        """The canvas's size does not enter: patches grow with it."""
        (fewest, most), size = _SEEN[canvas.noun], _BATCHES[canvas.noun][examples >= _MANY]
        steps = min(max(_PASSES * examples, fewest), most) // size
        layers = 3 if canvas.of_clips else 4
        return cls(dim=64, layers=layers, steps=steps, batch_size=size, shift=_SHIFT)

    def scale(self, canvas: Canvas, classes: int) -> Scale:
        return Scale(self.dim, self.layers, dropout=0.0, inputs=canvas.shape, outputs=classes)
