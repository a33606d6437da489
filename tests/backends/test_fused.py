from unittest import mock

import pytest
import torch
from torch.autograd import forward_ad

import regard
from regard.backends import convolution, fused, norms
from regard.backends.native import library
from tests.backends.native.guarded import GuardAllocations, guarded
from tests.harness import each_kernel, equal, on, with_gradients


def inputs():
    shapes = (2, 5, 6), (6, 4), (6,), (2, 3, 6), (3,)
    return [torch.randn(shape) for shape in shapes]


def layer(x, taps, bias, history, weight):
    """Every kernel, with one tensor passed twice."""
    y, history = convolution.convolve(x, taps, bias, history, None, None)
    heads = norms.unit_length(y.unflatten(2, (2, 3)).transpose(1, 2))
    return norms.gated_rms(heads, weight, heads, 1e-2, "silu") * history.sin().sum()


@pytest.fixture
def launches():
    with mock.patch.object(
        fused.Fused, "_launch", autospec=True, side_effect=fused.Fused._launch
    ) as spy:
        yield spy


def test_the_kernels_run_forward_and_backward_unless_another_backend_is_named(launches):
    x = inputs()
    with regard.use_backend("tiled"):
        expected = with_gradients(layer, *x)
    assert launches.call_count == 0
    equal(with_gradients(layer, *x), expected)
    assert launches.call_count == 6
    with regard.use_backend("native"):
        equal(layer(*x), expected[0])
    assert launches.call_count == 9


def test_float64_other_devices_and_a_missing_library_take_the_definition(launches, monkeypatch):
    x = inputs()
    expected = layer(*[t.double() for t in x])
    assert layer(*[t.to("meta") for t in x]).shape == expected.shape
    monkeypatch.setattr(library, "MISSING", "regard was installed without its kernels")
    equal(layer(*x), expected)
    assert launches.call_count == 0


@pytest.mark.parametrize("name", ["norm", "absent"])
def test_a_library_from_other_sources_is_left_unused(name):
    with pytest.warns(regard.RegardWarning, match="another version"):
        assert library.passes(name, 8, fused._STALE) == {}


def test_torch_func_and_forward_mode_take_the_definition():
    x, *rest = inputs()
    expected = torch.autograd.functional.jacobian(lambda x: layer(x, *rest), x)
    equal(torch.func.jacrev(layer)(x, *rest), expected)
    with forward_ad.dual_level():
        y = layer(forward_ad.make_dual(x, torch.ones_like(x)), *rest)
        equal(forward_ad.unpack_dual(y).tangent, expected.sum((-1, -2, -3)))


@pytest.mark.parametrize("learned", [range(5), [1]], ids=["all", "taps"])
def test_second_derivatives_equal_the_definitions(learned):
    def twice(tensors):
        leaves = [tensors[n].requires_grad_() for n in learned]
        first = torch.autograd.grad(layer(*tensors).sin().sum(), leaves, create_graph=True)
        return torch.autograd.grad(sum(g.sum() for g in first), leaves)

    x = inputs()
    expected = twice([t.double() for t in x])
    equal(twice(x), expected, 1e-3)


def cases():
    x, taps, bias, history, weight = inputs()
    heads, key_mask = torch.randn(2, 5, 2, 3).transpose(1, 2), torch.rand(2, 5) < 0.7
    return [
        (convolution.kernel, (x, taps, bias, history, key_mask, None)),
        (convolution.kernel, (x, taps, None, None, None, key_mask.cumsum(1))),
        (norms.kernel, (heads, weight, torch.randn(2, 2, 5, 3), 1e-5, True, True)),
        (norms.kernel, (heads, None, None, 1e-6, False, False)),
    ]


def gradients_for(results):
    return [y.cos() for y in (results if isinstance(results, tuple) else [results])]


@pytest.mark.pitfall("D10")
@pytest.mark.parametrize("case", range(4))
def test_the_operators_pass_opcheck(case):
    kernel, arguments = cases()[case]
    given = gradients_for(kernel.operator(*arguments))
    results = torch.library.opcheck(kernel.backward_operator, (*given, *arguments))
    for x in arguments:
        if isinstance(x, torch.Tensor) and x.is_floating_point():
            x.requires_grad_()
    others = torch.library.opcheck(kernel.operator, arguments)
    assert {*results.values(), *others.values()} == {"SUCCESS"}


def test_one_compiled_graph_runs_the_kernels_at_any_length(launches):
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager", dynamic=True)
    for time in (7, 9):
        x = [torch.randn(2, time, 6), *inputs()[1:]]
        equal(with_gradients(compiled, *x), with_gradients(layer, *x))
    assert launches.call_count == 24


@each_kernel
@pytest.mark.parametrize("at_end", [False, True])
def test_tensors_may_touch_an_unreadable_page(backend, at_end):
    for kernel, arguments in cases():
        given = gradients_for(expected := kernel._forward(*arguments))
        gradients = kernel._backward(*given, *arguments)
        given, arguments = ([guarded(x, at_end) for x in part] for part in (given, arguments))
        with on(backend), GuardAllocations(at_end) as mode:
            found = kernel._forward(*arguments), kernel._backward(*given, *arguments)
        assert all(x.data_ptr() in mode.addresses for x in found[1])
        equal(found, (expected, gradients))
