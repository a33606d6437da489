import pytest
import torch

import regard
from regard import RegardError
from tests.harness import equal, layer_of

REAL = torch.arange(7) < torch.tensor([[7], [2], [5]])


def filled(spec):
    layer, h = layer_of(spec), torch.randn(3, 7, 16)
    cache = layer.new_cache()
    layer(torch.randn(3, 1, 16), h, key_mask=REAL, cache=cache)
    return layer, h, cache


@pytest.mark.parametrize(
    ("spec", "per_token"), [("cross", 32), ("bahdanau(3)", 22), ("luong-dot", 16)]
)
def test_the_source_is_projected_once_and_never_appended_to(spec, per_token):
    layer, h, cache = filled(spec)
    x = torch.randn(3, 2, 16)
    expected = layer(x, h, key_mask=REAL)
    equal(layer(x, cache=cache), expected)
    equal(layer(x, torch.full_like(h, torch.nan), key_mask=REAL, cache=cache), expected)
    assert cache.nbytes == 3 * 7 * per_token * 4


@pytest.mark.pitfall("C4")
@pytest.mark.parametrize(
    "spec", ["cross", "bahdanau", "luong-dot", "paged(2)", "paged + luong-dot"]
)
@pytest.mark.parametrize("grad", [False, True])
def test_reordering_follows_each_row_to_its_source(spec, grad):
    with torch.set_grad_enabled(grad):
        layer, h, cache = filled(spec)
        origins = torch.arange(3)
        for rows in ([2, 0, 0], [0, 2, 1], [1, 0, 2], [0, 0, 1, 1], [3]):
            cache.reorder(rows)
            origins, x = origins[rows], torch.randn(len(rows), 1, 16)
            equal(layer(x, cache=cache), layer(x, h[origins], key_mask=REAL[origins]))


def test_a_failed_reordering_changes_nothing():
    layer, h, cache = filled("cross")
    with pytest.raises(regard.RegardError, match="has no row"):
        cache.reorder([0, 0, 3])
    cache.reorder([1, 0, 2])
    cache.reorder([1, 0, 2])
    x = torch.randn(3, 1, 16)
    equal(layer(x, cache=cache), layer(x, h, key_mask=REAL))


def test_another_batch_context_or_mask_is_refused():
    layer, x, h = layer_of("cross"), torch.randn(3, 1, 16), torch.randn(3, 7, 16)
    cache = layer.new_cache()
    layer(x, h, cache=cache)
    with pytest.raises(RegardError, match="batch of 3"):
        layer(x[:2], cache=cache)
    for options in ({"context": h[:, :4]}, {"key_mask": REAL}):
        with pytest.raises(RegardError, match="new cache for each context"):
            layer(x, cache=cache, **options)


@torch.no_grad()
def test_beams_read_one_copy_of_their_source():
    _, _, cache = filled("cross")
    before = cache.read(torch.empty(3), None, None)
    cache.reorder([0, 0, 2, 2])
    cache.reorder([3, 0, 1])
    after = cache.read(torch.empty(3), None, None)
    assert after.k.pool is before.k and after.v.pool is before.v
