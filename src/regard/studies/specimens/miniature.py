"""The length at which a part shows what it does, and the same part for a shorter length."""

import math
from contextlib import suppress
from dataclasses import fields, replace
from typing import Any, cast

import torch

from regard.core.heads import Storage
from regard.core.parts import Part, Pattern, Spec, Widths
from regard.domain.grid import OnGrid, changed, grid_patterns, on_grid
from regard.errors import RegardError
from regard.subquadratic.hybrid import Hybrid

_SEARCHED = (128, 512, 2048)


def extent(part: Part) -> int:
    """The longest sequence in which the part has yet to prune, drop or round all that it would."""
    if isinstance(part, Hybrid):
        return max(extent(inner) for spec in part.specs for inner in spec.parts)
    if isinstance(part, OnGrid) and part.grid:  # It takes no other length.
        return 0
    lengths = [part.covers()]
    if isinstance(part, Pattern):
        horizon = part.horizon()
        lengths += [part.prefix(), None if horizon is None else horizon + part.pinned()]
        if part.covers() is None:
            lengths.append(_unpruned(part))
    if isinstance(part, Storage):
        lengths.append(part.exact_for())
    return max(length or 0 for length in lengths)


def shrunk(part: Part, most: int) -> Part:
    """Halves the largest whole argument until the extent is at most `most`, or none is left."""
    if isinstance(part, Hybrid):
        first, second = (Spec(tuple(shrunk(p, most) for p in spec.parts)) for spec in part.specs)
        return replace(part, first=first, second=second)
    small = part
    while extent(small) > most and (smaller := _halved(small)):
        small = smaller
    return small if extent(small) < extent(part) else part


def small_grid(spec: Spec, most: float = math.inf) -> Spec:
    """The spec with its patterns' sizes written out, on a grid of at most so many cells."""
    spec = changed(spec, lambda part: part.sized(Widths(1, 1, 1)))
    sides = [side for part in grid_patterns(spec)[:1] for side in part.grid or ()]
    if math.prod(sides) <= most:
        return spec
    while math.prod(sides) > most:
        longest = sides.index(max(sides))
        sides[longest] = math.ceil(sides[longest] / 2)
    return on_grid(changed(spec, lambda part: replace(cast(Any, part), grid=None)), sides)


def _halved(part: Part) -> Part | None:
    given = [(getattr(part, field.name), field.name) for field in fields(part)]
    for value, name in sorted((pair for pair in given if type(pair[0]) is int), reverse=True):
        for half in (value // 2, value // 2 | 1) if value >= 4 else ():  # Some must stay odd.
            with suppress(RegardError):
                return replace(part, **{name: half})
    return None


def _unpruned(pattern: Pattern) -> int | None:
    """`covers`, from the definition: the first query that misses a key at or before it."""
    for time in _SEARCHED:
        key = torch.arange(time)[None, None, None]
        missed = (key <= key.mT) & ~pattern.allows(key.mT, key)
        if missed.any():
            return int(missed.nonzero()[:, 2].min())
    return None
