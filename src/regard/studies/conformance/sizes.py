"""Sizes at which a mechanism shows what it does."""

from regard.catalog.mechanism import Mechanism, assemble
from regard.core.arguments import check_count
from regard.core.parts import Part, Spec
from regard.errors import RegardError, warn
from regard.studies.miniature import extent, shrunk
from regard.studies.stack import Stack

# The shortest input ends in a partial tile. The longest bounds the reference's memory.
SHORTEST, LONGEST = 70, 600
_ROOM = 20  # For the padding, and for some tokens beyond a part's extent.
_HEADS, _HEAD_DIM = (4, 8, 12, 16), 12


def fitted(mechanism: Mechanism) -> tuple[Mechanism, int]:
    """The parts, shrunk if need be, and a length at which they prune and caches turn over."""
    longest = LONGEST
    if mechanism.embedded and (limit := mechanism.embedded.limit):
        if limit < SHORTEST + _ROOM:
            raise RegardError(
                f"The check needs {SHORTEST + _ROOM} positions, and {mechanism.embedded} has "
                f"{limit}. Check one with more."
            )
        longest = min(longest, limit - _ROOM)
    parts = []
    for part in mechanism.spec.parts:
        small = part if _needs(part) <= longest else shrunk(part, (SHORTEST - _ROOM) // 2)
        if small != part:
            warn(f"{part} acts in full only on long inputs, so it is checked as {small}.")
        elif extent(part) >= longest - _ROOM:
            raise RegardError(
                f"{part} acts in full only beyond {extent(part):,} tokens, and the check has "
                f"{longest}. Make that length one of its arguments, and check a smaller one."
            )
        parts.append(small)
    return assemble(Spec(tuple(parts))), min(max(SHORTEST, *map(_needs, parts)), longest)


def _needs(part: Part) -> int:
    return 2 * extent(part) + _ROOM


def widths(mechanism: Mechanism, dim: int | None, heads: int | None) -> tuple[int, int]:
    """The width and the heads. Only 1 < G < H shows whether a head reads the right KV head."""
    check_count("check", dim=dim, heads=heads)
    fitting, refusals = [], []
    for count in [heads] if heads else _HEADS:
        sizes = dim or count * _HEAD_DIM, count
        try:
            layer = Stack(mechanism, mechanism.roles()[0], *sizes).layers[0]
        except RegardError as error:
            refusals.append(error)
            continue
        if 1 < layer.projections.kv_heads < count:
            return sizes
        fitting.append(sizes)
    if not fitting:
        raise refusals[0]
    return fitting[0]
