"""A network whose nodes attend to their neighbours.

With `gat` it is that of Velickovic et al. (2017), "Graph Attention Networks", section 3.3,
arXiv:1710.10903, with the averaged output heads that the paper gives PubMed.
"""

from dataclasses import dataclass, replace
from typing import Self, final

from torch import Tensor, nn

from regard.catalog.assembly import assemble
from regard.catalog.rules import refusal
from regard.connectivity.roles import Full
from regard.core.arguments import check_count
from regard.core.arrangement import Arrangement
from regard.core.edges import Edges
from regard.core.parts import Part, Pattern, Spec
from regard.core.positions import Position
from regard.domain.gat import GAT
from regard.domain.graph_layer import GraphLayer, Looped
from regard.domain.graphormer import Graphormer
from regard.domain.grid import OnGrid
from regard.errors import RegardError
from regard.heads.cross_layer import CrossLayer
from regard.heads.split import head_width
from regard.heads.unprojected import Unprojected
from regard.layers.attention import Attention
from regard.layers.dropout import Dropout
from regard.models.architecture import Scale
from regard.models.graphs.settings import NodeSettings
from regard.models.stack import site_spec
from regard.position.none import NoPosition


@final
@dataclass(frozen=True, kw_only=True)
class GraphSettings(NodeSettings):
    name = "graph"
    heads: int | None = None
    attention: Spec | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count(self.name, heads=self.heads)

    def resolve(self, spec: Spec | None, scale: Scale) -> Self:
        named = self.one_spec(spec) or Spec()
        sized = self.at_scale(scale, heads=8)
        assert sized.dim and sized.heads and sized.layers
        head_width(sized.dim, sized.heads)
        return replace(sized, attention=_site(named, sized.layers))

    def sized(self) -> Self:
        """The layers differ in width, so each works out its parts' sizes for itself."""
        return self

    @property
    def votes(self) -> int:
        assert self.heads
        return self.heads

    def new_mixer(self, width: int, depth: int) -> nn.Module:
        assert self.attention and self.heads and self.dropout is not None
        attention = Attention(self.attention, width, self.heads, dropout=self.dropout, depth=depth)
        return Attending(attention, self.dropout)


class Attending(nn.Module):
    """Graph layers are as their papers have them. Others also get loops and a residual."""

    def __init__(self, attention: Attention, dropout: float) -> None:
        super().__init__()
        self.attention, self.dropout = attention, Dropout(dropout)
        parts = attention.mechanism.spec.parts
        self.residual = not any(isinstance(part, GraphLayer) for part in parts)
        self.loops = self.residual and not any(isinstance(part, Graphormer) for part in parts)

    def forward(self, z: Tensor, edges: Edges) -> Tensor:
        z = self.dropout(z)
        mixed = self.attention(z[None], edges=edges.with_loops() if self.loops else edges)[0]
        return z + mixed if self.residual else mixed


def _site(named: Spec, layers: int) -> Spec:
    """A spec that names no score gets gat, unless one of its parts cannot combine with that."""
    if reason := refusal(named, Full()):
        raise RegardError(f"Nodes have no order, so graph cannot take '{named}': {reason}")
    for part in (whole := assemble(named)).parts:
        if reason := _objection(part):
            raise RegardError(f"graph cannot take {part.name}: {reason}.")
    for kind in whole.kinds:
        try:
            kind.mixer.check_edges()
        except RegardError as error:
            cause = str(error).rsplit(". ", 1)[0]
            raise RegardError(f"{cause}. Name another mechanism, as in graph:gatv2.") from None
    takes_gat = not any(isinstance(part, Graphormer) for part in named.parts)
    spec = assemble(named, Spec((GAT(),))).spec if takes_gat else whole.spec
    score = [part for part in spec.parts if isinstance(part, Looped) and part not in named.parts]
    # The layer's own product is the papers' W, so these two need no other.
    default = [Unprojected()] if any(isinstance(part, Looped) for part in spec.parts) else []
    return site_spec(Spec((*score, *named.parts)), Spec(tuple(default)), Full(), layers)


def _objection(part: Part) -> str | None:
    if isinstance(part, Arrangement | OnGrid):
        return "it is for pictures, series or sets. Name a mechanism such as gat or scaled-dot"
    if (part.axis == Position.axis and part != NoPosition()) or isinstance(part, Pattern):
        return "it goes by position, and a node's place in its file means nothing. Leave it out"
    if isinstance(part, CrossLayer):
        return "its layers differ in width, so they cannot share keys. Leave it out"
    if isinstance(part, GraphLayer) and (part.head_dim or part.average):
        return "with head_dim or average, it sets its own widths. Use graph(dim=64, heads=8)"
    return None
