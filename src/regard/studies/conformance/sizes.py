"""Sizes at which a mechanism shows what it does."""

import math

import torch

from regard.catalog.assembly import assemble
from regard.catalog.mechanism import Mechanism
from regard.core.arguments import check_count
from regard.core.parts import Part, Spec
from regard.core.place import Place
from regard.domain.grid import grid_patterns
from regard.errors import RegardError, warn
from regard.studies.specimens.miniature import extent, shrunk, small_grid
from regard.studies.specimens.stack import Stack

# The shortest input ends in a partial tile. The longest bounds the reference's memory.
SHORTEST, LONGEST = 70, 600
_ROOM = 20  # For the padding, and for some tokens beyond a part's extent.
# A head's width and the numbers of heads to try with it. The later ones are for unusual arguments.
_SIZES = ((12, (4, 8, 12, 16)), (12, range(5, 33)), (64, (4, 8)), (256, (4,)))


def fitted(mechanism: Mechanism) -> tuple[Mechanism, int]:
    """The parts, shrunk if need be, and a length at which they prune and caches turn over."""
    longest = LONGEST
    if limit := mechanism.longest():
        if limit < SHORTEST + _ROOM:
            raise RegardError(
                f"The check needs {SHORTEST + _ROOM} positions, and '{mechanism.spec}' has "
                f"{limit}. Check one with more."
            )
        longest = min(longest, limit - _ROOM)
    parts, smaller = [], small_grid(mechanism.spec, (longest - _ROOM) // 2)
    for part, small in zip(small_grid(mechanism.spec).parts, smaller.parts, strict=True):
        if _needs(small) > longest:
            small = shrunk(small, (SHORTEST - _ROOM) // 2)
        if extent(small) >= longest - _ROOM:
            raise RegardError(
                f"{part} acts in full only beyond {extent(part):,} tokens, and the check has "
                f"{longest}. Make that length one of its arguments, and check a smaller one."
            )
        if small != part:
            warn(f"{part} acts in full only on long inputs, so it is checked as {small}.")
        parts.append(small)
    spec, time = Spec(tuple(parts)), min(max(SHORTEST, *map(_needs, parts)), longest)
    for pattern in grid_patterns(spec):
        side = min(math.isqrt(time) + 1, math.isqrt(longest))
        return assemble(spec), math.prod(pattern.grid or (side, side))
    return assemble(spec), time


def _needs(part: Part) -> int:
    return 2 * extent(part) + _ROOM


def widths(mechanism: Mechanism, dim: int | None, heads: int | None) -> tuple[int, int]:
    """The width and the heads. Only 1 < G < H shows whether a head reads the right KV head."""
    check_count("check", dim=dim, heads=heads)
    refusals: list[RegardError] = []
    for head_dim, counts in _SIZES:
        fitting = []
        for count in [heads] if heads else counts:
            sizes = dim or count * head_dim, count
            try:
                if 1 < _kv_heads(mechanism, *sizes) < count:
                    return sizes
                fitting.append(sizes)
            except RegardError as error:
                refusals.append(error)
        if fitting:
            return fitting[0]
    raise refusals[0]


def _kv_heads(mechanism: Mechanism, dim: int, heads: int) -> int:
    """Raises if a part refuses these sizes, which a rotation does only when it is called."""
    layers = Stack(mechanism, mechanism.roles()[0], dim, heads).layers
    place = Place(torch.zeros(1, 1, dtype=torch.long))
    for layer in layers:
        for transform in layer.mechanism.transforms:
            width = layer.mechanism.mixer.score.mapped_width(layer.projections.query_dim)
            transform(torch.zeros(1, 1, 1, width), place)
    return min(layer.projections.kv_heads for layer in layers)
