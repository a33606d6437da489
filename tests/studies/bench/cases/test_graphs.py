import sys

import pytest

from regard import RegardError
from regard.studies.bench.cases import graphs
from regard.studies.bench.cases.graphs import GraphCase
from tests.races import entrants, once


def small(spec="gat", prepared=False):
    return GraphCase(spec, dim=8, heads=2, prepared=prepared, nodes=20, edges=150)


@pytest.mark.parametrize("prepared", [False, True])
@pytest.mark.parametrize("spec", ["gat", "gatv2", "graph-transformer"])
def test_a_layer_agrees_with_the_peer_on_raw_and_prepared_edges(spec, prepared):
    timed = once(small(spec, prepared))
    assert timed["backend"] == "native" and entrants(timed)["torch_geometric"]["error"] < 1e-4


def test_the_graph_has_as_many_distinct_edges_as_it_says():
    assert graphs._distinct_edges(20, 150).unique(dim=1).shape == (2, 150)


def test_a_layer_that_reads_its_edges_backwards_is_not_timed(monkeypatch):
    monkeypatch.setattr(graphs._Graph, "_ours", lambda self, _: (self.layer, self.index.flip(0)))
    with pytest.raises(RegardError, match="torch_geometric differ"):
        small().race()


def test_a_missing_peer_is_said_to_be_skipped(monkeypatch):
    for name in ("torch_geometric", "torch_geometric.nn"):
        monkeypatch.setitem(sys.modules, name, None)
    timed = once(small())
    assert "pip install" in timed["skipped"]["torch_geometric"] and timed["peer"] is None


def test_a_peer_that_would_not_fit_is_skipped(monkeypatch):
    monkeypatch.setattr(graphs, "physical_memory", lambda: 1000)
    assert "48 kB of memory" in small().race().skipped["torch_geometric"]


def test_rounding_summed_over_many_nodes_is_no_disagreement():
    case = GraphCase("graph-transformer", dim=32, heads=4, nodes=30_000, edges=150_000)
    assert case.race().runners[1].error < 1e-4
