"""The suite on grids, graphs and arrangements: it passes them, and finds faults put into them."""

import pytest
import torch

import regard
from regard.domain import boxed, graphormer
from regard.nn import perceiver, squeeze_excite
from regard.studies.bench.scaling.subjects import build
from regard.studies.conformance import check
from tests.harness import ARRANGEMENTS


def failures(spec):
    return [outcome.name for outcome in check(spec) if outcome.passed is False]


@pytest.mark.parametrize("name", ARRANGEMENTS)
def test_an_arrangement_is_checked_through_its_module(name):
    tried = [outcome for outcome in check(name) if outcome.passed is not None]
    assert len(tried) >= 4 and all(o.passed and "regard.nn." in o.detail for o in tried)


def test_parts_beside_an_arrangement_are_checked_too():
    outcomes = check("non-local + axial")
    assert {o.name.partition(":")[0] for o in outcomes if o.passed} == {"non-local", "layers"}
    assert all(outcome.passed is not False for outcome in outcomes)


def test_a_large_grid_is_checked_in_small_with_a_notice():
    with pytest.warns(regard.RegardWarning, match=r"checked as neighbourhood.*\[16, 16\]"):
        assert failures("neighbourhood(grid=[64, 64])") == []


def test_a_gate_that_pools_over_the_batch_is_found(monkeypatch):
    gate = squeeze_excite._ChannelGate.forward
    monkeypatch.setattr(squeeze_excite._ChannelGate, "forward", lambda g, x: gate(g, x).mean(0))
    assert failures("squeeze-excite") == ["the other examples of a batch change nothing"]


def test_a_detached_gate_is_found(monkeypatch):
    gate = squeeze_excite._ChannelGate.forward
    monkeypatch.setattr(squeeze_excite._ChannelGate, "forward", lambda g, x: gate(g, x.detach()))
    assert failures("squeeze-excite") == ["gradients equal finite differences"]


def test_a_module_that_reads_its_padding_is_found(monkeypatch):
    forward = perceiver.Perceiver.forward
    monkeypatch.setattr(regard.nn.Perceiver, "forward", lambda m, x, key_mask=None: forward(m, x))
    assert failures("perceiver") == ["padding changes nothing"]


def test_a_pattern_that_moves_padding_into_its_grid_is_found(monkeypatch):
    monkeypatch.setattr(boxed, "real_keys", lambda sight, counted, positions: positions)
    assert "padding changes nothing" in failures("axial")


def test_a_graph_layer_that_reads_its_nodes_numbers_is_found(monkeypatch):
    def read(self, x, place):
        return x if place.edges is None else x + torch.arange(x.shape[1])[:, None] / 70

    monkeypatch.setattr(graphormer._Encodings, "read", read)
    assert failures("graphormer") == ["renumbering the nodes renumbers the outputs"]


@pytest.mark.parametrize("name", ARRANGEMENTS)
def test_what_measures_bare_layers_refuses_an_arrangement_and_says_where_it_goes(name):
    for refuse in (regard.Attention, build):
        with pytest.raises(regard.RegardError, match=rf"{name} .*in a model.* regard\.nn\.\w+"):
            refuse(name, 16, 2)
