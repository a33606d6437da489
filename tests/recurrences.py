"""What the tests of the recurrence share: its inputs, a plain loop, and its backends."""

import pytest
import torch
from torch.nn.functional import logsigmoid, normalize

import regard

each_scan_backend = pytest.mark.parametrize("backend", ["tiled", "reference"])
# What each form decays by, and whether it has the delta rule.
FORMS = {
    "plain": (None, False),
    "by-head": ("head", False),
    "by-channel": ("channel", False),
    "delta": (None, True),
    "delta-by-head": ("head", True),
    "delta-by-channel": ("channel", True),
}
each_form = pytest.mark.parametrize("form", FORMS)
each_decaying_form = pytest.mark.parametrize("form", [n for n in FORMS if FORMS[n][0]])


def inputs_of(form, time, *, batch=2, heads=3, dim=4, value_dim=5, dtype=torch.float32):
    """Random arguments for `regard.scan`, by name, with unit keys and a state to start from."""
    decay, delta = FORMS[form]
    q, k, g = torch.randn(3, batch, heads, time, dim, dtype=dtype)
    inputs = {"q": q, "k": normalize(k, dim=-1)}
    inputs["v"] = torch.randn(batch, heads, time, value_dim, dtype=dtype)
    inputs["state"] = torch.randn(batch, heads, dim, value_dim, dtype=dtype)
    if decay:  # Slow enough that a chunk's state matters in the next.
        inputs["log_decay"] = logsigmoid(3 + (g if decay == "channel" else g[..., 0]))
    if delta:
        inputs["beta"] = torch.rand(batch, heads, time, dtype=dtype)
    return inputs


def tokens_of(inputs, first, last):
    """The arguments for some of the tokens, without the state."""
    return {name: x[:, :, first:last] for name, x in inputs.items() if name != "state"}


def by_matrices(q, k, v, state, log_decay=None, beta=None):
    """S = (I - beta k k') diag(exp g) S + beta k v', in float64 and with none of regard's code."""
    q, k, v, state = (x.double() for x in (q, k, v, state))
    eye, outs = torch.eye(k.shape[3]), []
    for t in range(q.shape[2]):
        key, write = k[:, :, t, :, None], k[:, :, t, :, None] @ v[:, :, t, None]
        if log_decay is not None:
            state = (eye * log_decay[:, :, t].double().exp().view(*q.shape[:2], -1, 1)) @ state
        if beta is not None:
            b = beta[:, :, t, None, None]
            state, write = (eye - b * key @ key.mT) @ state, b * write
        state = state + write
        outs.append(q[:, :, t, None] @ state / k.shape[3] ** 0.5)
    return torch.cat(outs, dim=2), state


def outcome(function, inputs, **options):
    """The output, the last state, and each input's gradient for fixed random ones of both."""
    leaves = {name: x.detach().requires_grad_() for name, x in inputs.items()}
    out, state = function(**leaves, **options)
    generator = torch.Generator().manual_seed(1)
    loss = sum((x * torch.randn(x.shape, generator=generator)).sum() for x in (out, state))
    gradients = torch.autograd.grad(loss, list(leaves.values()), materialize_grads=True)
    named = {f"d{name}": x for name, x in zip(leaves, gradients, strict=True)}
    return {"out": out.detach(), "state": state.detach(), **named}


def scanned(backend, inputs, **options):
    with regard.use_backend(backend):
        return outcome(regard.scan, inputs, **options)
