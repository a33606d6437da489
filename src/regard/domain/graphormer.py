"""Full attention that is told the graph through degrees and distances."""

from dataclasses import dataclass, replace
from typing import final

import torch
from torch import Tensor, nn

from regard.core.arguments import check_count
from regard.core.call import Call
from regard.core.edges import Edges
from regard.core.place import Place
from regard.core.stages import Attend, LearnedStage, Mixed, Order, Scene, Site, Stage, Weighted
from regard.core.terms import ByOffset
from regard.core.tile import Tile
from regard.core.weights import draw_normal, empty_weights
from regard.domain.paths import path_lengths
from regard.errors import RegardError
from regard.position.counting import count_positions

MOST_NODES = 2**15  # Their path lengths fill 1 GiB.
_LONGEST = 254  # A length is a byte.
_LARGEST_BIAS = 2**26  # Scores in a bias that is still worth writing out, for a kernel.


@final
@dataclass(frozen=True)
class Graphormer(Weighted):
    """x_i += in[in-degree] + out[out-degree]; s_ij += table[h, min(path from j to i, R + 1)].

    Every node attends to every other, so `edges` hide nothing: pairs with no path share the entry
    R + 1, where R is `distance`. Degrees from `degree` on share an embedding. Each layer has its
    own tables, and there are no edge features and no virtual node. Ying et al. (2021), "Do
    Transformers Really Perform Bad for Graph Representation?", section 3.1, arXiv:2106.05234.
    """

    name = "graphormer"
    axis = "domain"
    paper = "Ying et al. 2021"
    uses = "encoder"
    order = Order.BIAS
    whole_sequence = "it follows paths through the graph"
    distance: int = 5
    degree: int = 64

    def __post_init__(self) -> None:
        check_count(self.name, distance=self.distance, most=_LONGEST)
        check_count(self.name, degree=self.degree, most=MOST_NODES)

    def build(self, site: Site) -> Stage:
        return _Encodings(self, site)


class _Encodings(LearnedStage):
    def __init__(self, part: Graphormer, site: Site) -> None:
        super().__init__()
        self.part = part
        self.in_degree = empty_weights(part.degree + 1, site.widths.dim)
        self.out_degree = empty_weights(part.degree + 1, site.widths.dim)
        self.table = empty_weights(site.heads, part.distance + 2)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for weights in (self.in_degree, self.out_degree, self.table):
            draw_normal(weights, 0.02)

    def read(self, x: Tensor, place: Place) -> Tensor:
        if (edges := place.edges) is None:  # The graph is complete.
            counted = count_positions(x, place.key_mask, place.segments)
            arriving = leaving = replace(place, positions=counted).lengths() - 1
        else:
            _check_size(edges)
            arriving, leaving = edges.degrees, edges.reversed().degrees
        for table, degrees in ((self.in_degree, arriving), (self.out_degree, leaving)):
            x = x + nn.functional.embedding(degrees.clamp(0, self.part.degree), table).to(x.dtype)
        return x

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        if (edges := scene.place.edges) is None:
            own, other = self.table[None, :, None, :2].split(1, dim=3)
            return attend(call.adding(ByOffset(torch.cat([other, own, other], dim=3))))
        call = replace(call, sight=replace(call.sight, edges=None))
        term = _ByLength(self.table, path_lengths(edges, self.part.distance))
        if call.bias is None and len(self.table) * edges.keys**2 <= _LARGEST_BIAS:
            return attend(replace(call, bias=term(call.tile())))
        return attend(call.adding(term))


@dataclass(frozen=True)
class _ByLength:
    name = "graphormer"
    table: Tensor  # [head, length]
    lengths: Tensor  # [query, key]

    def __call__(self, tile: Tile) -> Tensor:
        lengths = self.lengths[tile.queries, tile.keys].long().expand(len(self.table), -1, -1)
        return self.table[:, None].expand(-1, lengths.shape[1], -1).gather(2, lengths)[None]


def _check_size(edges: Edges) -> None:
    if edges.keys > MOST_NODES:
        raise RegardError(
            f"graphormer takes at most {MOST_NODES:,} nodes, as it keeps a distance for every "
            f"pair: {edges.keys**2 / 2**30:,.1f} GiB for these {edges.keys:,}. Use gat, gatv2 or "
            "graph-transformer, whose cost follows the edges, or pass fewer graphs at once."
        )
