"""Self-attention as a block of a convolutional net."""

from dataclasses import dataclass
from typing import final

from regard.core.arrangement import Arrangement


@final
@dataclass(frozen=True)
class NonLocal(Arrangement):
    """y = x + BatchNorm(Wz softmax(q k') v), among all the positions of a picture or a clip.

    q, k and v have half the channels, and the scores are not scaled. The norm's gain starts at 0,
    so a new block is the identity. Wang et al. (2017), "Non-local Neural Networks", section 3.3,
    arXiv:1711.07971.
    """

    name = "non-local"
    paper = "Wang et al. 2017"
    does = "adds a block to a convolutional net"
    model = "cnn"
    module = "NonLocal"
