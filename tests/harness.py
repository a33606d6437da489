"""What the tests of attention share: a plain oracle, and ways to run each backend."""

from contextlib import contextmanager
from unittest import mock

import pytest
import torch

import regard
from regard.backends.native import library
from regard.core.arrangement import Arrangement
from regard.core.positions import Embedded

KERNELS = list(library.KERNELS)
each_kernel = pytest.mark.parametrize("backend", KERNELS)
each_dropping_backend = pytest.mark.parametrize("backend", [*KERNELS, "reference"])
each_backend = pytest.mark.parametrize("backend", [*KERNELS, "sdpa", "reference"])
ARRANGEMENTS = [e.name for e in regard.mechanisms() if issubclass(e.part, Arrangement)]
LAYER_NAMES = [
    e.name for e in regard.mechanisms() if not issubclass(e.part, Arrangement | Embedded)
]


@contextmanager
def on(backend):
    """Forces a backend, or the native one with the named instruction set."""
    if backend not in KERNELS:
        with regard.use_backend(backend):
            yield
        return
    with mock.patch.object(library, "instruction_set", backend), regard.use_backend("native"):
        yield


@contextmanager
def threads(count):
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def qkv(queries, keys=None, *, batch=2, heads=4, kv_heads=None, dim=8, value_dim=5):
    keys, kv_heads = queries if keys is None else keys, kv_heads or heads
    return (
        torch.randn(batch, heads, queries, dim),
        torch.randn(batch, kv_heads, keys, dim),
        torch.randn(batch, kv_heads, keys, value_dim),
    )


def plain(q, k, v, bias=None, *, causal=False, mask=None, window=None, scale=None):
    """Scaled dot-product attention from its formula, with none of regard's code."""
    k, v = (x.repeat_interleave(q.shape[1] // k.shape[1], dim=1) for x in (k, v))
    scores = q @ k.mT * (q.shape[3] ** -0.5 if scale is None else scale)
    queries, keys = scores.shape[2:]
    behind = torch.arange(keys - queries, keys)[:, None] - torch.arange(keys)
    allowed = (behind >= 0) | (not causal)
    allowed = allowed & (True if mask is None else mask)
    allowed = allowed & (True if window is None else behind.abs() < window)
    powers = (scores if bias is None else scores + bias).exp() * allowed
    total = powers.sum(-1, keepdim=True)
    return powers / torch.where(total > 0, total, 1) @ v


def with_gradients(function, *inputs):
    """The output, and each input's gradient for a fixed random `dout`. Strides are kept."""
    leaves = [x.detach().requires_grad_() for x in inputs]
    out = function(*leaves)
    dout = torch.randn(out.shape, generator=torch.Generator().manual_seed(1)).to(out)
    return [out.detach(), *torch.autograd.grad(out, leaves, dout, materialize_grads=True)]


def equal(found, expected, tolerance=1e-4):
    torch.testing.assert_close(
        found, expected, atol=tolerance, rtol=tolerance, check_dtype=False, check_device=False
    )


def equals_plain(backend, *inputs, window=None, tolerance=1e-4, **options):
    """Holds `attend` on (q, k, v[, bias]) to `plain` in float64, gradients too."""
    spec = window and f"sliding-window({window})"

    def attend(q, k, v, bias=None):
        return regard.attend(q, k, v, spec, bias=bias, **options)

    with on(backend):
        found = with_gradients(attend, *inputs)
    wide = [x.double() for x in inputs]
    equal(found, with_gradients(lambda *x: plain(*x, window=window, **options), *wide), tolerance)
    return found


def randomised(module):
    """Zero and identity initial values hide mistakes."""
    with torch.no_grad():
        for parameter in module.parameters():
            parameter.normal_(std=0.3)
    return module.eval()


def layer_of(spec, dim=16, heads=2, **options):
    return randomised(regard.Attention(spec, dim, heads, **options))


def weights_of(layer, *inputs, **options):
    with regard.record(layer) as maps:
        layer(*inputs, **options)
    return maps[""]


def in_chunks(layer, x, sizes, cache, key_mask=None):
    masks = [None] * len(sizes) if key_mask is None else key_mask.split(sizes, 1)
    pieces = zip(x.split(sizes, 1), masks, strict=True)
    return torch.cat([layer(piece, key_mask=mask, cache=cache) for piece, mask in pieces], 1)


def by_loop(score, z, h, real):
    """Context vectors, one decoder state and one source state at a time."""
    contexts = []
    for states, source, mask in zip(z, h, real, strict=True):
        for state in states:
            scores = torch.stack([score(state, h_j) for h_j in source[mask]])
            contexts.append(scores.softmax(0) @ source[mask])
    return torch.stack(contexts).view(*z.shape[:2], -1)


def equals_loop(layer, score):
    """Holds cross-attention to `by_loop`, with the gradients of its inputs and parameters."""
    z = torch.randn(2, 3, layer.dim, requires_grad=True)
    h = torch.randn(2, 7, layer.context_dim, requires_grad=True)
    real = torch.arange(7) < torch.tensor([[7], [4]])
    found, expected = layer(z, h, key_mask=real), by_loop(score, z, h, real)
    leaves, dout = [z, h, *layer.parameters()], torch.randn_like(found)
    equal(found, expected)
    equal(torch.autograd.grad(found, leaves, dout), torch.autograd.grad(expected, leaves, dout))


def twin_of(layer, spec):
    """A layer of another spec with the same weights."""
    twin = layer_of(spec, layer.dim, layer.projections.heads, causal=layer.causal)
    twin.load_state_dict(layer.state_dict())
    return twin
