import pytest
import torch

import regard
from tests.harness import each_dropping_backend, equal, equals_loop, layer_of, on


@each_dropping_backend
@pytest.mark.parametrize("hidden", [1, 5, 33])
def test_bahdanau_follows_its_formula(backend, hidden):
    layer = layer_of(f"bahdanau({hidden})", 6, 1, context_dim=10)
    s = layer.scorer

    def score(z, h):
        return s.vector[0] @ torch.tanh(s.query_weight[0] @ z + s.key_weight[0] @ h + s.bias[0, 0])

    with on(backend):
        equals_loop(layer, score)


@each_dropping_backend
def test_luong_concat_follows_its_formula(backend):
    layer = layer_of("luong-concat", 6, 1, context_dim=10)
    s = layer.scorer

    def score(z, h):
        weight = torch.cat([s.query_weight[0], s.key_weight[0]], dim=1)
        return s.vector[0] @ torch.tanh(weight @ torch.cat([z, h]))

    with on(backend):
        equals_loop(layer, score)


def test_luong_concat_is_bahdanau_without_its_bias():
    concat, bahdanau = layer_of("luong-concat"), layer_of("bahdanau")
    bahdanau.load_state_dict({**concat.state_dict(), "scorer.bias": torch.zeros(2, 1, 8)})
    z, h = torch.randn(2, 3, 16), torch.randn(2, 5, 16)
    equal(bahdanau(z, h), concat(z, h))


def test_each_head_has_weights_of_its_own():
    both, single = layer_of("bahdanau", 16, 2), layer_of("bahdanau", 8, 1)
    single.load_state_dict({name: value[1:] for name, value in both.state_dict().items()})
    z, h = torch.randn(2, 3, 16), torch.randn(2, 5, 16)
    equal(both(z, h)[..., 8:], single(z[..., 8:], h[..., 8:]))


def test_only_bahdanau_asks_with_the_state_before_the_step():
    scores = [entry for entry in regard.mechanisms() if entry.part.slot == "score"]
    assert [entry.name for entry in scores if entry.part.asks_before_step] == ["bahdanau"]


@each_dropping_backend
def test_a_saturated_tanh_stays_finite(backend):
    layer, z, h = layer_of("bahdanau"), torch.randn(2, 3, 16) * 1e6, torch.randn(2, 5, 16)
    with on(backend):
        out = layer(z.requires_grad_(), h)
        out.sum().backward()
    equal(out, h.mean(1, keepdim=True).expand_as(out))
    equal(z.grad, torch.zeros_like(z))
