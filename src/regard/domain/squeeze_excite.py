"""A gate for each channel."""

from dataclasses import dataclass
from typing import final

from regard.core.arguments import check_count
from regard.core.arrangement import Arrangement


@final
@dataclass(frozen=True)
class SqueezeExcite(Arrangement):
    """y = x * sigmoid(W2 relu(W1 mean(x))), with the mean over a picture's positions.

    The hidden width is the channels / `reduction`, rounded down, and at least 1. Hu, Shen and Sun
    (2017), "Squeeze-and-Excitation Networks", section 3, arXiv:1709.01507.
    """

    name = "squeeze-excite"
    paper = "Hu et al. 2017"
    does = "gates the channels of a convolutional net"
    model = "cnn"
    module = "SqueezeExcite"
    reduction: int = 16

    def __post_init__(self) -> None:
        check_count(self.name, reduction=self.reduction)
