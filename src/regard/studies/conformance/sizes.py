"""A length at which a mechanism shows what it does."""

import math

from regard.catalog.assembly import assemble
from regard.catalog.mechanism import Mechanism
from regard.core.parts import Part, Spec
from regard.domain.grid import grid_patterns
from regard.errors import RegardError, warn
from regard.studies.specimens.miniature import extent, shrunk, small_grid

# The shortest input ends in a partial tile. The longest bounds the reference's memory.
SHORTEST, LONGEST = 70, 600
_ROOM = 20  # For the padding, and for some tokens beyond a part's extent.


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
