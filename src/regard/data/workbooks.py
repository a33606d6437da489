"""The rows of one sheet of an Excel workbook, with dates in ISO form and formulas' last values."""

import io
import unicodedata
import warnings
from datetime import datetime, time, timedelta

from regard.data.archives import File
from regard.data.numerals import Number
from regard.data.tables import Row
from regard.errors import RegardError, unknown, warn


def workbook_rows(file: File, sheet: str | None) -> list[Row]:
    """The rows of the sheet with this name or number, or else of the first that holds a table."""
    sheets = _sheets(file)
    if sheet is not None:
        titles = {title.casefold(): title for title in sheets}
        numbers = {str(number): title for number, title in enumerate(sheets, 1)}
        if (title := (numbers | titles).get(sheet.strip().casefold())) is None:
            raise unknown(f"sheet of {file.place}:", sheet, sheets)
        return sheets[title]
    filled = [title for title, rows in sheets.items() if rows]
    tables = [title for title in filled if sum(row.filled > 1 for row in sheets[title]) > 1]
    if not filled:
        return []
    title = (tables or filled)[0]
    if len(filled) > 1:
        others = ", ".join(repr(other) for other in filled if other != title)
        warn(f"Reading the sheet {title!r} of {file.place}. --sheet chooses another: {others}.")
    return sheets[title]


def sheet_names(file: File) -> list[str]:
    """Of the sheets that are not empty."""
    return [title for title, rows in _sheets(file).items() if rows]


def _sheets(file: File) -> dict[str, list[Row]]:
    import openpyxl

    sheets = {}
    try:
        with warnings.catch_warnings(action="ignore"):  # About styles, which are not read.
            book = openpyxl.load_workbook(io.BytesIO(file.data), read_only=True, data_only=True)
            for page in book.worksheets:
                page.reset_dimensions()  # Some programs write a wrong size.
                sheets[page.title] = [list(map(_text, values)) for values in page.values]
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise.
        raise RegardError(
            f"{file.place} is not an Excel workbook that can be read ({error}). "
            "Save it as .xlsx or as CSV."
        ) from error
    return {title: _rectangle(cells) for title, cells in sheets.items()}


def _rectangle(cells: list[list[str]]) -> list[Row]:
    """Rows of one width, without the blank ones that formatting leaves at the end."""
    while cells and not any(cells[-1]):
        cells.pop()
    width = max((i + 1 for row in cells for i, cell in enumerate(row) if cell), default=0)
    return [Row(line, (row + [""] * width)[:width]) for line, row in enumerate(cells, 1)]


def _text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, datetime):
        # Excel keeps a time as a fraction of a day, which is often a hair off the second.
        moment = (value + timedelta(milliseconds=5)).replace(microsecond=0)
        moment = moment if abs(moment - value) <= timedelta(milliseconds=5) else value
        return moment.date().isoformat() if moment.time() == time() else moment.isoformat(" ")
    if isinstance(value, int | float) and not isinstance(value, bool):
        return Number(repr(value).removesuffix(".0"))
    return unicodedata.normalize("NFC", " ".join(str(value).splitlines())).strip()
