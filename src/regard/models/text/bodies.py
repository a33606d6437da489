"""What an encoder may have in place of a stack of blocks. Each is called as a `Stack` is."""

from torch import Tensor, nn

from regard.catalog.assembly import assemble
from regard.core.memory import Shared
from regard.core.parts import Spec
from regard.core.positions import Embedded
from regard.layers.attention import Attention
from regard.layers.embedding import Embedding
from regard.models.architecture import without
from regard.nn import Perceiver


class Bare(nn.Module):
    """Attention alone, `layers` times or not at all: no norm, residual or feed-forward net."""

    def __init__(self, spec: Spec, layers: int, dim: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.embed = Embedding(dim, assemble(spec).embedded, dropout)
        self.layers = nn.ModuleList(
            Attention(without(spec, Embedded), dim, heads, depth=depth) for depth in range(layers)
        )

    def forward(self, x: Tensor, key_mask: Tensor | None) -> Tensor:
        shared = Shared()
        for layer in self.layers:
            x = layer(x, key_mask=key_mask, shared=shared)
        return x


class Latents(nn.Module):
    """Learned vectors read the tokens once, and the blocks run on them: [batch, latent, dim]."""

    def __init__(
        self,
        spec: Spec,
        latents: int,
        layers: int,
        dim: int,
        heads: int,
        hidden: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.embed = Embedding(dim, assemble(spec).embedded, dropout)
        among = without(spec, Embedded)
        self.perceiver = Perceiver(
            dim, heads, latents, spec=among, layers=layers, hidden=hidden, dropout=dropout
        )
        self.norm = nn.LayerNorm(dim)

    def forward(self, x: Tensor, key_mask: Tensor | None) -> Tensor:
        return self.norm(self.perceiver(x, key_mask))
