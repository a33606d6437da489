import itertools

import pytest
import torch
from torch.nn.functional import linear as theirs

from regard.backends import linear as module
from regard.backends.linear import Linear, linear, takes
from tests.harness import each_kernel, equal, on, threads


@pytest.fixture(autouse=True)
def any_size_without_gradients(monkeypatch):
    monkeypatch.setattr(module, "LEAST_WEIGHTS", 1)
    with torch.no_grad():
        yield


def inputs(rows=5, depth=8, outputs=7):
    return torch.randn(rows, depth), torch.randn(outputs, depth), torch.randn(outputs)


@each_kernel
def test_the_kernel_equals_the_product(backend):
    sizes = itertools.product([1, 2, 3, 5, 9, 16, 17, 45], [4, 36], [1, 5, 6, 7, 100])
    with on(backend):
        for size, has_bias in itertools.product(sizes, [False, True]):
            x, weight, bias = inputs(*size)
            assert takes(x, weight, bias)
            expected = x.double() @ weight.double().T + bias * has_bias
            equal(linear(x, weight, bias if has_bias else None), expected, 1e-5)


def test_any_strides_and_leading_axes_will_do():
    _, weight, bias = inputs()
    for x in (torch.randn(8), torch.randn(3, 2, 16)[..., ::2], torch.randn(8).expand(2, 3, 8)):
        assert takes(x, weight, bias)
        equal(linear(x, weight, bias), theirs(x, weight, bias))


def test_neither_threads_nor_the_other_rows_change_a_bit():
    x, weight, bias = inputs(21, 512, 1100)
    x[3] = torch.nan
    with threads(1):
        alone = linear(x[-1:], weight, bias)
    with threads(3):
        assert torch.equal(linear(x, weight, bias)[-1:], alone)


def test_a_change_of_weights_shows_at_once():
    layer, x = Linear(8, 7), torch.randn(2, 8)
    layer(x)
    layer.weight.data.normal_()
    equal(layer(x), theirs(x, layer.weight, layer.bias))


def test_what_the_kernel_cannot_do_goes_to_pytorch():
    x, weight, bias = inputs()
    for call in (
        inputs(depth=7),
        inputs(rows=0),
        inputs(rows=module.MOST_ROWS + 1),
        (x.double(), weight.double(), bias.double()),
        (x, weight.T.contiguous().T, bias),
        (x, weight, bias[:1]),
    ):
        assert not takes(*call)
        assert torch.equal(linear(*call), theirs(*call))
    with on("reference"):
        assert not takes(x, weight, bias)
    with torch.autocast("cpu"):
        assert linear(x, weight, bias).dtype == torch.bfloat16
    with torch.enable_grad():
        assert linear(x, weight.requires_grad_(), bias).requires_grad
    equal(torch.func.jvp(lambda x: linear(x, weight), (x,), (x,))[1], theirs(x, weight))
    with pytest.raises(RuntimeError, match="shapes"):
        linear(x[:, :4], weight)


def test_it_compiles_as_one_graph():
    layer, x = Linear(8, 7), torch.randn(2, 8)
    equal(torch.compile(layer, fullgraph=True, backend="eager")(x), layer(x))
