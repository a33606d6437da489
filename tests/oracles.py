"""Reaching other libraries' implementations, and holding a layer to one."""

import importlib.metadata
import importlib.util

import torch

import regard
from tests.harness import equal, with_gradients


def fla(operator):
    """One of flash-linear-attention's plain versions. Importing the package would need Triton."""
    path = importlib.metadata.distribution("fla-core").locate_file(f"fla/ops/{operator}/naive.py")
    spec = importlib.util.spec_from_file_location(f"fla_{operator}", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def eager(config):
    config._attn_implementation = "eager"
    return config


def future(time):
    """A causal mask as transformers takes it: added to the scores."""
    return torch.full((1, 1, time, time), -torch.inf).triu(1)


def tie(layer, oracle, names):
    """Makes the oracle use the layer's own q, k, v and output projections."""
    for ours, theirs in zip(("query", "key", "value", "output"), names.split(), strict=False):
        setattr(oracle, theirs, getattr(layer.projections, ours))
    return oracle.eval()


def share_blocks(model, oracle):
    """Gives a decoder in Llama's style all of a gpt's weights but those of its attention."""
    inner = oracle.model
    inner.embed_tokens.weight, oracle.lm_head.weight = model.table, model.readout
    inner.norm.weight = model.decoder.norm.weight
    for block, layer in zip(model.decoder.blocks, inner.layers, strict=True):
        (up, _, layer.mlp.down_proj), mlp = block.feed_forward, layer.mlp
        mlp.gate_proj.weight.data, mlp.up_proj.weight.data = up.weight.detach().chunk(2)
        layer.input_layernorm.weight = block.attention_norm.weight
        layer.post_attention_layernorm.weight = block.feed_forward_norm.weight


def projected(layer, x):
    """q, k and v, each [batch, head, time, dim]."""
    p = layer.projections
    return [
        linear(x).unflatten(-1, (-1, p.query_dim)).transpose(1, 2)
        for linear in (p.query, p.key, p.value)
    ]


def merged(layer, heads):
    return layer.projections.output(heads.transpose(1, 2).flatten(2))


def layer_equals(layer, oracle, time=70, **options):
    """Outputs, and the gradients of x and of every parameter, which the oracle must share."""
    x = torch.randn(2, time, layer.dim, requires_grad=True)
    leaves, found, expected = [x, *layer.parameters()], layer(x, **options), oracle(x)
    dout = torch.randn_like(found) / time**0.5
    equal(found, expected)
    equal(torch.autograd.grad(found, leaves, dout), torch.autograd.grad(expected, leaves, dout))


def with_weights(oracle, weights):
    """The oracle as a function of x, with every weight replaced, so gradients reach ours."""
    assert {n: x.shape for n, x in oracle.named_parameters()} == {
        name: x.shape for name, x in weights.items()
    }
    return lambda x: torch.func.functional_call(oracle.eval(), weights, (x,))


def attend_equals(spec, oracle, inputs, **options):
    found = with_gradients(lambda *x: regard.attend(*x, spec, **options), *inputs)
    equal(found, with_gradients(oracle, *inputs))


def seen(spec, time, **options):
    """Which keys each query gives weight to, by the output: [query, key]."""
    q = torch.zeros(1, 1, time, 1)
    return regard.attend(q, q, torch.eye(time)[None, None], spec, **options)[0, 0] > 0


def rotated(x):
    """RoPE on [batch, head, time, dim], as a product of complex numbers."""
    half = x.shape[3] // 2
    angles = torch.arange(x.shape[2])[:, None] * 10000 ** -(torch.arange(half).double() / half)
    turned = torch.complex(*x.chunk(2, dim=3)) * (1j * angles).exp()
    return torch.cat([turned.real, turned.imag], dim=3).to(x.dtype)
