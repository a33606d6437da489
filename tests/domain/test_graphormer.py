import pytest
import torch
from attn_gym.mods.graphormer import generate_graphormer_spatial_bias, shortest_path_distances
from torch.testing import assert_close

import regard
from regard import RegardError
from regard.backends.dispatch import watch_backends
from regard.core.edges import Edges
from regard.domain import graphormer, paths
from regard.domain.paths import path_lengths
from tests.edge_lists import directed, mask_of
from tests.harness import randomised

NODES = 30


def sparse_graph():
    """It has long paths, and pairs with none."""
    return (torch.rand(NODES, NODES) < 0.05).nonzero().T


@pytest.mark.parametrize("longest", [1, 3, 40])
def test_path_lengths_equal_attn_gyms_and_are_kept(monkeypatch, longest):
    monkeypatch.setattr(paths, "_NUMBERS", 7 * NODES)
    edges = Edges(index := sparse_graph(), NODES)
    expected = shortest_path_distances(mask_of(index, NODES)[None], longest)[0]
    assert torch.equal(path_lengths(edges, longest).int(), expected)
    assert path_lengths(edges, longest) is path_lengths(edges, longest)


@pytest.mark.parametrize(("largest", "backend"), [(2**20, "native"), (0, "tiled")])
def test_it_is_attention_on_degree_embeddings_with_attn_gyms_bias(monkeypatch, largest, backend):
    monkeypatch.setattr(graphormer, "_LARGEST_BIAS", largest)
    layer = randomised(regard.Attention("graphormer(3, degree=2)", 12, 3))
    plain, own = regard.Attention(dim=12, heads=3), layer.stages["graphormer"]
    plain.projections = layer.projections
    x, mask = torch.randn(2, NODES, 12), mask_of(index := sparse_graph(), NODES)

    modify = generate_graphormer_spatial_bias(own.table, shortest_path_distances(mask[None], 3))
    at = torch.arange(NODES)
    bias = modify(0, 0, torch.arange(3)[:, None, None], at[:, None], at)
    degrees = own.in_degree[mask.sum(1).clamp(max=2)] + own.out_degree[mask.sum(0).clamp(max=2)]

    def results(y):
        return [y, *torch.autograd.grad(y.square().sum(), list(layer.parameters()))]

    with watch_backends() as backends:
        ours = results(layer(x, edges=index))
    assert_close(ours, results(plain(x + degrees, bias=bias)), atol=1e-3, rtol=1e-4)
    assert backends == {backend}


def test_without_edges_the_graph_is_complete():
    layer, x = randomised(regard.Attention("graphormer", 12, 3)), torch.randn(2, 7, 12)
    assert_close(layer(x), layer(x, edges=(1 - torch.eye(7)).nonzero().T))


def test_segments_keep_the_graphs_of_a_union_apart():
    layer, x = randomised(regard.Attention("graphormer", 12, 3)), torch.randn(1, 16, 12)
    first, second = directed(7), directed(9)
    apart = torch.cat([layer(x[:, :7], edges=first), layer(x[:, 7:], edges=second)], dim=1)
    union, segments = torch.cat([first, second + 7], dim=1), (torch.arange(16) >= 7).long()[None]
    assert_close(layer(x, edges=union, segments=segments), apart)


def test_a_graph_whose_distances_cannot_fit_is_refused():
    with pytest.raises(RegardError, match=r"9.3 GiB for these 100,000. Use gat"):
        regard.Attention("graphormer", 2, 1)(torch.zeros(1, 100_000, 2), edges=directed(5))
