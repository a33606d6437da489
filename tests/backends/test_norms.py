import pytest
import torch
from torch.nn.functional import normalize, rms_norm, silu

from regard import RegardError
from regard.backends import norms
from regard.backends.norms import gated_rms, unit_length
from tests.harness import each_kernel, equal, on, threads, with_gradients

SHAPES = [(2, 3, 50, 32), (1, 2, 1, 7), (2, 1, 3, 37), (3, 5, 1), (4, 20), (9,), (2, 3, 0, 8)]
NORMS = {
    "unit": lambda x, weight, gate: unit_length(x),
    "ungated": lambda x, weight, gate: gated_rms(x, weight, None, 1e-3, "silu"),
    "silu": lambda x, weight, gate: gated_rms(x, weight, gate, 1e-3, "silu"),
    "sigmoid": lambda x, weight, gate: gated_rms(x, weight, gate, 1e-3, "sigmoid"),
}
each_norm = pytest.mark.parametrize("norm", NORMS.values(), ids=NORMS)


def inputs(*shape):
    return torch.randn(shape), torch.randn(shape[-1]), 3 * torch.randn(shape)


def time_first(x):
    return x.transpose(1, 2).contiguous().transpose(1, 2)


def equals_definition(norm, *tensors, tolerance=1e-4):
    found = with_gradients(norm, *tensors)
    equal(found, with_gradients(norm, *[x.double() for x in tensors]), tolerance)
    return found


def test_the_definitions_are_pytorchs_norms():
    x, weight, gate = (x.double() for x in inputs(2, 3, 9))
    normed = rms_norm(x, [9], weight, 1e-3)
    expected = [normalize(x, dim=-1), normed, normed * silu(gate), normed * gate.sigmoid()]
    equal([norm(x, weight, gate) for norm in NORMS.values()], expected, 1e-6)


@each_kernel
@each_norm
def test_the_kernel_equals_the_definition(backend, norm):
    with on(backend):
        for shape in SHAPES:
            equals_definition(norm, *inputs(*shape))


@each_norm
def test_any_strides_and_number_of_axes_will_do(norm):
    x, weight, gate = inputs(2, 3, 50, 20)
    equals_definition(norm, time_first(x), weight, gate)
    equals_definition(norm, x[:, :1].expand_as(x), weight, time_first(gate))
    equals_definition(norm, x[..., ::2], weight[::2], gate[..., 3:13])
    equals_definition(norm, x, weight[:1], gate[:1])
    equals_definition(norm, *inputs(2, 2, 2, 2, 3))


@each_norm
def test_results_and_gradients_keep_time_ahead_of_heads(norm):
    x = torch.randn(2, 5, 48)[..., 8:32].unflatten(2, (3, 8)).transpose(1, 2)
    y, dx, *_ = with_gradients(norm, x, torch.randn(8), x)
    assert y.transpose(1, 2).is_contiguous() and dx.transpose(1, 2).is_contiguous()
    assert norm(x.contiguous(), torch.randn(8), x).is_contiguous()


@each_kernel
@each_norm
def test_rows_of_zeros_and_huge_gates_stay_finite(backend, norm):
    x, weight, gate = inputs(4, 20)
    x[1] = 0
    with on(backend):
        y, *_ = equals_definition(norm, x, weight, gate.sign() * 200, tolerance=1e-3)
    assert not y[1].any()


@each_norm
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_narrow_floats_are_summed_in_float32(norm, dtype):
    x, weight, gate = inputs(4, 20)
    x, gate = (1000 * x).to(dtype), gate.to(dtype)  # The squares overflow float16.
    assert equals_definition(norm, x, weight, gate, tolerance=5e-2)[0].dtype == dtype


@each_norm
def test_threads_do_not_change_a_bit(norm):
    tensors = inputs(2, 4, 200, 24)
    with threads(1):
        alone = with_gradients(norm, *tensors)
    with threads(3):
        assert all(map(torch.equal, with_gradients(norm, *tensors), alone))


def test_an_unknown_activation_is_refused():
    with pytest.raises(RegardError, match="Unknown activation 'swish'"):
        gated_rms(*inputs(2, 3), 1e-5, "swish")


@each_kernel
@pytest.mark.parametrize("grad", [False, True])
def test_a_blocks_norm_is_pytorchs(backend, grad):
    with on(backend), torch.set_grad_enabled(grad):
        for shape in [*SHAPES, (300, 2, 8), (2, 2, 2, 2, 3)]:
            x, weight, _ = inputs(*shape)
            for each in (x, x.transpose(0, -1).contiguous().transpose(0, -1)):
                equal(norms.rms_norm(each, weight, 0.1), rms_norm(x, shape[-1:], weight, 0.1))
