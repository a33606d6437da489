"""A table as a stream of rows of text, whatever format it came in."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, time
from decimal import Decimal
from functools import cached_property
from itertools import islice
from typing import Self

from regard.data.tables.numerals import Number
from regard.data.text import composed


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(1 for cell in self.cells if cell.strip())

    def cell(self, column: int) -> str:
        """The cell in `column`, which is blank if the row stops short of it."""
        return self.cells[column] if column < len(self.cells) else ""

    def padded(self, width: int) -> "Row":
        lacking = width - len(self.cells)
        return Row(self.line, self.cells[:width] + [""] * lacking) if lacking else self

    def __str__(self) -> str:
        """The first cells, cut short, for a message."""
        return ", ".join(repr(c if len(c) <= 30 else c[:27] + "...") for c in self.cells[:8])


@dataclass(frozen=True)
class Table:
    """The rows that are not blank, each cell stripped. They are read anew each time."""

    place: str
    with_blanks: Callable[[], Iterator[Row]]
    separator: str | None = None
    keys: Row | None = None  # The header, in a format that keeps it apart from the rows.
    skipped: int = 0

    def __iter__(self) -> Iterator[Row]:
        return islice((row for row in self.with_blanks() if any(row.cells)), self.skipped, None)

    def after(self, count: int) -> Self:
        return replace(self, skipped=self.skipped + count)

    @cached_property
    def widths(self) -> Counter[int]:
        """How many rows have each number of cells."""
        return Counter(len(row.cells) for row in self)

    @property
    def width(self) -> int:
        return len(self.keys.cells) if self.keys else _commonest(self.widths)


def usual_width(rows: Iterable[Row]) -> int:
    """The commonest number of cells among rows that have several; in a tie, the smallest."""
    return _commonest(Counter(len(row.cells) for row in rows))


def one_line(text: str) -> str:
    """Stripped, with a space for each line break and the white space around it."""
    return " ".join(filter(None, map(str.strip, text.split("\n"))))


def as_cell(value: object) -> str:
    """The text for a value of a format that has types, with dates in ISO form."""
    if isinstance(value, str):
        return one_line(composed(value))
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        return Number(str(value).removesuffix(".0"))
    if isinstance(value, datetime) and not value.tzinfo and value.time() == time():
        return value.date().isoformat()
    return str(value)


def _commonest(widths: Counter[int]) -> int:
    return max(sorted(widths.keys() - {0, 1}), key=widths.__getitem__, default=1)
