import pytest
import torch

from regard.layers.dropout import Dropout


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_it_drops_its_share_everywhere_and_keeps_the_mean(rate):
    x = torch.ones(50_001, 4, requires_grad=True)  # The four columns share each draw.
    y = Dropout(rate)(x)
    assert (y == 0).float().mean(0).tolist() == pytest.approx([rate] * 4, abs=0.01)
    assert (y[:, :2] == 0).all(1).float().mean() == pytest.approx(rate**2, abs=0.01)
    assert y.unique().tolist() == pytest.approx([0, 1 / (1 - rate)], rel=1e-3)
    assert torch.equal(torch.autograd.grad(y.sum(), x)[0], y)


@pytest.mark.parametrize("shape", [(0, 3), (1,), (3, 5, 7)])
def test_any_shape_keeps_its_shape_and_dtype(shape):
    y = Dropout(0.5)(torch.ones(shape, dtype=torch.bfloat16))
    assert (y.shape, y.dtype) == (shape, torch.bfloat16)


def test_the_mask_follows_the_seed():
    dropout, x = Dropout(0.5), torch.ones(99)
    first, second = dropout(x), dropout(x)
    torch.manual_seed(0)
    assert torch.equal(dropout(x), first)
    assert not torch.equal(first, second)


def test_a_rate_of_one_drops_everything():
    assert not Dropout(1.0)(torch.ones(200_000)).any()
