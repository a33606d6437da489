"""What each reader of pairs gives."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

TWICE = "give --data twice for two aligned files, source first"

Entry = tuple[str, str] | str  # A source and a target, or the reason for leaving a row out.


class Found(NamedTuple):
    names: Sequence[str]  # Of the two sides, if the files name them.
    entries: Iterable[Entry]
