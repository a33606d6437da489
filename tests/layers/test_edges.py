"""`edges=` of the layer and the function."""

import pytest
import torch
from torch.testing import assert_close

import regard
from regard import RegardError
from regard.core.edges import Edges
from regard.layers import record
from regard.layers.record import record_edges
from tests.catalogue import ENTRIES, STATEFUL, Subject, rate, tokens
from tests.edge_lists import directed, mask_of
from tests.harness import plain, qkv

NODES = 16
# These choose, mix or step through their keys by rules of their own.
OWN_RULES = {
    *("axial", "bigbird", "coverage", "deepseek-sparse", "h2o", "linformer", "local-m", "local-p"),
    *("location-sensitive", "lsh", "moba", "monotonic", "native-sparse", "neighbourhood"),
    *("nystrom", "probsparse", "streaming-llm", "swin"),
}


@pytest.mark.parametrize("name", sorted(set(ENTRIES) - {"flash", "graphormer"}))
def test_every_entry_takes_edges_as_their_mask_or_says_why_not(name):
    subject, x = Subject(name, dropout=rate(name, 0.2)), tokens(NODES)
    index = directed(NODES)
    if name in STATEFUL | OWN_RULES:
        with pytest.raises(RegardError, match="takes no edges: "):
            subject(x, edges=index)
        return
    mask = mask_of(index, NODES) | (torch.eye(NODES).bool() & (name in ("gat", "gatv2")))
    with regard.record(subject.layer) as maps, record_edges(subject.layer) as listed:
        y = subject(x, edges=index)
    assert_close(y, subject(x, mask=mask), atol=1e-4, rtol=1e-4)
    (sources, targets), weights = listed[""]
    dense = torch.zeros_like(maps[""])
    dense[:, :, targets, sources] = weights
    assert_close(dense, maps[""])


def test_flash_asserts_the_edge_kernel():
    inputs, index = qkv(5), directed(5)
    assert_close(
        regard.attend(*inputs, "flash", edges=index), plain(*inputs, mask=mask_of(index, 5))
    )
    with pytest.raises(RegardError, match="no kernel can serve"):
        regard.attend(*inputs, "flash", edges=index, causal=True)


def test_attend_takes_edges_between_two_sets_of_nodes():
    (q, k, v), index = qkv(9, 13, kv_heads=2), directed(13, 9)
    out, weights = regard.attend(q, k, v, edges=index, return_weights=True)
    assert_close(out, plain(q, k, v, mask=mask_of(index, 13, 9)))
    assert torch.equal(weights[0, 0] > 0, mask_of(index, 13, 9))
    assert_close(regard.attend(q, k, v, edges=Edges(index.repeat(1, 2), (13, 9))), out)


def test_a_single_query_does_not_lose_its_edges_to_the_decode_kernel():
    q, k, v = qkv(1, 5)
    with torch.no_grad():
        assert_close(regard.attend(q, k, v, edges=torch.tensor([[3], [0]])), v[:, :, 3:4])


@pytest.mark.parametrize("backend", ["native", "tiled", "reference"])
def test_a_graph_without_edges_gives_zeros(backend):
    q, k, v = (x.requires_grad_() for x in qkv(5))
    with regard.use_backend(backend):
        out = regard.attend(q, k, v, edges=torch.zeros(2, 0, dtype=torch.long))
    assert not any(x.any() for x in (out, *torch.autograd.grad(out.sum(), (q, k, v))))


def test_a_graph_without_nodes_gives_no_rows():
    out = regard.Attention("gat", 8, 2)(torch.randn(1, 0, 8), edges=torch.zeros(2, 0).long())
    assert out.shape == (1, 0, 8)


@pytest.mark.parametrize("count", [0, 3])
def test_sdpa_declines_edges(count):
    with regard.use_backend("sdpa"), pytest.raises(RegardError, match="cannot serve"):
        regard.attend(*qkv(5), edges=torch.ones(2, count).long())


def test_edges_of_another_graph_are_refused():
    with pytest.raises(RegardError, match="Make it with nodes=5"):
        regard.attend(*qkv(5), edges=Edges(directed(4), 4))


def test_edges_and_a_cache_are_refused():
    layer = regard.Attention(dim=8, causal=True)
    with pytest.raises(RegardError, match="cannot be used with cache="):
        layer(torch.randn(1, 5, 8), edges=directed(5), cache=layer.new_cache())


def test_recorded_edges_include_the_loops_and_each_nodes_weights_sum_to_one():
    layer = regard.Attention("gat", 8, 2)
    with record_edges(layer) as found:
        layer(torch.randn(1, 3, 8), edges=torch.tensor([[2, 0], [1, 1]]))
    edges, weights = found[""]
    assert edges.tolist() == [[0, 0, 1, 2, 2], [0, 1, 1, 1, 2]]
    assert_close(torch.zeros(1, 2, 3).index_add(2, edges[1], weights), torch.ones(1, 2, 3))
    assert not layer.observers


def test_a_whole_map_that_is_too_large_is_not_recorded(monkeypatch):
    monkeypatch.setattr(record, "_LARGEST_MAP", 49)
    layer = regard.Attention("graphormer", 8, 2)
    with record_edges(layer), pytest.raises(RegardError, match="too large for 5 nodes"):
        layer(torch.randn(1, 5, 8), edges=directed(5))
