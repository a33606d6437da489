import sys

import pytest

from regard import RegardError
from regard.studies.bench import graphs, resident
from regard.studies.bench.apart import Apart
from regard.studies.bench.graphs import GraphCase
from tests.studies.test_bench import table_of


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    """Each pass is said to add 1 MB more than the one before."""
    sizes = iter(range(10**6, 10**8, 10**6))
    monkeypatch.setattr(Apart, "run", lambda self, work: work())
    monkeypatch.setattr(resident, "measurable", lambda: True)
    monkeypatch.setattr(resident, "added_resident", lambda work: (work(), next(sizes))[1])


def small(spec="gat"):
    return GraphCase(spec, dim=8, heads=2, nodes=20, edges=150)


@pytest.mark.parametrize("spec", ["gat", "gatv2", "graph-transformer"])
def test_a_layer_agrees_with_the_peer_on_raw_and_prepared_edges(monkeypatch, spec):
    result, table = table_of(monkeypatch, small(spec))
    (timed,) = result["graphs"]
    assert timed["backend"] == "native" and timed["error"] < 1e-4 and not timed["skipped"]
    sizes = [
        (w["edges"], w["peer"]["resident_bytes"], w["regard"]["resident_bytes"])
        for w in timed["ways"]
    ]
    assert sizes == [("raw", 1e6, 3e6), ("prepared", 2e6, 4e6)]
    row = next(line for line in table.splitlines() if "prepared edges" in line)
    assert row.split()[-3:] == ["4", "2", "0.5x"]


def test_the_graph_has_as_many_distinct_edges_as_it_says():
    assert graphs._distinct_edges(20, 150).unique(dim=1).shape == (2, 150)


def test_a_layer_that_reads_its_edges_backwards_is_not_timed(monkeypatch):
    monkeypatch.setattr(graphs._Graph, "_ours", lambda self, _: (self.layer, self.index.flip(0)))
    with pytest.raises(RegardError, match="torch_geometric differ"):
        small().measure(0.0)


def test_a_missing_peer_is_said_to_be_skipped(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch_geometric", None)
    result, table = table_of(monkeypatch, small())
    assert [way["peer"] for way in result["graphs"][0]["ways"]] == [None, None]
    assert "Skipped torch_geometric" in table
    assert "pip install" in result["graphs"][0]["skipped"]["torch_geometric"]
