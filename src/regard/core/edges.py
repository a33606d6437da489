"""A graph's edges, as the keys that each query may see."""

from typing import ClassVar, NamedTuple

import torch
from torch import Tensor

from regard.core.arguments import check_count
from regard.core.tile import Tile
from regard.errors import RegardError

MOST_NODES = 2**31 - 1


class Edges:
    """An edge list that is checked and sorted once, to pass as `edges=` again and again.

    `index` is [2, edge]: row 0 holds each edge's source, which is the key, and row 1 its target,
    the query. `nodes` counts the nodes, or for cross-attention the sources and the targets. Edges
    are a set, so a repeated one counts once. Later changes to `index` have no effect here.
    `len` gives the number of edges.
    """

    name: ClassVar[str] = "an edge list"

    keys: int
    queries: int
    starts: Tensor  # [query + 1], int64: where in `sources` each query's keys begin.
    sources: Tensor  # [edge], int32, rising within each query.

    def __init__(self, index: Tensor, nodes: int | tuple[int, int]) -> None:
        self.keys, self.queries = nodes if isinstance(nodes, tuple) else (nodes, nodes)
        _check(index, self.keys, self.queries)
        self.starts, self.sources = _sort(index[0], index[1], self.keys, self.queries)
        self.kept: dict[object, Tensor] = {}  # What parts derive from the graph, by their own keys.
        self._looped: Edges | None = None
        self._reversed: Edges | None = None

    def __len__(self) -> int:
        return self.sources.shape[0]

    def __bool__(self) -> bool:
        """Even with no edge, it is a restriction."""
        return True

    def __repr__(self) -> str:
        nodes = self.keys if self.keys == self.queries else (self.keys, self.queries)
        return f"Edges({len(self)} edges, nodes={nodes})"

    @property
    def degrees(self) -> Tensor:
        """How many edges arrive at each query."""
        return self.starts.diff()

    @property
    def targets(self) -> Tensor:
        """The query of each edge, as `sources` has its key."""
        return torch.repeat_interleave(self.degrees.int(), output_size=self.sources.shape[0])

    @property
    def index(self) -> Tensor:
        """[2, edge], by target and then by source."""
        return torch.stack([self.sources, self.targets]).long()

    def to(self, device: torch.device | str) -> "Edges":
        """These edges on a device."""
        if self.sources.new_empty(0, device=device).device == self.sources.device:
            return self
        return Edges(self.index.to(device), (self.keys, self.queries))

    def with_loops(self) -> "Edges":
        """The graph with exactly one edge from each node to itself."""
        if self._looped is None:
            loops = torch.arange(self.keys, dtype=torch.int32, device=self.sources.device)
            ends = [torch.cat([end, loops]) for end in (self.sources, self.targets)]
            self._looped = Edges(torch.stack(ends), self.keys)
        return self._looped

    def reversed(self) -> "Edges":
        """The graph with each edge turned round, which lists the queries of each key."""
        if self._reversed is None:
            index = torch.stack([self.targets, self.sources])
            self._reversed = Edges(index, (self.queries, self.keys))
        return self._reversed


class EdgeWeights(NamedTuple):
    """The weights of a call, without a matrix of node x node."""

    edges: Tensor  # [2, edge], by target and then by source, with any loops that a part added.
    weights: Tensor  # [batch, head, edge]


def as_mask(edges: Edges, tile: Tile) -> Tensor:
    """The edges within a tile, [1, 1, query, key]."""
    starts = edges.starts[tile.queries.start : tile.queries.stop + 1]
    rows, width = torch.repeat_interleave(starts.diff()), tile.keys.stop - tile.keys.start
    keys = edges.sources[starts[0] + torch.arange(rows.shape[0], device=tile.device)]
    # A column on each side takes the keys that lie outside the tile.
    mask = torch.zeros(len(starts) - 1, width + 2, dtype=torch.bool, device=tile.device)
    mask[rows, (keys - tile.keys.start).clamp(-1, width) + 1] = True
    return mask[None, None, :, 1:-1]


def _check(index: Tensor, keys: int, queries: int) -> None:
    for count in (keys, queries):
        if not torch.compiler.is_compiling():
            check_count("Edges", least=0, nodes=-1 if count is None else count)
        if count > MOST_NODES:
            raise RegardError(f"A graph can have {MOST_NODES:,} nodes, but this has {count:,}.")
    if not isinstance(index, Tensor) or index.layout is not torch.strided:
        given = "a sparse tensor" if isinstance(index, Tensor) else type(index).__name__
        raise RegardError(
            f"edges must be a dense tensor of node numbers, [2, edge], but is {given}. "
            "Pass torch.tensor([sources, targets])."
        )
    if index.is_floating_point() or index.is_complex() or index.dtype == torch.bool:
        raise RegardError(
            f"edges must hold node numbers, but has dtype {index.dtype}. Pass edges.long(); "
            "for a matrix of node x node, use mask= instead."
        )
    if index.ndim != 2 or index.shape[0] != 2:
        turn = " Pass edges.T." if index.ndim == 2 and index.shape[1] == 2 else ""
        raise RegardError(
            f"edges must be [2, edge], sources above targets, but is {list(index.shape)}.{turn}"
        )


@torch.inference_mode(False)  # The results are kept, and training may use them later.
def sort_edges(sources: Tensor, targets: Tensor, keys: int, queries: int) -> tuple[Tensor, Tensor]:
    """The `starts` and `sources` of an `Edges`."""
    sources, targets = sources.long(), targets.long()
    for role, ends, count in (("source", sources, keys), ("target", targets, queries)):
        if len(outside := ((ends < 0) | (ends >= count)).nonzero()):
            edge = int(outside[0])
            raise RegardError(
                f"Edge {edge} has the {role} {int(ends[edge])}, but there are {count} nodes. "
                "Number the nodes from 0, in the order of the input's rows."
            )
    pairs = torch.unique(targets << 32 | sources)
    firsts = torch.arange(queries + 1, device=pairs.device) << 32
    return torch.searchsorted(pairs, firsts), (pairs & 0xFFFFFFFF).int()


def _fake(sources: Tensor, targets: Tensor, keys: int, queries: int) -> tuple[Tensor, Tensor]:
    count = torch.library.get_ctx().new_dynamic_size()
    starts = sources.new_empty(queries + 1, dtype=torch.long)
    return starts, sources.new_empty((count,), dtype=torch.int32)


# An operator, so that torch.compile sees one step whose result has a length of its own.
_library = torch.library.Library("regard", "FRAGMENT")
_library.define(
    "sort_edges(Tensor sources, Tensor targets, SymInt keys, SymInt queries) -> (Tensor, Tensor)"
)
_sort = torch.ops.regard.sort_edges.default
_library.impl("sort_edges", sort_edges, "CompositeExplicitAutograd")
torch.library.register_fake(_sort, _fake, lib=_library)
