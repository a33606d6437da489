"""Checks that several ways to one result agree, and times them in turns."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import TypeVar

import torch
from torch import Tensor

from regard.backends.dispatch import watch_backends
from regard.errors import RegardError
from regard.measurements import Against, Timed, Timing

_TOLERANCE = 1e-4
_LEAST_ROUNDS = 5
Side = TypeVar("Side")
Took = TypeVar("Took")


@dataclass(frozen=True, eq=False)
class Way:
    attend: Callable[[float], Tensor]  # From the rate of dropout to the output.
    inputs: Sequence[Tensor] = ()  # Whose gradients are timed. With none, nothing has a gradient.


@dataclass(frozen=True)
class Contest:
    name: str
    shape: Sequence[int]
    ours: Way
    peers: dict[str, Way]  # Calls of SDPA.
    dropout: float = 0.0


def measure(contest: Contest, seconds: float) -> Timed:
    """Beside the fastest of the peers. The others are listed too."""
    trains = bool(contest.ours.inputs)
    with torch.set_grad_enabled(trains):
        dout, backends, error = _check(contest)
        once = partial(take_turn, dout=dout, dropout=contest.dropout)
        rounds = in_turns(once, [contest.ours, *contest.peers.values()], seconds)
    ours, *peers = ([median(times) for times in zip(*way, strict=True)] for way in rounds)
    best, *others = (
        Against(
            peer=name,
            forward=_timing(ours[0], peer[0]),
            forward_backward=_timing(ours[1], peer[1]) if trains else None,
        )
        for name, peer in sorted(zip(contest.peers, peers, strict=True), key=lambda p: p[1][1])
    )
    return Timed(
        name=contest.name,
        shape=list(contest.shape),
        backend=backends,
        rounds=len(rounds[0]),
        error=error,
        **best,
        others=others,
    )


def take_turn(way: Way, dout: Tensor, dropout: float = 0.0) -> tuple[float, float]:
    """The seconds of forward, and of forward and backward together."""
    began = time.perf_counter()
    out = way.attend(dropout)
    forward = time.perf_counter() - began
    if way.inputs:
        torch.autograd.grad(out, way.inputs, dout)
    return forward, time.perf_counter() - began


def timed(work: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def in_turns(
    once: Callable[[Side], Took], sides: Sequence[Side], seconds: float, least: int = _LEAST_ROUNDS
) -> list[list[Took]]:
    """Each side's rounds. They take turns, so that a change in the machine's load falls on all."""
    rounds: list[list[Took]] = [[] for _ in sides]
    end = time.perf_counter() + seconds
    while len(rounds[0]) < least or time.perf_counter() < end:
        for side, times in zip(sides, rounds, strict=True):
            times.append(once(side))
    return rounds


@contextmanager
def seeded() -> Iterator[None]:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        yield


def _check(contest: Contest) -> tuple[Tensor, str, float]:
    """The gradient to time with, our backends, and the largest difference from a peer."""
    with watch_backends() as backends:
        ours = contest.ours.attend(0.0)
    dout = torch.randn(ours.shape, generator=torch.Generator().manual_seed(1))
    inputs = contest.ours.inputs  # A bias that the peers share is differentiated for each.
    what = f"{contest.name}, {list(contest.shape)}"
    largest = max(
        difference(ours, peer.attend(0.0), inputs, dout, f"SDPA ({name})", what)
        for name, peer in contest.peers.items()
    )
    return dout, ", ".join(sorted(backends)), largest


def difference(
    ours: Tensor, theirs: Tensor, inputs: Sequence[Tensor], dout: Tensor, peer: str, what: str
) -> float:
    """The largest, in the output or a gradient. It raises if rounding cannot explain it."""

    def results(out: Tensor) -> list[Tensor]:
        gradients = torch.autograd.grad(out, inputs, dout, retain_graph=True) if inputs else ()
        return [out.detach(), *gradients]

    largest = 0.0
    for a, b in zip(results(ours), results(theirs), strict=True):
        error = float((a - b).abs().max() / b.abs().max().clamp(min=1))
        if not error < _TOLERANCE:
            raise RegardError(
                f"regard and {peer} differ by {error:.1e} on {what}. Please report this."
            )
        largest = max(largest, error)
    return largest


def _timing(ours: float, peer: float) -> Timing:
    return Timing(regard=ours, sdpa=peer, speedup=peer / ours)
