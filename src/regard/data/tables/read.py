"""From the files of one table, in any format, to its rows. Every reader of tables starts here."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from regard.data.formats import MEMORIES, RECORDS, format_of
from regard.data.ragged import Texts
from regard.data.sources import File
from regard.data.tables.delimited import delimited, top_of
from regard.data.tables.records import Records
from regard.data.tables.rows import Row, Table
from regard.data.tables.workbooks import workbook_rows
from regard.data.text import decoded, lines_of
from regard.errors import RegardError, warn

_DECLARED = re.compile(r'"?sep=([\t;,|])"?[\t;,]*\n')  # Excel's hint.


def open_table(
    shards: Sequence[File], sheet: str | None, separator_of: Callable[[str], str | None]
) -> Table:
    """`separator_of` judges the top of a text. Where it finds none, each line is one cell."""
    file = shards[0]
    kind = format_of(file)
    if sheet is not None and kind != "workbook":
        warn(f"{file.place} is no workbook, so --sheet does not apply to it.")
    if kind in RECORDS or shards[1:]:
        return Records(shards).table()
    if kind == "workbook":
        return Table(file.place, workbook_rows(file, sheet).__iter__)
    if kind in MEMORIES:
        raise RegardError(f"{file.place} is {kind.upper()}, not a table. Save its rows as CSV.")
    chunks = Texts.of(decoded(file))
    top = top_of(chunks)
    if declared := _DECLARED.match(top):
        table = delimited(chunks, declared[1], file.place)
        return replace(table, with_blanks=lambda: islice(table.with_blanks(), 1, None))
    if separator := separator_of(top):
        return delimited(chunks, separator, file.place)

    def lines() -> Iterator[Row]:
        if file.name.endswith((".csv", ".tsv")):  # Their one column may still be quoted.
            rows = delimited(chunks, "\t", file.place).with_blanks()
            return (Row(row.line, [" ".join(row.cells).strip()]) for row in rows)
        return (Row(number, [line.strip()]) for number, line in enumerate(lines_of(chunks), 1))

    return Table(file.place, lines)
