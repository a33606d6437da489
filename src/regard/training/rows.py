"""A step's batch in pieces: for each rank, one for each pass that it accumulates."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any


@dataclass(frozen=True)
class Rows:
    """A batch that is yet to be made, so that a rank need only read its own rows of it.

    The losses of its pieces, and their counts of targets, must add up to those of the whole.
    """

    count: int
    take: Callable[[slice], Any]  # The batch of these rows alone. There is at least one.

    def cut(self, rank: int, ranks: int, passes: int) -> list[slice]:
        """A rank's rows for each pass. Every rank makes as many, so its last may have no row."""
        pieces = even_slices(self.count, ranks * min(passes, -(-self.count // ranks)))
        return pieces[rank::ranks]


def even_slices(count: int, pieces: int) -> list[slice]:
    """Their sizes differ by one at most, and the larger come first."""
    size, larger = divmod(count, pieces)
    ends = [n * size + min(n, larger) for n in range(pieces + 1)]
    return [slice(*pair) for pair in pairwise(ends)]
