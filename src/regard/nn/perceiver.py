"""A few learned vectors that read a long input."""

from torch import Tensor, nn

from regard.catalog.specs import SpecLike
from regard.core.arguments import check_count, check_fraction
from regard.core.memory import Shared
from regard.core.weights import draw_normal, empty_weights
from regard.layers.attention import Attention
from regard.layers.block import Block, check_same_width
from regard.layers.make import Make
from regard.nn.checks import zero_padding


class Perceiver(nn.Module):
    """`perceiver`: learned latents attend to the input once, and then `layers` times to each other.

    From [batch, time, input_dim] to [batch, latents, dim]. `cross` is the mechanism that reads the
    input, and `spec` that among the latents. The input's order shows only if it carries positions.
    """

    def __init__(
        self,
        dim: int,
        heads: int,
        latents: int = 32,
        *,
        spec: SpecLike = None,
        cross: SpecLike = None,
        layers: int = 1,
        input_dim: int | None = None,
        hidden: int | None = None,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        check_count("perceiver", latents=latents, input_dim=input_dim, hidden=hidden)
        check_count("perceiver", least=0, layers=layers)
        check_fraction("perceiver", dropout=dropout)
        reading = Attention(cross, dim, heads, context_dim=input_dim)
        reading.mechanism.check_cross()
        among = [Attention(spec, dim, heads, depth=depth) for depth in range(layers)]
        for layer in (reading, *among):
            check_same_width("perceiver", layer)
        make, hidden = Make(activation="gelu"), hidden or 4 * dim
        self.latents = empty_weights(latents, dim)
        self.reset_parameters()
        self.input_norm = make.new_norm(reading.context_dim)
        self.read = Block(reading, None, hidden, make, dropout)
        self.blocks = nn.ModuleList(Block(layer, None, hidden, make, dropout) for layer in among)

    def reset_parameters(self) -> None:
        draw_normal(self.latents, 0.02)

    def forward(self, x: Tensor, key_mask: Tensor | None = None) -> Tensor:
        """`key_mask`, [batch, time], is True for the real tokens."""
        context = self.input_norm(zero_padding(self, x, self.read.attention.context_dim, key_mask))
        z = self.read(
            self.latents.expand(len(x), -1, -1), {"context": context, "key_mask": key_mask}, {}
        )
        own = {"shared": Shared()}
        for block in self.blocks:
            z = block(z, own, {})
        return z
