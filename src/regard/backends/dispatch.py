"""Chooses the backend for a call. Each one takes the call or says why not."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

import torch
from torch import Tensor

from regard.backends import native, reference, sdpa
from regard.backends.native import library
from regard.core.call import Call
from regard.errors import RegardError, unknown


class Backend(Protocol):
    def declines(self, call: Call) -> str | None: ...

    def run(self, call: Call) -> Tensor: ...


BACKENDS: dict[str, Backend] = {"native": native, "sdpa": sdpa, "reference": reference}


class _Settings(threading.local):
    def __init__(self) -> None:
        self.forced: str | None = None
        self.used: set[str] | None = None


_settings = _Settings()


@contextmanager
def use_backend(name: str) -> Iterator[None]:
    """Run this thread's attention on "native", "sdpa" or "reference", or raise why it cannot."""
    if name not in BACKENDS:
        raise unknown("backend", name, BACKENDS)
    before, _settings.forced = _settings.forced, name
    try:
        yield
    finally:
        _settings.forced = before


@contextmanager
def watch_backends() -> Iterator[set[str]]:
    """Collects the names of the backends that serve this thread's calls."""
    used: set[str] = set()
    before, _settings.used = _settings.used, used
    try:
        yield used
    finally:
        _settings.used = before
        if before is not None:
            before.update(used)


def choose(call: Call) -> str:
    if name := _settings.forced:
        if reason := BACKENDS[name].declines(call):
            raise RegardError(
                f"The {name} backend cannot serve this call: {reason}. "
                "Leave out use_backend to let regard choose one that can."
            )
        return name
    if call.q.device.type == "cpu" and not torch.compiler.is_compiling():
        library.warn_if_missing()
    return next(name for name, backend in BACKENDS.items() if not backend.declines(call))


def run(call: Call) -> Tensor:
    name = choose(call)
    if _settings.used is not None:
        _settings.used.add(name)
    return BACKENDS[name].run(call)
