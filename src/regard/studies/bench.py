"""Timing regard's attention beside PyTorch's, in one process on the same tensors."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from regard.backends.dispatch import watch_backends
from regard.backends.native import library
from regard.errors import RegardError, unknown
from regard.layers.attend import attend
from regard.machine import describe_machine
from regard.results import Benchmark, Timed, Timing

_TOLERANCE = 1e-4
_LEAST_ROUNDS = 5


@dataclass(frozen=True)
class Case:
    shape: tuple[int, int, int, int]  # [batch, head, time, dim]
    causal: bool = False
    window: int | None = None
    dropout: float = 0.0

    @property
    def name(self) -> str:
        words = ["causal" if self.causal else "full"]
        words += [f"window {self.window}"] * bool(self.window)
        return ", ".join(words + [f"dropout {self.dropout}"] * bool(self.dropout))


SUITES = {
    "attention": (
        Case((128, 4, 32, 32)),
        Case((128, 4, 32, 32), causal=True),
        Case((128, 4, 32, 32), dropout=0.1),
        Case((1, 8, 4096, 64)),
        Case((1, 8, 4096, 64), causal=True),
        Case((1, 8, 4096, 64), causal=True, window=256),
    )
}


def bench(suite: str = "attention", seconds: float = 3.0) -> Benchmark:
    """Times each case for about `seconds`, and for five rounds at least."""
    if suite not in SUITES:
        raise unknown("suite", suite, SUITES)
    return Benchmark(
        suite=suite,
        machine=describe_machine(),
        instruction_set=library.instruction_set,
        cases=[measure(case, seconds) for case in SUITES[suite]],
    )


def measure(case: Case, seconds: float) -> Timed:
    generator = torch.Generator().manual_seed(0)
    q, k, v, dout = (torch.randn(case.shape, generator=generator) for _ in range(4))
    inputs = [x.requires_grad_() for x in (q, k, v)]
    spec, mask = None, None
    if case.window:  # SDPA's only way to a window is a mask, which is built outside the timing.
        spec = f"sliding-window({case.window})"
        mask = torch.ones(case.shape[2], case.shape[2], dtype=torch.bool).triu(1 - case.window)
        mask = mask.tril(0 if case.causal else case.window - 1)

    def ours(dropout: float) -> Tensor:
        return attend(q, k, v, spec, causal=case.causal, dropout=dropout)

    def peer(dropout: float) -> Tensor:
        return scaled_dot_product_attention(q, k, v, mask, dropout, case.causal and mask is None)

    with watch_backends() as backends:
        found = [[out, *torch.autograd.grad(out, inputs, dout)] for out in (ours(0), peer(0))]
    error = max(float((a - b).detach().abs().max()) for a, b in zip(*found, strict=True))
    if not error < _TOLERANCE:
        raise RegardError(f"regard and SDPA differ by {error:.1e} on {case}. Please report this.")
    del found

    def once(attention: Callable[[float], Tensor]) -> tuple[float, float]:
        began = time.perf_counter()
        out = attention(case.dropout)
        forward = time.perf_counter() - began
        torch.autograd.grad(out, inputs, dout)
        return forward, time.perf_counter() - began

    # The two take turns, so that a change in the machine's load falls on both.
    rounds: list[tuple[float, ...]] = []
    end = time.perf_counter() + seconds
    while len(rounds) < _LEAST_ROUNDS or time.perf_counter() < end:
        rounds.append((*once(ours), *once(peer)))
    our_forward, our_both, peer_forward, peer_both = map(median, zip(*rounds, strict=True))
    return Timed(
        name=case.name,
        shape=list(case.shape),
        backend=", ".join(sorted(backends)),
        rounds=len(rounds),
        error=error,
        forward=Timing(regard=our_forward, sdpa=peer_forward, speedup=peer_forward / our_forward),
        forward_backward=Timing(regard=our_both, sdpa=peer_both, speedup=peer_both / our_both),
    )
