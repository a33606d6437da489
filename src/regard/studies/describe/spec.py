"""The facts about a spec, in a layer of a given size."""

import math

import torch

from regard.catalog.assembly import assemble
from regard.catalog.mechanism import Mechanism
from regard.catalog.specs import SpecLike, as_spec
from regard.core.arguments import check_count
from regard.core.parts import Widths
from regard.core.positions import Embedded
from regard.domain.grid import grid_patterns
from regard.report.describe.facts import SpecFacts
from regard.studies.describe import cost, picture
from regard.studies.describe.about import about
from regard.studies.specimens.graphs import is_for_graphs, sparse_graph
from regard.studies.specimens.miniature import extent
from regard.studies.specimens.stack import Stack

_DIM, _HEADS, _LENGTH, _DEGREE = 512, 8, 1024, 8


def describe_spec(
    spec: SpecLike, dim: int | None = None, heads: int | None = None, length: int | None = None
) -> SpecFacts:
    """Costs are those of the first role that the spec allows, of causal, full and cross."""
    dim, heads = layer_sizes(dim, heads)
    named = as_spec(spec)
    mechanism = assemble(named)
    roles, length = mechanism.roles(), _telling_length(mechanism) if length is None else length
    cost.check_length(length)
    edges = sparse_graph(length, _DEGREE) if is_for_graphs(mechanism) else None
    with torch.device("meta"):
        stack = Stack(mechanism, roles[0], dim, heads)
    sized = assemble(mechanism.spec.sized(Widths(dim, dim, heads))).spec
    parts = [about(part) for part in sorted(sized.parts, key=lambda p: isinstance(p, Embedded))]
    resolved, names = " + ".join(p.spelled for p in parts), {part.name for part in named.parts}
    site = cost.site("attention", resolved, roles[0], stack.layers, length, edges)
    weights = [weight for layer in stack.layers for weight in layer.parameters()]
    return SpecFacts(
        spec=resolved,
        named=[part for part in parts if part.name in names],
        defaults=[part for part in parts if part.name not in names],
        roles=roles,
        dim=dim,
        heads=stack.layers[0].projections.heads,
        length=length,
        edges=None if edges is None else len(edges),
        parameters=sum(weight.numel() for weight in stack.parameters()),
        flops_per_token=cost.weight_flops(weights) + site.pair_flops,
        site=site,
        picture=picture.draw(named, roles[0]),
    )


def layer_sizes(dim: int | None, heads: int | None) -> tuple[int, int]:
    check_count("show", dim=dim, heads=heads)
    heads = heads or _HEADS
    return dim or heads * _DIM // _HEADS, heads


def _telling_length(mechanism: Mechanism) -> int:
    """One at which the parts prune, if the position scheme has that many."""
    length = _LENGTH
    while length < min(2 * max(map(extent, mechanism.spec.parts)), cost.LONGEST):
        length *= 2
    length = min(length, max(mechanism.longest() or length, cost.SHORTEST))
    for part in grid_patterns(mechanism.spec):
        return math.prod(part.grid) if part.grid else math.isqrt(length) ** 2
    return length
