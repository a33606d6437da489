import pytest
import torch

from tests.harness import equal, weights_of
from tests.oracles import fla, layer_equals, rotated
from tests.recurrences import projections, read_out, recurrent, weights


@pytest.mark.parametrize(
    ("spec", "turn"), [("retention", rotated), ("retention + none", torch.clone)]
)
def test_it_equals_flash_linear_attention(spec, turn):
    layer = recurrent(spec, 24, 3)

    def expected(x):
        w = weights(layer)
        q, k, v = (u.transpose(1, 2) for u in projections(w, x, 3))
        assert (k.shape[3], v.shape[3]) == (8, 16)
        o = fla("retention").naive_retention(turn(q), turn(k), v)
        return read_out(w, o.transpose(1, 2), x)

    layer_equals(layer, expected)


def test_late_heads_still_forget_in_bfloat16():
    """There 1 - 2^-9 would round to 1."""
    layer = recurrent("retention + none", 12, 6).bfloat16()
    last = weights_of(layer, torch.randn(1, 1, 12).expand(1, 200, 12).bfloat16())[0, :, -1]
    equal(last[:, 0] / last[:, -1], (1 - 2.0 ** (-5 - torch.arange(6))) ** 199, 2e-2)
