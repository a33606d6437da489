"""Which row of a table is its header, and which two columns hold the sentence pairs."""

import re
from collections.abc import Sequence
from itertools import islice

from regard.data.pairs.sides import ENGLISH, SOURCE, TARGET, side_of
from regard.data.sources import listing
from regard.data.tables.headers import TITLE_ROWS, name_key
from regard.data.tables.rows import Row, Table, usual_width
from regard.errors import RegardError, warn

# The two halves of --columns: a header name in lower case, or an index from 0.
Wanted = Sequence[str | int]

_SAMPLE_ROWS = 1000
_LABELS = 5  # A column with this many times fewer different cells than another holds labels.
_NESTED = "translation."  # Before each language in Hugging Face's column of that name.
# Codes that are also everyday words: "it, es" and "ja, da" are translations too.
_WORDS = {"it", "es", "ja", "da", "no", "he", "hi", "is", "et"}
_CODE = re.compile(r"[a-z]{2,3}([-_]\w+)*")
_NUMBERED = re.compile(r"(col|column|field|lang|sentence|text)[ _]?\d", re.IGNORECASE)
# A number, date, score or identifier.
_NOT_TEXT = re.compile(r"[\W\d_]*|(?=\S*\d)[\w.:/#+-]+", re.ASCII)
_CREDIT = re.compile(r"CC[- ]?(BY|0)|https?://|Attribution:")


def parse_columns(columns: str | None) -> Wanted:
    """The value of `--columns SOURCE,TARGET`; empty if the flag was not given."""
    if columns is None:
        return []
    names = [name.strip().casefold() for name in columns.split(",")]
    wanted = [int(name) - 1 if name.isdecimal() and len(name) < 9 else name for name in names]
    if len(wanted) != 2 or "" in wanted or -1 in wanted or wanted[0] == wanted[1]:
        raise RegardError(
            "--columns takes two different header names or numbers from 1, as in "
            f"--columns english,french or --columns 2,3, but got {columns!r}."
        )
    return wanted


def header_like(rows: list[Row], wanted: Wanted) -> int | None:
    """The index of the first row near the top whose cells are column names."""
    names = {name for name in wanted if isinstance(name, str)}
    for index, row in enumerate(rows[:TITLE_ROWS]):
        other = rows[index + 1] if index + 1 < len(rows) else rows[index - 1]
        cells = [cell.casefold() for cell in row.cells]
        if names:
            found = len(cells) > 1 and all(_called(name, row) for name in names)
        else:
            # Two names for one thing, like "English, Anglais", are a pair and not a header.
            labels = {*_named(row, other).values(), *filter(_NUMBERED.fullmatch, cells)}
            over_ids = len(cells) > 2 and cells[0] == "id" and other.cell(0).isdecimal()
            unnamed = cells in (["0", "1"], ["", "0", "1"]) and not other.cells[-1].isdecimal()
            found = len(labels) > 1 or over_ids or (unnamed and not index)  # As pandas heads them.
        if found:
            return index
    return None


def find_header(table: Table, wanted: Wanted) -> int | None:
    """The header's index among the rows. One that might be a pair, or hide pairs, is refused."""
    rows = list(islice(table, TITLE_ROWS + 1))
    index = header_like(rows, wanted)
    if index is None or any(isinstance(name, str) for name in wanted):
        return index
    header, above = rows[index], rows[:index]
    names = [cell for cell in header.cells if _side(cell)]
    set_apart = bool(above) and header.line > above[-1].line + 1
    titled = set_apart or all(
        row.filled < 2 or row.cells[0].startswith("#") or row.cells[0].endswith(":")
        for row in above
    )
    if titled and not (names and {name.casefold() for name in names} <= _WORDS):
        return index
    if wanted:
        return None
    raise RegardError(
        f"{table.place}, line {header.line}: {header} could be the header or a sentence pair. "
        "Give --columns SOURCE,TARGET: as names to make it the header, or as numbers from 1 to "
        "read every row."
    )


def choose_columns(header: Row | None, body: Table, wanted: Wanted) -> tuple[int, int]:
    """The indices of the source and the target: as asked, else by name, else by content."""
    place, top = body.place, next(iter(body))
    first = header or next((row for row in body if row.filled > 1), top)
    if wanted:
        names = header or Row(0, [])
        width = max(len(names.cells), body.width)
        chosen = ([name] if isinstance(name, int) else _called(name, names) for name in wanted)
        found = [each[0] for each in chosen if len(each) == 1 and each[0] < width]
        if len(set(found)) != 2:
            raise RegardError(
                f"--columns does not match two columns of {place}, whose line {first.line} is "
                f"{first}. Give two of the header's names, or numbers from 1 to {width}."
            )
    elif header and len(nested := _nested(header)) > 1:
        found = _by_name(header, nested, place)
    elif header and len(named := _named(header, top)) > 1:
        found = _by_name(header, _with_text(named, body) if header.filled > 2 else named, place)
    else:
        _check_one_direction(rows := _sample(body), place)
        found = _by_content(rows)
    if len(found) != 2:
        raise RegardError(
            f"{place}: cannot tell which columns hold the source and the target; line "
            f"{first.line} is {first}. Give --columns SOURCE,TARGET as header names or "
            "numbers from 1, or give --data twice if each language has its own file."
        )
    return found[0], found[1]


def _sample(body: Table) -> list[Row]:
    return list(islice(body, 0, None, 1 + body.widths.total() // _SAMPLE_ROWS))


def _called(name: str, header: Row) -> list[int]:
    """The columns of that name, or else of that language: `french` finds `fr`, and `fr` `fr-CA`."""
    keys = [name_key(cell.removeprefix(_NESTED)) for cell in header.cells]
    if exact := [i for i, key in enumerate(keys) if key == name_key(name.removeprefix(_NESTED))]:
        return [i for i in exact if i in _nested(header)] or exact
    side = side_of(name) if name.isalpha() else None
    return [i for i, cell in enumerate(header.cells) if side and side_of(cell) == side]


def _nested(header: Row) -> dict[int, str]:
    """These are languages, whether or not their codes are known."""
    cells = enumerate(header.cells)
    names = {i: cell.removeprefix(_NESTED) for i, cell in cells if cell.startswith(_NESTED)}
    return {i: side_of(n) or n for i, n in names.items() if side_of(n) or _CODE.fullmatch(n)}


def _side(name: str) -> str | None:
    name = name.casefold()
    return SOURCE if name in ("text", "texte", "sentence", "phrase") else side_of(name)


def _named(row: Row, other: Row) -> dict[int, str]:
    """The side that each cell of `row` names, judged beside another row of the table."""
    named = {i: side for i, cell in enumerate(row.cells) if (side := _side(cell))}
    # "id" and "no" number rows more often than they name languages.
    numbering = {
        i
        for i in named
        if row.cells[i].lower() in ("id", "no") and (len(named) > 2 or other.cell(i).isdecimal())
    }
    # A language code on every row tags the sentence beside it.
    tags = {i for i in named if row.cells[i] == other.cell(i) and row.cells != other.cells}
    if len(row.cells) > len(named) > 1 and all(side_of(other.cell(i)) for i in named):
        tags = tags if row.cells == other.cells else set(named)
    return {i: side for i, side in named.items() if i not in numbering | tags}


def _with_text(named: dict[int, str], body: Table) -> dict[int, str]:
    """A column called `Source` or `Reference` may say where each pair was found."""
    text = _text_columns(_sample(body))
    kept = {i: side for i, side in named.items() if i in text}
    # Dates or codes may be one side of a task, but not if an unnamed column could be that side.
    return kept if len(kept) > 1 or len(text) > max(len(kept), 1) else named


def _by_name(header: Row, named: dict[int, str], place: str) -> list[int]:
    sources = [i for i, side in named.items() if side == SOURCE]
    targets = [i for i, side in named.items() if side == TARGET]
    languages = [i for i in named if i not in sources + targets]
    if sources and targets:
        return sources + targets if len(languages) < 2 else []
    if len(languages) == 2 and named[languages[1]] == ENGLISH:
        source, target = (header.cells[i].removeprefix(_NESTED) for i in languages)
        warn(
            f"{place} is read as {source} to {target}, the order of its columns. "
            f"--columns '{target},{source}' reverses it."
        )
    return languages if len(languages) > 1 else sources + languages + targets


def _check_one_direction(rows: list[Row], place: str) -> None:
    """A phrasebook names each row's languages, which may change places."""
    columns = _columns(rows)
    for index, cells in enumerate(columns if len(columns) > 2 else ()):
        sides = {side_of(cell): cell for cell in set(cells)}
        if None not in sides and len(cells) > len(sides) > 1:
            raise RegardError(
                f"The rows of {place} are in different languages: column {index + 1} has "
                f"{listing(sorted(sides.values()))}. Keep the rows of one direction, or give "
                "--columns SOURCE,TARGET as numbers from 1 to read them all."
            )


def _by_content(rows: list[Row]) -> list[int]:
    """The first two columns of text, provided that no later one could be a translation."""
    columns = _columns(rows)
    used = [i for i, cells in enumerate(columns) if cells]
    if len(columns) == 2 or len(used) == 2:
        # Dates or codes may be one side of a task; whole numbers are row numbers or labels.
        pair = [0, 1] if len(columns) == 2 else used
        return [i for i in pair if not (columns[i] and all(map(str.isdecimal, columns[i])))]
    text = _text_columns(rows)
    # Notes are mostly blank or repeat themselves.
    return text[:2] + [i for i in text[2:] if 2 * len(set(columns[i])) > len(rows)]


def _text_columns(rows: list[Row]) -> list[int]:
    """Those that hold neither ids, scores, credits, a language's tag, nor a few labels."""

    def is_text(cells: list[str]) -> bool:
        other = sum(1 for cell in cells if cell.isascii() and _NOT_TEXT.fullmatch(cell))
        credits = sum(1 for cell in cells if _CREDIT.search(cell))
        language_tag = len(set(cells)) == 1 and side_of(cells[0])
        return 2 * (other + credits) <= len(cells) and not language_tag

    columns = {i: cells for i, cells in enumerate(_columns(rows)) if cells and is_text(cells)}
    most = max((len(set(cells)) for cells in columns.values()), default=0)
    return [i for i, cells in columns.items() if _LABELS * len(set(cells)) > min(most, len(cells))]


def _columns(rows: list[Row]) -> list[list[str]]:
    """The cells of each that are not blank."""
    return [[row.cell(i) for row in rows if row.cell(i)] for i in range(usual_width(rows))]
