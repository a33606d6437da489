import pytest
import torch
from torch import nn

from regard.backends import product as products
from regard.backends.linear import linear
from regard.backends.product import product
from regard.layers.dropout import Dropout
from tests.harness import each_kernel, equal, on, with_gradients

SIZES = [(1, 1, 1), (5, 3, 17), (49, 257, 129), (400, 33, 64), (7, 600, 200)]


@pytest.fixture
def launches(monkeypatch):
    """Sends products of any size to the kernel, on any instruction set, and counts them."""
    monkeypatch.setattr(products, "LEAST_WORK", 1)
    monkeypatch.setattr(products, "TUNED", products.library.INSTRUCTION_SETS)
    found, launch = [], products.Kernel.__call__
    monkeypatch.setattr(products.Kernel, "__call__", lambda *job: found.append(launch(*job)))
    return found


@pytest.fixture(params=[1, 3])
def threads(request):
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield
    torch.set_num_threads(before)


def laid_out(*shape):
    x = torch.randn(shape)
    return [x, x.mT.contiguous().mT, x.repeat_interleave(2, -1)[..., ::2]]


@each_kernel
@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize("batch", [(), (3,)])
@pytest.mark.parametrize(("rows", "depth", "columns"), SIZES)
def test_a_product_equals_pytorchs_in_any_layout(backend, batch, rows, depth, columns, launches):
    addends = [None, torch.randn(columns), *laid_out(*batch, rows, columns)[:2]]
    for a in laid_out(*batch, rows, depth):
        for b, addend in zip(laid_out(*batch, depth, columns) * 2, addends, strict=False):
            with on(backend):
                found = product(a, b, addend, alpha=0.5, beta=-2)
            equal(found, 0.5 * a.double() @ b.double() - 2 * (0 if addend is None else addend))
    assert len(launches) == 12


@each_kernel
@pytest.mark.usefixtures("threads")
def test_a_product_can_add_to_its_own_result(backend, launches):
    a, b, total = torch.randn(700, 9).T, torch.randn(700, 21), torch.randn(9, 21)
    expected = total + a @ b
    with on(backend):
        product(a, b, total, out=total)
    equal(total, expected)
    assert launches


@each_kernel
@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize(("rows", "inputs", "outputs"), [*SIZES, (300, 20, 1), (150, 9, 512)])
def test_a_linear_map_has_pytorchs_gradients(backend, bias, rows, inputs, outputs, launches):
    x, weight = torch.randn(rows, 2, inputs).transpose(0, 1), torch.randn(outputs, inputs) / 9
    given = [x, weight, torch.randn(outputs)][: 2 + bias]
    with on(backend):
        found = with_gradients(linear, *given)
    equal(found, with_gradients(nn.functional.linear, *given))
    assert len(launches) == 2


@pytest.mark.usefixtures("launches")
def test_frozen_weights_and_second_derivatives():
    def derivatives(function, frozen):
        torch.manual_seed(0)
        x, weight, bias = (torch.randn(s, requires_grad=True) for s in [(9, 4), (3, 4), (3,)])
        y = function(x, weight.detach() if frozen else weight, bias).square().sum()
        first = torch.autograd.grad(y, [x, bias], create_graph=not frozen)
        return first if frozen else torch.autograd.grad(first[0].square().sum(), [x, weight, bias])

    for frozen in (False, True):
        equal(derivatives(linear, frozen), derivatives(nn.functional.linear, frozen))


def test_other_calls_are_left_to_pytorch(launches):
    x, weight = torch.randn(9, 4), torch.randn(3, 4, requires_grad=True)
    assert linear(x.double(), weight.double()).dtype == torch.float64
    with torch.autocast("cpu"):
        assert linear(x, weight).dtype == torch.bfloat16
    equal(torch.vmap(lambda row: linear(row, weight))(x), x @ weight.T)
    with pytest.raises(RuntimeError, match="shapes"):
        linear(x[:, :3], weight)
    with pytest.raises(RuntimeError, match="shapes"):
        product(x, weight)
    assert not launches


@pytest.mark.usefixtures("launches")
def test_tensors_with_no_plain_storage_are_left_to_pytorch():
    x, weight = torch.randn(9, 4, requires_grad=True), torch.randn(3, 4, requires_grad=True)
    for module in (lambda x: linear(x, weight), Dropout(0.5)):
        assert not torch.autograd.grad(module(x).sgn().sum(), x)[0].any()
        y = module(x)
        rows = torch.randn(2, *y.shape)
        (together,) = torch.autograd.grad(y, x, rows, retain_graph=True, is_grads_batched=True)
        equal(together[1], torch.autograd.grad(y, x, rows[1])[0])
    equal(linear(torch._neg_view(x), weight), -x @ weight.T)


@pytest.mark.usefixtures("launches")
def test_a_frozen_map_does_not_keep_its_input():
    x, weight = torch.randn(9, 4, requires_grad=True), torch.randn(4, 4)
    h = x.clone()
    h += linear(h, weight)
    equal(torch.autograd.grad(h.sum(), x)[0], (1 + weight.sum(0)).expand(9, 4))
