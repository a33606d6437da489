"""Work that keeps only its inputs, and is done again in backward."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch.utils.checkpoint import checkpoint

from regard.core.call import traced_by_functorch

T = TypeVar("T")


def recomputed(work: Callable[..., T], *inputs: Any) -> T:
    """`work(*inputs)`, which must draw no random numbers."""
    if not torch.is_grad_enabled() or traced_by_functorch():
        return work(*inputs)
    return checkpoint(work, *inputs, use_reentrant=False, preserve_rng_state=False)
