"""Whole graph layers on a large random graph, beside torch_geometric's."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from statistics import median

import torch
from torch import Tensor, nn

from regard.backends.dispatch import watch_backends
from regard.core.edges import Edges
from regard.domain.graph_layer import Looped
from regard.layers.attention import Attention
from regard.measurements import GraphCost, GraphTimed, GraphWay
from regard.studies.bench import resident
from regard.studies.bench.apart import Apart, Unmeasured
from regard.studies.bench.timing import Way, difference, in_turns, seeded, take_turn

PEER = "torch_geometric"
_LEAST_ROUNDS = 3  # The peer takes seconds for one.
_PREPARED = {"raw": False, "prepared": True}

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
    """Forward and backward, to the gradients of the input and of every parameter."""

    spec: str
    dim: int
    heads: int
    nodes: int = 100_000
    edges: int = 1_000_000

    def measure(self, seconds: float) -> GraphTimed:
        sides, skipped = [False], {}
        try:
            importlib.import_module(PEER)
            rises = {True: self._rises(theirs=True)}  # First, in case it does not fit.
            sides.append(True)
        except ImportError as error:
            rises, skipped = {}, {PEER: f"{error}. It needs: pip install {PEER}"}
        except Unmeasured as error:
            rises, skipped = {}, {PEER: str(error)}
        rises[False] = self._rises(theirs=False)

        graph = _Graph(self)
        keys = [(name, theirs) for name in _PREPARED for theirs in sides]
        ways = [graph.way(theirs, _PREPARED[name]) for name, theirs in keys]
        with watch_backends() as backends:
            largest = None if skipped else max(map(graph.difference, ways[::2], ways[1::2]))
            rounds = in_turns(partial(take_turn, dout=graph.dout), ways, seconds, _LEAST_ROUNDS)
        costs = {
            (name, theirs): GraphCost(
                forward=median(forward for forward, _ in times),
                forward_backward=median(both for _, both in times),
                resident_bytes=rises[theirs].get(name),
            )
            for (name, theirs), times in zip(keys, rounds, strict=True)
        }
        return GraphTimed(
            name=self.spec,
            nodes=self.nodes,
            edges=self.edges,
            dim=self.dim,
            heads=self.heads,
            backend=", ".join(sorted(backends)),
            rounds=len(rounds[0]),
            error=largest,
            ways=[
                GraphWay(edges=name, regard=costs[name, False], peer=costs.get((name, True)))
                for name in _PREPARED
            ],
            skipped=skipped,
        )

    def _rises(self, theirs: bool) -> dict[str, int]:
        return Apart().run(partial(_rises, self, theirs)) if resident.measurable() else {}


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
    """A layer and its inputs, the same in every process."""

    def __init__(self, case: GraphCase) -> None:
        self.case = case
        with seeded(), torch.no_grad():
            self.layer = Attention(case.spec, case.dim, case.heads)
            # On this grid a score's argument is exact, so the two cannot round it to different
            # sides of leaky_relu's corner, where the gradient jumps.
            for parameter in self.layer.parameters():
                parameter.mul_(64).round_().div_(64)
            self.x = (torch.randn(1, case.nodes, case.dim) * 8).round().div(8).requires_grad_()
            self.dout = torch.randn(self.x.shape)
            self.index = _distinct_edges(case.nodes, case.edges)

    def way(self, theirs: bool, prepared: bool) -> Way:
        """Prepared edges are sorted, with their loops, before the timing. Others are raw."""
        run, edges = self._theirs(prepared) if theirs else self._ours(prepared)
        way = Way(lambda _: run(self.x, edges=edges), [self.x, *self.layer.parameters()])
        if prepared and not theirs:  # The first pass leaves the loops and the reversed list.
            take_turn(way, self.dout)
        return way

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

    def difference(self, ours: Way, theirs: Way) -> float:
        what = f"{self.case.spec}, {self.case.nodes:,} nodes"
        return difference(ours.attend(0.0), theirs.attend(0.0), ours.inputs, self.dout, PEER, what)


def _distinct_edges(nodes: int, count: int) -> Tensor:
    """In random order. The peer would count a repeated edge twice."""
    pairs = torch.empty(0, dtype=torch.long)
    while len(pairs) < count:
        pairs = torch.cat([pairs, torch.randint(nodes**2, (count + count // 8,))]).unique()
    pairs = pairs[torch.randperm(len(pairs))[:count]]
    return torch.stack([pairs % nodes, pairs // nodes])


def _rises(case: GraphCase, theirs: bool) -> dict[str, int]:
    small = _Graph(replace(case, nodes=32, edges=64))
    take_turn(small.way(theirs, prepared=False), small.dout)
    graph = _Graph(case)
    return {
        name: resident.added_resident(partial(take_turn, graph.way(theirs, prepared), graph.dout))
        for name, prepared in _PREPARED.items()
    }
