"""Where a table starts under its title, and whether its first row names the columns."""

import re
from collections import Counter
from collections.abc import Collection

from regard.data.tables.numerals import is_missing, is_number
from regard.data.tables.rows import Row

TITLE_ROWS = 20
_SAMPLE_ROWS = 1000
_DATE = re.compile(r"\d{1,4}[-/. ]\w+[-/., ].*\d.*|\d{4}[-/]\w+|[^\W\d]{3,9}\.?[ -][\d, :]+")
_STOPS = (".", "!")
_TOTAL = re.compile(r"(grand |sub)?totals?|sum|average|mean", re.IGNORECASE)


def name_key(name: str) -> str:
    """A key that is equal for names that differ in case or separators: `Node ID` and `node_id`."""
    return re.sub(r"[\s_#-]+", "", name.casefold())


def find_start(rows: list[Row], names: Collection[str]) -> tuple[int, bool]:
    """The index of the table's first row among `rows`, none blank, and whether it is a header.

    A row that holds one of `names` is a header, unless that word is also a value in its column.
    """
    rows = rows[:_SAMPLE_ROWS]
    start = _under_title(rows)
    keys = set(map(name_key, names))
    for index in (start, *range(start), *range(start + 1, min(len(rows), TITLE_ROWS))):
        # Away from the expected place, one name could be a title or a value.
        expected = index == start or (index == start + 1 and _is_under_groups(rows, index))
        if _names_in(rows[index], rows, keys) >= (1 if expected else 2):
            return index, True
    return start, _stands_out(rows[start], rows[start + 1 :])


def _under_title(rows: list[Row]) -> int:
    """Titles are comments, notes such as `Exported:`, and narrow rows."""
    usual = Counter(row.filled for row in rows[len(rows) // 2 :]).most_common(1)[0][0]
    top = rows[:TITLE_ROWS]
    for index, row in enumerate(top[:-1]):
        first = next(filter(None, row.cells))
        gaps = [i for i in range(index, len(top) - 1) if top[i + 1].line > top[i].line + 1]
        set_apart = bool(gaps) and all(above.filled < usual for above in top[index : gaps[0] + 1])
        is_note = first.startswith("# ") or (first.endswith(":") and row.filled <= 2)
        if usual == 1 or not (is_note or set_apart or _is_alone(row, top[index + 1])):
            return index
    return len(top) - 1


def _is_alone(row: Row, below: Row) -> bool:
    """One cell is a title, but not the lone name beside a pandas index."""
    beside_index = len(row.cells) == 2 and not row.cells[0] and is_value(below.cell(0))
    return row.filled == 1 and not beside_index


def _is_under_groups(rows: list[Row], index: int) -> bool:
    """Whether a row looks like a header, below one whose cells each span several columns."""
    row = rows[index]
    return rows[index - 1].filled < row.filled and _stands_out(row, rows[index + 1 :])


def _names_in(row: Row, rows: list[Row], keys: set[str]) -> int:
    others = [other for other in rows if other.cells != row.cells]
    return sum(
        name_key(cell) in keys and all(other.cell(column) != cell for other in others)
        for column, cell in enumerate(row.cells)
        if cell
    )


def _stands_out(first: Row, body: list[Row]) -> bool:
    """Whether `first` has a word over numbers or dates, or a new word over a few repeated ones."""
    body = [row for row in body if row.cells != first.cells]
    if not first.cell(0) and [row.cell(0) for row in body[:2]] == ["0", "1"]:
        return True
    sentences = [column for column, cell in enumerate(first.cells) if cell.endswith(_STOPS)]
    if any(2 * sum(row.cell(i).endswith(_STOPS) for row in body) > len(body) for i in sentences):
        return False  # A sentence over sentences is data, even beside a label that is mistyped.
    wordy = sentences or any(len(cell.split()) > 4 for cell in first.cells)
    for column, name in enumerate(first.cells):
        if is_missing(name) or is_value(name):
            continue
        cells = [cell for row in body[:200] if not is_missing(cell := row.cell(column))]
        if cells and sum(map(is_value, cells)) > 0.9 * len(cells):
            return True
        counts = Counter(row.cell(column).casefold() for row in body)
        repeated = len(body) >= 4 * len(counts) > 0 and name.casefold() not in counts
        if repeated and not wordy and not any(map(is_value, first.cells)):
            return True
    return False


def is_total(cell: str) -> bool:
    """Whether a cell is the word that stands beside the sums at a table's foot."""
    return bool(_TOTAL.fullmatch(cell.rstrip(" :")))


def is_value(cell: str) -> bool:
    """Whether a cell is a number or a date, and not words."""
    return is_number(cell) or bool(_DATE.fullmatch(cell))
