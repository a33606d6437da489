"""A table in memory, with columns that are found by name and read as text or as numbers."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from regard.data.tables.headers import name_key
from regard.data.tables.numerals import (
    DECIMALS,
    decimal_mark,
    is_ambiguous,
    is_missing,
    is_number,
    parse_number,
)
from regard.data.tables.rows import Row
from regard.errors import RegardError, warn

_INDEX = re.compile(r"|Unnamed: 0.*|__index_level_0__")  # What pandas calls a nameless one.
_WHOLE, _FINAL_ZERO = re.compile(r"[^\d.,]*\d{1,3}[^\d.,]*"), re.compile(r"[.,]\d\d0")
_FILLERS = {None, -99, -999}  # Instruments write these numbers for no value.
_DOTTED_DATE = re.compile(r"\d\d?\. ?\d\d?\. ?\d\d|(0[1-9]|1[0-2])\.(19|20)\d\d$")


@dataclass(frozen=True)
class Sheet:
    """A table whose rows all have one width. Columns are indexed from 0, and cells are text."""

    place: str
    header: list[str] | None
    rows: list[Row]
    separator: str | None = None
    dropped: dict[str, int] = field(default_factory=dict)
    decimal: str | None = None  # What --decimal says.

    @property
    def width(self) -> int:
        return len(self.header or self.rows[0].cells)

    @cached_property
    def columns(self) -> list[int]:
        """The columns that hold data: neither the empty ones nor an index that pandas added."""
        filled = [i for i in range(self.width) if any(row.cells[i] for row in self.rows)]
        return [i for i in filled if not self._is_index(i)]

    def name(self, column: int) -> str:
        return (self.header[column] if self.header else "") or f"column {column + 1}"

    def cells(self, column: int) -> list[str]:
        return [row.cells[column] for row in self.rows]

    def find(self, names: Iterable[str]) -> int | None:
        """The column called by the earliest of `names` that the header has, in any case."""
        keys = [name_key(name) for name in self.header or []]
        return next((keys.index(key) for key in map(name_key, names) if key and key in keys), None)

    def column(self, given: str, flag: str = "--columns") -> int:
        """The column that a user gave to `flag`: a name in the header, or a number from 1."""
        given, header = given.strip(), self.header or []
        exact = [i for i, name in enumerate(header) if name == given]
        found = exact or [i for i, name in enumerate(header) if name_key(name) == name_key(given)]
        if given.isdecimal() and 1 <= int(given) <= self.width:
            return int(given) - 1
        if given and len(found) == 1:
            return found[0]
        cause = f"{len(found)} columns" if given and found else "no column"
        raise RegardError(
            f"{self.place} has {cause} {given!r}: {self.outline}. Give {flag} "
            f"{'one of those names, or ' if header else ''}a number from 1 to {self.width}."
        )

    @property
    def outline(self) -> str:
        """What the columns are, as a clause of a message."""
        if self.header:
            return f"its header is {Row(0, self.header)}"
        first = next((row for row in self.rows if row.filled), self.rows[0])
        return f"it has no header, and line {first.line} is {first}"

    def is_numeric(self, column: int) -> bool:
        """Whether most values in the column are numbers. `numbers` names any that is not."""
        cells = [cell for cell in self.cells(column) if not is_missing(cell)]
        sample = cells[:: 1 + len(cells) // 200]
        return 2 * sum(map(is_number, sample)) > len(sample)

    def numbers(self, column: int) -> list[float]:
        """The column's values, with NaN where one is blank or marked as missing."""
        mark, values = self._decimal_mark(column), []
        for row in self.rows:
            cell = row.cells[column]
            if (value := math.nan if is_missing(cell) else parse_number(cell, mark)) is None:
                cause = (
                    f"like the others, whose decimal mark is {mark!r}" if is_number(cell) else ""
                )
                raise RegardError(
                    f"{self._at(row, column)} is not a number{cause and ' ' + cause}. "
                    "Correct it, or leave the cell blank."
                )
            values.append(value)
        return values

    def _decimal_mark(self, column: int) -> str:
        """As the column shows it, else by --decimal, else as the rest of the table does."""
        if mark := decimal_mark(self.cells(column)):
            return mark
        marked = (row for row in self.rows if not row.cells[column].isdecimal())
        row = next((row for row in marked if is_ambiguous(row.cells[column])), None)
        if row is None:
            return "."
        if self.decimal is None:
            return self._likely_mark(row, column)
        if self._shown_mark not in (None, mark := DECIMALS[self.decimal]):
            warn(
                f"{self._at(row, column)} is read as {_value(row.cells[column], mark)}, by "
                f"--decimal {self.decimal}, though other columns have the other decimal mark."
            )
        return mark

    def _likely_mark(self, row: Row, column: int) -> str:
        """For a column whose only marks are as in 1.234 or 1,234. `row` has the first."""
        cell, cells = row.cells[column], self.cells(column)
        point, comma = (_value(cell, mark) for mark in ".,")
        # Whole numbers under 1,000 suggest thousands, all the more where final zeros are kept.
        wholes = {parse_number(each) for each in cells if _WHOLE.fullmatch(each)} - _FILLERS
        is_grouped = len(wholes) > 1 and any(map(_FINAL_ZERO.search, cells))
        if (mark := self._shown_mark) and not (is_grouped and mark in cell):
            return mark
        if not (mark or self.separator == ";" or "€" in cell or self._dotted_dates):
            if "." in cell and not wholes:
                return "."
            if "," in cell and self.separator == ",":
                at = self._at(row, column)
                warn(f"{at} is read as {point}. For {comma}, add --decimal comma.")
                return "."
        raise RegardError(
            f"{self._at(row, column)} could have decimals or thousands. Give --decimal point for "
            f"{point} or --decimal comma for {comma}."
        )

    @cached_property
    def _dotted_dates(self) -> set[int]:
        """The columns of dates written as in lands whose decimal mark is mostly a comma."""
        tops = ([row.cells[i] for row in self.rows[:20] if row.cells[i]] for i in range(self.width))
        return {i for i, top in enumerate(tops) if top and all(map(_DOTTED_DATE.match, top))}

    @cached_property
    def _shown_mark(self) -> str | None:
        columns = [i for i in range(self.width) if i not in self._dotted_dates]
        return decimal_mark(row.cells[i] for row in self.rows for i in columns)

    def _is_index(self, column: int) -> bool:
        if not self.header or not _INDEX.fullmatch(self.header[column]):
            return False
        cells = list(filter(None, self.cells(column)))
        is_first = column == 0 or bool(self.header[column])
        return is_first and all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)

    def _at(self, row: Row, column: int) -> str:
        return f"{self.place}, line {row.line}: {row.cells[column][:40]!r} in {self.name(column)}"


def _value(cell: str, mark: str) -> str:
    return f"{parse_number(cell, mark):g}"
