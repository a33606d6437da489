"""A gate for each channel."""

from torch import Tensor, nn

from regard.layers.checks import check_like_weights
from regard.nn.checks import check_features
from regard.nn.gates import Gate, bottleneck


class SqueezeExcite(nn.Module):
    """`squeeze-excite`: y = x * sigmoid(W2 relu(W1 mean(x))), with the mean over all positions.

    x and y are [batch, channel, row, column], or [batch, channel, frame, row, column].
    """

    def __init__(self, channels: int, reduction: int = 16) -> None:
        super().__init__()
        self.channels = channels
        self.channel = _ChannelGate(channels, reduction)

    def forward(self, x: Tensor) -> Tensor:
        check_features("squeeze-excite", x, self.channels)
        check_like_weights(self, x=x)
        return x * self.channel(x)


class _ChannelGate(Gate):
    def __init__(self, channels: int, reduction: int) -> None:
        super().__init__()
        self.excite = bottleneck("squeeze-excite", channels, reduction, bias=True)

    def forward(self, x: Tensor) -> Tensor:
        squeezed = x.mean(tuple(range(2, x.ndim)), keepdim=True)
        return self.excite(squeezed.movedim(1, -1)).movedim(-1, 1).sigmoid()
