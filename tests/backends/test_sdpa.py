"""Results on a GPU, held to the float64 reference on the CPU."""

import copy

import pytest
import torch

from regard import attend, use_backend
from tests.harness import equal, in_chunks, layer_of, qkv, with_gradients

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 3e-2)])
@pytest.mark.parametrize("spec", ["full", "causal", "causal + rope + sliding-window(9)"])
@pytest.mark.parametrize("queries", [1, 33, 70, 90])
def test_attend_on_cuda(dtype, tolerance, spec, queries):
    x = [tensor.to(dtype) for tensor in qkv(queries, 70, kv_heads=2, dim=32, value_dim=32)]
    with use_backend("sdpa"):
        found = with_gradients(lambda *x: attend(*x, spec), *(tensor.cuda() for tensor in x))
    expected = with_gradients(lambda *x: attend(*x, spec), *(tensor.double() for tensor in x))
    equal(found, expected, tolerance)


@pytest.mark.pitfall("M1", "M2", "D6")
@pytest.mark.parametrize("dropout", [0.0, 0.3])
def test_an_empty_row_nan_padding_and_a_learned_bias_on_cuda(dropout):
    x, mask = [*qkv(33), torch.randn(1, 4, 33, 33)], torch.rand(33, 33) < 0.7
    mask[2] = mask[:, 5] = False
    x[1][:, :, 5] = x[2][:, :, 5] = torch.nan

    def function(q, k, v, bias):
        torch.manual_seed(1)
        return attend(q, k, v, mask=mask.to(q.device), bias=bias, dropout=dropout)

    found = with_gradients(function, *(tensor.cuda() for tensor in x))
    equal(found, with_gradients(function, *(tensor.double() for tensor in x)))


@pytest.mark.pitfall("C3", "C4", "C5")
@pytest.mark.parametrize("spec", ["rope + sliding-window(4)", "bahdanau"])
@torch.no_grad()
def test_padded_decoding_with_a_reordered_cache_on_cuda(spec):
    layer, x, rows = layer_of(spec, causal=True), torch.randn(3, 20, 16), [2, 0, 0]
    real = torch.arange(20) >= torch.tensor([[6], [0], [2]])
    on_gpu, cache = copy.deepcopy(layer).cuda(), layer.new_cache()
    on_gpu(x[:, :9].cuda(), key_mask=real[:, :9].cuda(), cache=cache)
    cache.reorder(rows)
    found = in_chunks(on_gpu, x[rows, 9:].cuda(), [1] * 11, cache)
    equal(found, layer.double()(x[rows].double(), key_mask=real[rows])[:, 9:])
