"""One unit of a translation memory, in any format."""

from typing import NamedTuple

UNTRANSLATED, FUZZY = "untranslated", "fuzzy"


class Unit(NamedTuple):
    source: str  # The language that it was translated from, if that is known.
    texts: list[tuple[str, str]]  # Each language's tag, as the file writes it, and its text.
    fault: str | None = None  # Why it gives no pair, in any languages.
