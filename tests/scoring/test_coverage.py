import pytest
import torch

import regard
from tests.harness import equal, layer_of, weights_of
from tests.stepping import REAL, equals_plain_score, equals_steps, hidden


def test_each_score_sees_the_sum_of_the_earlier_weights():
    layer = layer_of("coverage", heads=1, context_dim=6)
    w, v = layer.stages["coverage"].vector, layer.scorer.vector

    def weights(states, h):
        rows = [torch.zeros(len(h))]
        for z in states:
            scores = (hidden(layer, z, h) + sum(rows)[:, None] * w[0]).tanh() @ v[0]
            rows.append(scores.softmax(0))
        return torch.stack(rows[1:])

    equals_steps(layer, weights)


def test_with_w_at_zero_it_is_bahdanau():
    layer = layer_of("coverage")
    torch.nn.init.zeros_(layer.stages["coverage"].vector)
    equals_plain_score(layer, "bahdanau")


@pytest.mark.parametrize("sizes", [[6], [1, 3, 2]], ids=str)
@pytest.mark.parametrize("weight", [1, 0.25, 0])
def test_the_loss_is_the_overlap_with_the_earlier_steps(sizes, weight):
    layer, z, h = layer_of(f"coverage({weight})"), torch.randn(3, 6, 16), torch.randn(3, 9, 16)
    a, cache = weights_of(layer, z, h, key_mask=REAL), layer.new_cache()
    with regard.extra_losses() as extra:
        for piece in z.split(sizes, 1):
            layer(piece, h, key_mask=REAL, cache=cache)
    equal(extra.total(), weight * a.minimum(a.cumsum(2) - a).sum(3).mean(1))
    assert not extra.total()[:, 0].any()


def test_the_loss_has_its_true_gradient():
    layer, h = layer_of("coverage", 4).double(), torch.randn(1, 3, 4).double()

    def loss(z):
        with regard.extra_losses() as extra:
            layer(z, h)
        return extra.total()

    assert torch.autograd.gradcheck(loss, torch.randn(1, 3, 4).double().requires_grad_())


@pytest.mark.parametrize("weight", [-1, "much"])
def test_a_weight_that_is_no_cost_is_refused(weight):
    with pytest.raises(regard.RegardError, match="coverage: weight"):
        layer_of(f"coverage({weight})")
