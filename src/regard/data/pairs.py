"""Sentence pairs from two aligned files or from one table."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest

from regard.data.archives import File, Source, each_file, read_file, short_name
from regard.data.columns import Wanted, choose_columns, find_header, header_like, parse_columns
from regard.data.corpus import Corpus, Pairs
from regard.data.ragged import Texts
from regard.data.sides import ENGLISH, SOURCE, TARGET, side_of
from regard.data.tables import Table, find_separator, sample_rows, top_of, usual_width
from regard.data.text import decoded, lines_of
from regard.errors import RegardError, warn

# A reader yields each source and target, or its reason for leaving a row out. Before them may come
# a list of the names of the two sides.
Entries = Iterator[tuple[str, str] | str | list[str]]

_TWICE = "give --data twice for two aligned files, source first"
# JSON and XML have commas and tabs enough to pass for tables.
_MARKUP = re.compile(r'\s*(\[\s*)?\{\s*"|\s*<(\?xml|tmx|xliff)')


def read_pairs(paths: Sequence[Source], columns: str | None = None) -> Corpus:
    """Read two aligned files, source first, or one table, or a zip or folder holding either.

    `columns` is "SOURCE,TARGET": two of a table's header names, or numbers from 1.
    """
    wanted = parse_columns(columns)
    if len(paths) == 1:
        files = list(each_file(paths[0], most=2))
        files = _source_first(files, paths[0]) if len(files) == 2 else files
    elif len(paths) == 2:
        files = [read_file(path, whole=False) for path in paths]
    else:
        raise RegardError(f"Got {len(paths)} data files. Give one table, or {_TWICE}.")
    places = " and ".join(file.place for file in files)
    if wanted and len(files) == 2:
        raise RegardError(f"--columns is for a table, not two files ({places}). Leave it out.")

    dropped, names = Counter[str](), _differing_words(*files) if len(files) == 2 else []

    def complete(entries: Entries) -> Iterator[tuple[str, str]]:
        for entry in entries:
            if isinstance(entry, list):
                names[:] = entry
            elif isinstance(entry, str):
                dropped[entry] += 1
            elif all(entry):
                yield entry
            elif any(entry):
                dropped["blank target" if entry[0] else "blank source"] += 1

    pairs = Pairs.of(complete(_aligned(*files) if len(files) == 2 else _table(files[0], wanted)))
    if not pairs:
        reasons = ", ".join(f"{reason}: {count:,}" for reason, count in dropped.items())
        raise RegardError(
            f"There are no sentence pairs in {places} ({reasons or 'no rows of data'}). "
            "Each pair needs both a source and a target; check that the export is complete."
        )
    sides = [side for side in map(side_of, names) if side and side not in (SOURCE, TARGET)]
    languages = tuple(sides) if len(set(sides)) == 2 else ()
    return Corpus(corpus_name(paths), pairs, dict(dropped), languages=languages)


def check_direction(corpus: Corpus, trained: Sequence[str]) -> None:
    """Refuses pairs that run the other way from the training pairs, whose languages are given."""
    if trained and corpus.languages == tuple(reversed(trained)):
        raise RegardError(
            f"{corpus.name} is read as {' to '.join(corpus.languages)}, but the training pairs are "
            f"{' to '.join(trained)}. Name a table's columns with --columns SOURCE,TARGET, or give "
            "two files source first."
        )


def corpus_name(paths: Sequence[Source]) -> str:
    return " + ".join(map(short_name, paths))


def _differing_words(*files: File) -> list[str]:
    """The one word of each of two names in which they differ, or nothing."""
    first, second = (re.split(r"[\W_]+", file.name) for file in files)
    differences = [[a, b] for a, b in zip(first, second, strict=False) if a != b]
    return differences[0] if len(first) == len(second) and len(differences) == 1 else []


def _source_first(files: list[File], path: Source) -> list[File]:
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
                warn(f"Reading {source.place} as the source. To reverse that, {_TWICE}.")
                return [source, target]
    place = path.place if isinstance(path, File) else path
    raise RegardError(
        f"{place} holds two files, {files[0].place} and {files[1].place}, and their names do not "
        f"show a source and a target. Unpack them if need be, then give one table, or {_TWICE}."
    )


def _aligned(source: File, target: File) -> Entries:
    texts = Texts.of(decoded(source)), Texts.of(decoded(target))
    if _is_table(source, top_of(texts[0])) and _is_table(target, top_of(texts[1])):
        raise RegardError(
            f"{source.place} and {target.place} are both tables, but two files must hold one "
            "language each, a sentence to a line. Join the tables and give that one file."
        )
    sources = targets = source_end = target_end = 0
    for number, (first, second) in enumerate(zip_longest(*map(lines_of, texts)), 1):
        if first is not None:
            sources, source_end = number, number if (first := first.strip()) else source_end
        if second is not None:
            targets, target_end = number, number if (second := second.strip()) else target_end
        if sources == targets:
            yield first or "", second or ""
    # Blank lines at the end of the longer file cannot shift a pair.
    if sources != targets and source_end != target_end:
        raise RegardError(
            f"{source.place} has {sources:,} lines but {target.place} has {targets:,}. "
            "Aligned files need one line each for every pair: restore the missing lines."
        )


def _is_table(file: File, text: str) -> bool:
    separator = _separator(file, text, [])
    if separator is None:
        return False
    rows = sample_rows(text, separator)
    if separator == "\t" or file.name.endswith(".csv"):
        return 2 * sum(row.filled > 1 for row in rows) > len(rows)
    return header_like(rows, []) == 0


def _separator(file: File, text: str, wanted: Wanted) -> str | None:
    """The separator that most rows bear out, unless a header at the top shows another."""
    usual = find_separator(text, surely_table=bool(wanted) or file.name.endswith(".csv"))
    for separator in (usual or "") + "\t;,":
        rows = sample_rows(text, separator)
        index = header_like(rows, wanted)
        if index is not None and (separator == usual or all(r.filled < 2 for r in rows[:index])):
            return separator
    return usual


def _table(file: File, wanted: Wanted) -> Entries:
    chunks = Texts.of(decoded(file))
    text = top_of(chunks)
    if not text.strip():
        return
    if _MARKUP.match(text):
        raise RegardError(f"{file.place} is JSON or XML. Save its pairs as TSV or CSV.")
    separator = _separator(file, text, wanted)
    if separator is None:
        raise RegardError(
            f"{file.place} has one column: no tab, comma or semicolon parts its lines into a "
            f"source and a target. If it holds one language, {_TWICE}."
        )
    header, body = None, Table.of(chunks, separator, file.place)
    if (index := find_header(body, wanted, file.place)) is not None:
        *above, header = islice(body, index + 1)
        body = body.after(index + 1)
        yield from ("above the header" for row in above if row.filled > 1)
    if not body.widths:
        return
    source, target = choose_columns(header, body, wanted, file.place)
    if header:
        yield [header.cell(source), header.cell(target)]
    usual = usual_width(body)
    width = len(header.cells) if header else usual
    for row in body:
        # A stray separator can also push text into a spare column, leaving the excess blank.
        if any(row.cells[width:]) or (width > 2 and len(row.cells) > max(width, usual)):
            if separator != "\t":
                raise RegardError(
                    f"{file.place}, line {row.line} has {len(row.cells)} cells, but the table has "
                    f"{width} columns. Put double quotes around text that holds {separator!r}, "
                    f"or, if the file holds one language, {_TWICE}."
                )
            yield "too many columns"
        elif header and row.cells == header.cells:
            yield "repeated header"
        else:
            yield row.cell(source), row.cell(target)
