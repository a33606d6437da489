import itertools
import weakref

import pytest
import torch
from torch.nn.functional import linear

import regard
from regard.backends import int8
from regard.backends.int8 import Int8Linear
from tests.harness import each_backend, each_kernel, equal, on, threads

each_way = pytest.mark.parametrize("direct", [True, False])


def inputs(rows=5, depth=70, outputs=20):
    return torch.randn(rows, depth), torch.randn(outputs, depth), torch.randn(outputs)


def error(found, expected):
    return float((found - expected).norm() / expected.norm())


@each_backend
def test_a_case_worked_by_hand(backend):
    """The steps are 1 and 0.5 for the weights, and 2 for the input."""
    weight = torch.tensor([[127.0, 2.4, -0.6], [1.1, -63.5, 0.0]])
    with on(backend):
        y = Int8Linear(weight, torch.tensor([0.25, 0]))(torch.tensor([2.9, -254.0, 7.2]))
    equal(y, torch.tensor([127 * 2 - 2 * 254 - 1 * 8 + 0.25, 1 * 2 + 63.5 * 254]), 1e-6)


@each_kernel
@each_way
def test_the_kernel_equals_the_definition(backend, direct, monkeypatch):
    monkeypatch.setattr(int8, "DIRECT", direct)
    sizes = itertools.product([1, 2, 3, 4, 5, 13, 97], [3, 64, 150], [1, 17, 130])
    for n, size in enumerate(sizes):
        x, weight, bias = inputs(*size)
        layer = Int8Linear(weight, bias if n % 2 else None)
        with on("reference"):
            expected = layer(x)
        with on(backend), monkeypatch.context() as patch:
            patch.delattr(int8, "reference")
            equal(layer(x), expected, 3e-5)


@each_kernel
@each_way
def test_the_largest_codes_do_not_saturate(backend, direct, monkeypatch):
    monkeypatch.setattr(int8, "DIRECT", direct)
    signs = torch.tensor([[1.0], [-1.0]]).expand(2, 256)
    with on(backend):
        equal(Int8Linear(signs)(signs), signs @ signs.T, 1e-6)


@each_backend
def test_a_large_channel_spoils_only_its_own_group(backend):
    x, weight, _ = inputs(depth=256)
    x[:, 0], weight[:, :64] = 1e6, 0
    with on(backend):
        assert error(Int8Linear(weight)(x), linear(x, weight)) < 0.015


@each_backend
def test_zeros_and_extremes_stay_what_they_are(backend):
    x, weight, _ = inputs()
    x[0], x[1, 66], x[2, 3], weight[0] = 0, torch.nan, torch.inf, 0
    x[3:] *= torch.tensor([[1e-20], [1e20]])
    with on(backend):
        y = Int8Linear(weight)(x)
    assert not y[0].any() and not y[3:, 0].any() and not y[1:3].isfinite().any()
    for found, expected in zip(y[3:].double(), linear(x, weight)[3:].double(), strict=True):
        assert error(found, expected) < 0.02


@pytest.mark.parametrize("rows", [21, 1200])
def test_neither_threads_nor_the_other_rows_change_a_bit(rows):
    x, weight, bias = inputs(rows, 130, 300)
    layer = Int8Linear(weight, bias)
    with threads(1):
        alone, together = layer(x[-1:]), layer(x)
    with threads(3):
        assert torch.equal(layer(x), together) and torch.equal(together[-1:], alone)


def test_a_large_table_is_rounded_to_half_a_step_and_then_let_go():
    weight = torch.randn(4100, 300)
    layer, held = Int8Linear(weight), weakref.ref(weight.untyped_storage())
    assert ((layer.weight - weight).abs() <= weight.abs().amax(1, True) / 253.9).all()
    del weight
    assert held() is None


def test_any_strides_axes_and_dtypes_will_do():
    layer = Int8Linear(*inputs()[1:])
    for x in (torch.randn(3, 2, 140)[..., ::2], torch.randn(70).expand(2, 70), torch.ones(0, 70)):
        equal(layer(x), layer(x.reshape(-1, 70).clone()).view(*x.shape[:-1], 20), 0)
    x = torch.randn(2, 70)
    assert layer(x.bfloat16()).dtype == torch.bfloat16
    expected = layer(x)
    equal(layer.double()(x.double()), expected)


def test_it_needs_no_kernel_and_compiles_as_one_graph(monkeypatch):
    x, *weights = inputs()
    layer = Int8Linear(*weights)
    expected = layer(x)
    equal(torch.compile(layer, fullgraph=True, backend="eager")(x), expected)
    equal(torch.vmap(layer)(x), expected)
    monkeypatch.setattr(int8.kernel, "runners", {})
    equal(layer(x), expected)


def test_it_refuses_training_other_devices_and_other_widths():
    x, *weights = inputs()
    layer = Int8Linear(*weights)
    for call, message in (
        (layer.train, "cannot be trained"),
        (lambda: layer(x.clone().requires_grad_()), "cannot be trained"),
        (lambda: layer(x[:, :64]), r"takes \[\.\.\., 70\]"),
        (lambda: layer(x.to("meta")), "runs on the CPU, but is called on meta"),
        (lambda: layer.to("meta")(x), "runs on the CPU, but is called on meta"),
    ):
        with pytest.raises(regard.RegardError, match=message):
            call()
