"""A gate for each channel, and then one for each position."""

import torch
from torch import Tensor, nn

from regard.domain.grid import check_odd
from regard.layers.checks import check_like_weights
from regard.nn.checks import check_features
from regard.nn.gates import Gate, bottleneck


class CBAM(nn.Module):
    """`cbam`: gates the channels by their means and maxima, and then the positions by theirs.

    The input and the output are [batch, channel, row, column].
    """

    def __init__(self, channels: int, reduction: int = 16, kernel: int = 7) -> None:
        super().__init__()
        check_odd("cbam", kernel=kernel)
        self.channels = channels
        self.channel = _ChannelGate(channels, reduction)
        self.spatial = _SpatialGate(kernel)

    def forward(self, x: Tensor) -> Tensor:
        check_features("cbam", x, self.channels, clips=False)
        check_like_weights(self, x=x)
        u = x * self.channel(x)
        return u * self.spatial(u)


class _ChannelGate(Gate):
    def __init__(self, channels: int, reduction: int) -> None:
        super().__init__()
        self.excite = bottleneck("cbam", channels, reduction, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        excited = self.excite(x.mean((2, 3))) + self.excite(x.amax((2, 3)))
        return excited.sigmoid()[:, :, None, None]


class _SpatialGate(Gate):
    def __init__(self, kernel: int) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(2, 1, kernel, padding=kernel // 2, bias=False)
        self.norm = nn.BatchNorm2d(1)

    def forward(self, u: Tensor) -> Tensor:
        pooled = torch.stack([u.mean(1), u.amax(1)], dim=1)
        return self.norm(self.convolution(pooled)).sigmoid()
