"""Chooses the backend for a call. Each one takes the call or says why not."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from regard.backends import flex, native, reference, sdpa, tiled, triton
from regard.backends.native import decode, library
from regard.backends.native import scan as native_scan
from regard.backends.scans import chunked, fla, stepwise
from regard.core.call import Call, Result
from regard.core.precision import without_autocast
from regard.core.scan import Scan, Scanned
from regard.errors import RegardError, unknown


class Backend(Protocol):
    def declines(self, call: Call) -> str | None: ...

    def run(self, call: Call) -> Result: ...


class ScanBackend(Protocol):
    def declines(self, scan: Scan) -> str | None: ...

    def run(self, scan: Scan) -> Scanned: ...


@dataclass(frozen=True)
class Plain:
    """Attention that its mixer does itself, in plain PyTorch and in linear memory."""

    reason: str  # Why no kernel takes it.


Work = Call | Scan | Plain
BACKENDS = ("native", "sdpa", "triton", "flex", "fla", "tiled", "reference")  # By preference.
ONLY_CUDA = ("triton", "flex", "fla")
PAIRWISE: dict[str, Backend] = {
    "native": native,
    "sdpa": sdpa,
    "triton": triton,
    "flex": flex,
    "tiled": tiled,
    "reference": reference,
}
SCANS: dict[str, ScanBackend] = {
    "native": native_scan,
    "fla": fla,
    "tiled": chunked,
    "reference": stepwise,
}


class _Settings(threading.local):
    def __init__(self) -> None:
        self.forced: str | None = None
        self.used: set[str] | None = None
        self.calls: list[Work] | None = None


_settings = _Settings()


@contextmanager
def use_backend(name: str) -> Iterator[None]:
    """Within the block, runs this thread's attention on one backend, or raises with the reason.

    They are "native" for a CPU; "sdpa", "triton", "flex" and "fla" for a GPU; "tiled", which is
    plain PyTorch in linear memory; and "reference". A refused call leaves its cache as it was.
    """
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


@contextmanager
def watch_calls() -> Iterator[list[Work]]:
    """Collects this thread's calls, so that each backend can be asked about them."""
    calls: list[Work] = []
    before, _settings.calls = _settings.calls, calls
    try:
        yield calls
    finally:
        _settings.calls = before


def forced() -> str | None:
    """The backend that `use_backend` has named, if any."""
    return _settings.forced


def allows_native() -> bool:
    """Whether the small kernels around attention may run."""
    return _settings.forced in (None, "native")


def declines(name: str, call: Work) -> str | None:
    if isinstance(call, Call):
        return PAIRWISE[name].declines(call) if name in PAIRWISE else "it has only recurrences"
    if isinstance(call, Plain):
        return None if name in ("tiled", "reference") else call.reason
    return SCANS[name].declines(call) if name in SCANS else "it has no recurrence"


def choose(call: Work) -> str:
    if name := _settings.forced:
        if reason := declines(name, call):
            raise RegardError(
                f"The {name} backend cannot serve this call: {reason}. "
                "Leave out use_backend to let regard choose one that can."
            )
        return name
    if isinstance(call, Plain):
        return "tiled"
    if call.q.device.type == "cpu" and not torch.compiler.is_compiling():
        library.warn_if_missing()
    name = next(name for name in BACKENDS if not declines(name, call))
    if isinstance(call, Scan):
        return name
    if call.q.is_cuda and (name == "triton" or (name == "sdpa" and not _suits_sdpa(call))):
        # These two need no copy of a mask, and skip what it hides. Ours takes what PyTorch's lacks.
        return next((each for each in ("flex", "triton") if not declines(each, call)), name)
    if call.fused and name == "tiled":
        reason = (triton if call.q.is_cuda else native).declines(call)
        raise RegardError(
            f"The spec says flash, but no kernel can serve this call: {reason}. "
            "Leave out flash to let regard choose a backend that can."
        )
    return name


def _suits_sdpa(call: Call) -> bool:
    return sdpa.is_direct(call) or not (sdpa.is_large(call) or flex.suits(call))


def admit(call: Work) -> str:
    """Chooses the backend, and tells those who watch."""
    name = choose(call)
    if _settings.used is not None:
        _settings.used.add(name)
    if _settings.calls is not None:
        _settings.calls.append(call)
    return name


def admit_folded() -> bool:
    """Whether a kernel may attend with no `Call` to show for it. If so, tells those who watch."""
    if not allows_native() or _settings.calls is not None:
        return False
    if _settings.used is not None:
        _settings.used.add("native")
    return True


def plain_step(q: Tensor, k: Tensor, v: Tensor) -> Tensor | None:
    """Scaled dot-product attention for one query and no option, if the decode kernel can take it.

    A long cache pushes Python's own code out of the processor's caches, and describing the step as
    a `Call` then costs a third as much as the step.
    """
    if torch.compiler.is_compiling() or _settings.forced or _settings.calls is not None:
        return None
    out = decode.plain_step(q, k, v)
    if out is not None and _settings.used is not None:
        _settings.used.add("native")
    return out


def run(call: Call) -> Result:
    return PAIRWISE[admit(call)].run(call)


def run_scan(scan: Scan) -> Scanned:
    with without_autocast(scan.q):
        name = admit(scan)
        return SCANS[name].run(scan if name == "fla" else scan.widened())
