import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from regard.cache.paged import PagedCache
from regard.core.memory import Memory
from regard.core.packed import Paged
from tests.harness import equal, in_chunks, layer_of, with_gradients

PAGE_BYTES = 4 * 2 * 16 * 4  # Of paged(4) in a layer 16 wide.


@pytest.mark.pitfall("C1", "C2", "C3", "C4", "C5")
@settings(max_examples=40)
@given(
    page=st.integers(1, 5),
    more=st.sampled_from(["alibi", "sliding-window(1)", "longformer(4, 2)", "forgetting"]),
    moves=st.lists(
        st.integers(0, 7) | st.lists(st.integers(0, 5), min_size=1, max_size=4), max_size=12
    ),
    padding=st.sampled_from([0.0, 0.4]),
    grad=st.booleans(),
)
def test_any_appends_and_reorderings_equal_one_pass(page, more, moves, padding, grad):
    torch.manual_seed(0)
    layer = layer_of(f"paged({page}) + rope + {more}", causal=True)
    cache, x, real = layer.new_cache(), torch.zeros(2, 0, 16), torch.zeros(2, 0, dtype=torch.bool)
    for move in [3, *moves, 1]:
        if isinstance(move, list):
            cache.reorder(rows := [row % len(x) for row in move])
            x, real = x[rows], real[rows]
            continue
        new, mask = torch.randn(len(x), move, 16), torch.rand(len(x), move) >= padding
        x, real = torch.cat([x, new], 1), torch.cat([real, mask], 1)
        with torch.set_grad_enabled(grad):
            found = layer(new, key_mask=mask, cache=cache)
        equal(found, layer(x, key_mask=real)[:, x.shape[1] - move :])


@pytest.mark.parametrize(
    ("spec", "per_token", "besides"),
    [("multi-head", 32, 0), ("multi-query", 16, 0), ("latent(6, 2)", 8, 0), ("forgetting", 32, 2)],
)
@torch.no_grad()
def test_its_size_is_rounded_up_to_pages_of_16(spec, per_token, besides):
    layer = layer_of(f"paged + {spec}", causal=True)
    cache = layer.new_cache()
    layer(torch.randn(3, 17, 16), cache=cache)
    assert cache.nbytes == 3 * (32 * per_token + 17 * besides) * 4


@torch.no_grad()
def test_reordering_copies_no_page_and_a_write_copies_only_the_last():
    layer = layer_of("paged(4)", causal=True)
    cache = layer.new_cache()
    layer(torch.randn(2, 10, 16), cache=cache)
    before = cache.read().k
    pool = before.pool.clone()

    cache.reorder([1, 1, 1])
    after = cache.read().k
    assert after.pool.data_ptr() == before.pool.data_ptr() and torch.equal(after.pool, pool)
    assert torch.equal(after.table, before.table[[1, 1, 1]])
    assert cache.nbytes == 3 * PAGE_BYTES

    layer(torch.randn(3, 1, 16), cache=cache)
    written = cache.read().k
    assert torch.equal(written.table[:, :2], after.table[:, :2])
    assert len(written.table[:, 2].unique()) == 3
    assert len(written.pool) == len(pool)  # The dropped row's pages were enough.
    assert cache.nbytes == (2 + 3) * PAGE_BYTES


@torch.no_grad()
def test_a_reused_page_keeps_nothing_of_its_last_owner():
    cache, k = PagedCache(4, None, 0), torch.randn(2, 1, 4, 3)
    k[0] = torch.nan
    cache.extend(Memory(k, k))
    cache.reorder([1])
    held = cache.extend(Memory(k[1:, :, :1], k[1:, :, :1])).k
    assert isinstance(held, Paged) and held.table.tolist() == [[1, 0]]
    assert held.pool.isfinite().all()


@pytest.mark.pitfall("C5")
@pytest.mark.parametrize(("window", "pages"), [("sliding-window(6)", 2), ("longformer(6, 1)", 3)])
@torch.no_grad()
def test_pages_behind_a_window_are_freed_and_used_again(window, pages):
    layer, x = layer_of(f"paged(4) + {window}", causal=True), torch.randn(2, 60, 16)
    cache = layer.new_cache()
    equal(in_chunks(layer, x, [1] * 60, cache), layer(x))
    assert cache.nbytes == 2 * pages * PAGE_BYTES
    assert len(cache.read().k.pool) <= 2 * 2 * (pages + 1)


def test_gradients_follow_shared_copied_and_reused_pages():
    layer, rows = layer_of("paged(2) + sliding-window(4)", causal=True), [2, 0, 0]

    def cached(x, new):
        cache = layer.new_cache()
        layer(x, cache=cache)
        cache.reorder(rows)
        return in_chunks(layer, new, [1] * 6, cache)

    inputs = torch.randn(3, 5, 16), torch.randn(3, 6, 16)
    expected = with_gradients(lambda x, new: layer(torch.cat([x[rows], new], 1))[:, 5:], *inputs)
    equal(with_gradients(cached, *inputs), expected)
