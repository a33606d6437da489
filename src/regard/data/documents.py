"""Running text for language models: its documents, and its parts, which are cut in order."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Literal

import numpy as np

from regard.data import mapped
from regard.data.formats import format_of
from regard.data.grammar import generate
from regard.data.labelled import read_texts
from regard.data.ragged import Texts
from regard.data.shards import files_of
from regard.data.sizes import Sizes, part_sizes
from regard.data.sources import File, Source, listing, short_name
from regard.data.tables.headers import name_key
from regard.data.tables.records import Records
from regard.data.text import composed, decoded
from regard.data.text_columns import TEXTS
from regard.errors import RegardError, counted, warn

Unit = Literal["files", "paragraphs", "lines"]  # What makes one document.
_BREAKS = {"paragraphs": re.compile(r"\n(?:[^\S\n]*\n)+"), "lines": re.compile(r"\n")}
_GENERATED_PAIRS, _GENERATED_WORDS = 30_000, 16
_SAMPLE_RECORDS = 1000
_HELD_OUT = 20  # By default validation and test each get one in this many characters,
_MOST_VALID, _MOST_TEST = 30_000, 200_000  # up to these.


@dataclass(frozen=True)
class Text:
    """The documents that were read, and how many were left out for each reason."""

    name: str
    documents: Texts
    dropped: dict[str, int] = field(default_factory=dict)
    generated: bool = False


@dataclass(frozen=True)
class Parts:
    train: Texts
    valid: Texts
    test: Texts


def read_documents(
    paths: Sequence[Source], unit: Unit = "files", column: str | None = None, part: str = "train"
) -> Text:
    """The text of files, and of the files in folders and archives, in the order of their names.

    A row of a table counts as a file, with its text in `column`.
    """
    if not paths:
        raise RegardError("There is no text to read. Give a file or a folder with --data.")
    dropped = Counter[str]()

    def fragments() -> Iterator[tuple[bool, str]]:
        for file in (file for path in paths for file in files_of(path, part)):
            for noun, chunks in _texts(file, column):
                cut = _cut(chunks, unit)
                if first := next(cut, None):
                    yield from chain([first], cut)
                else:
                    dropped[f"blank {noun}"] += 1

    documents, name = Texts.of_fragments(fragments()), text_name(paths)
    if not documents:
        raise RegardError(f"{name} holds no text. Give a file that is not blank.")
    return Text(name, documents, dict(dropped))


def text_name(paths: Sequence[Source]) -> str:
    return short_name(paths[0]) + (f" and {len(paths) - 1} more" if paths[1:] else "")


def generated_text(unit: Unit = "files") -> Text:
    """English sentences, each followed by its French, which rewards a model that looks back."""
    pairs = generate(_GENERATED_PAIRS).pairs
    short = (pair for pair in pairs if len(pair.source.split()) <= _GENERATED_WORDS)
    text = "".join(f"{pair.source}\n{pair.target}\n\n" for pair in short)
    documents = Texts.of_fragments(_cut([text], unit))
    return Text("generated English and French", documents, generated=True)


def split_in_order(
    documents: Texts,
    sizes: Sizes | None = None,
    *,
    valid: Texts | None = None,
    test: Texts | None = None,
) -> Parts:
    """Training text first, then validation, then test: those that are not given.

    `sizes` is TRAIN,VALID,TEST, as counts of characters or fractions. A cut may fall inside a
    document. What the sizes leave over lies between training and validation, unused.
    """
    total = sum(int(_opens(block).sum()) for block in mapped.blocks(documents.values))
    if sizes is None:
        train_size = None
        valid_size = 0 if valid else min(total // _HELD_OUT, _MOST_VALID)
        test_size = 0 if test else min(max(total // _HELD_OUT, 1), _MOST_TEST)
    else:
        given = valid is not None, test is not None
        train_size, valid_size, test_size = part_sizes(sizes, total, *given, unit="character")
    held = total - test_size - valid_size
    if held < 1:
        raise RegardError(
            f"Too little data: with {counted(total, 'character')}, none is left to train on. Add "
            "text, or give a --test file."
        )
    return Parts(
        _between(documents, 0, min(train_size or held, held)),
        valid or _between(documents, held, held + valid_size),
        test or _between(documents, held + valid_size, total),
    )


def _texts(file: File, column: str | None) -> Iterator[tuple[str, Iterable[str]]]:
    """The file's text in chunks, or that of each record, with the word for which it is."""
    kind = format_of(file)
    delimited = file.name.endswith((".csv", ".tsv"))
    if kind == "workbook" or (delimited and column):
        yield from (("row", [text]) for text in read_texts(file, column, None))
        return
    if kind != "parquet" and (kind != "json" or file.name.endswith(".txt")):
        if column:
            raise RegardError(
                f"--columns names a column of a table, but {file.place} is plain text. Leave it "
                "out, or end a table's name in .csv or .tsv."
            )
        if delimited:
            warn(f"{file.place} is read whole, as plain text. --columns NAME takes one column.")
        yield "file", decoded(file, long_lines=True)
        return
    records = Records([file])
    key = _text_field(records, column)
    for record in filter(None, records):
        text = record.get(key)
        yield "record", [composed(text.replace("\r\n", "\n"))] if isinstance(text, str) else []


def _text_field(records: Records, column: str | None) -> str:
    """As asked, else by its name, else the only one that holds text."""
    sample = islice(filter(None, records), _SAMPLE_RECORDS)
    fields = {name_key(k): k for each in sample for k, v in each.items() if isinstance(v, str)}
    for name in [column] if column else TEXTS:
        if name_key(name) in fields:
            return fields[name_key(name)]
    if len(fields) == 1 and not column:
        return next(iter(fields.values()))
    raise RegardError(
        f"Cannot tell which field of {records.place} holds the text: those with text are "
        f"{listing(list(fields.values())) or 'none'}. Give one of them to --columns."
    )


def _cut(chunks: Iterable[str], unit: Unit) -> Iterator[tuple[bool, str]]:
    """A file's documents that are not blank, in fragments, each marked if it opens one."""
    started, ends = False, "" if unit == "files" else "\n"
    for chunk in _with_whole_spaces(chunks):
        pieces = [chunk] if unit == "files" else _BREAKS[unit].split(chunk)
        if started:
            yield False, pieces.pop(0).rstrip(ends)
        for piece in filter(str.strip, pieces):
            started = True
            yield True, piece.strip(ends)


def _with_whole_spaces(chunks: Iterable[str]) -> Iterator[str]:
    """The same text, with no run of white space cut in two."""
    rest = ""
    for chunk in chunks:
        if body := chunk.rstrip():
            yield rest + body
            rest = ""
        rest += chunk[len(body) :]
    yield rest


def _opens(data: mapped.Array) -> mapped.Array:
    """True for the first byte of each character, which unlike the others is not 10xxxxxx."""
    return data >> 6 != 2


def _offset(data: mapped.Array, characters: int) -> int:
    """How many bytes the first `characters` take."""
    for span in mapped.spans(len(data)):
        opens = _opens(data[span])
        if characters < (count := np.count_nonzero(opens)):
            return span.start + int(np.flatnonzero(opens)[characters])
        characters -= int(count)
    return len(data)


def _between(documents: Texts, first: int, last: int) -> Texts:
    first, last = (_offset(documents.values, characters) for characters in (first, last))
    if first == last:
        return Texts.of([])
    bounds = documents.bounds
    inner = bounds[bounds.searchsorted(first, "right") : bounds.searchsorted(last)]
    shifted = (block - first for block in mapped.blocks(inner))
    return Texts(
        documents.values[first:last], mapped.joined(chain([[0]], shifted, [[last - first]]))
    )
