"""gat, gatv2 and graph-transformer."""

from functools import partial

import pytest
import torch
from torch.testing import assert_close

import regard
from regard import RegardError
from regard.backends.dispatch import watch_backends
from regard.studies.bench.cases.graphs import twin
from tests.edge_lists import directed
from tests.harness import layer_of as any_layer

NODES = 23
NAMES = ["gat", "gatv2", "graph-transformer"]
each_layer = pytest.mark.parametrize("name", NAMES)


layer_of = partial(any_layer, dim=12, heads=3)


@pytest.mark.parametrize(
    ("spec", "options", "width"),
    [
        *((f"{name}(head_dim=5)", {}, 15) for name in NAMES),
        *((f"{name}(head_dim=7, average=true)", {"concat": False}, 7) for name in NAMES),
        ("gat(4, self_loops=false)", {"add_self_loops": False}, 12),
        ("gatv2(4, slope=0.05)", {"negative_slope": 0.05}, 12),
    ],
)
def test_it_equals_torch_geometric_on_a_directed_graph(spec, options, width):
    layer, index = layer_of(spec, dim=11), directed(NODES)
    x, dout = torch.randn(1, NODES, 11, requires_grad=True), torch.randn(1, NODES, width)

    def results(y):
        return [y, *torch.autograd.grad(y, [x, *layer.parameters()], dout)]

    with watch_backends() as backends:
        ours = results(layer(x, edges=index))
    assert_close(ours, results(twin(layer, **options)(x, index)), atol=1e-4, rtol=1e-4)
    assert (backends, layer.output_dim) == ({"native"}, width)


@each_layer
def test_relabelling_the_nodes_relabels_the_output(name):
    layer, x, index = layer_of(name), torch.randn(2, NODES, 12), directed(NODES)
    order = torch.randperm(NODES)
    assert_close(layer(x[:, order], edges=order.argsort()[index]), layer(x, edges=index)[:, order])


@each_layer
def test_without_edges_the_graph_is_complete(name):
    layer, x = layer_of(name), torch.randn(2, 7, 12)
    assert_close(layer(x), layer(x, edges=torch.ones(7, 7).nonzero().T))


@each_layer
def test_a_union_of_graphs_equals_each_alone(name):
    layer, x, first, second = layer_of(name), torch.randn(1, 16, 12), directed(7), directed(9)
    apart = torch.cat([layer(x[:, :7], edges=first), layer(x[:, 7:], edges=second)], dim=1)
    assert_close(layer(x, edges=torch.cat([first, second + 7], dim=1)), apart)


@pytest.mark.parametrize(("name", "one_order"), [("gat", True), ("gatv2", False)])
def test_only_in_gat_do_all_queries_rank_their_neighbours_alike(name, one_order):
    with regard.record(layer := layer_of(name)) as maps:
        layer(torch.randn(1, 8, 12))
    ranks = maps[""].argsort()
    assert bool((ranks == ranks[:, :, :1]).all()) == one_order


def test_a_node_that_no_edge_reaches_keeps_only_itself():
    x, index = torch.randn(1, NODES, 12), directed(NODES)
    gat, transformer = layer_of("gat"), layer_of("graph-transformer")
    own = gat.projections.value(x) + gat.projections.bias
    assert_close(gat(x, edges=index)[:, 0], own[:, 0])
    skip = transformer.stages["graph-transformer"].skip(x)
    assert_close(transformer(x, edges=index)[:, 0], skip[:, 0])


def test_unprojected_gat_is_gat_on_its_own_z():
    whole, bare = layer_of("gat"), layer_of("gat + unprojected")
    bare.load_state_dict(whole.state_dict(), strict=False)
    x, index = torch.randn(2, NODES, 12), directed(NODES)
    assert_close(bare(whole.projections.value(x), edges=index), whole(x, edges=index))


def test_grouped_gat_is_gat_with_each_kv_head_repeated():
    grouped, whole = layer_of("gat + grouped-query(2)", heads=4), layer_of("gat", heads=4)
    state = grouped.state_dict()
    for name, weight in state.items():
        if "value" in name or "source" in name:
            state[name] = weight.unflatten(0, (2, -1)).repeat_interleave(2, dim=0).flatten(0, 1)
    whole.load_state_dict(state)
    x, index = torch.randn(2, NODES, 12), directed(NODES)
    assert_close(grouped(x, edges=index), whole(x, edges=index))


@pytest.mark.parametrize("name", ["gat", "gatv2"])
def test_values_are_dropped_after_they_are_scored_and_only_in_training(name):
    layer, x = layer_of(f"{name}(value_dropout=0.5)", bias=False), torch.randn(1, NODES, 12)
    index, outs, weights = directed(NODES), [], []
    for training in (False, True):
        with regard.record(layer.train(training)) as maps:
            outs.append(layer(x, edges=index)[0, 0])  # This node hears only itself.
        weights.append(maps[""])
    assert_close(*weights)
    assert outs[0].all() and set((outs[1] / outs[0]).round(decimals=4).tolist()) == {0, 2}


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("gat + rope", "one number"),
        ("gatv2 + latent", "its own way"),
        ("gat(4) + unprojected", "share out the input"),
        ("gat(4) + multi-head(4)", "both give the width"),
        ("gat(average=yes)", "average must be true or false"),
        ("graph-transformer", r"graph-transformer\(head_dim=8\)"),
    ],
)
def test_what_cannot_be_built_is_refused(spec, message):
    with pytest.raises(RegardError, match=message):
        regard.Attention(spec, 1433, 8)
