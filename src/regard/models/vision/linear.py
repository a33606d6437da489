"""The simplest baseline: one linear map from the pixels to the classes."""

import math
from dataclasses import dataclass, replace
from typing import Self, final

from torch import Tensor, nn

from regard.core.arguments import check_count
from regard.core.parts import Spec
from regard.errors import RegardError
from regard.models.architecture import Scale
from regard.models.vision.settings import VisionSettings
from regard.models.vision.views import Recorded, View, VisionNetwork


@dataclass(frozen=True)
class LinearSettings(VisionSettings):
    name = "linear"
    inputs: tuple[int, ...] | None = None
    outputs: int | None = None

    def __post_init__(self) -> None:
        self.check_inputs()
        check_count(self.name, outputs=self.outputs)

    def resolve(self, spec: Spec | None, scale: Scale) -> Self:
        if spec:
            raise RegardError(
                f"The model linear is one map over the pixels, with no attention for '{spec}' to "
                "set. Name the spec in vit; linear attention is vit:linear."
            )
        return replace(self, **self.shapes(scale))

    def build(self, vocabulary: int) -> "LinearMap":
        assert self.inputs and self.outputs
        return LinearMap(math.prod(self.inputs), self.outputs)

    def widths(self) -> list[Self]:
        return [self]

    @property
    def learning_rate(self) -> float:
        assert self.inputs
        return 0.1 / math.sqrt(math.prod(self.inputs))


@final
@dataclass(frozen=True)
class ClipLinearSettings(LinearSettings):
    task = "video"


class LinearMap(VisionNetwork):
    def __init__(self, numbers: int, classes: int) -> None:
        super().__init__()
        self.head = nn.Linear(numbers, classes)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.head(pixels.flatten(1))

    def views(self, recorded: Recorded) -> list[View]:
        return []
