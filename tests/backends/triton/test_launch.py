"""The Triton kernels, held to the float64 reference on the CPU."""

from dataclasses import replace

import pytest
import torch

from regard import attend, use_backend
from regard.backends import dispatch, reference
from tests.forms import call_with, close, equals_reference
from tests.harness import equal, with_gradients

pytestmark = pytest.mark.gpu
run = use_backend("triton")(dispatch.run)

FORMS = [
    "",
    "causal grouped",
    "causal window slopes",
    "causal padding grouped lse",
    "segments window cap",
    "causal longformer table dropout",
    "padding longformer table slopes dropout",
    "dilated by-query by-key",
    "causal difference sinks",
    "spans grouped lse",
    "mask bias cap dropout",
    "causal logistic product",
]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("forms", FORMS)
def test_each_form_equals_the_reference(forms, dtype):
    equals_reference(run, forms, 333, dtype=dtype, to="cuda")


@pytest.mark.pitfall("M3", "M6")
@pytest.mark.parametrize("forms", ["causal grouped", "causal window slopes"])
def test_partial_tiles_and_unequal_lengths(forms):
    for lengths in [(2, 5), (5, 2), (63, 65), (127, 513), (300, 129), (257, 257)]:
        equals_reference(run, forms, *lengths, to="cuda")


@pytest.mark.pitfall("M7")
@pytest.mark.parametrize(
    ("dim", "value_dim", "dtype"),
    [
        (1, 1, torch.float32),
        (33, 80, torch.float32),
        (128, 128, torch.float32),
        (7, 3, torch.bfloat16),
        (64, 64, torch.float16),
        (128, 128, torch.bfloat16),
        (192, 128, torch.bfloat16),
        (256, 256, torch.bfloat16),
    ],
    ids=str,
)
def test_any_width(dim, value_dim, dtype):
    widths = {"dim": dim, "value_dim": value_dim}
    equals_reference(run, "causal padding table", 300, dtype=dtype, to="cuda", **widths)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize(
    "forms", ["causal padding grouped lse", "window slopes table dropout", "grouped mask bias"]
)
@torch.no_grad()
def test_a_step_is_merged_from_pieces_of_its_keys(forms, dtype):
    found = run(call_with(forms, 1, 1700, dtype=dtype, to="cuda")[0])
    expected = reference.run(call_with(forms, 1, 1700, dtype=torch.float64)[0])
    count = 1 + ("lse" in forms)
    close(found[:count], expected[:count], 1e-4 if dtype == torch.float32 else 2e-2)


@pytest.mark.pitfall("M8")
def test_huge_scores_and_the_lowest_bias():
    q, v = torch.ones(1, 1, 3, 1), torch.eye(3)[None, None]
    k = torch.tensor([1e4, 9999, -1e4]).view(1, 1, 3, 1)
    bias = torch.tensor([[0, 0, 0], [-torch.inf, -1e30, -torch.inf], [-3e38] * 3])

    def weights(v):
        return attend(q.to(v), k.to(v), v, bias=bias.to(v), scale=1.0)

    with use_backend("triton"):
        found = with_gradients(weights, v.cuda())
    equal(found, with_gradients(weights, v.double()))
    equal(found[0][0, 0], torch.tensor([[0.7311, 0.2689, 0], [0, 1, 0], [1 / 3] * 3]))


@pytest.mark.pitfall("D1", "D2")
def test_any_strides():

    def function(q, k, v):
        return attend(
            q.transpose(1, 2), k[..., ::2], v[:, :, 1:].expand(-1, 4, -1, -1), causal=True
        )

    x = torch.randn(2, 70, 4, 32), torch.randn(2, 4, 70, 64), torch.randn(2, 1, 71, 32)
    with use_backend("triton"):
        found = with_gradients(function, *(each.cuda() for each in x))
    equal(found, with_gradients(function, *(each.double() for each in x)))


@pytest.mark.pitfall("D8")
def test_offsets_past_two_to_the_31():
    x = torch.randn(2, 4, 70, 32, dtype=torch.bfloat16).cuda()
    far = x.new_empty_strided(x.shape, (2**31 + 64, *x.stride()[1:])).copy_(x)
    with use_backend("triton"):
        assert torch.equal(attend(far, far, far), attend(x, x, x))


@pytest.mark.pitfall("M10")
def test_the_weights_that_are_given_are_those_that_the_kernel_dropped():
    call, _ = call_with("causal longformer table dropout", 333, to="cuda")
    equal(run(call).out, reference.weights(call) @ call.v)
    assert not torch.allclose(run(call).out, run(replace(call, dropout=None)).out, atol=0.1)


@pytest.mark.pitfall("D7")
def test_second_derivatives():

    def function(x):
        (gradient,) = torch.autograd.grad(
            attend(x, x, x, "alibi", causal=True).square().sum(), x, create_graph=True
        )
        return gradient

    x = torch.randn(1, 2, 9, 16)
    with use_backend("triton"):
        found = with_gradients(function, x.cuda())
    close(found, with_gradients(function, x.double()), 1e-4)


@pytest.mark.pitfall("D10")
def test_it_compiles_into_one_graph():

    def function(x):
        return attend(x, x, x, "longformer(9, 2) + alibi", causal=True)

    compiled = torch.compile(function, fullgraph=True, backend="aot_eager")
    for time in (70, 133):
        x = torch.randn(2, 4, time, 32).cuda()
        with use_backend("triton"):
            equal(with_gradients(compiled, x), with_gradients(function, x))


def test_a_new_length_compiles_nothing(monkeypatch):
    triton, compiled = pytest.importorskip("triton"), []
    equals_reference(run, "causal longformer table dropout", 333, to="cuda")
    monkeypatch.setattr(triton.knobs.runtime, "jit_cache_hook", lambda **it: compiled.append(it))
    equals_reference(run, "causal longformer table dropout", 301, to="cuda")
    assert not compiled
    equals_reference(run, "causal longformer table dropout", 301, to="cuda", dim=48)
    assert compiled
