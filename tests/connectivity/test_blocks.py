"""What moba and native-sparse share."""

import pytest
import torch

from regard import RegardError
from regard.core.parts import Pattern
from regard.parts import MoBA
from tests.harness import equal, in_chunks, layer_of

each_part = pytest.mark.parametrize("spec", ["moba(3, 2)", "native-sparse(3, 4, 2)"])


@each_part
@pytest.mark.parametrize("how", ["mask", "bias", "window", "longformer"])
def test_a_hidden_token_reaches_no_query_through_a_mean(spec, how):
    hidden = torch.arange(40) % 7 == 0
    patterns = {"window": " + sliding-window(14)", "longformer": " + longformer(14, 4)"}
    options = {"mask": {"mask": ~hidden}, "bias": {"bias": torch.where(hidden, -torch.inf, 0)}}
    if how in patterns:
        hidden = (torch.arange(40) >= 4) & (torch.arange(40) < 23)
    layer, x = layer_of(spec + patterns.get(how, "")), torch.randn(8, 40, 16)
    altered = torch.where(hidden[:, None], 10 * torch.randn_like(x), x)
    before, after = (layer(tokens, **options.get(how, {}))[:, 36:] for tokens in (x, altered))
    equal(after, before)


@pytest.mark.parametrize(("spec", "means"), [("moba(3, 2)", 1), ("native-sparse(3, 4, 2)", 2)])
@torch.no_grad()
def test_a_cache_holds_the_means_beside_the_keys_and_values(spec, means):
    layer = layer_of(f"{spec} + multi-query")
    cache = layer.new_cache()
    in_chunks(layer, torch.randn(1, 20, 16), [11, *[1] * 9], cache)
    assert cache.nbytes == 4 * 8 * (2 * 20 + means * 6)


@each_part
def test_gradients_pass_through_cached_means(spec):
    layer, x = layer_of(spec), torch.randn(2, 24, 16, requires_grad=True)
    real = torch.rand(2, 24) < 0.8
    cached = in_chunks(layer, x, [8, 1, 1, 5, 0, 9], layer.new_cache(), real)
    whole = layer(x, key_mask=real)
    equal(*(torch.autograd.grad(out.square().mean(), x) for out in (cached, whole)))


def test_patterns_that_hide_part_of_any_block_are_refused():
    class Even(Pattern):
        name = "even"

        def allows(self, query, key):
            return key % 2 == 0

    with pytest.raises(RegardError, match="gaps"):
        layer_of("native-sparse + dilated")
    with pytest.raises(RegardError, match="as ranges"):
        layer_of(MoBA() + Even())
