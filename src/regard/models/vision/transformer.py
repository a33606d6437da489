"""The Vision Transformer: Dosovitskiy et al. (2020), section 3.1, arXiv:2010.11929."""

from typing import TYPE_CHECKING, Any

from torch import Tensor, nn

from regard.catalog.assembly import assemble
from regard.core.arrangement import Arrangement
from regard.core.parts import Spec
from regard.core.positions import Embedded
from regard.domain.divided_space_time import DividedSpaceTime
from regard.domain.perceiver import Perceiver
from regard.domain.set_pooling import SetPooling
from regard.layers.dropout import Dropout
from regard.models.architecture import without
from regard.models.vision.encoders import Divided, Joint, Latent
from regard.models.vision.positions import Positions
from regard.models.vision.settings import find
from regard.models.vision.views import Recorded, Units, View, VisionNetwork
from regard.nn import sets
from regard.nn.patches import PatchEmbedding

if TYPE_CHECKING:
    from regard.models.vision.vit import ViTSettings


class VisionTransformer(VisionNetwork):
    def __init__(self, s: "ViTSettings") -> None:
        super().__init__()
        assert s.attention and s.dim and s.heads
        self.first = int(s.pooling == "class")  # The index of the first patch.
        self.patches = PatchEmbedding(
            s.channels, s.dim, s.size, s.sides, class_token=bool(self.first), positions=False
        )
        site = without(s.attention, Arrangement)
        scheme = assemble(site).embedded
        self.position = Positions(scheme, self.first, s.places, s.dim) if scheme else nn.Identity()
        self.dropout = Dropout(s.dropout or 0.0)
        self.encoder = _encoder(s, without(site, Embedded), Units(("class",) * self.first, s.grid))
        pooling = find(s.attention, SetPooling)
        self.pool = sets.SetPooling(s.dim, s.heads, pooling.queries) if pooling else None
        self.head = nn.Linear(s.dim, s.outputs) if s.outputs else _NoClasses()

    def forward(self, pixels: Tensor) -> Tensor:
        x = self.features(pixels)
        if self.pool is not None:
            x = self.pool(x)
        return self.head(x[:, 0] if self.first else x.mean(1))

    def features(self, pixels: Tensor) -> Tensor:
        """[batch, token, dim]: any class token and then the patches, or a perceiver's latents."""
        return self.encoder(self.dropout(self.position(self.patches(pixels))))

    def views(self, recorded: Recorded) -> list[View]:
        found = self.encoder.views(recorded)
        if self.pool is None:
            return found
        (weights,) = recorded[self.pool.block.attention]
        seeds = Units.numbered("seed", weights.shape[1])
        return [*found, View("pooling", weights, seeds, self.encoder.units)]


def _encoder(s: "ViTSettings", spec: Spec, tokens: Units) -> Joint | Divided | Latent:
    assert s.attention
    names = "layers", "dim", "heads", "hidden", "dropout", "make"
    sizes: dict[str, Any] = {name: getattr(s, name) for name in names}
    if perceiver := find(s.attention, Perceiver):
        return Latent(spec, tokens, perceiver.latents, **sizes)
    return (Divided if find(s.attention, DividedSpaceTime) else Joint)(spec, tokens, **sizes)


class _NoClasses(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x[:, :0]
