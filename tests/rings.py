"""What each of four processes does for the tests of `ring`, beside one process's plain attention.

Every rank makes the same whole tensors from one seed, so each can hold its own share to them.
"""

import re
import traceback
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

import pytest
import torch
from torch import distributed as dist
from torch.utils.checkpoint import checkpoint

import regard
from regard.backends import dispatch, reference
from regard.parts import Ring
from regard.training.memory import PeakMemory
from tests.harness import equal, layer_of, plain, qkv, with_gradients

WORLD, TIME, DIM = 4, 40, 16
CASES = {}
ERRORS = []  # The largest difference in each comparison, for the manual.


def case(function, name=None):
    CASES[name or function.__name__] = function
    return function


def summed(x, ring):
    """Over the ranks of this one's ring."""
    return ring.join(torch.stack([x, torch.zeros_like(x)]), 0).sum(0)


def same(found, expected, tolerance=1e-4):
    equal(found, expected, tolerance)
    if tolerance == 1e-4:
        ERRORS.append(float((found - expected).abs().max() / (1 + expected.abs().max())))


def attends(ring, queries=TIME, causal=False, backend=None, dtype=torch.float32, tolerance=1e-4):
    """Grouped heads, a learned bias, and a mask that leaves a row and a whole block empty."""
    q, k, v = (x.to(dtype) for x in qkv(queries, TIME, kv_heads=2))
    bias, mask = torch.randn(4, queries, TIME), torch.rand(2, 1, queries, TIME) < 0.7
    mask[:, :, 7], mask[..., 10:20] = False, False
    whole = [x.detach().double().requires_grad_() for x in (q, k, v, bias)]
    expected, dout = plain(*whole, causal=causal, mask=mask), torch.randn(2, 4, queries, 5)
    expected.backward(dout)

    share = partial(ring.share, dim=-2)
    own = [share(x).requires_grad_() for x in (q, k, v, bias)]
    with regard.use_backend(backend) if backend else nullcontext():
        out = regard.attend(*own[:3], ring, causal=causal, mask=share(mask), bias=own[3])
    with dispatch.watch_backends() as used:
        ring.join(out, 2).backward(dout)
    assert out.dtype == dtype and (backend is None or used == {backend})
    same(ring.join(out.detach(), 2), expected.detach(), tolerance)
    for mine, of_all in zip(own, whole, strict=True):
        same(mine.grad, share(of_all.grad), tolerance)


for name, options in {
    "causal": {"causal": True},
    "full": {},
    "cross": {"queries": 24},
    "tiled": {"causal": True, "backend": "tiled"},
    "float64": {"causal": True, "dtype": torch.float64, "tolerance": 1e-6},
    "bfloat16": {"causal": True, "dtype": torch.bfloat16, "tolerance": 0.05},
}.items():
    case(partial(attends, **options), f"attend, {name}")


@case
def attend_counts_positions_along_the_whole_sequence(ring):
    spec = "rope-scaling(dynamic, trained=8) + alibi + sliding-window(13)"
    inputs = qkv(24, TIME)

    def shared_out(*whole):
        return ring.join(regard.attend(*(ring.share(x, 2) for x in whole), f"{spec} + {ring}"), 2)

    out, *gradients = with_gradients(shared_out, *inputs)
    expected = with_gradients(lambda *x: regard.attend(*x, spec), *inputs)
    for found, wanted in zip([out, *(summed(x, ring) for x in gradients)], expected, strict=True):
        same(found, wanted)


def layers(ring, spec, causal=True, given=(), wrap=lambda layer: layer):
    whole, split = (layer_of(s, DIM, 4, causal=causal) for s in (spec, f"{spec} + {ring}"))
    split.load_state_dict(whole.state_dict())
    x, context = torch.randn(2, TIME, DIM), torch.randn(2, TIME, DIM)
    real = torch.rand(2, TIME) < 0.8
    real[1, :12] = False
    options = {
        "context": context.requires_grad_(),
        "key_mask": real,
        # An id comes back, and segments begin at the edge of a piece and inside one.
        "segments": torch.tensor([[0] * 10 + [1] * 17 + [0] * 13, [5] * 33 + [2] * 7]),
        "positions": torch.randint(1, 4, (2, TIME)).cumsum(1),
        "context_positions": 2 * torch.arange(TIME)[None],
    }
    options = {name: options[name] for name in given}
    leaves, dout = [x.requires_grad_(), *[context] * ("context" in given)], torch.randn_like(x)
    expected = whole(x, **options)
    wanted = torch.autograd.grad(expected, [*leaves, *whole.parameters()], dout)

    out = wrap(split)(ring.share(x), **{name: ring.share(t) for name, t in options.items()})
    found = torch.autograd.grad(out, [*leaves, *split.parameters()], ring.share(dout))
    same(out.detach(), ring.share(expected.detach()))
    for mine, of_all in zip(found, wanted, strict=True):
        same(summed(mine, ring), of_all)


for spec, options in {
    "grouped-query(2) + rope + sliding-window(9)": {"given": ["key_mask", "segments"]},
    "learned-sinks + soft-cap(2) + t5-bias(8, 12)": {"given": ["key_mask"]},
    "alibi + dilated(4, 3) + flash": {"given": ["positions"]},
    "sigmoid(4) + shaw(3) + chunked(6)": {"given": ["segments"]},
    "differential + gated-output + qk-norm + prefix-lm(13)": {},
    "latent(position=rope-scaling(dynamic, trained=8))": {"given": ["key_mask", "segments"]},
    "transformer-xl": {"wrap": lambda layer: partial(checkpoint, layer, use_reentrant=False)},
    "deberta(5) + longformer(4, 2)": {"causal": False, "given": ["key_mask", "segments"]},
    "bahdanau": {"causal": False, "given": ["context", "key_mask"]},
    "rope-scaling(dynamic, trained=8)": {
        "causal": False,
        "given": ["context", "key_mask", "positions", "context_positions"],
    },
}.items():
    case(partial(layers, spec=spec, **options), spec)


@case
def dropout_differs_between_blocks_and_backward_finds_it_again(ring):
    """With one-hot values, the output is the weights, and the gradient of v is their transpose."""
    q, v = torch.zeros(1, 1, 64, 2), torch.eye(64)[None, None].requires_grad_()
    out = regard.attend(*(ring.share(x, 2) for x in (q, q, v)), ring, dropout=0.5)
    weights = ring.join(out, 2)
    weights.backward(v.detach())
    equal(summed(v.grad, ring), weights.mT)
    kept = weights[0, 0] > 0
    equal(weights[0, 0], kept / 32)
    assert 0.45 < kept.float().mean() < 0.55
    corners = kept.unflatten(1, (8, 8)).unflatten(0, (8, 8)).transpose(1, 2)[..., :4, :4]
    assert len(corners.flatten(0, 1).unique(dim=0)) > 60


@dataclass(frozen=True)
class Learning(regard.Bias):
    name = "learning"

    def __call__(self, heads, query, key):
        return torch.ones((), requires_grad=True) * (query - key)


@case
def what_cannot_be_split_is_refused_on_every_rank(ring):
    layer, x, odd = layer_of(ring, DIM, causal=True), torch.randn(1, 6, DIM), dist.get_rank() % 2
    q = x[:, None]
    real = torch.ones(1, 6, dtype=torch.bool)

    def recorded():
        with regard.record(layer):
            layer(x)

    def twice():
        torch.autograd.grad(layer(x).sum(), list(layer.parameters()), create_graph=True)

    for words, call in {
        "keeps no cache": lambda: layer(x, cache=layer.new_cache()),
        "never forms": recorded,
        "return_weights": lambda: regard.attend(q, q, q, ring, return_weights=True),
        "edges number": lambda: layer(x, edges=torch.tensor([[0], [1]])),
        "as many queries": lambda: regard.attend(q[:, :, :2], q, q, ring, causal=True),
        "has 5 tokens": lambda: layer(x[:, :5]),
        "Pad it to 8": lambda: ring.share(torch.ones(1, 7)),
        "another has x of [1, ": lambda: layer(x[:, : 4 + 2 * odd]),
        "key_mask": lambda: layer(x, key_mask=real if odd else None),
        "second derivatives": twice,
        "torch.func": lambda: torch.func.jvp(lambda q: regard.attend(q, q, q, ring), (q,), (q,)),
        "would get no gradient": lambda: regard.attend(q, q, q, ring + Learning()),
        "a multiple of 3 processes": lambda: regard.attend(q, q, q, "ring(3)"),
    }.items():
        with pytest.raises(regard.RegardError, match=re.escape(words)):
            call()


def peak_bytes(ranks, tokens=1024):
    """Of one causal layer's forward and backward, with its input and its weights' gradients."""
    ring = Ring(ranks)
    layer = regard.Attention(ring, 32, 2, causal=True)
    with PeakMemory() as memory:
        x = torch.randn(1, tokens // ranks, 32, requires_grad=True)
        layer(x).sum().backward()
    return memory.peak


def pairs_by_call(ranks, tokens=64):
    """The query-key pairs that each call to a backend allows: forward, and then backward."""
    q = torch.randn(1, 1, tokens // ranks, 4, requires_grad=True)
    with dispatch.watch_calls() as calls:
        regard.attend(q, q, q, Ring(ranks), causal=True).sum().backward()
    return [int(reference.allowed_keys(call, call.tile()).sum()) for call in calls]


def main(rank, folder):
    """Saves the failures by case and size of ring, and this rank's measurements."""
    torch.set_num_threads(1)
    store, patience = f"file://{folder}/store", timedelta(minutes=5)
    dist.init_process_group("gloo", store, patience, WORLD, rank)
    failures = {}
    for ranks in (2, 4):
        for n, (name, check) in enumerate(CASES.items()):
            # Three blocks are unequal, and take nine times the calls, so only some cases have them.
            ring = Ring(2, blocks=1 if n % 3 else 3) if ranks == 2 else Ring(blocks=1)
            torch.manual_seed(rank // ranks)  # Two rings of two have different sequences.
            try:
                check(ring)
            except (AssertionError, pytest.fail.Exception):
                failures[name, ranks] = traceback.format_exc()
    peaks = {ranks: peak_bytes(ranks) for ranks in (1, 2, 4)}
    pairs = {ranks: pairs_by_call(ranks) for ranks in (2, 4)}
    found = {"failures": failures, "peaks": peaks, "pairs": pairs, "error": max(ERRORS)}
    torch.save(found, f"{folder}/{rank}.pt")
    dist.destroy_process_group()
