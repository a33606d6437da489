"""What the tests on a GPU share."""

from contextlib import contextmanager

import torch


@contextmanager
def never_waiting():
    """Raises at whatever makes Python wait for the GPU."""
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


def distance(found, expected):
    """Of two lists of tensors, each taken as one vector, as a share of the expected norm."""
    a, b = (
        torch.cat([x.detach().double().cpu().flatten() for x in xs]) for xs in (found, expected)
    )
    return float((a - b).norm() / b.norm())
