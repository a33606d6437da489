"""The losses that some mechanisms need in training, besides the task's own."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

import torch
from torch import Tensor


class ExtraLosses:
    """The losses that layers have offered within `extra_losses`."""

    def __init__(self) -> None:
        self._pieces: dict[int, list[Tensor]] = {}

    def total(self) -> Tensor | None:
        """The sum over the layers for each query, [batch, time]; None if no layer has a loss.

        A layer that was called step by step has its steps joined along time.
        """
        layers = [torch.cat(pieces, dim=1) for pieces in self._pieces.values()]
        return torch.stack(layers).sum(0) if layers else None


class _Listening(threading.local):
    def __init__(self) -> None:
        self.losses: ExtraLosses | None = None


_listening = _Listening()


@contextmanager
def extra_losses() -> Iterator[ExtraLosses]:
    """Collects the losses of `coverage` and of `deepseek-sparse`'s indexer, over one pass.

    After the pass, `total()` of what it yields gives their sum for each query, [batch, time], or
    None if no layer has one. Add its mean to your own loss.
    """
    with _collecting(losses := ExtraLosses()):
        yield losses


def as_now() -> Callable[[], AbstractContextManager[None]]:
    """For work that is repeated later: losses are computed if they are now, but go to no one."""
    collected = _listening.losses is not None
    return lambda: _collecting(ExtraLosses() if collected else None)


@contextmanager
def _collecting(losses: ExtraLosses | None) -> Iterator[None]:
    before, _listening.losses = _listening.losses, losses
    try:
        yield
    finally:
        _listening.losses = before


def report_loss(owner: object, loss: Callable[[], Tensor]) -> None:
    """Offers a loss for each query, [batch, time]. It is computed only if someone collects it."""
    if (losses := _listening.losses) is not None:
        losses._pieces.setdefault(id(owner), []).append(loss())
