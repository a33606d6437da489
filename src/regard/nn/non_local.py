"""Self-attention as a block of a convolutional net."""

from torch import Tensor, nn

from regard.catalog.assembly import assemble
from regard.catalog.specs import SpecLike, as_spec
from regard.core.arguments import check_count
from regard.core.parts import Spec
from regard.core.stages import WholeLayer
from regard.domain.grid import check_grid
from regard.heads.multi_head import MultiHead
from regard.layers.attention import Attention
from regard.layers.block import check_same_width
from regard.nn.checks import check_features
from regard.scoring.scaled_dot import ScaledDot


class NonLocal(nn.Module):
    """`non-local`: y = x + BatchNorm(Wz softmax(q k') v), among all positions.

    x and y are [batch, channel, row, column], or [batch, channel, frame, row, column]. The heads
    share half the channels, and the scores are not scaled, unless `spec` says otherwise. The
    norm's gain starts at 0, so a new block changes nothing in the net that it is put into.
    """

    def __init__(self, channels: int, heads: int = 1, *, spec: SpecLike = None) -> None:
        super().__init__()
        check_count("non-local", channels=channels, heads=heads)
        named, paper = as_spec(spec), Spec((ScaledDot(scale=1.0),))
        if not any(isinstance(part, WholeLayer) for part in named.parts):  # These have no Wz.
            paper += MultiHead(head_dim=max(channels // 2 // heads, 1))
        self.attention = Attention(assemble(named, paper).spec, channels, heads)
        check_same_width("non-local", self.attention)
        self.norm = _ClosedNorm(channels)

    def forward(self, x: Tensor) -> Tensor:
        check_features("non-local", x, self.attention.dim)
        check_grid(self.attention.mechanism.spec, tuple(x.shape[2:]))
        attended = self.attention(x.flatten(2).mT)  # [batch, position, channel]
        return x + self.norm(attended.flatten(0, 1)).view_as(attended).mT.reshape(x.shape)


class _ClosedNorm(nn.BatchNorm1d):
    """A batch norm whose gain starts at 0."""

    def reset_parameters(self) -> None:
        super().reset_parameters()
        nn.init.zeros_(self.weight)
