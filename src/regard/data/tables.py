"""Text cut into rows and cells, with the separator and the quoting worked out from the text.

The `csv` module cannot say which cells were quoted, which is how a spreadsheet's TSV is told
from one whose quotes are text. It also ends a row at a lone CR.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from regard.errors import RegardError

_QUOTED = r' *+"(?:[^"]|"")*+" *+'
_IS_QUOTED = re.compile(_QUOTED).fullmatch
_BREAK = re.compile(r"\s*\n\s*")
_SAMPLE_LINES = 200


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(1 for cell in self.cells if cell.strip())

    def cell(self, column: int) -> str:
        """The cell in `column`, which is blank if the row stops short of it."""
        return self.cells[column] if column < len(self.cells) else ""

    def __str__(self) -> str:
        """The first cells, cut short, for a message."""
        return ", ".join(repr(c if len(c) <= 30 else c[:27] + "...") for c in self.cells[:8])


def read_rows(text: str, separator: str, place: str) -> list[Row]:
    """The rows that are not blank, with quoting undone and each cell stripped."""
    return [row for row in all_rows(text, separator, place) if any(row.cells)]


def all_rows(text: str, separator: str, place: str) -> list[Row]:
    """As `read_rows`, with the blank rows too."""
    rows = list(_cut(text, separator))
    if separator != "\t":
        _check_quotes(rows, place)
    elif not _has_quoting(rows):
        lines = enumerate(text.split("\n"), 1)
        return [Row(n, [cell.strip() for cell in line.split("\t")]) for n, line in lines]
    return _unquote(rows)


def sample_rows(text: str, separator: str) -> list[Row]:
    """The first rows as they would be if `separator` were right, without checks."""
    return [row for row in _unquote(_cut(_sample(text), separator)) if any(row.cells)]


def find_separator(text: str, surely_table: bool) -> str | None:
    """The separator that gives most rows one width, or None for text that is not a table.

    Prose has commas too, but a space follows them. Such commas count only if `surely_table`.
    """
    sample = _sample(text)
    fits: dict[str, tuple[int, int]] = {}
    for separator in "\t;,":
        rows = [row for row in _cut(sample, separator) if row.filled]
        wide = [row for row in rows if len(row.cells) > 1]
        if not wide or 2 * len(wide) < len(rows):
            continue
        if separator == "\t":
            return separator
        width = usual_width(wide)
        even = [row for row in wide if len(row.cells) == width]
        tight = sum(any(cell[:1].strip() for cell in row.cells[1:]) for row in even)
        if surely_table or 2 * tight > len(rows):
            fits[separator] = (tight, len(even))
    return max(fits, key=fits.__getitem__, default=None)


def usual_width(rows: Iterable[Row]) -> int:
    """The commonest number of cells among rows that have several; in a tie, the smallest."""
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    return max(sorted(widths), key=widths.__getitem__, default=1)


def _sample(text: str) -> str:
    return "\n".join(text.lstrip("\n").split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES])


def _cut(text: str, separator: str) -> Iterator[Row]:
    """Rows of cells as written, where a well-formed quoted cell may hold separators and breaks."""
    # In TSV, quotes around both a tab and a line break are a quotation that runs over two rows.
    guard = r'(?! *+"(?=(?:[^"\t]|"")*+\t)(?:[^"\n]|"")*+\n)' if separator == "\t" else ""
    pattern = rf"({guard}{_QUOTED}\r?|[^{separator}\n]*+)({separator}|\n|\Z)"
    line, cells = 1, []
    for match in re.finditer(pattern, text):
        cells.append(match[1].removesuffix("\r"))
        if match[2] != separator:
            yield Row(line, cells)
            if not match[2]:
                return
            line, cells = line + 1 + sum(cell.count("\n") for cell in cells), []


def _unquote(rows: Iterable[Row]) -> list[Row]:
    def content(cell: str) -> str:
        if _IS_QUOTED(cell):
            cell = _BREAK.sub(" ", cell.strip()[1:-1].replace('""', '"'))
        return cell.strip()

    return [Row(row.line, [content(cell) for cell in row.cells]) for row in rows]


def _has_quoting(rows: list[Row]) -> bool:
    """Whether a TSV's double quotes were put there by the program that saved it."""
    cells = [cell.strip(" ") for row in rows for cell in row.cells]
    quoted = [cell[1:-1] for cell in cells if _IS_QUOTED(cell)]
    bare = [cell for cell in cells if not _IS_QUOTED(cell)]
    needed = sum(1 for cell in quoted if re.search('["\t\n]', cell))
    stray = sum('"' in cell for cell in bare)
    if needed or stray or not quoted:
        return needed > stray
    # Some programs quote all text, perhaps save the header; Excel quotes cells with a comma.
    all_text = sum(any(map(str.isalpha, cell)) for cell in bare) <= len(rows[0].cells) < len(quoted)
    commas = all("," in cell for cell in quoted) and not any("," in cell for cell in bare)
    return all_text or not any(bare) or (commas and len(quoted) > 2)


def _check_quotes(rows: list[Row], place: str) -> None:
    for row in rows:
        for cell in row.cells:
            if cell.lstrip(" ").startswith('"') and not _IS_QUOTED(cell):
                raise RegardError(
                    f"{place}, line {row.line}: the cell {cell[:40]!r} opens a quote that does not "
                    'close at its end. Put the whole cell in quotes, and write "" for each one '
                    "inside it."
                )
