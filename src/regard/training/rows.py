"""A step's batch in pieces: for each rank, one for each pass that it accumulates."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Rows:
    """A batch that is yet to be made, so that a rank need only read its own rows of it.

    The losses of its pieces, and their counts of targets, must add up to those of the whole.
    """

    count: int
    take: Callable[[slice], Any]  # The batch of these rows alone. There is at least one.
