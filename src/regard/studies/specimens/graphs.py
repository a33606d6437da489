"""The sparse graph that layers for graphs are given."""

import torch

from regard import parts
from regard.catalog.mechanism import Mechanism
from regard.core.edges import Edges
from regard.core.parts import Part
from regard.domain.graph_layer import GraphLayer


def is_for_graphs(subject: Mechanism | Part) -> bool:
    each = subject.parts if isinstance(subject, Mechanism) else (subject,)
    return any(isinstance(part, GraphLayer | parts.Graphormer) for part in each)


def sparse_graph(nodes: int, degree: int) -> Edges:
    """The same each time: random and directed, with a hub, and a node that no edge touches."""
    generator = torch.Generator().manual_seed(0)
    index = torch.randint(nodes - 1, (2, nodes * degree), generator=generator, device="cpu")
    index[1, : nodes // 2] = 0
    return Edges(index, nodes)
