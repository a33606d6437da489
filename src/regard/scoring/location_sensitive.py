"""A score that sees where the last step looked."""

from dataclasses import dataclass, replace
from typing import final

from torch import Tensor
from torch.nn.functional import pad

from regard.core.arguments import MOST_CHANNELS, check_count
from regard.core.call import Call
from regard.core.stages import Scene, Site, Stage
from regard.core.weights import empty_weights
from regard.errors import RegardError
from regard.position.counting import count_positions
from regard.scoring.per_head import draw_per_head, per_head
from regard.scoring.stepping import Ask, Informing, Steps


@final
@dataclass(frozen=True)
class LocationSensitive(Informing):
    """s_j = v . tanh(W z + U h_j + V f_j + b), where f is a convolution of the last step's weights.

    It has `filters` filters of an odd `width`, and skips padding. Before the first step, the real
    positions have equal weights. Chorowski et al. (2015), "Attention-Based Models for Speech
    Recognition", section 2.2, arXiv:1506.07503.
    """

    name = "location-sensitive"
    paper = "Chorowski et al. 2015"
    filters: int = 32
    width: int = 31

    def __post_init__(self) -> None:
        check_count(self.name, filters=self.filters, width=self.width, most=MOST_CHANNELS)
        if self.width % 2 == 0:
            raise RegardError(
                f"{self.name}: width must be odd, so that a filter has a centre, but is "
                f"{self.width}. Use {self.width + 1}."
            )

    def build(self, site: Site) -> Stage:
        return _Located(self, site)


class _Located(Steps):
    def __init__(self, part: LocationSensitive, site: Site) -> None:
        super().__init__(part)
        self.filters = empty_weights(site.heads, part.filters, part.width)
        self.projection = empty_weights(site.heads, site.head_dim, part.filters)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        draw_per_head(self.filters, self.projection)

    def start(self, call: Call) -> Tensor:
        batch, heads, _, keys = call.shape
        real = call.q.new_ones(batch, heads, 1, keys)
        if call.sight.key_mask is not None:
            real = real * call.sight.key_mask[:, None, None]
        return real / real.sum(-1, keepdim=True).clamp(min=1)

    def asking(self, call: Call, scene: Scene) -> Ask:
        batch, heads, _, keys = call.shape
        width, dtype = self.filters.shape[2], call.q.dtype
        joined = self.projection.to(dtype) @ self.filters.to(dtype)  # Both maps are linear.
        at = count_positions(call.k[:, 0], call.sight.key_mask, None)[:, None]
        at = at.expand(batch, heads, keys)

        def ask(last: Tensor) -> Call:
            # Padding has no weight, so the position that it shares keeps its own.
            gapless = last.new_zeros(at.shape).scatter_add(2, at, last[:, :, 0])
            windows = pad(gapless, (width // 2, width // 2)).unfold(2, width, 1)
            windows = windows.gather(2, at[..., None].expand_as(windows))
            return replace(call, keys=call.k + per_head(windows, joined))

        return ask
