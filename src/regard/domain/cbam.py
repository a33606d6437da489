"""A gate for each channel, and then one for each position."""

from dataclasses import dataclass
from typing import final

from regard.core.arguments import check_count
from regard.core.arrangement import Arrangement
from regard.domain.grid import check_odd


@final
@dataclass(frozen=True)
class CBAM(Arrangement):
    """u = x * sigmoid(f(mean x) + f(max x)); y = u * sigmoid(BatchNorm(conv [mean u; max u])).

    The first pools over positions, and f is squeeze-excite's net without biases. The second pools
    over channels, and its convolution is `kernel` wide. Woo et al. (2018), "CBAM: Convolutional
    Block Attention Module", section 3, arXiv:1807.06521.
    """

    name = "cbam"
    paper = "Woo et al. 2018"
    does = "gates the channels and positions of a convolutional net"
    model = "cnn"
    module = "CBAM"
    reduction: int = 16
    kernel: int = 7

    def __post_init__(self) -> None:
        check_count(self.name, reduction=self.reduction)
        check_odd(self.name, self.kernel)
