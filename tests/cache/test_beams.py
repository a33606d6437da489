import pytest
import torch

from regard.cache.beams import BeamCache
from regard.cache.growing import GrowingCache
from regard.models.state import State
from tests.catalogue import ENTRIES, Subject, tokens
from tests.harness import equal, layer_of


@pytest.mark.pitfall("C4")
@pytest.mark.parametrize("name", [name for name, entry in ENTRIES.items() if entry.causal])
@torch.inference_mode()
def test_a_state_for_beams_gives_what_any_cache_does_through_reorders_and_growth(name, monkeypatch):
    monkeypatch.setattr("regard.cache.beams._FIRST_STEPS", 1)
    layer = Subject(name).layer
    plain, beams = (State({"self": layer.new_cache()}) for _ in range(2))
    beams.expect_reorders()
    grows = type(plain.caches["self"]) is GrowingCache
    assert isinstance(beams.caches["self"], BeamCache) == grows
    x, mask = tokens(6), torch.arange(6) >= torch.tensor([[0], [2]])
    for rows in ([1, 0, 0, 1], [2, 2, 3, 0], [3, 1], [0, 0, 1], [2], [0]):
        expected, found = (layer(x, key_mask=mask, cache=s.caches["self"]) for s in (plain, beams))
        equal(found, expected)
        plain.reorder(torch.tensor(rows)), beams.reorder(torch.tensor(rows))
        x, mask = tokens(1, batch=len(rows)), None


@torch.no_grad()
def test_beams_hold_their_common_past_once():
    layer, cache = layer_of("multi-head", causal=True), BeamCache()
    layer(torch.randn(1, 10, 16), cache=cache)
    cache.reorder([0, 0, 0])
    layer(torch.randn(3, 1, 16), cache=cache)
    assert cache.nbytes == (10 + 3) * 2 * 16 * 4
