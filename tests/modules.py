"""Holding one of regard.nn's modules to an oracle that is given its weights."""

import torch

from tests.harness import equal


def module_equals(module, oracle, x, **options):
    """Outputs, and the gradients of x and of every parameter."""
    leaves = [x.requires_grad_(), *module.parameters()]
    found, expected = module(x, **options), oracle(x)
    dout = torch.randn_like(found) / 4
    equal(found, expected)
    equal(torch.autograd.grad(found, leaves, dout), torch.autograd.grad(expected, leaves, dout))


def renamed(modules):
    """From {the oracle's name: our module} to {its name for each weight: ours}."""
    return {f"{at}.{n}": x for at, module in modules.items() for n, x in module.named_parameters()}


def fused(layer, kind):
    """The "weight" or "bias" of a layer's q, k and v, as that of one projection."""
    p = layer.projections
    return torch.cat([getattr(linear, kind) for linear in (p.query, p.key, p.value)])


def with_statistics(module):
    """Running statistics of 0 and 1 would hide a norm."""
    for name, buffer in module.named_buffers():
        if "running" in name:
            buffer.uniform_(0.5, 2)
    return module


def batch_norm(x, norm):
    """In evaluation, over the last axis."""
    return (x - norm.running_mean) / (norm.running_var + 1e-5).sqrt() * norm.weight + norm.bias
