"""What the tests on a GPU share."""

import warnings
from contextlib import contextmanager

import torch


@contextmanager
def waits():
    """Collects the line of each call that makes Python wait for the GPU."""
    lines = []
    with warnings.catch_warnings(record=True, action="always") as caught:
        torch.cuda.set_sync_debug_mode("warn")
        try:
            yield lines
        finally:
            torch.cuda.set_sync_debug_mode("default")
    lines += [f"{w.filename}:{w.lineno}" for w in caught if "a synchronizing" in str(w.message)]


@contextmanager
def never_waiting():
    with waits() as lines:
        yield
    assert not lines, sorted(set(lines))


def distance(found, expected):
    """Of two lists of tensors, each taken as one vector, as a share of the expected norm."""
    a, b = (
        torch.cat([x.detach().double().cpu().flatten() for x in xs]) for xs in (found, expected)
    )
    return float((a - b).norm() / b.norm())
