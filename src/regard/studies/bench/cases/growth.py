"""How the cost of a layer or a scan grows with the length of its input."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch

from regard.studies.bench.cases.scans import Inputs
from regard.studies.bench.race import REGARD, Race, Runner
from regard.studies.bench.scaling.subjects import Decoder, build
from regard.training.memory import PeakMemory


@dataclass(frozen=True)
class _Lengths:
    spec: str
    dim: int
    heads: int
    tokens: tuple[int, int]

    @property
    def name(self) -> str:
        return f"{self.spec}, {self.dim} wide, {self.tokens[0]:,} tokens"

    @property
    def longer(self) -> str:
        return f"{self.tokens[1]:,} tokens"


class Growing(_Lengths):
    """A whole layer."""

    group = "Layers at two lengths, forward and backward"

    def race(self) -> Race:
        short, long = map(self._prepare, self.tokens)
        return Race(
            [
                Runner(REGARD, lambda _: short(), "regard", facts=_tensors(short)),
                Runner(self.longer, lambda _: long(), "aside", facts=_tensors(long)),
            ]
        )

    def _prepare(self, tokens: int) -> Callable[[], object]:
        (unit,) = build(self.spec, self.dim, self.heads)
        return partial(unit.backpropagate, torch.randn(1, tokens, self.dim, requires_grad=True))


class GrowingScan(Growing):
    """A scan alone."""

    group = "Scans at two lengths, forward and backward"

    def _prepare(self, tokens: int) -> Callable[[], object]:
        inputs = Inputs(self.spec, (1, self.heads, tokens, self.dim // self.heads))
        return lambda: torch.autograd.grad(inputs.scan(), inputs.leaves, inputs.v.detach())


class Stepping(_Lengths):
    group = "A layer's cached step, early and late"

    def race(self) -> Race:
        units = build(self.spec, self.dim, self.heads)
        early, late = (Decoder(units, 1, tokens, self.dim) for tokens in self.tokens)
        runner = partial(Runner, own_clock=True)
        return Race(
            [
                runner(REGARD, lambda _: early.steps(), "regard", facts=_cache(early)),
                runner(self.longer, lambda _: late.steps(), "aside", facts=_cache(late)),
            ]
        )


def _tensors(work: Callable[[], object]) -> Callable[[float], dict[str, float]]:
    """Unlike the resident size, the peak of live tensors is the same on every run."""
    with PeakMemory() as memory:
        work()
    return lambda _: {"tensor_bytes": memory.peak}


def _cache(decoder: Decoder) -> Callable[[float], dict[str, float]]:
    return lambda _: {"cache_bytes": decoder.nbytes}
