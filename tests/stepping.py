"""Holding a decoder's attention to a plain loop over the steps of one sentence."""

import torch

from tests.harness import equal

# Padding on the right; and on the left, with a hole.
REAL = torch.tensor([[1, 1, 1, 1, 1, 1, 0, 0, 0], [0, 0, 1, 1, 0, 1, 1, 1, 1], [1] * 9]).bool()


def hidden(layer, z, h):
    """W z + U h_j + b for each j, from a layer with one head."""
    scorer = layer.scorer
    return scorer.query_weight[0] @ z + h @ scorer.key_weight[0].T + scorer.bias[0]


def equals_steps(layer, weights, steps=8):
    """`weights` gives [step, position] from one sentence's z and h, which has no padding.

    Compares one call, and single steps through a cache, with the gradients of everything.
    """
    z = torch.randn(len(REAL), steps, layer.dim, requires_grad=True)
    h = torch.randn(*REAL.shape, layer.context_dim, requires_grad=True)
    sources = [states[real] for states, real in zip(h, REAL, strict=True)]
    expected = torch.stack([weights(x, s) @ s for x, s in zip(z, sources, strict=True)])
    leaves, dout, cache = [z, h, *layer.parameters()], torch.randn_like(expected), layer.new_cache()
    gradients = torch.autograd.grad(expected, leaves, dout)
    assert all(gradient.any() for gradient in gradients)
    stepped = torch.cat([layer(x, h, key_mask=REAL, cache=cache) for x in z.split(1, 1)], 1)
    for found in (layer(z, h, key_mask=REAL), stepped):
        equal(found, expected)
        equal(torch.autograd.grad(found, leaves, dout), gradients)


def equals_plain_score(layer, spec, tolerance=1e-4):
    """The layer gives what `spec` does with the same score's weights."""
    plain = type(layer)(spec, layer.dim, layer.projections.heads)
    plain.scorer = layer.scorer
    z, h = torch.randn(len(REAL), 5, layer.dim), torch.randn(*REAL.shape, layer.dim)
    equal(layer(z, h, key_mask=REAL), plain(z, h, key_mask=REAL), tolerance)
