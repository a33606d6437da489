import pytest
import torch

import regard
from regard import RegardError
from regard.core.edges import Edges, as_mask, sort_edges
from regard.core.tile import Tile
from tests.edge_lists import directed, mask_of


def test_edges_are_sorted_by_target_and_count_once():
    edges = Edges(torch.tensor([[2, 0, 2, 1, 3], [1, 3, 1, 1, 3]]), 5)
    assert edges.index.tolist() == [[1, 2, 0, 3], [1, 1, 3, 3]]
    assert edges.degrees.tolist() == [0, 2, 0, 2, 0]
    assert edges.reversed().index.tolist() == [[3, 1, 1, 3], [0, 1, 2, 3]]
    assert edges.with_loops().index.tolist() == [[0, 1, 2, 2, 0, 3, 4], [0, 1, 1, 2, 3, 3, 4]]
    assert repr(edges) == "Edges(4 edges, nodes=5)"


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int32, torch.int64])
@pytest.mark.parametrize("count", [0, 1, 900])
def test_the_native_sort_equals_its_definition(dtype, count):
    index = (torch.rand(count, 2) * torch.tensor([40, 9])).to(dtype).T
    edges = Edges(index, (40, 11))
    starts, sources = sort_edges(*index, 40, 11)
    assert torch.equal(edges.starts, starts) and torch.equal(edges.sources, sources)


def test_what_follows_from_the_edges_is_made_once_and_the_list_is_not_read_again():
    index = directed(9)
    edges, before = Edges(index, 9), mask_of(index, 9)
    index.zero_()
    assert edges.with_loops() is edges.with_loops() and edges.reversed() is edges.reversed()
    assert edges.to("cpu") is edges
    assert torch.equal(mask_of(edges.index, 9), before)


def test_edges_first_used_for_inference_serve_training():
    layer, x = regard.Attention("gat", 8, 2), torch.randn(1, 9, 8)
    with torch.inference_mode():
        edges = Edges(directed(9), 9)
        layer(x, edges=edges)
    layer(x, edges=edges).sum().backward()
    assert layer.projections.value.weight.grad.any()


def test_a_tile_is_its_part_of_the_mask():
    index = directed(13, 9)
    tile = Tile(slice(1, 6), slice(4, 11), 1, torch.device("cpu"))
    found = as_mask(Edges(index, (13, 9)), tile)
    assert torch.equal(found[0, 0], mask_of(index, 13, 9)[1:6, 4:11])


@pytest.mark.parametrize(
    ("index", "nodes", "message"),
    [
        (torch.tensor([[0, 1], [1, 3]]), 3, "Edge 1 has the target 3, but there are 3 nodes"),
        (torch.tensor([[-1], [1]]), 3, "Edge 0 has the source -1"),
        (torch.tensor([[2**32], [1]]), 3, "the source 4294967296"),
        (torch.zeros(5, 2, dtype=torch.long), 3, r"\[5, 2\]. Pass edges.T"),
        (torch.zeros(1, 2, 5, dtype=torch.long), 3, r"must be \[2, edge\]"),
        (torch.zeros(2, 5), 3, "edges.long()"),
        (torch.ones(2, 2, dtype=torch.bool), 2, "use mask="),
        (torch.eye(2).to_sparse(), 2, "a sparse tensor"),
        ([[0], [1]], 2, "is list"),
        (torch.tensor([[0], [1]]), 2.0, "nodes must be a whole number"),
        (torch.tensor([[0], [1]]), 2**31, "can have 2,147,483,647 nodes"),
    ],
)
def test_a_bad_list_is_refused(index, nodes, message):
    with pytest.raises(RegardError, match=message):
        Edges(index, nodes)
