"""Sentence pairs in two columns of a table."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice

from regard.data.formats import format_of
from regard.data.pairs.columns import Wanted, choose_columns, find_header, header_like
from regard.data.pairs.entries import TWICE, Entry, Found
from regard.data.sources import File
from regard.data.tables.delimited import find_separator, headed_separator, sample_rows
from regard.data.tables.numerals import SPREADSHEET_ERRORS
from regard.data.tables.read import open_table
from regard.data.tables.rows import Row, Table
from regard.errors import RegardError


def read_table(shards: Sequence[File], wanted: Wanted, sheet: str | None) -> Found:
    body = open_table(shards, sheet, partial(_separator, shards[0], wanted))
    if not any(body):
        return Found((), ())
    if not body.separator and format_of(shards[0]) == "text":
        raise RegardError(
            f"{body.place} has one column: no tab, comma or semicolon parts its lines into a "
            f"source and a target. If it holds one language, {TWICE}."
        )
    header, titles = body.keys, []
    if not header and (index := find_header(body, wanted)) is not None:
        *above, header = islice(body, index + 1)
        body, titles = body.after(index + 1), ["above the header" for r in above if r.filled > 1]
        if not any(body):
            return Found((), titles)
    columns = choose_columns(header, body, wanted)
    names = [header.cell(column) for column in columns] if header else []
    return Found(names, chain(titles, _entries(header, body, *columns)))


def is_table(file: File, top: str) -> bool:
    """Whether a text that begins so is a table, and not one language's sentences."""
    separator = _separator(file, [], top)
    if separator is None:
        return False
    rows = sample_rows(top, separator)
    if separator == "\t" or file.name.endswith(".csv"):
        return 2 * sum(row.filled > 1 for row in rows) > len(rows)
    return header_like(rows, []) == 0


def _separator(file: File, wanted: Wanted, top: str) -> str | None:
    """The separator that most rows bear out, unless a header at the top shows another."""

    def has_header(rows: list[Row], is_usual: bool) -> bool:
        index = header_like(rows, wanted)
        return index is not None and (is_usual or all(row.filled < 2 for row in rows[:index]))

    usual = find_separator(top, surely_table=bool(wanted) or file.name.endswith(".csv"))
    return headed_separator(top, usual, has_header) or usual


def _entries(header: Row | None, body: Table, source: int, target: int) -> Iterator[Entry]:
    usual = body.width
    width = len(header.cells) if header else usual
    for row in body:
        # A stray separator can also push text into a spare column, leaving the excess blank.
        if any(row.cells[width:]) or (width > 2 and len(row.cells) > max(width, usual)):
            if body.separator != "\t":
                raise RegardError(
                    f"{body.place}, line {row.line} has {len(row.cells)} cells, but the table has "
                    f"{width} columns. Put double quotes around text that holds "
                    f"{body.separator!r}, or, if the file holds one language, {TWICE}."
                )
            yield "too many columns"
        elif header and row.cells == header.cells:
            yield "repeated header"
        elif any(row.cell(i).casefold() in SPREADSHEET_ERRORS for i in (source, target)):
            yield "spreadsheet error"
        else:
            yield row.cell(source), row.cell(target)
