"""What the tests of the recurrence share: its inputs, a plain loop, and its layers' weights."""

import re

import pytest
import torch
from torch.nn.functional import conv1d, logsigmoid, normalize, silu

import regard
from tests.harness import layer_of

BACKENDS = ["native", "tiled", "reference"]
each_scan_backend = pytest.mark.parametrize("backend", BACKENDS)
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


def weights(layer):
    """A layer's parameters by short names, such as "query" and "decay.bias"."""
    around = r"^(projections|stages\.recurrence)\.|\.weight$"
    return {re.sub(around, "", name): x for name, x in layer.named_parameters()}


def slowed(layer):
    """With random weights a learned step would forget a token within a few more."""
    if "decay.bias" in (w := weights(layer)):
        w["decay.bias"].data -= 3
    return layer


def recurrent(spec, dim=16, heads=2, **options):
    """A causal layer with random weights, and like the published ones, no biases."""
    return slowed(layer_of(spec, dim, heads, **{"causal": True, "bias": False} | options))


def projections(w, x, heads):
    """q, k and v, each [batch, time, head, dim], after any convolution."""
    for name in ("query", "key", "value"):
        y = x @ w[name].T
        if (taps := w.get(f"convolutions.{name[0]}")) is not None:
            bias, past = w.get(f"convolutions.{name[0]}.bias"), taps.shape[1] - 1
            y = conv1d(y.mT, taps[:, None], bias, padding=past, groups=len(taps))
            y = silu(y.mT[:, : x.shape[1]])
        yield y.unflatten(2, (heads, -1))


def read_out(w, o, x):
    """W_o (rms(o) * silu(W_g x)), or without the gate, from o of [batch, time, head, dim]."""
    y = torch.rms_norm(o, o.shape[3:], w["readout"], 1e-5).flatten(2)
    return (y * silu(x @ w["readout.gate"].T) if "readout.gate" in w else y) @ w["output"].T


def joined_taps(w, order="qkv"):
    """As the weight of one depthwise nn.Conv1d."""
    return torch.cat([w[f"convolutions.{name}"] for name in order])[:, None]


def kimi_weights(layer):
    """Those of a kimi-delta layer, under the names of transformers."""
    w = weights(layer)
    names = {"q_proj": "query", "k_proj": "key", "v_proj": "value", "o_proj": "output"}
    names |= {"forget_gate.f_a_proj": "decay.gate.0", "forget_gate.f_b_proj": "decay.gate.1"}
    names |= {"g_a_proj": "readout.gate.0", "g_b_proj": "readout.gate.1"}
    names |= {"b_proj": "beta", "o_norm": "readout"}
    return {f"{theirs}.weight": w[ours] for theirs, ours in names.items()} | {
        "conv1d.weight": joined_taps(w),
        "forget_gate.A_log": w["decay.log_rate"].view(1, 1, -1, 1),
        "forget_gate.dt_bias": w["decay.bias"],
    }
