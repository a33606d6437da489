"""One language's sentences: the lines of a text, or the cells of a table with one column."""

from collections.abc import Iterator
from itertools import chain

from regard.data.formats import format_of
from regard.data.pairs.tabular import is_table
from regard.data.sources import File
from regard.data.tables.delimited import top_of
from regard.data.tables.read import open_table
from regard.data.text import decoded, lines_of
from regard.errors import RegardError

_KINDS = {"xml": "XML", "po": "a PO catalogue", "json": "JSON", "parquet": "a Parquet table"}


def sentences(file: File, fix: str) -> Iterator[str]:
    """Blank ones are kept. A file that holds more than sentences is refused, with `fix`."""

    def refusal(what: str) -> RegardError:
        return RegardError(f"{file.place} is {what}, not a sentence on each line. {fix}")

    kind = format_of(file)
    if kind in _KINDS and not file.name.endswith(".txt"):
        raise refusal(_KINDS[kind])
    if has_cells(file):
        table = open_table([file], None, lambda top: "," if is_table(file, top) else None)
        if table.separator or table.width > 1:
            raise refusal("a table")
        return (row.cell(0) for row in table.with_blanks())
    chunks = decoded(file)
    if is_table(file, top := top_of(chunks)):
        raise refusal("a table")
    return lines_of(chain([top], chunks))


def has_cells(file: File) -> bool:
    """Whether a spreadsheet saved it, so that its sentences may be quoted, or have a header."""
    return file.name.endswith(".csv") or format_of(file) == "workbook"
