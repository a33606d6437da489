import pytest
import torch

import regard
from tests.harness import equal, in_chunks, layer_of, weights_of


def test_each_layer_is_recorded_under_its_name_and_the_output_is_unchanged():
    model = torch.nn.Sequential(layer_of("causal"), torch.nn.Tanh(), layer_of("bahdanau", heads=1))
    x = torch.randn(3, 7, 16)
    with regard.record(model) as maps:
        out = model(x)
    assert {name: map.shape for name, map in maps.items()} == {"0": (3, 2, 7, 7), "2": (3, 1, 7, 7)}
    assert torch.equal(out, model(x))
    assert not maps["0"].requires_grad
    equal(maps["2"][:, 0] @ model[:2](x), out)


def test_recording_ends_with_the_block_even_on_an_error():
    layer = layer_of(None)
    with pytest.raises(regard.RegardError), regard.record(layer) as maps:
        layer(torch.randn(3))
    layer(torch.randn(2, 3, 16))
    assert not maps


def test_cached_steps_add_up_to_the_map_of_one_pass():
    layer, x = layer_of("rope", causal=True), torch.randn(2, 9, 16)
    with regard.record(layer) as maps:
        in_chunks(layer, x, [4, 1, 4], layer.new_cache())
    equal(maps[""], weights_of(layer, x))


def test_a_decoders_steps_add_up_to_its_alignment():
    layer, z, h = layer_of("bahdanau"), torch.randn(2, 4, 16), torch.randn(2, 7, 16)
    cache = layer.new_cache()
    with regard.record(layer) as maps:
        for step in z.split(1, 1):
            layer(step, h, cache=cache)
    equal(maps[""], weights_of(layer, z, h))


def test_a_reordering_or_another_cache_starts_a_new_map():
    layer, x = layer_of("causal"), torch.randn(2, 3, 16)
    cache = layer.new_cache()
    with regard.record(layer) as maps:
        layer(x, cache=cache)
        cache.reorder([1, 0])
        layer(x, cache=cache)
        assert maps[""].shape == (2, 2, 3, 6)
        layer(x, cache=layer.new_cache())
        assert maps[""].shape == (2, 2, 3, 3)


def test_attention_that_cannot_be_recorded_gets_a_hint():
    theirs, x = torch.nn.MultiheadAttention(16, 2), torch.randn(3, 16)
    with pytest.warns(regard.RegardWarning, match="Use regard.nn"), regard.record(theirs):
        theirs(x, x, x)
