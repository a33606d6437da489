import pytest
import torch
from torch.nn.attention.bias import causal_lower_right
from torch.nn.functional import scaled_dot_product_attention as sdpa

from regard import Attention, RegardError, attend
from tests.harness import (
    each_backend,
    equal,
    equals_plain,
    layer_of,
    on,
    qkv,
    with_gradients,
)


@each_backend
@pytest.mark.parametrize(("queries", "keys"), [(1, 70), (20, 70), (70, 70)])
def test_causal_equals_pytorch_aligned_bottom_right(backend, queries, keys):
    x, mask = qkv(queries, keys), causal_lower_right(queries, keys)
    with on(backend):
        found = with_gradients(lambda *x: attend(*x, "causal"), *x)
    equal(found, with_gradients(lambda *x: sdpa(*x, mask), *x))


@pytest.mark.pitfall("M3")
@each_backend
@pytest.mark.parametrize(
    ("queries", "keys", "seen"),
    [(2, 5, [4, 5]), (5, 2, [0, 0, 0, 1, 2])],
    ids=["M3-few", "M3-many"],
)
def test_the_last_query_sees_the_last_key(backend, queries, keys, seen):
    q, k, _ = qkv(queries, keys, batch=1, heads=1)
    weights, *_ = equals_plain(backend, q, k, torch.eye(keys)[None, None], causal=True)
    assert torch.equal(weights[0, 0] != 0, torch.arange(keys) < torch.tensor(seen)[:, None])


@pytest.mark.parametrize("role", ["full", "cross"])
def test_the_other_roles_allow_every_key(role):
    x = qkv(5, 9)
    equal(attend(*x, role), sdpa(*x))


def test_cross_attention_on_x_itself_is_self_attention():
    layer, x = layer_of(None), torch.randn(2, 7, 16)
    equal(layer(x, x), layer(x))


@pytest.mark.parametrize(("role", "causal"), [("causal", False), ("full", True), ("cross", True)])
def test_a_role_that_conflicts_with_the_argument_is_refused(role, causal):
    with pytest.raises(RegardError, match=f"{role}, which conflicts with causal={causal}"):
        attend(*qkv(3), role, causal=causal)
    with pytest.raises(RegardError, match="conflicts"):
        Attention(role, 16, causal=causal)


def test_a_role_that_conflicts_with_the_call_is_refused():
    x = torch.randn(2, 3, 16)
    with pytest.raises(RegardError, match="context="):
        layer_of("cross")(x)
    for role in ("causal", "full"):
        with pytest.raises(RegardError, match=f"{role}.*cross"):
            layer_of(role)(x, x)
