"""The lengths of the shortest paths between all pairs of nodes."""

import torch
from torch import Tensor

from regard.core.edges import Edges

_NUMBERS = 2**22  # In the frontiers of one round of searches, about.


def path_lengths(edges: Edges, longest: int) -> Tensor:
    """The fewest edges from each key to each query, or `longest` + 1: [query, key], in bytes.

    The result stays with `edges`, so the layers of a stack and the steps of a run share it.
    """
    key = ("path lengths", longest)
    if key not in edges.kept:
        with torch.inference_mode(False), torch.autocast(edges.starts.device.type, enabled=False):
            edges.kept[key] = _search(edges, longest)
    return edges.kept[key]


def _search(edges: Edges, longest: int) -> Tensor:
    """Breadth first, from many keys at once. A step is a product with the sparse adjacency."""
    nodes, device = edges.keys, edges.starts.device
    ones = torch.ones(len(edges), device=device)
    adjacency = torch.sparse_coo_tensor(
        edges.index.flip(0), ones, (nodes, nodes), is_coalesced=True, check_invariants=False
    )
    every = torch.arange(nodes, device=device)
    lengths = torch.zeros(nodes, nodes, dtype=torch.uint8, device=device)
    width = max(_NUMBERS // max(nodes, 1), 1)
    for keys, found in zip(every.split(width), lengths.split(width, dim=1), strict=True):
        reached = every[:, None] == keys
        for _ in range(longest):  # A length is the number of steps before which it was not reached.
            found += ~reached
            reached = reached | (adjacency @ reached.float() > 0)
        found += ~reached
    return lengths
