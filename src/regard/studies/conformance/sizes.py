"""Sizes at which a mechanism shows what it does."""

from regard.catalog.mechanism import Mechanism
from regard.core.arguments import check_count
from regard.errors import RegardError, warn
from regard.studies.miniature import extent
from regard.studies.stack import Stack

# The shortest input ends in a partial tile. The longest bounds the reference's memory.
SHORTEST, LONGEST = 70, 600
_ROOM = 20  # For the padding, and for some tokens beyond a part's extent.
_HEADS, _HEAD_DIM = (4, 8, 12, 16), 12


def length(mechanism: Mechanism) -> int:
    """Long enough for every part to prune, and for a rolling cache to turn over."""
    parts = mechanism.spec.parts
    time = min(max(SHORTEST, *(2 * extent(part) + _ROOM for part in parts)), LONGEST)
    if mechanism.embedded and (limit := mechanism.embedded.limit):
        if limit < SHORTEST + _ROOM:
            raise RegardError(
                f"The check needs {SHORTEST + _ROOM} positions, and {mechanism.embedded} has "
                f"{limit}. Check one with more."
            )
        time = min(time, limit - _ROOM)
    if mechanism.prefix > time - _ROOM:
        raise RegardError(
            f"A prefix of {mechanism.prefix} leaves no causal tokens among the {time} of the "
            "check. Check a shorter one."
        )
    for part in parts:
        if extent(part) >= time:
            warn(
                f"{part} acts in full only beyond {extent(part):,} tokens, and the check has "
                f"{time}. Check it with smaller arguments as well."
            )
    return time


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
