import pytest
import torch

from regard import RegardError
from regard.core.edges import Edges
from regard.models.architecture import Scale
from regard.models.graphs.network import Product
from regard.models.names import count_parameters, match_parameters, resolve
from tests.harness import randomised

SCALE = Scale(dim=16, layers=2, dropout=0.0, inputs=(5,), outputs=3)
CHAIN = torch.tensor([[0, 1, 2, 3, 4, 0], [1, 2, 3, 4, 5, 2]])  # Node 6 has no edge.
LOCAL = [
    *("graph", "graph:gatv2", "graph:graph-transformer", "graph:scaled-dot", "graph:bahdanau"),
    *("graph:cosine", "graph:sparsemax", "graph:bahdanau + sparsemax", "graph:gat + multi-head"),
    *("graph:qk-norm", "graph(skip=true)", "mean", "mean(skip=true)"),
]
each_model = pytest.mark.parametrize("name", [*LOCAL, "graph:graphormer", "mlp"])


def network_of(name):
    return randomised(resolve(name, SCALE, "graph").build(0)).eval()


def test_the_default_is_the_papers_network():
    pyg = pytest.importorskip("torch_geometric.nn")
    network, x = network_of("graph(heads=4)"), torch.randn(7, 5)
    theirs = pyg.GATConv(5, 4, heads=4), pyg.GATConv(16, 3, heads=4)
    with torch.no_grad():
        for conv, layer in zip(theirs, network.layers, strict=True):
            ours = layer.mixer.attention.projections
            conv.lin.weight.copy_(layer.product.weight.T)
            conv.att_src.copy_(ours.source)
            conv.att_dst.copy_(ours.target)
            conv.bias.copy_(ours.bias)
    heads = theirs[1](torch.nn.functional.elu(theirs[0](x, CHAIN)), CHAIN).view(7, 4, 3)
    torch.testing.assert_close(network(x, Edges(CHAIN, 7)), heads.mean(1), atol=1e-4, rtol=1e-4)


def test_the_mean_is_attention_with_equal_weights():
    mean, attending = network_of("mean"), network_of("graph(heads=1)")
    with torch.no_grad():
        for plain, layer in zip(mean.layers, attending.layers, strict=True):
            projections = layer.mixer.attention.projections
            projections.source.zero_()
            projections.bias.copy_(plain.mixer.bias)
            layer.product.weight.copy_(plain.product.weight)
    inputs = torch.randn(7, 5), Edges(CHAIN, 7)
    torch.testing.assert_close(mean(*inputs), attending(*inputs), atol=1e-4, rtol=1e-4)


@each_model
def test_numbering_the_nodes_otherwise_changes_nothing(name):
    network, x, order = network_of(name), torch.randn(7, 5), torch.randperm(7)
    moved = network(x[order], Edges(order.argsort()[CHAIN], 7))
    torch.testing.assert_close(moved, network(x, Edges(CHAIN, 7), order), atol=1e-4, rtol=1e-4)


@each_model
def test_a_node_reads_what_is_two_edges_upstream(name):
    network, x = network_of(name), (0.1 * torch.randn(7, 5)).requires_grad_()
    network(x, Edges(CHAIN, 7))[4].square().sum().backward()
    read = set(x.grad.abs().sum(1).nonzero()[:, 0].tolist())
    expected = {"mlp": {4}, "graph:graphormer": set(range(7))}.get(name, {2, 3, 4})
    assert read <= expected if "sparsemax" in name else read == expected


@each_model
def test_the_resolved_name_rebuilds_the_model(name):
    settings = resolve(name, SCALE, "graph").sized()
    assert resolve(str(settings), task="graph").sized() == settings


def test_a_sparse_product_equals_the_dense_one_and_drops_entries_without_bias():
    product, x = Product(50, 4, 0.5).eval(), torch.rand(9, 50) * (torch.rand(9, 50) < 0.1)
    x[[0, 8]] = 0
    results = [product(each) for each in (x, x.to_sparse())]
    torch.testing.assert_close(*results)
    torch.testing.assert_close(
        *(torch.autograd.grad(y.square().sum(), product.weight) for y in results)
    )
    drawn = torch.stack([product.train()(x.to_sparse()) for _ in range(400)])
    assert not torch.equal(drawn[0], drawn[1])
    torch.testing.assert_close(drawn.mean(0), results[0], atol=0.1, rtol=0)


def test_a_baseline_can_match_the_parameters():
    wanted = count_parameters(resolve("graph", SCALE, "graph"), 0)
    matched = match_parameters(resolve("mean", SCALE, "graph"), 0, wanted)
    assert abs(count_parameters(matched, 0) - wanted) < 0.02 * wanted


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("graph:rope", "a node's place in its file means nothing"),
        ("graph:sliding-window(4)", "a node's place in its file means nothing"),
        ("graph:swin", "it is for pictures"),
        ("graph:kimi-delta", "Nodes have no order"),
        ("graph:linear", "linear takes no edges.*graph:gatv2"),
        ("graph:lsh", "lsh takes no edges"),
        ("graph:gat(head_dim=4)", r"graph\(dim=64, heads=8\)"),
        ("graph(dim=10)", "10"),
        ("graph(outputs=9)", "these data give 3"),
        ("graph(penalty=-1)", "0 or more"),
        ("mean:gat", "Try graph:gat"),
    ],
)
def test_what_does_not_fit_is_refused(name, message):
    with pytest.raises(RegardError, match=message):
        resolve(name, SCALE, "graph")
