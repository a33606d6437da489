"""Checks in bfloat16 that several ways to one result agree, and times them in turns on a GPU."""

import warnings
from collections.abc import Callable
from functools import partial
from statistics import median

import torch
from torch import Tensor

from regard.backends.dispatch import watch_backends
from regard.errors import RegardError
from regard.report.bench.gpu import GpuCase, GpuPeer
from regard.studies.bench.timing import Contest, Way, in_turns

_TOLERANCE = 3e-2  # Of the norm. Each side rounds to 8 bits several times.
_CALLS = 10  # In a row, so that Python runs ahead of the GPU where it can, as in a model.


def measure(contest: Contest, seconds: float) -> GpuCase:
    """The fastest peer comes first. One that cannot run the case is listed with its reason."""
    trains = bool(contest.ours.inputs)
    with torch.set_grad_enabled(trains):
        out = contest.ours.attend(0.0)
        dout = torch.empty_like(out).normal_(generator=torch.Generator(out.device).manual_seed(1))
        errors, skipped = _check(contest, dout)
        ways = [contest.ours, *(contest.peers[name] for name in errors)]
        turn = partial(_turn, dout=dout, dropout=contest.dropout)
        with watch_backends() as backends:
            turn(contest.ours)
        rounds = in_turns(turn, ways, seconds)
    ours, *theirs = ([median(times) for times in zip(*way, strict=True)] for way in rounds)
    peers = [
        GpuPeer(
            peer=name,
            forward=times[0],
            forward_backward=times[1] if trains else None,
            speedup=times[-1] / ours[-1],
            error=errors[name],
        )
        for name, times in zip(errors, theirs, strict=True)
    ]
    return GpuCase(
        name=contest.name,
        shape=list(contest.shape),
        backend=", ".join(sorted(backends)),
        rounds=len(rounds[0]),
        forward=ours[0],
        forward_backward=ours[1] if trains else None,
        peers=sorted(peers, key=lambda peer: peer["speedup"]),
        skipped=skipped,
    )


def _check(contest: Contest, dout: Tensor) -> tuple[dict[str, float], dict[str, str]]:
    """Without dropout, since each side draws its own: each peer's error, or why it has none."""

    def results(way: Way) -> list[Tensor]:
        out, inputs = way.attend(0.0), contest.ours.inputs
        prebuilt = not all(x.is_leaf for x in way.inputs)  # A bias, whose graph serves every turn.
        gradients = torch.autograd.grad(out, inputs, dout, retain_graph=prebuilt) if inputs else ()
        return [out.detach(), *gradients]

    ours, errors, skipped = results(contest.ours), {}, {}
    for name, way in contest.peers.items():
        try:
            with warnings.catch_warnings(action="ignore"):
                theirs = results(way)
                _work(way, dout, contest.dropout)
        except (ImportError, RuntimeError) as error:
            skipped[name] = str(error).strip().partition("\n")[0]
            continue
        gaps = [
            (a - b).float().norm() / b.float().norm() for a, b in zip(ours, theirs, strict=True)
        ]
        errors[name] = float(torch.stack(gaps).max())
        if not errors[name] < _TOLERANCE:
            raise RegardError(
                f"regard and {name} differ by {errors[name]:.1e} on {contest.name}, "
                f"{list(contest.shape)}. Please report this."
            )
    return errors, skipped


def _work(way: Way, dout: Tensor, dropout: float) -> None:
    out = way.attend(dropout)
    if way.inputs:
        torch.autograd.grad(out, way.inputs, dout)


def _turn(way: Way, dout: Tensor, dropout: float) -> list[float]:
    """The seconds of forward, and then if it trains of forward and backward together."""
    forward = seconds_of(partial(way.attend, dropout))
    return [forward, seconds_of(partial(_work, way, dout, dropout))] if way.inputs else [forward]


def seconds_of(work: Callable[[], object]) -> float:
    began, ended = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    work()
    began.record()
    for _ in range(_CALLS):
        work()
    ended.record()
    ended.synchronize()
    return began.elapsed_time(ended) / 1e3 / _CALLS
