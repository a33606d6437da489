import pytest
import torch
from torch.nn.functional import elu

import regard
from regard.backends.dispatch import watch_backends
from tests.harness import equal, layer_of, weights_of
from tests.oracles import fla, layer_equals, merged, projected, rotated
from tests.recurrences import projections, recurrent, weights


def test_it_equals_flash_linear_attention():
    layer = recurrent("linear")

    def expected(x):
        q, k, v = projections(w := weights(layer), x, 2)
        run = fla("linear_attn").naive_recurrent_linear_attn
        return run(elu(q) + 1, elu(k) + 1, v, normalize=True)[0].flatten(2) @ w["output"].T

    layer_equals(layer, expected)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("position", ["none", "rope"])
def test_it_equals_its_matrix_of_weights_which_rotate_in_the_numerator_only(causal, position):
    layer = layer_of(f"linear + {position}", causal=causal)
    turn = rotated if position == "rope" else torch.clone

    def matrix(x):
        q, k = (elu(u) + 1 for u in projected(layer, x)[:2])
        above, below = (a.tril() if causal else a for a in (turn(q) @ turn(k).mT, q @ k.mT))
        return above / (below.sum(3, keepdim=True) + 1e-6)

    layer_equals(layer, lambda x: merged(layer, matrix(x) @ projected(layer, x)[2]))
    equal(weights_of(layer, x := torch.randn(2, 9, 16)), matrix(x))


def test_across_sequences_it_sums_the_real_keys_only():
    """A padded key of zeros would have features of 1."""
    layer, x, context = layer_of("linear"), torch.randn(1, 3, 16), torch.randn(1, 7, 16)
    q, (_, k, v) = projected(layer, x)[0], projected(layer, context[:, :4])
    products = (elu(q) + 1) @ (elu(k) + 1).mT
    expected = merged(layer, products / products.sum(3, keepdim=True) @ v)
    equal(layer(x, context, key_mask=torch.arange(7)[None] < 4), expected)


def test_without_causality_it_is_plain_pytorch_and_refuses_a_forced_kernel():
    layer, x = regard.Attention("linear", 16, 2), torch.randn(2, 5, 16)
    with watch_backends() as used:
        layer(x)
    assert used == {"tiled"}
    with regard.use_backend("native"), pytest.raises(regard.RegardError, match="need no kernel"):
        layer(x)
