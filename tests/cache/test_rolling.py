import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.harness import each_backend, equal, in_chunks, layer_of, on, weights_of


@pytest.mark.pitfall("C5")
@each_backend
@torch.no_grad()
def test_a_chunk_longer_than_the_window_attends_before_it_evicts(backend):
    layer, x = layer_of("rope + sliding-window(4)", causal=True), torch.randn(2, 13, 16)
    with on(backend):
        equal(in_chunks(layer, x, [3, 9, 1], layer.new_cache()), layer(x))


@pytest.mark.pitfall("C5")
@pytest.mark.parametrize("spec", ["sliding-window(4)", "sliding-window(50) + sliding-window(4)"])
@torch.no_grad()
def test_the_cache_stops_growing(spec):
    layer = layer_of(spec, causal=True)
    cache = layer.new_cache()
    layer(torch.randn(2, 50, 16), cache=cache)
    for _ in range(30):
        assert weights_of(layer, torch.randn(2, 1, 16), cache=cache).shape[3] <= 2 * 4
        assert cache.nbytes == 2 * 3 * (16 + 16) * 4


@given(
    window=st.integers(1, 6),
    sizes=st.lists(st.integers(0, 9), min_size=1, max_size=8),
    padding=st.sampled_from([0.0, 0.3, 0.8]),
    grad=st.booleans(),
)
def test_any_chunks_with_padding_anywhere_equal_one_pass(window, sizes, padding, grad):
    torch.manual_seed(0)
    layer = layer_of(f"rope + sliding-window({window})", causal=True)
    x, real = torch.randn(3, sum(sizes), 16), torch.rand(3, sum(sizes)) >= padding
    with torch.set_grad_enabled(grad):
        equal(in_chunks(layer, x, sizes, layer.new_cache(), real), layer(x, key_mask=real))
