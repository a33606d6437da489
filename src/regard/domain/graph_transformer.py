"""The Transformer's attention over a node's neighbours."""

from dataclasses import dataclass
from typing import final

from torch import Tensor, nn

from regard.core.call import Call
from regard.core.heads import Projections
from regard.core.place import Place
from regard.core.scores import Scorer
from regard.core.stages import Attend, LearnedStage, Mixed, Scene, Site, Stage
from regard.domain.graph_layer import GraphLayer, GraphProjections, Layout
from regard.heads.split import split_heads
from regard.scoring.scaled_dot import ScaledDot


@final
@dataclass(frozen=True)
class GraphTransformer(GraphLayer):
    """y_i = W_skip x_i + scaled dot-product attention over the edges j -> i.

    The heads are joined, or with `average` averaged. No loops are added, so a node that no edge
    reaches gets only its skip. Shi et al. (2020), "Masked Label Prediction", section 3.1,
    arXiv:2009.03509, without the gate.
    """

    name = "graph-transformer"
    paper = "Shi et al. 2020"

    def projections(self, layout: Layout) -> Projections:
        return _Projections(layout)

    def build(self, heads: int, kv_heads: int, query_dim: int, key_dim: int) -> Scorer:
        return ScaledDot()

    def stage(self, site: Site) -> Stage:
        return _Skip(site, 1 if self.average else site.heads)


class _Projections(GraphProjections):
    def __init__(self, layout: Layout) -> None:
        super().__init__(layout, bias=False)
        self.query = layout.new_map(layout.heads, bias=True)
        self.key = layout.new_map(layout.kv_heads, bias=True)
        self.value = layout.new_map(layout.kv_heads, bias=True)

    def queries(self, x: Tensor, place: Place) -> Tensor:
        return split_heads(self.query(x), self.heads)

    def keys_and_values(self, x: Tensor, place: Place) -> tuple[Tensor, Tensor]:
        return split_heads(self.key(x), self.kv_heads), split_heads(self.value(x), self.kv_heads)


class _Skip(LearnedStage):
    """Heads that will be averaged all get the same term."""

    def __init__(self, site: Site, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.skip = nn.Linear(site.widths.dim, heads * site.value_dim, site.widths.bias)

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        skip = split_heads(self.skip(scene.x), self.heads)
        return attend(call).then(lambda out: out + skip)
