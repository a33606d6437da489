"""Two files, one for each language, whose lines correspond."""

import re
from collections.abc import Iterator
from itertools import zip_longest

from regard.data.pairs.entries import TWICE, Entry, Found
from regard.data.pairs.lines import has_cells, sentences
from regard.data.pairs.sides import ENGLISH, SOURCE, TARGET, side_of
from regard.data.sources import File
from regard.errors import RegardError, warn

_ONE_EACH = "Two files must hold one language each. Give a table or a memory alone, as one file."


def read_aligned(source: File, target: File) -> Found:
    return Found(_differing_words(source, target), _entries(source, target))


def source_first(files: list[File], place: str) -> list[File]:
    """Order two files by the one word in which their names differ: train.src and train.tgt."""
    if words := _differing_words(*files):
        sides = [side_of(word) for word in words]
        if set(sides) == {SOURCE, TARGET}:
            return files if sides[0] == SOURCE else files[::-1]
        if None not in sides and sides[0] != sides[1]:
            orders = [(files, words), (files[::-1], words[::-1])]
            spelt = [order for order, codes in orders if "-".join(codes) in files[0].name]
            english = [order for order, codes in orders if side_of(codes[0]) == ENGLISH]
            for source, target in spelt + english:
                warn(f"Reading {source.place} as the source. To reverse that, {TWICE}.")
                return [source, target]
    raise RegardError(
        f"{place} holds two files, {files[0].place} and {files[1].place}, and their names do not "
        f"show a source and a target. Unpack them if need be, then give one table, or {TWICE}."
    )


def _differing_words(*files: File) -> list[str]:
    """The one word of each of two names in which they differ, or nothing."""
    first, second = (re.split(r"[\W_]+", file.name) for file in files)
    differences = [[a, b] for a, b in zip(first, second, strict=False) if a != b]
    return differences[0] if len(first) == len(second) and len(differences) == 1 else []


def _entries(source: File, target: File) -> Iterator[Entry]:
    both = zip_longest(sentences(source, _ONE_EACH), sentences(target, _ONE_EACH))
    sources = targets = source_end = target_end = 0
    for number, (first, second) in enumerate(both, 1):
        if first is not None:
            sources, source_end = number, number if (first := first.strip()) else source_end
        if second is not None:
            targets, target_end = number, number if (second := second.strip()) else target_end
        if number == 1 and has_cells(source) and _is_header(first, second):
            yield "header"
        elif sources == targets:
            yield first or "", second or ""
    # Blank lines at the end of the longer file cannot shift a pair.
    if sources != targets and source_end != target_end:
        raise RegardError(
            f"{source.place} has {sources:,} lines but {target.place} has {targets:,}. "
            "Aligned files need one line each for every pair: restore the missing lines."
        )


def _is_header(first: str | None, second: str | None) -> bool:
    sides = {side_of(cell or "") for cell in (first, second)}
    return len(sides - {None}) == 2
