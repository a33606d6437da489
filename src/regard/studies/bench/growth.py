"""How the time and the memory that a layer takes to train grow with the length of its input."""

import time
from dataclasses import dataclass
from statistics import median

import torch
from torch import Tensor

from regard.backends.dispatch import watch_backends
from regard.layers.attention import Attention
from regard.results import Growth
from regard.studies.bench.timing import in_turns
from regard.training.memory import PeakMemory


@dataclass(frozen=True)
class Growing:
    spec: str
    dim: int
    heads: int
    tokens: tuple[int, int]


def measure_growth(case: Growing, seconds: float) -> Growth:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        layer = Attention(case.spec, case.dim, case.heads)
        inputs = [torch.randn(1, tokens, case.dim, requires_grad=True) for tokens in case.tokens]

    def train(x: Tensor) -> float:
        began = time.perf_counter()
        torch.autograd.grad(layer(x), [x, *layer.parameters()], x.detach())
        return time.perf_counter() - began

    added = []
    for x in inputs:
        with watch_backends() as backends, PeakMemory() as memory:
            train(x)
        added.append(memory.peak)
    return Growth(
        name=f"{case.spec}, {case.dim} wide, {case.heads} heads",
        backend=", ".join(sorted(backends)),
        tokens=list(case.tokens),
        seconds=[median(times) for times in in_turns(train, inputs, seconds)],
        added_bytes=added,
    )
