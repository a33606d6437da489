"""Softmax attention with a forget gate."""

from dataclasses import dataclass
from typing import final

from torch import Tensor, nn

from regard.core.call import Call
from regard.core.parts import Part
from regard.core.place import Place
from regard.core.precision import widened
from regard.core.stages import Attend, LearnedStage, Mixed, Order, Scene, Site, Stage, Weighted
from regard.core.terms import Difference


@final
@dataclass(frozen=True)
class Forgetting(Weighted):
    """s_ij += the sum of g_t over j < t <= i, where g_t = logsigmoid(w . x_t + b) for each head.

    Lin et al. (2025), "Forgetting Transformer", section 3, arXiv:2503.02130.
    """

    name = "forgetting"
    axis = "scoring"
    paper = "Lin et al. 2025"
    uses = "decoder"
    order = Order.BIAS
    own_memory = "the gates that forgetting keeps beside them"
    whole_sequence = "it sums the gates between each key and its query"
    reads_every_key = True  # A cache with a hole would lose the gates inside it.

    def conflict(self, other: Part) -> str | None:
        if other.drops_keys:
            return f"forgetting sums the gates of every token, and {other.name} drops tokens"
        return None

    def build(self, site: Site) -> Stage:
        return _Gates(site)


class _Gates(LearnedStage):
    def __init__(self, site: Site) -> None:
        super().__init__()
        self.gate = nn.Linear(site.widths.dim, site.heads)

    def remember(self, x: Tensor, place: Place) -> dict[str, Tensor]:
        g = nn.functional.logsigmoid(self.gate(x).to(widened(x.dtype)))
        if place.key_mask is not None:
            g = g.where(place.key_mask[..., None], 0)
        return {"gates": g.mT[..., None]}

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        sums = scene.memory.extras["gates"][..., 0].double().cumsum(-1)
        _, _, queries, keys = call.shape
        return attend(call.adding(Difference(sums[:, :, keys - queries :], sums)))
