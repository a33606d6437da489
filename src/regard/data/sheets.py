"""The one reader of tables with named columns: CSV, TSV, JSON Lines and Excel workbooks."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from regard.data.archives import File, read_file
from regard.data.headers import find_start, name_key
from regard.data.numerals import decimal_mark, is_ambiguous, is_missing, is_number, parse_number
from regard.data.records import looks_like_json, record_rows
from regard.data.tables import Row, all_rows, find_separator, sample_rows, usual_width
from regard.data.text import decode
from regard.data.workbooks import workbook_rows
from regard.errors import RegardError, warn

_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_DECLARED = re.compile(r'"?sep=([\t;,])"?\n')


@dataclass(frozen=True)
class Sheet:
    """A table whose rows all have one width. Columns are indexed from 0, and cells are text."""

    place: str
    header: list[str] | None
    rows: list[Row]
    separator: str | None = None
    dropped: dict[str, int] = field(default_factory=dict)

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
        """As the column shows it, else as the rest of the table does, else by the separator."""
        if mark := decimal_mark(self.cells(column)):
            return mark
        marked = (row for row in self.rows if not row.cells[column].isdecimal())
        row = next((row for row in marked if is_ambiguous(row.cells[column])), None)
        if row is None:
            return "."
        if mark := self._shown_mark:
            return mark
        if "." in row.cells[column] and self.separator != ";":
            return "."
        if self.separator == ",":
            warn(f"{self._at(row, column)} is read with its comma between thousands.")
            return "."
        raise RegardError(
            f"{self._at(row, column)} could have decimals or thousands, and no other number shows "
            "which. Save the numbers without thousands separators, or with 2 or 4 decimals."
        )

    @cached_property
    def _shown_mark(self) -> str | None:
        return decimal_mark(cell for row in self.rows for cell in row.cells)

    def _is_index(self, column: int) -> bool:
        if not self.header or not re.fullmatch(r"(Unnamed: 0.*)?", self.header[column]):
            return False
        cells = list(filter(None, self.cells(column)))
        is_first = column == 0 or bool(self.header[column])
        return is_first and all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)

    def _at(self, row: Row, column: int) -> str:
        return f"{self.place}, line {row.line}: {row.cells[column][:40]!r} in {self.name(column)}"


def read_sheet(
    source: str | Path | File,
    *,
    sheet: str | None = None,
    names: Collection[str] = (),
    keep_blank: bool = False,
    spaces: bool = False,
) -> Sheet:
    """The table in a file, which may be packed, without any title above it. "-" is standard input.

    `sheet` is a workbook's sheet, by name or number from 1. `names` are words by which to know a
    header; without one, a header is known by standing out from its columns. `keep_blank` keeps
    every row under the header. `spaces` cuts at white space a file that has no other separator.
    """
    file = source if isinstance(source, File) else read_file(source)
    if file.data.startswith(_OLD_EXCEL):
        raise RegardError(
            f"{file.place} is an old .xls workbook, or has a password. Save it as .xlsx or CSV."
        )
    separator = None
    if file.is_office:
        rows = workbook_rows(file, sheet)
    elif looks_like_json(text := decode(file).removesuffix("\n")):
        keys, rows = record_rows(text, file.place)
        return _tidy(file.place, keys, rows, None, keep_blank, Counter())
    else:
        separator, rows = _text_rows(file, text, names, spaces)

    filled = [row for row in rows if any(row.cells)]
    if not filled:
        raise RegardError(f"{file.place} is empty. Check that the export is complete.")
    start, has_header = find_start(filled, names)
    if keep_blank and not has_header:  # A row with one cell may be a title, or may be data.
        start = 0
    header = filled[start] if has_header else None
    first = filled[start].line + has_header if start or has_header else 0
    dropped = Counter("above the table" for _ in filled[:start])
    body = [row for row in rows if row.line >= first]
    return _tidy(file.place, header, body, separator, keep_blank, dropped)


def _text_rows(
    file: File, text: str, names: Collection[str], spaces: bool
) -> tuple[str | None, list[Row]]:
    if declared := _DECLARED.match(text):  # Excel's hint.
        return declared[1], all_rows(text, declared[1], file.place)[1:]
    if separator := _separator(text, names, file.name.endswith(".csv")):
        return separator, all_rows(text, separator, file.place)
    lines = list(enumerate(text.split("\n"), 1))
    if spaces:
        return None, [Row(number, line.split() or [""]) for number, line in lines]
    if file.name.endswith((".csv", ".tsv")):
        # One column has no separator, but its cells may be quoted.
        rows = all_rows(text, "\t", file.place)
        return None, [Row(row.line, [" ".join(row.cells).strip()]) for row in rows]
    return None, [Row(number, [line.strip()]) for number, line in lines]


def _separator(text: str, names: Collection[str], surely_table: bool) -> str | None:
    """The one that a header shows, else one that cuts nearly all rows alike."""
    keys = set(map(name_key, names))
    usual = find_separator(text, surely_table)
    for separator in (usual or "") + "\t;,":
        for row in sample_rows(text, separator)[:5]:
            known = sum(name_key(cell) in keys for cell in row.cells)
            if len(row.cells) > 1 and known >= (1 if separator == usual else 2):
                return separator
    if usual is None or usual == "\t":
        return usual
    rows = sample_rows(text, usual)
    # Prose in one column is cut before a space, and unevenly or under a header of one name.
    is_headed = len(rows[0].cells) == 1 and name_key(rows[0].cell(0)) in keys
    is_even = {len(row.cells) for row in rows[len(rows) // 2 :]} == {usual_width(rows)}
    is_table = (is_even and not is_headed) or find_separator(text, surely_table=False)
    return usual if is_table else None


def _tidy(
    place: str,
    header: Row | None,
    rows: list[Row],
    separator: str | None,
    keep_blank: bool,
    dropped: Counter[str],
) -> Sheet:
    width = len(header.cells) if header else usual_width(rows)
    kept = []
    for row in rows:
        if any(row.cells[width:]):
            raise RegardError(
                f"{place}, line {row.line} has {len(row.cells)} cells, but the table has {width}: "
                f"{row}. Put double quotes around a cell that holds {separator or ' '!r}."
            )
        if not keep_blank and header and row.cells == header.cells:
            dropped["repeated header"] += 1
        elif keep_blank or any(row.cells):
            fits = len(row.cells) == width
            kept.append(row if fits else Row(row.line, (row.cells + [""] * width)[:width]))
    if not kept:
        raise RegardError(f"{place} has a header but no rows. Check that the export is complete.")
    return Sheet(place, header.cells if header else None, kept, separator, dict(dropped))
