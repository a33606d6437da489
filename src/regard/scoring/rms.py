"""Dividing by the root mean square: Zhang and Sennrich (2019), arXiv:1910.07467."""

from torch import Tensor, nn

from regard.backends.norms import rms_norm
from regard.core.precision import widened
from regard.core.weights import empty_weights


def rms(x: Tensor, eps: float) -> Tensor:
    wide = x.to(widened(x.dtype))
    return (wide * (wide.square().mean(-1, keepdim=True) + eps).rsqrt()).to(x.dtype)


class RMSNorm(nn.Module):
    """As nn.RMSNorm, but it keeps the input's dtype under autocast, whatever the gain's."""

    def __init__(self, dim: int, eps: float = 1e-6) -> None:
        super().__init__()
        self.weight, self.eps = empty_weights(dim), eps
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.ones_(self.weight)

    def forward(self, x: Tensor) -> Tensor:
        return rms_norm(x, self.weight, self.eps)
