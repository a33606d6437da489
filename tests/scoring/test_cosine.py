import pytest
import torch
import x_transformers
from torch.nn.functional import rms_norm

from regard import attend
from tests.harness import each_backend, equal, layer_of, on, qkv, randomised, with_gradients


@each_backend
@pytest.mark.parametrize(("spec", "scale"), [("cosine", 10), ("cosine(3.5)", 3.5)])
def test_it_equals_x_transformers(backend, spec, scale):
    oracle = randomised(
        x_transformers.Attention(16, dim_head=8, heads=2, qk_norm=True, qk_norm_scale=scale)
    )
    layer, x = layer_of(spec, bias=False), torch.randn(2, 19, 16)
    twins = {"query": oracle.to_q, "key": oracle.to_k, "value": oracle.to_v}
    layer.load_state_dict(
        {f"projections.{n}.weight": m.weight for n, m in {**twins, "output": oracle.to_out}.items()}
    )
    with on(backend):
        equal(with_gradients(layer, x), with_gradients(oracle, x))


def test_each_head_learns_its_scale():
    layer, x = layer_of("cosine(learned=true) + unprojected"), torch.randn(2, 7, 16)
    out = layer(x)
    for head, scale in enumerate(layer.scorer.log_scale.exp().tolist()):
        share = x[:, None, :, 8 * head : 8 * head + 8]
        equal(
            out[..., 8 * head : 8 * head + 8], attend(share, share, share, f"cosine({scale})")[:, 0]
        )
    out.square().sum().backward()
    assert layer.scorer.log_scale.grad.all()


def test_it_ignores_the_lengths_of_queries_and_keys():
    q, k, v = qkv(5, 9)
    stretch_q, stretch_k = (10 ** (torch.rand(2, 4, n, 1) * 20 - 10) for n in (5, 9))
    equal(attend(q * stretch_q, k * stretch_k, v, "cosine"), attend(q, k, v, "cosine"))


def test_with_scale_sqrt_d_it_is_qk_norm_at_unit_gain():
    q, k, v = qkv(5, 9, dim=16)
    equal(attend(q, k, v, "cosine(4)"), attend(rms_norm(q, [16]), rms_norm(k, [16]), v))


def test_zero_vectors_score_zero_with_finite_gradients():
    q, k, v = qkv(5, 9)
    q[:, :, 1] = k[:, :, 2] = 0
    out, *gradients = with_gradients(lambda *x: attend(*x, "cosine"), q, k, v)
    equal(out[:, :, 1], v.mean(2))
    assert all(gradient.isfinite().all() for gradient in gradients)


def test_nan_in_a_real_query_is_not_hidden():
    q, k, v = qkv(5, 9)
    q[:, :, 1, 0] = torch.nan
    assert attend(q, k, v, "cosine")[:, :, 1].isnan().all()
