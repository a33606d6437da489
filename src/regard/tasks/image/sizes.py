"""The default model and length of training, by the amount of data."""

from dataclasses import dataclass

from regard.data.pictures.canvas import Canvas
from regard.models.architecture import Scale


@dataclass(frozen=True)
class Plan:
    scale: Scale
    steps: int
    batch_size: int
    shift: float


def plan(examples: int, canvas: Canvas, classes: int) -> Plan:
    scale = Scale(dim=64, layers=4, dropout=0.0, inputs=canvas.shape, outputs=classes)
    return Plan(scale, 1000, 64, 0.07)
