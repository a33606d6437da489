"""A kernel's gradients have no gradients of their own, so its definition gives those that do."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor


@torch.enable_grad()
def gradients_of(
    definition: Callable[..., Sequence[Tensor | None]],
    inputs: Sequence[Any],
    given: Sequence[Tensor | None],
    wanted: Sequence[bool],
) -> tuple[Tensor | None, ...]:
    """For the `wanted` inputs, from those `given` for the results of `definition(*inputs)`."""
    # A view of each, because one tensor may be passed twice.
    views = [x.view_as(x) if want else x for x, want in zip(inputs, wanted, strict=False)]
    pairs = zip(definition(*views), given, strict=True)
    used = [(y, dy) for y, dy in pairs if y is not None and dy is not None and y.requires_grad]
    if not used:
        return (None,) * len(wanted)
    found = iter(
        torch.autograd.grad(
            [y for y, _ in used],
            [x for x, want in zip(views, wanted, strict=False) if want],
            [dy for _, dy in used],
            create_graph=True,
            materialize_grads=True,
        )
    )
    return tuple(next(found) if want else None for want in wanted)
