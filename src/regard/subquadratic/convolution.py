"""The short convolutions that let a token's q, k and v see the tokens just before it."""

from abc import ABC
from dataclasses import dataclass

from torch import Tensor, nn

from regard.backends.convolution import convolve
from regard.core.arguments import MOST_REPEATS, check_count, check_positive
from regard.core.heads import Projections
from regard.core.parts import Part
from regard.core.place import Place
from regard.core.scores import Conditioning
from regard.core.weights import empty_weights
from regard.heads.split import merge_heads, split_heads
from regard.subquadratic.projections import Decoder, StateProjections


class ShortConvolution(nn.Module):
    """SiLU of a causal depthwise convolution. Its weights start as those of nn.Conv1d do."""

    def __init__(self, channels: int, width: int, bias: bool) -> None:
        super().__init__()
        self.weight = empty_weights(channels, width)
        self.bias = empty_weights(channels) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        bound = self.weight.shape[1] ** -0.5
        for weights in self.parameters():
            nn.init.uniform_(weights, -bound, bound)

    def forward(self, x: Tensor, history: Tensor | None, place: Place) -> tuple[Tensor, Tensor]:
        """`x` is [batch, head, time, dim]. Returns the result and the next history."""
        y, history = convolve(
            merge_heads(x), self.weight, self.bias, history, place.key_mask, place.segments
        )
        return split_heads(y, x.shape[1]), history


@dataclass(frozen=True)
class Convolving(Decoder, ABC):
    convolution: int = 4  # Its width. 0 leaves it out, with its SiLU.
    eps: float = 1e-5

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count(self.name, least=0, convolution=self.convolution, most=MOST_REPEATS)
        check_positive(self.name, eps=self.eps)

    def conflict(self, other: Part) -> str | None:
        if self.convolution and isinstance(other, Conditioning):
            return f"{self.name} convolves its queries and keys, which would undo {other.name}"
        return super().conflict(other)

    def convolutions(self, p: Projections, bias: bool = False) -> dict[str, nn.Module]:
        assert isinstance(p, StateProjections)
        maps = {"q": p.query, "k": p.key, "v": p.value} if self.convolution else {}
        return {
            n: ShortConvolution(m.out_features, self.convolution, bias) for n, m in maps.items()
        }
