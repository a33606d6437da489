"""A table read into memory as a `Sheet`, without what stands above it."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import partial

from regard.data import limits
from regard.data.archives import is_office
from regard.data.shards import files_of, in_tables
from regard.data.sources import File, Source, too_many
from regard.data.tables.delimited import find_separator, headed_separator, sample_rows
from regard.data.tables.headers import find_start, name_key
from regard.data.tables.read import open_table
from regard.data.tables.rows import Row, Table, usual_width
from regard.data.tables.sheet import Sheet
from regard.errors import RegardError


def table_at(source: Source, part: str = "train") -> list[File]:
    """The one table in a file, an archive or a folder: a file, or its shards."""
    first, *others = tables = in_tables(files_of(source, part))
    if others:
        raise too_many(source, [table[0].own_name for table in tables])
    return first


def read_sheet(
    source: Source | list[File],
    *,
    sheet: str | None = None,
    names: Collection[str] = (),
    keep_blank: bool = False,
    spaces: bool = False,
) -> Sheet:
    """`sheet` is a workbook's sheet, by name or number from 1.

    `names` are words by which to know a header; without one, a header is known by standing out from
    its columns. `keep_blank` keeps every row under the header. `spaces` cuts at white space a file
    that has no other separator.
    """
    shards = source if isinstance(source, list) else table_at(source)
    named_csv = shards[0].name.endswith(".csv")
    table = open_table(shards, sheet, partial(_separator, names=names, surely_table=named_csv))
    rows = _held(table.with_blanks(), table.place)
    if spaces and not (table.separator or table.keys or is_office(shards[0])):
        rows = [Row(row.line, row.cells[0].split() or [""]) for row in rows]
    filled = [row for row in rows if any(row.cells)]
    if not filled:
        raise RegardError(f"{table.place} is empty. Check that the export is complete.")
    if table.keys:
        return _tidy(table, table.keys, rows, keep_blank, Counter())

    start, has_header = find_start(filled, names)
    if keep_blank and not has_header:  # A row with one cell may be a title, or may be data.
        start = 0
    header = filled[start] if has_header else None
    first = filled[start].line + has_header if start or has_header else 0
    dropped = Counter("above the table" for _ in filled[:start])
    return _tidy(table, header, [row for row in rows if row.line >= first], keep_blank, dropped)


def _held(rows: Iterable[Row], place: str) -> list[Row]:
    held, cells = [], 0
    for row in rows:
        held.append(row)
        limits.check_cells(cells := cells + len(row.cells), place)
    return held


def _separator(text: str, names: Collection[str], surely_table: bool) -> str | None:
    """The one that a header shows, else one that cuts nearly all rows alike."""
    keys = set(map(name_key, names))

    def has_header(rows: list[Row], is_usual: bool) -> bool:
        wide = (row for row in rows[:5] if len(row.cells) > 1)
        known = (sum(name_key(cell) in keys for cell in row.cells) for row in wide)
        return max(known, default=0) >= (1 if is_usual else 2)

    usual = find_separator(text, surely_table)
    if headed := headed_separator(text, usual, has_header):
        return headed
    if usual is None or usual == "\t" or not (rows := sample_rows(text, usual)):
        return usual
    # Prose in one column is cut before a space, and unevenly or under a header of one name.
    is_headed = len(rows[0].cells) == 1 and name_key(rows[0].cell(0)) in keys
    is_even = {len(row.cells) for row in rows[len(rows) // 2 :]} == {usual_width(rows)}
    is_table = (is_even and not is_headed) or find_separator(text, surely_table=False)
    return usual if is_table else None


def _tidy(
    table: Table, header: Row | None, rows: Sequence[Row], keep_blank: bool, dropped: Counter[str]
) -> Sheet:
    place, width = table.place, len(header.cells) if header else usual_width(rows)
    limits.check_cells(width * len(rows), place)
    kept = []
    for row in rows:
        if any(row.cells[width:]):
            raise RegardError(
                f"{place}, line {row.line} has {len(row.cells)} cells, but the table has {width}: "
                f"{row}. Put double quotes around a cell that holds {table.separator or ' '!r}."
            )
        if not (keep_blank or table.keys) and header and row.cells == header.cells:
            dropped["repeated header"] += 1
        elif keep_blank or any(row.cells):
            kept.append(row.padded(width))
    if not kept:
        raise RegardError(f"{place} has a header but no rows. Check that the export is complete.")
    return Sheet(place, header.cells if header else None, kept, table.separator, dict(dropped))
