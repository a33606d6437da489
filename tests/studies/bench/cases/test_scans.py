import sys

import pytest

from regard import RegardError
from regard.studies.bench.cases import scans
from regard.studies.bench.cases.scans import KINDS, Inputs, ScanCase
from tests.races import entrants, once

SHAPE = (1, 2, 19, 8)


def test_each_scan_agrees_with_its_peers_and_has_its_yardstick():
    pytest.importorskip("transformers")
    found = {kind: entrants(once(ScanCase(kind, (1, 2, 70, 8)))) for kind in KINDS}
    assert 0 < found["gated-deltanet"]["transformers"]["error"] < 1e-4
    assert 0 < found["mamba2"]["transformers, chunks of 64"]["error"] < 1e-4
    assert found["gated-deltanet"]["regard's causal flash"]["share"] is None
    assert found["kimi-delta"]["regard's gated-deltanet"]["role"] == "aside"
    assert found["gla"]["regard's chunks in PyTorch"]["error"] < 1e-4


def test_a_missing_peer_is_said_to_be_skipped(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers.models.qwen3_next.modeling_qwen3_next", None)
    timed = once(ScanCase("gated-deltanet", SHAPE))
    assert "pip install" in timed["skipped"]["transformers"] and timed["gain"] is None


def test_a_scan_that_forgets_its_decay_is_not_timed(monkeypatch):
    pytest.importorskip("transformers")
    scan = scans.scan

    def forgetful(q, k, v, log_decay, **rest):
        return scan(q, k, v, log_decay=0 * log_decay, **rest)

    monkeypatch.setattr(scans, "scan", forgetful)
    with pytest.raises(RegardError, match="transformers differ"):
        ScanCase("gated-deltanet", SHAPE).race()


def test_the_scans_have_their_layers_kinds_of_decay_and_update():
    inputs = [Inputs(kind, SHAPE) for kind in KINDS]
    kinds = [(x.gate.shape[3], x.beta is not None) for x in inputs]
    assert kinds == [(1, True), (8, True), (1, False), (8, False)]
