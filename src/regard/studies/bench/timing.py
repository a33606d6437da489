"""Checks that several ways to one result agree, and times them in turns."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import TypeVar

import torch
from torch import Tensor

from regard.backends.dispatch import watch_backends
from regard.errors import RegardError
from regard.results import Against, Timed, Timing

_TOLERANCE = 1e-4
_LEAST_ROUNDS = 5
Side = TypeVar("Side")
Took = TypeVar("Took")


@dataclass(frozen=True)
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

        def once(way: Way) -> tuple[float, float]:
            began = time.perf_counter()
            out = way.attend(contest.dropout)
            forward = time.perf_counter() - began
            if trains:
                torch.autograd.grad(out, way.inputs, dout)
            return forward, time.perf_counter() - began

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


def in_turns(
    once: Callable[[Side], Took], sides: Sequence[Side], seconds: float
) -> list[list[Took]]:
    """Each side's rounds. They take turns, so that a change in the machine's load falls on all."""
    rounds: list[list[Took]] = [[] for _ in sides]
    end = time.perf_counter() + seconds
    while len(rounds[0]) < _LEAST_ROUNDS or time.perf_counter() < end:
        for side, times in zip(sides, rounds, strict=True):
            times.append(once(side))
    return rounds


def _check(contest: Contest) -> tuple[Tensor, str, float]:
    """The gradient to time with, our backends, and the largest difference from a peer."""
    with watch_backends() as backends:
        ours = contest.ours.attend(0.0)
    dout = torch.randn(ours.shape, generator=torch.Generator().manual_seed(1))

    def results(out: Tensor) -> list[Tensor]:
        inputs = contest.ours.inputs  # A bias that the peers share is differentiated for each.
        gradients = torch.autograd.grad(out, inputs, dout, retain_graph=True) if inputs else ()
        return [out.detach(), *gradients]

    found, largest = results(ours), 0.0
    for name, peer in contest.peers.items():
        for a, b in zip(found, results(peer.attend(0.0)), strict=True):
            error = float((a - b).abs().max() / b.abs().max().clamp(min=1))
            if not error < _TOLERANCE:
                raise RegardError(
                    f"regard and SDPA ({name}) differ by {error:.1e} on {contest.name}, "
                    f"{list(contest.shape)}. Please report this."
                )
            largest = max(largest, error)
    return dout, ", ".join(sorted(backends)), largest


def _timing(ours: float, peer: float) -> Timing:
    return Timing(regard=ours, sdpa=peer, speedup=peer / ours)
