"""Whole graph layers on a large random graph, beside torch_geometric's."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from regard.core.edges import Edges
from regard.domain.graph_layer import Looped
from regard.layers.attention import Attention
from regard.machine.memory import physical_memory
from regard.report import formats
from regard.studies.bench.race import Race, missing
from regard.studies.bench.timing import Contest, Way, runners
from regard.studies.specimens.seeding import seeded

PEER = "torch_geometric"
_PEER_COPIES = 10  # Of a row for each edge, at its peak.

# The peer's layer, and the names of its modules or parameters with ours.
_TWINS = {
    "gat": (
        "GATConv",
        {
            "lin": "projections.value",
            "att_src": "projections.source",
            "att_dst": "projections.target",
            "bias": "projections.bias",
        },
    ),
    "gatv2": (
        "GATv2Conv",
        {
            "lin_l": "projections.value",
            "lin_r": "projections.query",
            "att": "scorer.vector",
            "bias": "projections.bias",
        },
    ),
    "graph-transformer": (
        "TransformerConv",
        {
            "lin_query": "projections.query",
            "lin_key": "projections.key",
            "lin_value": "projections.value",
            "lin_skip": "stages.graph-transformer.skip",
        },
    ),
}


@dataclass(frozen=True)
class GraphCase:
    """Forward and backward, to the gradients of the input and of the parameters."""

    spec: str
    dim: int
    heads: int
    prepared: bool = False  # Whether the edges are sorted, with their loops, before the timing.
    nodes: int = 100_000
    edges: int = 1_000_000

    @property
    def group(self) -> str:
        return f"Graph layers on {self.nodes:,} nodes and {self.edges:,} edges, both passes"

    @property
    def name(self) -> str:
        return f"{self.spec}, {self.dim} wide, {'prepared' if self.prepared else 'raw'} edges"

    def race(self) -> Race:
        graph, peers, skipped = _Graph(self), {}, {}
        rows, memory = 4 * self.edges * self.dim, physical_memory()
        if memory is not None and memory < _PEER_COPIES * rows:
            skipped[PEER] = f"It needs about {formats.size(_PEER_COPIES * rows)} of memory."
        else:
            try:
                peers[PEER] = graph.way(theirs=True)
            except ImportError as error:
                skipped[PEER] = missing(error, PEER)
        contest = Contest(self.name, graph.x.shape, graph.way(theirs=False), peers)
        # The check also leaves the loops and the reversed list with prepared edges.
        entered = runners(contest, self.name, backward=True)
        maps = sum(m.weight.numel() for m in graph.layer.modules() if isinstance(m, nn.Linear))
        # An edge reads a row of its source forward, and one of each of its ends backward.
        return Race(entered, 3 * 2 * maps * self.nodes, bytes=3 * rows, skipped=skipped)


def twin(layer: Attention, **options: object) -> Callable[[Tensor, Tensor], Tensor]:
    """The peer's layer over [1, node, dim], which reads this layer's parameters."""
    kind, names = _TWINS[layer.mechanism.mixer.score.name]
    sizes = layer.dim, layer.projections.value_dim, layer.projections.heads
    theirs: nn.Module = getattr(importlib.import_module(f"{PEER}.nn"), kind)(*sizes, **options)

    def ours(name: str, like: Tensor) -> Tensor:
        first, dot, rest = name.partition(".")
        return layer.get_parameter(names[first] + dot + rest).view_as(like)

    def run(x: Tensor, edges: Tensor) -> Tensor:
        shared = {name: ours(name, like) for name, like in theirs.named_parameters()}
        return torch.func.functional_call(theirs, shared, (x.squeeze(0), edges)).unsqueeze(0)

    return run


class _Graph:
    """A layer and its inputs."""

    def __init__(self, case: GraphCase) -> None:
        self.case = case
        with seeded(), torch.no_grad():
            self.layer = Attention(case.spec, case.dim, case.heads)
            # On this grid a score's argument is exact, so the two cannot round it to different
            # sides of leaky_relu's corner, where the gradient jumps.
            for parameter in self.layer.parameters():
                parameter.mul_(64).round_().div_(64)
            self.x = (torch.randn(1, case.nodes, case.dim) * 8).round().div(8).requires_grad_()
            self.index = _distinct_edges(case.nodes, case.edges)

    def way(self, theirs: bool) -> Way:
        run, edges = (self._theirs if theirs else self._ours)(self.case.prepared)
        # Softmax cancels a bias of the keys, so its gradient is only rounding, summed over nodes.
        learned = [p for name, p in self.layer.named_parameters() if name != "projections.key.bias"]
        return Way(lambda _: run(self.x, edges=edges), [self.x, *learned])

    def _ours(self, prepared: bool) -> tuple[Callable[..., Tensor], object]:
        return self.layer, Edges(self.index, self.case.nodes) if prepared else self.index

    def _theirs(self, prepared: bool) -> tuple[Callable[..., Tensor], object]:
        """Its EdgeIndex knows that it is sorted, which makes it faster than a sorted tensor."""
        if not prepared:
            return twin(self.layer), self.index
        edges, options = Edges(self.index, self.case.nodes), {}
        if isinstance(self.layer.mechanism.mixer.score, Looped):
            edges, options = edges.with_loops(), {"add_self_loops": False}
        index = importlib.import_module(PEER).EdgeIndex(
            edges.index, sparse_size=(edges.keys, edges.queries), sort_order="col"
        )
        return twin(self.layer, **options), index.fill_cache_()


def _distinct_edges(nodes: int, count: int) -> Tensor:
    """In random order. The peer would count a repeated edge twice."""
    pairs = torch.empty(0, dtype=torch.long)
    while len(pairs) < count:
        pairs = torch.cat([pairs, torch.randint(nodes**2, (count + count // 8,))]).unique()
    pairs = pairs[torch.randperm(len(pairs))[:count]]
    return torch.stack([pairs % nodes, pairs // nodes])
