import pytest
import torch

import regard
from tests.harness import equal, layer_of, with_gradients
from tests.oracles import merged, projected

REST = "rope + sliding-window(5)"


def stack(count=3):
    spec = f"cross-layer + grouped-query(2) + {REST}"
    return [layer_of(spec, 16, 4, causal=True, depth=depth) for depth in range(count)]


def run(layers, x, caches=(None,) * 3):
    shared = regard.Shared()
    for layer, cache in zip(layers, caches, strict=True):
        x = x + layer(x, cache=cache, shared=shared)
    return x


def test_it_equals_ordinary_attention_that_is_handed_the_same_keys():
    layers, x = stack(), torch.randn(2, 20, 16)

    def expected(x):
        for depth, layer in enumerate(layers):
            q = layer.projections.query(x).unflatten(-1, (4, 4)).transpose(1, 2)
            if depth != 1:
                _, k, v = projected(layer, x)
            x = x + merged(layer, regard.attend(q, k, v, REST, causal=True))
        return x

    equal(with_gradients(lambda x: run(layers, x), x), with_gradients(expected, x))


@torch.no_grad()
def test_a_borrower_has_no_keys_of_its_own_to_project_or_to_cache():
    layers, x = stack(), torch.randn(2, 20, 16)
    caches = [layer.new_cache() for layer in layers]
    steps = [run(layers, piece, caches) for piece in x.split([7, *[1] * 13], dim=1)]
    equal(torch.cat(steps, dim=1), run(layers, x))
    assert [cache.nbytes > 0 for cache in caches] == [True, False, True]
    assert [len(list(layer.parameters())) for layer in layers] == [8, 4, 8]


def test_a_borrower_with_no_lender_is_refused():
    with pytest.raises(regard.RegardError, match=r"shared=regard.Shared\(\)"):
        stack()[1](torch.randn(2, 3, 16))
