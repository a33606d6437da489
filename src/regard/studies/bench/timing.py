"""Several ways to one tensor, the check that they agree, and the clock."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import torch
from torch import Tensor

from regard.errors import RegardError
from regard.studies.bench.race import REGARD, Runner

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
    peers: dict[str, Way]
    dropout: float = 0.0


def runners(contest: Contest, what: str, backward: bool) -> list[Runner]:
    """Ours first. They are checked without dropout, since each draws its own."""
    inputs = contest.ours.inputs if backward else ()  # A bias that the peers share is among them.
    with torch.set_grad_enabled(backward):
        out = contest.ours.attend(0.0)
        dout = torch.randn(out.shape, generator=torch.Generator().manual_seed(1))
        ours = results(out, inputs, dout)
        errors = {
            name: difference(ours, results(peer.attend(0.0), inputs, dout), name, what)
            for name, peer in contest.peers.items()
        }
    turn = partial(take_turn, dout=dout if backward else None, dropout=contest.dropout)
    peers = contest.peers.items()
    return [
        Runner(REGARD, partial(turn, contest.ours), "regard"),
        *(Runner(name, partial(turn, way), error=errors[name]) for name, way in peers),
    ]


def take_turn(way: Way, turn: int = 0, *, dout: Tensor | None, dropout: float = 0.0) -> None:
    """Forward and backward; or with no `dout`, forward without a graph."""
    with torch.set_grad_enabled(dout is not None):
        out = way.attend(dropout)
    if dout is not None:
        torch.autograd.grad(out, way.inputs, dout)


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


def results(out: Tensor, inputs: Sequence[Tensor], dout: Tensor) -> list[Tensor]:
    return [out.detach(), *(torch.autograd.grad(out, inputs, dout) if inputs else ())]


def difference(ours: Sequence[Tensor], theirs: Sequence[Tensor], peer: str, what: str) -> float:
    """The largest, over a tensor's largest number if that is above 1. Only rounding may pass."""
    largest = 0.0
    for a, b in zip(ours, theirs, strict=True):
        error = float((a - b).abs().max() / b.abs().max().clamp(min=1))
        if not error < _TOLERANCE:
            raise RegardError(
                f"regard and {peer} differ by {error:.1e} on {what}. Please report this."
            )
        largest = max(largest, error)
    return largest
