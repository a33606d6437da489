"""Running text for language models: its documents, and its parts, which are cut in order."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from regard.data.archives import read_files
from regard.data.grammar import generate
from regard.data.split import part_sizes
from regard.data.text import decode
from regard.errors import RegardError

Unit = Literal["files", "paragraphs", "lines"]  # What makes one document.
_BREAKS = {"paragraphs": re.compile(r"\n(?:[^\S\n]*\n)+"), "lines": re.compile(r"\n")}
_GENERATED_PAIRS, _GENERATED_WORDS = 30_000, 16
_HELD_OUT = 20  # By default validation and test each get one in this many characters,
_MOST_VALID, _MOST_TEST = 30_000, 200_000  # up to these.


@dataclass(frozen=True)
class Text:
    """The documents that were read, and how many were left out for each reason."""

    name: str
    documents: list[str]
    dropped: dict[str, int] = field(default_factory=dict)
    generated: bool = False


@dataclass(frozen=True)
class Parts:
    train: list[str]
    valid: list[str]
    test: list[str]


def read_documents(paths: Sequence[str], unit: Unit = "files") -> Text:
    """The text of files, and of the files in folders and archives, in the order of their names."""
    if not paths:
        raise RegardError("There is no text to read. Give a file or a folder with --data.")
    files = [decode(file) for path in paths for file in read_files(path, sys.maxsize)]
    name = Path(paths[0]).absolute().name if paths[0] != "-" else "standard input"
    name += f" and {len(paths) - 1} more" if paths[1:] else ""
    blank = sum(not text.strip() for text in files)
    if blank == len(files):
        raise RegardError(f"{name} holds no text. Give a file that is not blank.")
    return Text(name, _cut(files, unit), {"blank file": blank} if blank else {})


def generated_text(unit: Unit = "files") -> Text:
    """English sentences, each followed by its French, which rewards a model that looks back."""
    pairs = generate(_GENERATED_PAIRS).pairs
    short = (pair for pair in pairs if len(pair.source.split()) <= _GENERATED_WORDS)
    text = "".join(f"{pair.source}\n{pair.target}\n\n" for pair in short)
    return Text("generated English and French", _cut([text], unit), generated=True)


def split_in_order(
    documents: list[str],
    sizes: str | Sequence[float] | None = None,
    *,
    valid: list[str] | None = None,
    test: list[str] | None = None,
) -> Parts:
    """Training text first, then validation, then test: those that are not given.

    `sizes` is TRAIN,VALID,TEST, as counts of characters or fractions. A cut may fall inside a
    document. What the sizes leave over lies between training and validation, unused.
    """
    total = sum(map(len, documents))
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
            f"Too little data: {total:,} character(s) leave none to train on. Add text, or give "
            "a --test file."
        )
    return Parts(
        _between(documents, 0, min(train_size or held, held)),
        valid or _between(documents, held, held + valid_size),
        test or _between(documents, held + valid_size, total),
    )


def _cut(files: list[str], unit: Unit) -> list[str]:
    if unit != "files":
        files = [piece.strip("\n") for text in files for piece in _BREAKS[unit].split(text)]
    return [text for text in files if text.strip()]


def _between(documents: list[str], first: int, last: int) -> list[str]:
    pieces, start = [], 0
    for document in documents:
        pieces.append(document[max(first - start, 0) : max(last - start, 0)])
        start += len(document)
    return [piece for piece in pieces if piece]
