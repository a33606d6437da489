"""From a time series to patches, and from a forecast back to the series' units."""

from typing import NamedTuple

from torch import Tensor, nn

from regard.core.arguments import check_count
from regard.errors import RegardError

EPS = 1e-5  # Under the root, so that a constant channel gives zeros.


def standardised(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each channel of [batch, time, channel] with mean 0 and deviation 1, and the two it had."""
    mean = x.mean(1, keepdim=True)
    deviation = ((x - mean).square().mean(1, keepdim=True) + EPS).sqrt()
    return (x - mean) / deviation, mean, deviation


class Patched(NamedTuple):
    """A series as patches, with the mean and the deviation that each channel had."""

    patches: Tensor  # [batch, channel, patch, step]
    mean: Tensor  # [batch, 1, channel]
    deviation: Tensor

    def restore(self, forecast: Tensor) -> Tensor:
        """Undoes the standardisation on [batch, step, channel]."""
        return forecast * self.deviation + self.mean


class SeriesPatches(nn.Module):
    """`patchtst`: standardises each channel of each example over time, and cuts it into patches.

    The input is [batch, time, channel]. The last patch ends at the last step, and the oldest
    steps that fill no patch count only in the mean and the deviation.
    """

    def __init__(self, patch: int = 16, stride: int = 8) -> None:
        super().__init__()
        check_count("patchtst", patch=patch, stride=stride)
        self.patch, self.stride = patch, stride

    def starts(self, time: int) -> range:
        """The first step of each patch, in a series of this many steps."""
        if time < self.patch:
            raise RegardError(
                f"patchtst cannot cut patches of {self.patch} steps from {time}. "
                f"Give it more steps, or use patchtst(patch={max(time // 2, 1)}, "
                f"stride={max(time // 4, 1)})."
            )
        return range((time - self.patch) % self.stride, time - self.patch + 1, self.stride)

    def count(self, time: int) -> int:
        """How many patches a series of this many steps gives."""
        return len(self.starts(time))

    def forward(self, x: Tensor) -> Patched:
        """(patches, mean, deviation), whose `restore(forecast)` undoes the standardisation."""
        if x.ndim != 3 or not x.is_floating_point():
            raise RegardError(
                "patchtst takes floating-point numbers, [batch, time, channel], "
                f"but the input is {x.dtype} {list(x.shape)}."
            )
        standard, mean, deviation = standardised(x)
        return Patched(self._cut(standard), mean, deviation)

    def _cut(self, x: Tensor) -> Tensor:
        """The patches of x as it stands: [batch, channel, patch, step]."""
        return x[:, self.starts(x.shape[1]).start :].mT.unfold(2, self.patch, self.stride)

    def extra_repr(self) -> str:
        return f"patch={self.patch}, stride={self.stride}"
