"""What a process measures of one spec or baseline at one length. Every figure is per layer."""

from dataclasses import dataclass
from functools import partial
from statistics import quantiles
from typing import Any, NamedTuple

import torch
from torch import Tensor

from regard.backends.dispatch import watch_backends
from regard.report.bench.measurements import Measure, Reading
from regard.studies.bench import resident
from regard.studies.bench.scaling.subjects import WARM_UP, Decoder, Unit, build
from regard.studies.bench.timing import in_turns, timed
from regard.training.memory import PeakMemory

_ROUNDS = 3


class Found(NamedTuple):
    readings: dict[Measure, Reading]
    backends: set[str]


@dataclass(frozen=True)
class Point:
    name: str
    dim: int
    heads: int
    batch: int
    length: int
    seconds: float  # To spend on a timing, if its fewest rounds take less.

    def training(self) -> Found:
        units, x = build(self.name, self.dim, self.heads), self._input(self.length)

        def train(x: Tensor) -> float:
            return sum(timed(unit.backpropagate, x) for unit in units)

        train(self._input(min(self.length, WARM_UP)))
        with watch_backends() as backends:
            (rounds,) = in_turns(train, [x], self.seconds, _ROUNDS)
        return Found({"train_seconds": _reading(rounds, units)}, backends)

    def memory(self) -> Found:
        units, added = build(self.name, self.dim, self.heads), 0
        for unit in units:
            unit.backpropagate(self._input(min(self.length, WARM_UP)))
        x = self._input(self.length)
        for unit in units:
            if resident.measurable():
                added += resident.added_resident(partial(unit.backpropagate, x))
            else:
                with PeakMemory() as memory:
                    unit.backpropagate(x)
                added += memory.peak
        return Found({"memory_bytes": _reading([added], units)}, set())

    def decoding(self) -> Found:
        units = build(self.name, self.dim, self.heads)
        decoder = Decoder(units, self.batch, self.length, self.dim)
        with watch_backends() as backends:
            (rounds,) = in_turns(Decoder.steps, [decoder], self.seconds, _ROUNDS)
        step, cache = _reading(rounds, units), _reading([decoder.nbytes], units)
        return Found({"step_seconds": step, "cache_bytes": cache}, backends)

    def _input(self, length: int) -> Tensor:
        return torch.randn(self.batch, length, self.dim, requires_grad=True)


def _reading(totals: list[float], units: list[Unit[Any]]) -> Reading:
    layers = sum(unit.layers for unit in units)
    each = [total / layers for total in totals]
    low, value, high = quantiles(each, method="inclusive") if each[1:] else each * 3
    return Reading(value=value, low=low, high=high)
