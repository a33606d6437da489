"""Numbers as people write them: 1234.5, 1.234,5, 1 234,5, $1,234.50, 12%, and marks for none."""

import math
import re
from collections.abc import Iterable

DECIMALS = {"point": ".", "comma": ","}
SPREADSHEET_ERRORS = {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
_MISSING = {
    *SPREADSHEET_ERRORS,
    *("", "na", "n/a", "n.a.", "<na>", "nan", "null", "none"),
    *("?", "-", "--", "–", "—", ".", "..", ":"),
}
_UNIT = re.compile(r"\s*[$€£¥%]\s*")
_NIL = re.compile(r"[$€£¥]\s*-|-\s*[$€£¥]")  # Zero, in a spreadsheet's accounting format.
_SPACED = re.compile(r"(?<=\d)[ \u00a0\u202f\u2009'’](?=\d{3}(?!\d))")
_LONGEST = 100  # Characters. Longer cells are prose, which is slow to match.
_NARROW = {0x2212: "-"} | {0xFEE0 + code: chr(code) for code in range(33, 127)}  # Of wide forms.
_OTHER = {".": ",", ",": "."}
_FORMS = {
    mark: re.compile(
        rf"[+-]?(([1-9]\d{{0,2}}(\{other}\d{{2,3}})*\{other}\d{{3}}|\d+)(\{mark}\d*)?|\{mark}\d+)"
        r"([eE][+-]?\d+)?",
        re.ASCII,
    )
    for mark, other in _OTHER.items()
}


class Number(str):
    """A cell that its file stores as a number, so that its point is surely a decimal point."""

    __slots__ = ()


def is_missing(cell: str) -> bool:
    """Whether a cell is blank, or a usual mark for no value."""
    return cell.casefold() in _MISSING


def is_number(cell: str) -> bool:
    return any(parse_number(cell, mark) is not None for mark in _FORMS)


def parse_number(cell: str, mark: str = ".") -> float | None:
    """The value of `cell` if `mark` is the decimal mark, or None if it is then no number."""
    if len(cell) > _LONGEST:
        return None
    if isinstance(cell, Number):
        mark = "."
    elif not _FORMS[mark].fullmatch(cell):
        if _NIL.fullmatch(cell):
            return 0.0
        cell = _SPACED.sub("", _UNIT.sub("", cell.translate(_NARROW)))
        if cell.startswith("(") and cell.endswith(")"):  # An accountant's minus.
            cell = "-" + cell[1:-1]
        if not _FORMS[mark].fullmatch(cell):
            return None
    value = float(cell.replace(_OTHER[mark], "").replace(mark, "."))
    return value if math.isfinite(value) else None


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark shown by the first cell that is a number with only one of them, such as 0,5."""
    for cell in cells:
        if not isinstance(cell, Number) and ("." in cell or "," in cell):
            marks = [mark for mark in _FORMS if parse_number(cell, mark) is not None]
            if len(marks) == 1:
                return marks[0]
    return None


def is_ambiguous(cell: str) -> bool:
    """Whether the value depends on which mark is the decimal one, as that of 1,234 does."""
    return len({parse_number(cell, mark) for mark in _FORMS} - {None}) > 1
