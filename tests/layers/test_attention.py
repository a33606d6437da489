import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention as sdpa
from transformers.masking_utils import packed_sequence_mask_function

from tests.harness import (
    each_backend,
    each_dropping_backend,
    equal,
    in_chunks,
    layer_of,
    on,
    with_gradients,
)


@each_backend
def test_packing_equals_the_mask_of_transformers(backend):
    ids = torch.tensor([[0] * 5 + [1] + [2] * 70, [4] * 66 + [3] * 10])
    i = torch.arange(76)
    mask = packed_sequence_mask_function(ids)(torch.arange(2)[:, None, None], 0, i[:, None], i)
    layer, x = layer_of("unprojected", heads=1), torch.randn(2, 76, 16) / 2
    with on(backend):
        found = with_gradients(lambda x: layer(x, segments=ids), x)
    equal(found, with_gradients(lambda x: sdpa(x, x, x, mask), x))


@pytest.mark.pitfall("M2")
@each_dropping_backend
@pytest.mark.parametrize("spec", ["rope + sliding-window(3)", "cosine", "bahdanau"])
@pytest.mark.parametrize("poison", [torch.nan, torch.inf])
def test_nan_in_padded_tokens_does_not_reach_real_ones(backend, spec, poison):
    layer, x, real = layer_of(spec), torch.randn(2, 70, 16), torch.rand(2, 70) < 0.7
    with on(backend):
        out = layer(torch.where(real[..., None], x, poison), key_mask=real)
    equal(out[real], layer(x, key_mask=real)[real])


@pytest.mark.pitfall("M2")
@each_dropping_backend
@pytest.mark.parametrize("spec", ["cross", "cosine", "bahdanau", "luong-general"])
def test_nan_in_a_padded_context_reaches_no_gradient(backend, spec):
    layer, x, h = layer_of(spec), torch.randn(2, 9, 16), torch.randn(2, 70, 16)
    real, runs = torch.rand(2, 70) < 0.7, []
    for filling in (0, torch.nan):
        h = torch.where(real[..., None], h, filling).detach().requires_grad_()
        with on(backend):
            out = layer(x.requires_grad_(), h, key_mask=real)
            runs.append([out, *torch.autograd.grad(out.sum(), [x, h, *layer.parameters()])])
    equal(*runs)


@pytest.mark.pitfall("M5")
@pytest.mark.parametrize("spec", ["rope + sliding-window(3)", "bahdanau", "luong-general"])
@pytest.mark.parametrize("shape", [(0, 5), (2, 0), (2, 1)], ids=str)
def test_empty_and_single_token_inputs(spec, shape):
    layer, real = layer_of(spec, causal=True), torch.ones(shape, dtype=torch.bool)
    x = torch.randn(*shape, 16)
    found = with_gradients(lambda x: layer(x, key_mask=real, segments=real.long()), x)
    assert found[0].shape == x.shape
    layer.double()
    equal(found, with_gradients(layer, x.double()))


@pytest.mark.pitfall("D3")
@pytest.mark.parametrize("spec", ["cosine(learned=true)", "bahdanau", "luong-general", "luong-dot"])
def test_autocast_trains_every_parameter(spec):
    layer, x = layer_of(spec), torch.randn(2, 9, 16, requires_grad=True)
    with torch.autocast("cpu"):
        out = layer(x / 2)
    equal(out, layer(x / 2), 2e-2)
    gradients = torch.autograd.grad(out.float().square().sum(), [x, *layer.parameters()])
    assert all(g.dtype == torch.float32 and g.isfinite().all() and g.any() for g in gradients)


@pytest.mark.pitfall("D7")
def test_second_derivatives_of_the_additive_score():
    layer, x = layer_of("bahdanau"), torch.randn(2, 9, 16)

    def penalty(x):
        out = layer(x, key_mask=torch.arange(9).expand(2, -1) < 7)
        wanted = [x, layer.scorer.vector]
        gradients = torch.autograd.grad(out.square().sum(), wanted, create_graph=True)
        return sum(gradient.square().sum() for gradient in gradients)

    found = with_gradients(penalty, x)
    layer.double()
    equal(found, with_gradients(penalty, x.double()), 1e-3)


@pytest.mark.pitfall("D10")
@pytest.mark.parametrize(
    ("spec", "compiler"),
    [("rope + sliding-window(5)", "aot_eager"), ("bahdanau", "aot_eager"), ("causal", "inductor")],
)
def test_a_compiled_layer_equals_eager(spec, compiler):
    torch.compiler.reset()
    layer = layer_of(spec)
    compiled = torch.compile(layer, fullgraph=True, backend=compiler)
    for time in (17, 33):
        x, options = torch.randn(2, time, 16), {"key_mask": torch.rand(2, time) < 0.8}
        if compiler == "aot_eager":
            options["segments"] = torch.arange(time).expand(2, -1) // 10
        equal(*(with_gradients(lambda x, f=f, o=options: f(x, **o), x) for f in (compiled, layer)))


@pytest.mark.pitfall("D10")
@torch.no_grad()
def test_a_compiled_layer_decodes_with_a_cache():
    torch.compiler.reset()
    layer, x = layer_of("rope", causal=True), torch.randn(2, 10, 16)
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
    equal(in_chunks(compiled, x, [7, 1, 1, 1], layer.new_cache()), layer(x))
