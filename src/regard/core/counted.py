"""Positions that are known without being read, since reading them would wait for a GPU.

A tensor that `count` makes carries a note of its first position. Any operation drops the note.
"""

import torch
from torch import Tensor

_NOTE = "_regard_first_position"


def count(first: int, last: int, device: torch.device) -> Tensor:
    """The positions in [first, last), as [1, time]."""
    positions = torch.arange(first, last, device=device)[None]
    if not torch.compiler.is_compiling():
        setattr(positions, _NOTE, first)
    return positions


def known(positions: Tensor | None) -> range | None:
    """The positions, if `count` made them."""
    if positions is None or torch.compiler.is_compiling():
        return None
    first = getattr(positions, _NOTE, None)
    return range(first, first + positions.shape[1]) if isinstance(first, int) else None


def end_together(query: Tensor | None, key: Tensor | None) -> bool:
    """Whether both are known, and the last query stands at the last key."""
    of_query, of_key = known(query), known(key)
    return of_query is not None and of_key is not None and of_query.stop == of_key.stop


def highest(positions: Tensor) -> int | None:
    """The highest position, or -1 of none. None if finding it would make a device wait."""
    if (counted := known(positions)) is not None:
        return counted.stop - 1 if counted else -1
    if not positions.is_cpu:
        return None
    return int(positions.max()) if positions.numel() else -1
