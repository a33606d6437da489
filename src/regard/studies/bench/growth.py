"""How the cost of a layer or a scan grows with the length of its input."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import median

import torch

from regard.backends.dispatch import watch_backends
from regard.measurements import Growth, Steps
from regard.studies.bench import resident
from regard.studies.bench.apart import Apart
from regard.studies.bench.scans import Inputs
from regard.studies.bench.subjects import WARM_UP, Decoder, build
from regard.studies.bench.timing import in_turns, seeded, timed
from regard.training.memory import PeakMemory


@dataclass(frozen=True)
class _Layer:
    spec: str
    dim: int
    heads: int
    tokens: tuple[int, int]

    @property
    def name(self) -> str:
        return f"{self.spec}, {self.dim} wide, {self.heads} heads"


class Growing(_Layer):
    """A whole layer, forward and backward."""

    def prepare(self, tokens: int) -> Callable[[], object]:
        with seeded():
            (unit,) = build(self.spec, self.dim, self.heads)
            return partial(unit.backpropagate, torch.randn(1, tokens, self.dim, requires_grad=True))


class Stepping(_Layer):
    """A whole layer's cached step."""

    def measure(self, seconds: float) -> Steps:
        with seeded():
            units = build(self.spec, self.dim, self.heads)
            decoders = [Decoder(units, 1, tokens, self.dim) for tokens in self.tokens]
        with watch_backends() as backends:
            rounds = in_turns(Decoder.steps, decoders, seconds)
        return Steps(
            name=self.name,
            backend=", ".join(sorted(backends)),
            tokens=list(self.tokens),
            seconds=[median(times) for times in rounds],
            cache_bytes=[decoder.nbytes for decoder in decoders],
        )


@dataclass(frozen=True)
class GrowingScan:
    """A scan alone, forward and backward."""

    kind: str
    heads: int
    dim: int
    tokens: tuple[int, int]

    @property
    def name(self) -> str:
        return f"{self.kind} scan, {self.heads} heads of {self.dim}"

    def prepare(self, tokens: int) -> Callable[[], object]:
        inputs = Inputs(self.kind, (1, self.heads, tokens, self.dim))
        return lambda: torch.autograd.grad(inputs.scan(), inputs.leaves, inputs.v.detach())


def measure_growth(case: Growing | GrowingScan, seconds: float) -> Growth:
    rises = None
    if resident.measurable():
        rises = [Apart().run(partial(_rise, case, tokens)) for tokens in case.tokens]
    passes, added = [case.prepare(tokens) for tokens in case.tokens], []
    for train in passes:
        with watch_backends() as backends, PeakMemory() as memory:
            train()
        added.append(memory.peak)
    return Growth(
        name=case.name,
        backend=", ".join(sorted(backends)),
        tokens=list(case.tokens),
        seconds=[median(times) for times in in_turns(timed, passes, seconds)],
        added_bytes=added,
        resident_bytes=rises,
    )


def _rise(case: Growing | GrowingScan, tokens: int) -> int:
    case.prepare(min(tokens, WARM_UP))()
    return resident.added_resident(case.prepare(tokens))
