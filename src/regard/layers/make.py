"""The norms and the feed-forward net of a block, in which Transformers differ from each other."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal, final, get_args

from torch import Tensor, nn

from regard.backends.linear import Linear
from regard.core.arguments import check_choice, check_positive
from regard.scoring.rms import RMSNorm

Norm = Literal["pre", "post"]
NormKind = Literal["layer", "rms"]
Activation = Literal["relu", "gelu", "gelu-tanh", "swiglu", "geglu"]

# Each one's function, and whether that gates a second projection.
_ACTIVATIONS: dict[Activation, tuple[Callable[[], nn.Module], bool]] = {
    "relu": (partial(nn.ReLU, inplace=True), False),
    "gelu": (nn.GELU, False),
    "gelu-tanh": (partial(nn.GELU, "tanh"), False),
    "swiglu": (nn.SiLU, True),
    "geglu": (partial(nn.GELU, "tanh"), True),
}


@final
@dataclass(frozen=True)
class Make:
    """All about a block but its sizes and its attention.

    The norm comes after each sum in the original, and before each branch in Xiong et al. (2020),
    "On Layer Normalization in the Transformer Architecture", arXiv:2002.04745.
    """

    norm: Norm = "pre"
    norm_kind: NormKind = "layer"
    norm_eps: float = 1e-5
    activation: Activation = "relu"
    bias: bool = True  # In the projections, the feed-forward net and layer norms.

    def check(self, owner: str) -> None:
        check_choice(owner, get_args(Norm), norm=self.norm)
        check_choice(owner, get_args(NormKind), norm_kind=self.norm_kind)
        check_positive(owner, norm_eps=self.norm_eps)
        check_choice(owner, get_args(Activation), activation=self.activation)
        check_choice(owner, (True, False), bias=self.bias)

    def new_norm(self, dim: int) -> nn.Module:
        if self.norm_kind == "rms":
            return RMSNorm(dim, self.norm_eps)
        return nn.LayerNorm(dim, self.norm_eps, bias=self.bias)

    def new_activation(self) -> nn.Module:
        function, gated = _ACTIVATIONS[self.activation]
        return _Gated(function()) if gated else function()

    def new_feed_forward(self, dim: int, hidden: int) -> nn.Sequential:
        _, gated = _ACTIVATIONS[self.activation]
        return nn.Sequential(
            Linear(dim, 2 * hidden if gated else hidden, self.bias),
            self.new_activation(),
            Linear(hidden, dim, self.bias),
        )


class _Gated(nn.Module):
    """f(a) * b of [a; b]: Shazeer (2020), "GLU Variants Improve Transformer", arXiv:2002.05202."""

    def __init__(self, function: nn.Module) -> None:
        super().__init__()
        self.function = function

    def forward(self, x: Tensor) -> Tensor:
        gate, value = x.chunk(2, dim=-1)
        return self.function(gate) * value
