"""Text cut into rows and cells, with the separator and the quoting worked out from the text.

The `csv` module cannot say which cells were quoted, which is how a spreadsheet's TSV is told
from one whose quotes are text. It also ends a row at a lone CR.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice

from regard.data.tables.rows import Row, Table, one_line, usual_width
from regard.data.text import lines_of
from regard.errors import RegardError

_QUOTED = r' *+"(?:[^"]|"")*+" *+'
_IS_QUOTED = re.compile(_QUOTED).fullmatch
_SAMPLE_LINES = 200
_LONGEST_QUOTE = 1 << 19  # Characters. No more is read ahead in search of a closing quote.


def delimited(chunks: Sequence[str], separator: str, place: str) -> Table:
    quoted = any('"' in chunk for chunk in chunks)
    if quoted and separator == "\t":
        quoted = _has_quoting(_cut(chunks, separator))
    elif quoted:
        _check_quotes(_cut(chunks, separator), place)
    rows = partial(_rows, chunks, separator, quoted)
    return Table(place, lambda: _with_row_names(rows()), separator)


def top_of(chunks: Iterable[str]) -> str:
    """As much of a text as `sample_rows` and `find_separator` read. It is blank only if all is."""
    top = ""
    for chunk in chunks:
        top += chunk
        if top.lstrip().count("\n") >= _SAMPLE_LINES:
            break
    return top


def sample_rows(text: str, separator: str) -> list[Row]:
    """The first rows as they would be if `separator` were right, without checks."""
    return [row for row in _unquote(_cut([_sample(text)], separator)) if any(row.cells)]


def find_separator(text: str, surely_table: bool) -> str | None:
    """The separator that gives most rows one width, or None for text that is not a table.

    Prose has commas too, but a space follows them. Such commas count only if `surely_table`.
    """
    sample = _sample(text)
    fits: dict[str, tuple[int, int]] = {}
    for separator in "\t;,":
        rows = [row for row in _cut([sample], separator) if row.filled]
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


def headed_separator(
    text: str, usual: str | None, has_header: Callable[[list[Row], bool], bool]
) -> str | None:
    """The first that shows a header. `has_header` is also told whether it is the `usual` one."""
    separators = (usual or "") + "\t;,"
    return next((s for s in separators if has_header(sample_rows(text, s), s == usual)), None)


def _rows(chunks: Iterable[str], separator: str, quoted: bool) -> Iterator[Row]:
    if quoted:
        return _unquote(_cut(chunks, separator))
    lines = enumerate(lines_of(chunks), 1)
    return (Row(n, [cell.strip() for cell in line.split(separator)]) for n, line in lines)


def _with_row_names(rows: Iterator[Row]) -> Iterator[Row]:
    """R numbers its rows in a first column, for which its header has no cell."""
    top = list(islice(rows, _SAMPLE_LINES))
    body = [row for row in top if row.filled > 1]
    if len(body) > 2 and {len(row.cells) for row in body[1:]} == {len(body[0].cells) + 1}:
        names = {row.cell(0) for row in body[1:]}
        if 2 * sum(map(str.isdecimal, names)) > len(body):
            top[top.index(body[0])] = Row(body[0].line, ["", *body[0].cells])
    return chain(top, rows)


def _sample(text: str) -> str:
    return "\n".join(text.lstrip("\n").split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES])


def _cut(chunks: Iterable[str], separator: str) -> Iterator[Row]:
    """Rows of cells as written, where a well-formed quoted cell may hold separators and breaks."""
    # In TSV, quotes around both a tab and a line break are a quotation that runs over two rows.
    guard = r'(?! *+"(?=(?:[^"\t]|"")*+\t)(?:[^"\n]|"")*+\n)' if separator == "\t" else ""
    cells_from = re.compile(
        rf"({guard}{_QUOTED}\r?|[^{separator}\n]*+)({separator}|\n|\Z)"
    ).finditer
    text, at, line = "", 0, 1
    for chunk in chain(chunks, [None]):
        text, at = text[at:] + (chunk or ""), 0
        while at < len(text) - (0 if chunk is None else _LONGEST_QUOTE):
            end = text.find("\n", at) + 1 or len(text) + 1
            if '"' in (written := text[at : end - 1]):
                cells = []
                for match in cells_from(text, at):
                    cells.append(match[1])
                    if match[2] != separator:
                        break
                end = match.end(1) + 1
            else:
                cells = written.split(separator)
            if end > len(text) and chunk is not None:
                break
            yield Row(line, [cell.removesuffix("\r") for cell in cells])
            at, line = end, line + text.count("\n", at, end)


def _unquote(rows: Iterable[Row]) -> Iterator[Row]:
    def content(cell: str) -> str:
        return one_line(cell.strip()[1:-1].replace('""', '"')) if _IS_QUOTED(cell) else cell.strip()

    return (Row(row.line, [content(cell) for cell in row.cells]) for row in rows)


def _has_quoting(rows: Iterable[Row]) -> bool:
    """Whether a TSV's double quotes were put there by the program that saved it."""
    width = quoted = needed = stray = bare_words = 0
    any_bare, commas = False, True
    for row in rows:
        width = width or len(row.cells)
        for cell in row.cells:
            if _IS_QUOTED(cell := cell.strip(" ")):
                quoted += 1
                needed += bool(re.search('["\t\n]', cell[1:-1]))
                commas = commas and "," in cell
            elif cell:
                stray += '"' in cell
                bare_words += bare_words <= width and any(map(str.isalpha, cell))
                any_bare, commas = True, commas and "," not in cell
    if needed or stray or not quoted:
        return needed > stray
    # Some programs quote all text, perhaps save the header; Excel quotes cells with a comma.
    return bare_words <= width < quoted or not any_bare or (commas and quoted > 2)


def _check_quotes(rows: Iterable[Row], place: str) -> None:
    for row in rows:
        for cell in row.cells:
            if cell.lstrip(" ").startswith('"') and not _IS_QUOTED(cell):
                raise RegardError(
                    f"{place}, line {row.line}: the cell {cell[:40]!r} opens a quote that does not "
                    'close at its end. Put the whole cell in quotes, and write "" for each one '
                    "inside it."
                )
