import pytest
import torch

import regard
from tests.harness import each_backend, equal, equals_loop, layer_of, on, qkv


@each_backend
def test_luong_dot_follows_its_formula(backend):
    with on(backend):
        equals_loop(layer_of("luong-dot", 6, 1), torch.dot)


@each_backend
def test_luong_general_follows_its_formula(backend):
    layer = layer_of("luong-general", 6, 1, context_dim=10)
    with on(backend):
        equals_loop(layer, lambda z, h: z @ (layer.scorer.weight[0] @ h))


def test_luong_general_with_the_identity_is_luong_dot():
    general = layer_of("luong-general")
    general.load_state_dict({"scorer.weight": torch.eye(8).expand(2, 8, 8)})
    z, h = torch.randn(2, 3, 16), torch.randn(2, 5, 16)
    equal(general(z, h), layer_of("luong-dot")(z, h))


def test_luong_dot_is_scaled_dot_with_scale_1():
    x = qkv(5, 9)
    equal(regard.attend(*x, "luong-dot"), regard.attend(*x, "scaled-dot(scale=1)"))


def test_luong_dot_needs_equal_widths():
    layer = layer_of("luong-dot", 6, 1, context_dim=10)
    with pytest.raises(regard.RegardError, match=r"are 6 and 10.*luong-general"):
        layer(torch.randn(2, 3, 6), torch.randn(2, 5, 10))
