import copy

import pytest
import torch

import regard
from regard import RegardError
from tests.harness import each_backend, equal, in_chunks, layer_of, on, with_gradients

SPECS = ["none", "rope", "rope + sliding-window(4)", "parameter-free", "luong-general", "cosine"]
each_spec = pytest.mark.parametrize("spec", SPECS)


@pytest.fixture(params=[False, True], ids=["no_grad", "grad"])
def _each_grad_mode(request):
    """A cache writes in place only when autograd is off."""
    with torch.set_grad_enabled(request.param):
        yield


@pytest.mark.pitfall("C1", "C2")
@each_backend
@each_spec
@pytest.mark.parametrize("sizes", [[1] * 20, [7, 1, 12]], ids=["C1", "C2"])
@torch.no_grad()
def test_any_split_equals_one_pass_and_leaves_the_same_cache(backend, spec, sizes):
    layer, x = layer_of(spec, causal=True), torch.randn(2, 21, 16)
    expected, split, whole = layer(x), layer.new_cache(), layer.new_cache()
    layer(x[:, :20], cache=whole)
    with on(backend):
        equal(in_chunks(layer, x[:, :20], sizes, split), expected[:, :20])
    assert split.nbytes == whole.nbytes
    for cache in (split, whole):
        equal(layer(x[:, 20:], cache=cache), expected[:, 20:])


@each_spec
def test_gradients_flow_through_the_cache(spec):
    layer, x = layer_of(spec, causal=True), torch.randn(2, 20, 16)
    cached = with_gradients(lambda x: in_chunks(layer, x, [7, 1, 12], layer.new_cache()), x)
    equal(cached, with_gradients(layer, x))


@pytest.mark.pitfall("C3")
@each_spec
@pytest.mark.usefixtures("_each_grad_mode")
def test_left_padded_prompts_continue_as_they_would_alone(spec):
    layer, x = layer_of(spec, causal=True), torch.randn(2, 40, 16)
    cache, real = layer.new_cache(), torch.arange(9) >= torch.tensor([[6], [0]])
    prompt = layer(x[:, :9], key_mask=real, cache=cache)
    out = torch.cat([prompt, in_chunks(layer, x[:, 9:], [1] * 31, cache)], 1)
    equal(out[:1, 6:], layer(x[:1, 6:]))
    equal(out[1:], layer(x[1:]))


@each_spec
@pytest.mark.usefixtures("_each_grad_mode")
def test_padding_may_first_come_in_a_later_call(spec):
    layer, x = layer_of(spec, causal=True), torch.randn(2, 12, 16)
    cache, real = layer.new_cache(), torch.ones(2, 12, dtype=torch.bool)
    real[0, 5:7] = False
    layer(x[:, :4], cache=cache)
    layer(x[:, 4:8], key_mask=real[:, 4:8], cache=cache)
    equal(layer(x[:, 8:], cache=cache), layer(x, key_mask=real)[:, 8:])


@pytest.mark.pitfall("C4")
@each_spec
@pytest.mark.parametrize("rows", [[2, 0, 0], [1], [0, 0, 1, 1, 2, 2]], ids=str)
@pytest.mark.usefixtures("_each_grad_mode")
def test_reordered_rows_continue_their_own_prefixes(spec, rows):
    layer, x, new = (
        layer_of(spec, causal=True),
        torch.randn(3, 7, 16),
        torch.randn(len(rows), 3, 16),
    )
    cache = layer.new_cache()
    layer(x, cache=cache)
    cache.reorder(torch.tensor(rows))
    equal(in_chunks(layer, new, [1, 1, 1], cache), layer(torch.cat([x[rows], new], 1))[:, 7:])


@torch.no_grad()
def test_a_deep_copy_is_a_snapshot():
    layer, x = layer_of("rope", causal=True), torch.randn(2, 7, 16)
    cache = layer.new_cache()
    layer(x[:, :5], cache=cache)
    snapshot = copy.deepcopy(cache)
    layer(x[:, 5:6], cache=snapshot)
    layer(torch.randn(2, 1, 16), cache=cache)
    equal(layer(x[:, 6:], cache=snapshot), layer(x)[:, 6:])


@pytest.mark.parametrize(("spec", "per_token"), [("multi-head", 2 * 16), ("parameter-free", 16)])
@pytest.mark.usefixtures("_each_grad_mode")
def test_its_size_is_the_catalogues(spec, per_token):
    layer = layer_of(spec, causal=True)
    cache = layer.new_cache()
    assert cache.nbytes == 0
    layer(torch.randn(3, 7, 16), cache=cache)
    assert cache.nbytes == 3 * 7 * per_token * 4


@torch.no_grad()
def test_a_refused_call_leaves_the_cache_as_it_was():
    layer, x = layer_of("rope", causal=True), torch.randn(2, 7, 16)
    cache = layer.new_cache()
    layer(x[:, :5], cache=cache)
    with pytest.raises(RegardError, match=r"\[2, 2, 2, 7\]"):
        layer(x[:, 5:], mask=torch.ones(2, 2, dtype=torch.bool), cache=cache)
    with pytest.raises(RegardError, match="batch of 2, but the input is a batch of 1"):
        layer(x[:1, 5:], cache=cache)
    with pytest.raises(regard.RegardError, match="has no row"):
        cache.reorder([0, 2])
    equal(layer(x[:, 5:], cache=cache), layer(x)[:, 5:])


@pytest.mark.parametrize("rows", [[True, False], [0.5, 1.0], [[0, 1]], 0], ids=str)
def test_rows_must_be_row_numbers(rows):
    with pytest.raises(RegardError, match="list of row numbers"):
        layer_of("causal").new_cache().reorder(rows)


def test_self_attention_in_both_directions_has_no_cache():
    layer = layer_of("rope")
    for cache in (layer.new_cache(), layer_of("causal").new_cache()):
        with pytest.raises(RegardError, match="causal=True"):
            layer(torch.randn(2, 3, 16), cache=cache)
