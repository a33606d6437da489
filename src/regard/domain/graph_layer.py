"""What the layers of graph networks share: heads that are joined or averaged, and no W_o."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

from torch import Tensor, nn

from regard.backends.linear import Linear
from regard.core.arguments import (
    MOST_CHANNELS,
    MOST_FACTOR,
    check_at_most,
    check_choice,
    check_count,
    check_finite,
    check_fraction,
)
from regard.core.call import Call
from regard.core.heads import Heads, Lending, Projections
from regard.core.parts import Part, Uses, Widths
from regard.core.stages import Attend, Mixed, Scene, Site, Stage, WholeLayer
from regard.core.weights import empty_weights
from regard.errors import RegardError
from regard.heads.grouped_query import GroupedQuery, MultiQuery
from regard.heads.multi_head import MultiHead
from regard.heads.split import check_groups, head_width, merge_heads
from regard.heads.unprojected import Unprojected


@dataclass(frozen=True)
class Layout:
    """The sizes of a graph layer."""

    dim: int
    heads: int
    kv_heads: int
    head_dim: int
    average: bool
    bias: bool
    projects: bool  # False if each head takes its share of the input as it is.

    def new_map(self, heads: int, bias: bool) -> nn.Module:
        """From the input to this many heads."""
        if not self.projects:
            return nn.Identity()
        return GlorotLinear(self.dim, heads * self.head_dim, bias and self.bias)


class GlorotLinear(Linear):
    """Its weights are drawn as in the papers' code."""

    def reset_parameters(self) -> None:
        super().reset_parameters()
        nn.init.xavier_uniform_(self.weight)


class GraphProjections(Projections, ABC):
    def __init__(self, layout: Layout, bias: bool) -> None:
        super().__init__()
        self.heads, self.kv_heads, self.average = layout.heads, layout.kv_heads, layout.average
        self.query_dim = self.key_dim = self.value_dim = layout.head_dim
        self.output_dim = layout.head_dim * (1 if layout.average else layout.heads)
        self.bias = empty_weights(self.output_dim) if bias and layout.bias else None
        GraphProjections.reset_parameters(self)  # A subclass has yet to make its own weights.

    def reset_parameters(self) -> None:
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def merge(self, mixed: Tensor) -> Tensor:
        out = mixed.mean(1) if self.average else merge_heads(mixed)
        return out if self.bias is None else out + self.bias.to(out.dtype)


@dataclass(frozen=True)
class GraphLayer(WholeLayer, ABC):
    """Its output is H x `head_dim` wide, or with `average` one head's width; by default, D."""

    axis = "domain"
    uses: ClassVar[Uses] = "encoder"
    head_dim: int | None = None
    average: bool = False

    def __post_init__(self) -> None:
        check_count(self.name, head_dim=self.head_dim, most=MOST_CHANNELS)
        check_choice(self.name, (True, False), average=self.average)

    def conflict(self, other: Part) -> str | None:
        layouts = MultiHead | GroupedQuery | MultiQuery | Unprojected
        if isinstance(other, Lending | Heads) and not isinstance(other, layouts):
            return f"{self.name} makes its keys and values in its own way"
        if self.head_dim and isinstance(other, Unprojected):
            return "unprojected heads share out the input, so their width is not head_dim's to set"
        if self.head_dim and isinstance(other, Heads) and other.named_head_dim():
            return "both give the width of a head"
        return None

    def project(self, heads: Heads, widths: Widths) -> Projections:
        count, projects = widths.heads, not isinstance(heads, Unprojected)
        if isinstance(heads, Unprojected):
            count = heads.heads or count
        kv_heads = heads.named_kv_heads() or count
        check_groups(heads.name, "kv_heads", kv_heads, count)
        width = self.head_dim or heads.named_head_dim()
        if width is None and projects and not self.average and widths.dim % count:
            raise RegardError(
                f"A width of {widths.dim} cannot be split into {count} heads. "
                f"Give a head's width, as in {self.name}(head_dim=8)."
            )
        width = width or head_width(widths.dim, 1 if self.average and projects else count)
        layout = Layout(widths.dim, count, kv_heads, width, self.average, widths.bias, projects)
        return self.projections(layout)

    @abstractmethod
    def projections(self, layout: Layout) -> Projections: ...


@dataclass(frozen=True)
class Looped(GraphLayer, Stage, ABC):
    """A leaky score, and an edge from each node to itself unless `self_loops` is false.

    `value_dropout` acts in training, on the values once they are scored.
    """

    self_loops: bool = True
    slope: float = 0.2
    value_dropout: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice(self.name, (True, False), self_loops=self.self_loops)
        check_finite(self.name, slope=self.slope)
        check_at_most(self.name, MOST_FACTOR, **{"the size of slope": abs(self.slope)})
        check_fraction(self.name, value_dropout=self.value_dropout)

    def stage(self, site: Site) -> Stage:
        return self

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        if self.self_loops and call.sight.edges is not None:
            call = replace(call, sight=replace(call.sight, edges=call.sight.edges.with_loops()))
        if self.value_dropout and scene.training:
            call = replace(call, values=nn.functional.dropout(call.v, self.value_dropout))
        return attend(call)
