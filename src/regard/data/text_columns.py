"""Which column of a table holds the texts, and which their labels."""

from statistics import fmean

from regard.data.tables.headers import is_value
from regard.data.tables.sheet import Sheet
from regard.errors import RegardError

# Where a header has several of them, the earliest here is taken.
TEXTS = (
    *("text", "sentence", "review text", "review body", "review", "reviews", "comment text"),
    *("comment", "tweet text", "tweet", "content", "body", "message", "document", "phrase"),
    *("utterance", "feedback", "texte", "avis", "commentaire", "texto", "kommentar"),
)
LABELS = (
    *("label", "labels", "sentiment", "class", "category", "target", "polarity", "liked"),
    *("intent", "topic", "emotion"),
)
# These may stand beside a label, as a second thing to predict, so they never choose a column.
_GRADES = ("rating", "stars", "score")
HEADER_WORDS = (*TEXTS, *LABELS, *_GRADES)


def wanted_columns(columns: str | None, least: int = 2) -> list[str]:
    """The value of `--columns TEXT,LABEL`; empty if the flag was not given."""
    wanted = [] if columns is None else [name.strip() for name in columns.split(",")]
    if columns is not None and not (least <= len(wanted) <= 2 and all(wanted)):
        raise RegardError(
            "--columns takes the text's column and the label's, as header names or numbers from "
            f"1, as in --columns review,stars or --columns 2,1, but got {columns!r}."
        )
    return wanted


def text_column(sheet: Sheet) -> int | None:
    """By its name, or else as the one column whose cells are far longer than the others'."""
    if (named := sheet.find(TEXTS)) in sheet.columns and not sheet.is_numeric(named):
        return named
    labelled = sheet.find(LABELS)
    columns = [i for i in sheet.columns if i != labelled and _has_words(sheet, i)]
    if len(columns) > 1:
        columns = [i for i in columns if not _repeats(sheet, i)] or columns
    words = {i: fmean(len(cell.split()) for cell in sheet.cells(i) if cell) for i in columns}
    most = max(words.values(), default=0)
    longest = [i for i in columns if 2 * words[i] > most]
    return longest[0] if len(longest) == 1 else None


def label_column(sheet: Sheet, text: int) -> int | None:
    """By its name, or else as the one other column whose values repeat."""
    others = [column for column in sheet.columns if column != text]
    if (named := sheet.find(LABELS)) is not None and named != text:
        return named
    others = [column for column in others if not numbers_rows(sheet, column)]
    if len(others) > 1:
        others = [i for i in others if _repeats(sheet, i) and len(set(sheet.cells(i))) > 1]
    return others[0] if len(others) == 1 else None


def other_labels(sheet: Sheet, label: int) -> list[int]:
    """The columns whose names would do as well, unless this one is plainly the label."""
    if sheet.find(LABELS[:3]) == label:
        return []
    named = (sheet.find([name]) for name in (*LABELS, *_GRADES))
    return [i for i in named if i is not None and i != label and _repeats(sheet, i)]


def numbers_rows(sheet: Sheet, column: int) -> bool:
    """Whether each row has a whole number of its own. Two rows may be 0 and 1 by chance."""
    cells = sheet.cells(column)
    return len(set(cells)) == len(cells) > 2 and all(map(str.isdecimal, cells))


def _has_words(sheet: Sheet, column: int) -> bool:
    cells = filter(None, sheet.cells(column))
    return not sheet.is_numeric(column) and not all(map(is_value, cells))


def _repeats(sheet: Sheet, column: int) -> bool:
    cells = list(filter(None, sheet.cells(column)))
    return 2 * len(set(cells)) <= len(cells)
