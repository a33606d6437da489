import pytest
import torch
from torch.autograd import forward_ad

from regard import RegardError, attend
from tests.harness import (
    each_backend,
    each_dropping_backend,
    equal,
    equals_plain,
    on,
    plain,
    qkv,
    with_gradients,
)

# The kernels take one path for a few queries and another for many.
few_and_many = pytest.mark.parametrize("time", [4, 70])


@pytest.mark.pitfall("M1")
@each_backend
@few_and_many
@pytest.mark.parametrize("by", ["mask", "bias"])
def test_a_row_with_no_key_gives_zeros_and_adds_nothing(backend, time, by):
    (q, k, v), mask = qkv(time), torch.ones(time, time, dtype=torch.bool)
    mask[2] = False
    options = {"mask": mask} if by == "mask" else {"bias": mask.float().log()}
    expected = with_gradients(lambda *x: plain(*x, mask=mask), q, k, v)
    q[:, :, 2] = torch.nan
    with on(backend):
        out, dq, *_ = found = with_gradients(lambda *x: attend(*x, **options), q, k, v)
        _, weights = attend(q, k, v, return_weights=True, **options)
    equal(found, expected)
    assert not any(x[:, :, 2].any() for x in (out, dq, weights))


@pytest.mark.pitfall("M2")
@each_backend
@pytest.mark.parametrize("spec", [None, "cosine", "rope + sliding-window(3)"])
@pytest.mark.parametrize("poison", [torch.nan, torch.inf])
@pytest.mark.parametrize(("time", "hidden"), [(5, [3, 4]), (70, [0, 30, 64, 69])])
def test_nothing_in_a_masked_key_reaches_a_result(backend, spec, poison, time, hidden):
    (q, k, v), mask = qkv(time, kv_heads=2), torch.ones(time, dtype=torch.bool)
    mask[hidden] = False
    runs = []
    for filling in (0, poison):
        k[:, :, hidden] = v[:, :, hidden] = filling
        with on(backend):
            runs.append(with_gradients(lambda *x: attend(*x, spec, mask=mask), q, k, v))
    equal(runs[1], runs[0])
    assert not any(gradient[:, :, hidden].any() for gradient in runs[1][2:])


@pytest.mark.pitfall("M5")
@each_dropping_backend
@pytest.mark.parametrize("spec", [None, "causal + cosine + rope + sliding-window(2)"])
@pytest.mark.parametrize(("batch", "queries", "keys"), [(0, 9, 9), (2, 0, 9), (2, 9, 0), (2, 1, 0)])
def test_an_empty_axis_gives_the_right_shape_and_zeros(backend, spec, batch, queries, keys):
    x = [*qkv(queries, keys, batch=batch), torch.randn(queries, keys)]
    with on(backend):
        out, *gradients = with_gradients(lambda *x: attend(*x[:3], spec, bias=x[3]), *x)
    assert torch.equal(out, torch.zeros(batch, 4, queries, 5))
    equal(gradients, [torch.zeros_like(tensor) for tensor in x], 0)


@pytest.mark.pitfall("M5")
@each_backend
@few_and_many
def test_one_key_returns_its_value(backend, time):
    q, k, v = qkv(time, 1)
    equal(equals_plain(backend, q, k, v)[0], v.expand(-1, -1, time, -1))


@pytest.mark.pitfall("M6")
@each_backend
@pytest.mark.parametrize("time", [15, 17, 63, 65, 127, 129, 513])
@pytest.mark.parametrize("causal", [False, True])
def test_a_partial_last_tile(backend, time, causal):
    equals_plain(backend, *qkv(time, batch=1, heads=2), causal=causal)


@pytest.mark.pitfall("M7")
@each_backend
@pytest.mark.parametrize("queries", [1, 70])
@pytest.mark.parametrize(("dim", "value_dim"), [(1, 1), (7, 3), (33, 80)])
def test_odd_and_unequal_widths(backend, queries, dim, value_dim):
    equals_plain(backend, *qkv(queries, 67, kv_heads=2, dim=dim, value_dim=value_dim))


@pytest.mark.pitfall("M8")
@each_backend
@pytest.mark.parametrize("queries", [1, 20])
@pytest.mark.parametrize(
    ("scores", "mask", "weights"),
    [
        ([10000, 9999, -10000], None, [0.7311, 0.2689, 0]),
        ([-1e30, 0], [True, False], [1, 0]),
        ([1e30, 1e30, 0], None, [0.5, 0.5, 0]),
    ],
)
def test_huge_scores(backend, queries, scores, mask, weights):
    q, k = torch.ones(1, 1, queries, 1), torch.tensor(scores).float().view(1, 1, -1, 1)
    v, mask = torch.eye(len(scores))[None, None], mask and torch.tensor(mask)
    with on(backend):
        out, *gradients = with_gradients(lambda *x: attend(*x, mask=mask), q, k, v)
    equal(out[0, 0], torch.tensor(weights).expand(queries, -1))
    assert all(gradient.isfinite().all() for gradient in gradients)


@pytest.mark.pitfall("M9")
@each_backend
@pytest.mark.parametrize("size", [4, 9])
@pytest.mark.parametrize("axes", ["n11n", "1nnn", "nn11", "11n1", "nnn", "nn", "n", ""])
def test_masks_and_biases_broadcast_from_the_last_axis(backend, size, axes):
    shape = [size if axis == "n" else 1 for axis in axes]
    x, mask = qkv(size, batch=size, heads=size), torch.rand(shape) < 0.7
    equals_plain(backend, *x, torch.randn(shape), mask=mask)


@pytest.mark.pitfall("M10")
@each_dropping_backend
@few_and_many
def test_the_returned_weights_are_those_applied(backend, time):
    q, k, v = qkv(time, time + 3, kv_heads=2)
    pairs = (2, 4, time, time + 3)
    options = {"mask": torch.rand(pairs) < 0.7, "bias": torch.randn(pairs), "dropout": 0.3}
    with on(backend):
        torch.manual_seed(1)
        out, weights = attend(q, k, v, "causal + rope", return_weights=True, **options)
        torch.manual_seed(1)
        assert torch.equal(attend(q, k, v, "causal + rope", **options), out)
    assert weights.shape == pairs
    equal(weights @ v.repeat_interleave(2, dim=1), out)


@pytest.mark.pitfall("D1")
@each_backend
@few_and_many
def test_any_strides_and_the_inputs_are_unchanged(backend, time):
    q, k = torch.randn(2, time, 4, 8).transpose(1, 2), torch.randn(2, 4, time, 16)[..., ::2]
    v, bias = torch.randn(3, 4, time + 1, 7)[1:, :, 1:, 1:6], torch.randn(time, time).T
    mask = (torch.rand(time, 2 * time) < 0.7)[:, ::2].T
    before = [x.clone() for x in (q, k, v, bias, mask)]
    equals_plain(backend, q, k, v, bias, mask=mask)
    equal([q, k, v, bias, mask], before, 0)


@pytest.mark.pitfall("D2")
@each_backend
@few_and_many
def test_expanded_inputs_and_an_expanded_gradient(backend, time):
    x, mask = qkv(time, kv_heads=1), (torch.rand(2, 1, time, time) < 0.7).expand(-1, 4, -1, -1)

    def summed(function):
        return lambda q, k, v: function(
            q, k.expand(-1, 4, -1, -1), v.expand(-1, 4, -1, -1), mask=mask
        ).sum()

    with on(backend):
        found = with_gradients(summed(attend), *x)
    equal(found, with_gradients(summed(plain), *(tensor.double() for tensor in x)))


@pytest.mark.pitfall("D3")
@each_backend
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_low_precision_sums_in_float32(backend, dtype):
    q, k, _ = (x.to(dtype) for x in qkv(20, 4096, batch=1, heads=1))
    with on(backend):
        out = attend(q * 0, k, torch.ones_like(k))
    assert out.dtype == dtype
    assert (out == 1).all()
    equals_plain(backend, *(x.to(dtype) for x in qkv(20, 70)), causal=True, tolerance=2e-2)


@pytest.mark.pitfall("D3")
@each_backend
def test_mixed_dtypes_need_autocast(backend):
    q, k, v = qkv(9)
    with pytest.raises(RegardError, match="dtypes"):
        attend(q.bfloat16(), k, v)
    with on(backend), torch.autocast("cpu"):
        out = attend(q.bfloat16(), k, v, bias=torch.zeros(9))
    assert out.dtype == torch.bfloat16
    equal(out, plain(q, k, v), 2e-2)


@pytest.mark.pitfall("D6")
@each_backend
@few_and_many
@pytest.mark.parametrize("leading", [(1, 4), (3, 1), (1, 1), (3, 4)], ids=str)
def test_a_learned_bias_gets_a_gradient_of_its_shape(backend, time, leading):
    bias = torch.randn(*leading, time, time)
    equals_plain(backend, *qkv(time, batch=3, kv_heads=2), bias, causal=True, window=30)


def second_derivative(function, *inputs):
    def gradient_norm(*x):
        gradients = torch.autograd.grad(function(*x).square().sum(), x, create_graph=True)
        return sum(gradient.square().sum() for gradient in gradients)

    torch.manual_seed(1)
    return with_gradients(gradient_norm, *inputs)


@pytest.mark.pitfall("D7")
@each_dropping_backend
@pytest.mark.parametrize("dropout", [0.0, 0.3])
def test_second_derivatives(backend, dropout):
    x, mask = [*qkv(9, kv_heads=2), torch.randn(9, 9)], torch.rand(9, 9) < 0.7

    def function(q, k, v, bias):
        spec = "causal + sliding-window(4)"
        return attend(q, k, v, spec, bias=bias, mask=mask, dropout=dropout)

    with on(backend):
        found = second_derivative(function, *x)
    equal(found, second_derivative(function, *(tensor.double() for tensor in x)), 1e-3)


@pytest.mark.pitfall("D7")
def test_second_derivatives_with_one_tensor_as_q_k_and_v():
    x = torch.randn(1, 2, 9, 4)
    found = second_derivative(lambda x: attend(x, x, x), x)
    equal(found, second_derivative(lambda x: plain(x, x, x), x.double()), 1e-3)


@pytest.mark.pitfall("D7")
def test_the_reference_passes_gradgradcheck():
    x = [t.double().requires_grad_() for t in qkv(4, 3, batch=1, heads=1, dim=2, value_dim=2)]
    assert torch.autograd.gradgradcheck(lambda *x: attend(*x, "causal + cosine(2)"), x)


@pytest.mark.pitfall("D7")
def test_sdpa_never_gives_a_silent_zero_for_a_second_derivative():
    with on("sdpa"), pytest.raises(RegardError, match="no second derivative"):
        second_derivative(attend, *qkv(9, value_dim=8))


@pytest.mark.pitfall("D7")
def test_forward_mode_derivatives_are_not_silently_zero():
    (q, k, v), tangent = qkv(9), torch.randn(2, 4, 9, 8)
    _, expected = torch.func.jvp(lambda q: plain(q, k, v), (q,), (tangent,))
    equal(torch.func.jvp(lambda q: attend(q, k, v), (q,), (tangent,))[1], expected)
    with forward_ad.dual_level():
        out = attend(forward_ad.make_dual(q, tangent), k, v)
        equal(forward_ad.unpack_dual(out).tangent, expected)


def test_per_sample_gradients_with_torch_func():
    q, k, v = qkv(9)
    gradient = torch.func.grad(lambda q, k, v: attend(q[None], k[None], v[None]).square().sum())
    expected = torch.func.grad(lambda q: plain(q, k, v).square().sum())(q)
    equal(torch.func.vmap(gradient)(q, k, v), expected)


@pytest.mark.pitfall("D10")
def test_compiled_attend_equals_eager():

    def function(q, k, v, bias):
        return attend(q, k, v, "cosine + rope + sliding-window(5)", causal=True, bias=bias)

    torch.compiler.reset()
    compiled = torch.compile(function, fullgraph=True, backend="aot_eager")
    for time in (17, 33):
        x = [*qkv(time), torch.randn(time, time)]
        equal(with_gradients(compiled, *x), with_gradients(function, *x))


@pytest.mark.pitfall("D10")
def test_compiled_dropout_draws_a_new_mask_on_each_call():
    torch.compiler.reset()
    compiled = torch.compile(attend, fullgraph=True, backend="aot_eager")
    x = qkv(17)
    for rate in (0.5, 0.25):
        out, weights = compiled(*x, dropout=rate, scale=rate, return_weights=True)
        equal(weights @ x[2], out)
        assert (weights == 0).float().mean() == pytest.approx(rate, abs=0.05)
        assert not torch.equal(compiled(*x, dropout=rate, scale=rate, return_weights=True)[0], out)


@pytest.mark.parametrize(
    "spec", ["bahdanau", "luong-general", "luong-concat", "parameter-free", "cosine(learned=true)"]
)
def test_parts_that_need_a_layer_point_to_it(spec):
    with pytest.raises(RegardError, match=r"regard\.Attention"):
        attend(*qkv(3), spec)
