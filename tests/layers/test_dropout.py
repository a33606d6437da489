import pytest
import torch

from regard.layers.dropout import Dropout
from regard.training.memory import PeakMemory
from tests.harness import KERNELS, each_kernel, equal, on


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_it_drops_its_share_everywhere_and_keeps_the_mean(rate):
    x = torch.ones(50_001, 4, requires_grad=True)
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


@each_kernel
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
def test_a_residual_is_added_and_backward_finds_the_same_mask(backend, dtype):
    x = torch.ones(131, 77, dtype=dtype).T.requires_grad_()
    residual, dy = torch.randn(77, 131, requires_grad=True), torch.randn(77, 131).bfloat16().float()
    with on(backend):
        y = Dropout(0.5)(x, residual)
        dx, dresidual = torch.autograd.grad(y, [x, residual], dy.to(y.dtype))
    factors = (y - residual).round().detach()
    assert factors.unique().tolist() == [0, 2]
    equal((dx.float(), dresidual), (dy * factors.float(), dy))


def test_every_instruction_set_draws_the_same_mask():
    def mask(backend):
        torch.manual_seed(0)
        with on(backend):
            return Dropout(0.3)(torch.ones(9001))

    assert all(torch.equal(mask(each), mask(KERNELS[0])) for each in KERNELS)


def test_it_has_second_derivatives():
    x = torch.randn(99, requires_grad=True)
    y = Dropout(0.5)(x)
    (first,) = torch.autograd.grad(y.square().sum(), x, create_graph=True)
    equal(torch.autograd.grad(first.sum(), x)[0], 8.0 * (y != 0))


def test_it_keeps_no_mask():
    x = torch.ones(10_000, requires_grad=True)
    with PeakMemory() as memory:
        Dropout(0.5)(x)
    assert x.nbytes <= memory.peak < 1.01 * x.nbytes
