"""The rows of one sheet of an Excel workbook, with dates in ISO form and formulas' last values."""

import warnings
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

from regard.data import limits
from regard.data.archives import check_zip
from regard.data.sources import File
from regard.data.tables.rows import Row, as_cell
from regard.errors import RegardError, unknown, warn

_EXCEL_ROWS = 1 << 20


def workbook_rows(file: File, sheet: str | None) -> list[Row]:
    """The rows of the sheet with this name or number, or else of the first that holds a table."""
    sheets = _sheets(file)
    if sheet is not None:
        titles = {title.casefold(): title for title in sheets}
        numbers = {str(number): title for number, title in enumerate(sheets, 1)}
        if (title := (numbers | titles).get(sheet.strip().casefold())) is None:
            raise unknown(f"sheet of {file.place}:", sheet, sheets)
        return sheets[title]
    title = next(iter(_with_tables(sheets)), None)
    if others := [repr(other) for other, rows in sheets.items() if rows and other != title]:
        warn(
            f"Reading the sheet {title!r} of {file.place}. --sheet chooses another: "
            f"{', '.join(others)}."
        )
    return [] if title is None else sheets[title]


def sheet_names(file: File) -> list[str]:
    return _with_tables(_sheets(file))


def _with_tables(sheets: dict[str, list[Row]]) -> list[str]:
    """Sheets of notes count only if there are no others."""
    filled = [title for title, rows in sheets.items() if rows]
    return [title for title in filled if sum(row.filled > 1 for row in sheets[title]) > 1] or filled


def _sheets(file: File) -> dict[str, list[Row]]:
    import openpyxl

    sheets = {}
    try:
        # Its warnings are about styles, which are not read.
        with file.open() as stream, warnings.catch_warnings(action="ignore"):
            check_zip(stream, file.place, "Save it as CSV")
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            for page in sorted(book.worksheets, key=lambda page: page.sheet_state != "visible"):
                page.reset_dimensions()  # Some programs write a wrong size.
                sheets[page.title] = _rectangle(list(_filled(page.values, file.place)), file.place)
    except RegardError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise.
        cause = str(error.__cause__ or error).partition("\n")[0]
        raise RegardError(
            f"{file.place} is not an Excel workbook that can be read ({cause:.100}). "
            "Save it as .xlsx or as CSV."
        ) from error
    return sheets


def _filled(rows: Iterable[tuple[object, ...]], place: str) -> Iterator[Row]:
    """The rows that hold something, without the blank cells that formatting leaves at the end."""
    count = 0
    for line, values in enumerate(rows, 1):
        if line > _EXCEL_ROWS:
            raise ValueError(f"a sheet has over {_EXCEL_ROWS:,} rows")
        limits.check_cells(count := count + len(values), place)
        cells = ["" if value is None else _cell(value) for value in values]
        if any(cells):
            yield Row(line, cells[: max(i for i, cell in enumerate(cells) if cell) + 1])


def _rectangle(filled: list[Row], place: str) -> list[Row]:
    rows = {row.line: row for row in filled}
    width, height = max((len(row.cells) for row in filled), default=0), max(rows, default=0)
    limits.check_cells(width * height, place)
    return [rows.get(line, Row(line, [])).padded(width) for line in range(1, height + 1)]


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        # Excel keeps a time as a fraction of a day, which is often a hair off the second.
        moment = (value + timedelta(milliseconds=5)).replace(microsecond=0)
        value = moment if abs(moment - value) <= timedelta(milliseconds=5) else value
    return as_cell(value.replace("_x000D_", "\r") if isinstance(value, str) else value)
