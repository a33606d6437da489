"""Texts with labels, from a table or from a folder of them; and texts that are to be labelled."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

from regard.data.archives import read_file
from regard.data.corpus import Pair
from regard.data.formats import format_of
from regard.data.part_names import PARTS, part_of
from regard.data.shards import all_files, in_tables
from regard.data.sources import File, Source, listing
from regard.data.tables.delimited import find_separator
from regard.data.tables.headers import is_total
from regard.data.tables.loading import read_sheet, table_at
from regard.data.tables.numerals import SPREADSHEET_ERRORS, is_missing, is_number
from regard.data.tables.sheet import Sheet
from regard.data.text import decoded, lines_of
from regard.data.text_columns import (
    HEADER_WORDS,
    label_column,
    numbers_rows,
    other_labels,
    text_column,
    wanted_columns,
)
from regard.errors import RegardError, warn

# Other marks for a missing value, such as "none" and "NA", can be labels among words.
_NO_LABEL = {"", "nan", "n/a", "<na>", "null", *SPREADSHEET_ERRORS}
_SEVERAL = re.compile(r"\[.+,.+\]")
_FEW_ROWS = 20
_TELLING = 10_000  # Lines, by which a table is told from plain text.


@dataclass(frozen=True)
class Labelled:
    """A pair's source is a text, and its target is the label."""

    name: str
    rows: list[Pair]
    dropped: dict[str, int] = field(default_factory=dict)
    columns: tuple[str, str] | None = None  # The names of the text's and the label's.


class _Unlabelled(RegardError):
    """The table has texts and no labels, as a contest's test file has."""


def read_parts(path: str | Path, columns: str | None, sheet: str | None) -> dict[str, Labelled]:
    """One table as "train"; or, from a folder or a zip, those named for train, valid and test."""
    tables = in_tables(all_files(path))
    if len(tables) == 1:
        return {"train": _labelled(tables[0], columns, sheet)}
    named = {part: [t for t in tables if part_of(t[0].name) == part] for part in PARTS}
    if not named["train"] or any(len(found) > 1 for found in named.values()):
        listed = listing([table[0].own_name for table in tables])
        raise RegardError(
            f"{path} holds {len(tables)} files ({listed}), and their names do not show one each to "
            "train, validate and test on. Give the files to --data, --valid and --test."
        )
    if others := [table[0].name for table in tables if part_of(table[0].name) is None]:
        warn(f"Only files named train, dev or test are read from {path}: not {listing(others)}.")
    parts = {"train": _labelled(named.pop("train")[0], columns, sheet)}
    for part, found in named.items():
        for table in found:
            try:
                parts[part] = _labelled(table, columns, sheet)
            except _Unlabelled:
                name = table[0].name
                warn(f"{name} has no labels, so it is left out. `regard predict` reads it.")
    return parts


def read_labelled(
    source: Source, columns: str | None, sheet: str | None, part: str = "train"
) -> Labelled:
    """`columns` is "TEXT,LABEL": two of the header's names, or numbers from 1."""
    return _labelled(table_at(source, part), columns, sheet)


def _labelled(shards: list[File], columns: str | None, sheet: str | None) -> Labelled:
    wanted = wanted_columns(columns)
    unpacked = [read_file(file, whole=False) for file in shards]
    table = read_sheet(unpacked, sheet=sheet, names=_header_words(wanted))
    text, label = _columns(table, wanted)
    labels = without_marks(table.cells(label))
    rows, dropped = [], Counter(table.dropped)
    texts = table.cells(text)
    is_new_number = is_number(labels[-1]) and labels[-1] not in labels[:-1]
    if is_new_number and any(map(is_total, table.rows[-1].cells)):
        texts, labels, dropped["row of totals"] = texts[:-1], labels[:-1], 1
    for own, given in zip(texts, labels, strict=True):
        if own and given:
            rows.append(Pair(own, given))
        else:
            dropped["no label" if own else "blank text"] += 1
    if not rows:
        raise _Unlabelled(
            f"No row of {table.place} has both a text in {table.name(text)} and a label in "
            f"{table.name(label)}. Check the export, or give --columns TEXT,LABEL."
        )
    if all(row.target == "-1" for row in rows):
        raise _Unlabelled(f"Every label of {table.place} is -1, which hides it. Give another file.")
    if several := next((row.target for row in rows if _SEVERAL.fullmatch(row.target)), None):
        raise RegardError(
            f"{table.name(label)} of {table.place} holds lists, such as {several:.40}, but a text "
            "can have only one label. Keep one for each, or give --columns TEXT,LABEL."
        )
    kinds = len({row.target for row in rows})
    if len(rows) >= _FEW_ROWS and kinds > 0.8 * len(rows):
        raise RegardError(
            f"{table.name(label)} of {table.place} has {kinds:,} different values in {len(rows):,} "
            f"rows, such as {rows[0].target[:40]!r}, so they are not labels. Give --columns "
            "TEXT,LABEL, with a column in which a few values repeat."
        )
    names = table.name(text), table.name(label)
    return Labelled(Path(table.place).name, rows, dict(dropped), names)


def read_texts(
    source: Source, columns: str | None, sheet: str | None, known: str | None = None
) -> Iterable[str]:
    """A text for each line or row, blank ones included. `known` names the column of training.

    A table is read whole, and plain lines as they are asked for.
    """
    file, wanted = read_file(source, whole=False), wanted_columns(columns, least=1)
    if format_of(file) == "text":
        lines = lines_of(decoded(file))
        first = list(islice(lines, _TELLING))
        content = "\n".join(first)
        if not content.strip() or not (wanted or _is_table(file, content)):
            return map(str.strip, chain(first, lines))
    usual = [known] if known else []
    table = read_sheet(file, sheet=sheet, names=_header_words([*wanted, *usual]), keep_blank=True)
    if wanted:
        return table.cells(table.column(wanted[0]))
    column = 0 if table.width == 1 else table.find(usual)
    if column is None and (column := text_column(table)) is None:
        raise RegardError(
            f"Cannot tell which column of {table.place} holds the texts: {table.outline}. Give "
            "--columns TEXT, as a header name or a number from 1."
        )
    return table.cells(column)


def label_key(label: str) -> str:
    """A key that is equal for two spellings of one label: `Good` and `good`, or 1 and 1.0."""
    label = unicodedata.normalize("NFKC", label)
    if re.fullmatch(r"-?[0-9]\.[0-9]+[eE]\+0[0-5]", label):  # As NumPy saves whole numbers.
        label = str(float(label))
    whole = re.fullmatch(r"\+?(-?\d+)([.,]0{1,2})?", label)
    return whole[1] if whole else " ".join(label.casefold().split()).rstrip(".") or label


def _is_table(file: File, text: str) -> bool:
    """Prose has commas, so without a table's name or a tab, only a header shows one."""
    if file.name.endswith((".csv", ".tsv")):
        return True
    first = re.split("[,;]", text.lstrip().partition("\n")[0].replace('"', "").casefold())
    is_headed = len(first) > 1 and any(word in HEADER_WORDS for word in first)
    separator = find_separator(text, surely_table=False)
    return separator == "\t" or (separator is not None and is_headed)


def _header_words(wanted: Sequence[str]) -> list[str]:
    return [*HEADER_WORDS, *(name for name in wanted if not name.isdecimal())]


def _columns(table: Sheet, wanted: Sequence[str]) -> tuple[int, int]:
    if wanted:
        first, second = map(table.column, wanted)
        if first == second:
            raise RegardError(f"--columns names {table.name(first)} twice. Give TEXT,LABEL.")
        return first, second
    text = text_column(table)
    if text is not None and (label := label_column(table, text)) is not None:
        if others := other_labels(table, label):
            warn(
                f"The labels of {table.place} are read from {table.name(label)}. --columns "
                f"'{table.name(text)},{table.name(others[0])}' would take the other."
            )
        return text, label
    if text is not None and all(numbers_rows(table, i) for i in table.columns if i != text):
        raise _Unlabelled(
            f"{table.place} has texts but no column of labels: {table.outline}. Give a table with "
            "a label beside each text."
        )
    raise RegardError(
        f"Cannot tell which column of {table.place} holds the "
        f"{'texts' if text is None else 'labels'}: {table.outline}. Give --columns TEXT,LABEL, as "
        "header names or numbers from 1."
    )


def without_marks(cells: list[str]) -> list[str]:
    """A column of labels, blank where a cell only marks a missing one."""
    kinds = set(cells)
    numeric = any(map(is_number, kinds)) and all(is_number(c) or is_missing(c) for c in kinds)
    absent = {c for c in kinds if (is_missing(c) if numeric else c.casefold() in _NO_LABEL)}
    return ["" if cell in absent else str(cell) for cell in cells]
