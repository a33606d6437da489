"""From what follows --data to a corpus, by the reader that suits the files."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from regard.data.archives import read_file
from regard.data.corpus import Corpus, Pairs
from regard.data.formats import MEMORIES, format_of
from regard.data.pairs.aligned import read_aligned, source_first
from regard.data.pairs.columns import Wanted, parse_columns
from regard.data.pairs.entries import TWICE, Entry, Found
from regard.data.pairs.memories import read_memories
from regard.data.pairs.sides import SOURCE, TARGET, side_of
from regard.data.pairs.tabular import read_table
from regard.data.shards import files_of, in_tables, of_part, place_of
from regard.data.sources import File, Source, place_at, short_name, too_many
from regard.errors import RegardError


def read_pairs(
    paths: Sequence[Source],
    columns: str | None = None,
    sheet: str | None = None,
    part: str = "train",
) -> Corpus:
    """Two aligned files, source first, or a table, or memories; or a zip or folder of those.

    `columns` is "SOURCE,TARGET": names of columns or languages, or numbers from 1. `part` is the
    one to read from a folder that has several.
    """
    wanted = parse_columns(columns)
    if len(paths) == 1:
        files = of_part(_without_asides(list(files_of(paths[0], part))), paths[0], part)
    elif list(map(place_at, paths)).count(place_at("-")) > 1:
        raise RegardError("Standard input can be only one of the two files. Name the other.")
    else:
        files = [read_file(path, whole=False) for path in paths]
    found, dropped = _read(paths, files, wanted, sheet), Counter[str]()
    pairs = Pairs.of(_complete(found.entries, dropped))
    if not pairs:
        reasons = ", ".join(f"{reason}: {count:,}" for reason, count in dropped.items())
        raise RegardError(
            f"There are no sentence pairs in {place_of(files)} ({reasons or 'no rows of data'}). "
            "Each pair needs both a source and a target; check that the export is complete."
        )
    sides = [side for side in map(side_of, found.names) if side and side not in (SOURCE, TARGET)]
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


def _without_asides(files: list[File]) -> list[File]:
    """OPUS lists its sentences' ids beside its aligned files, and gettext compiles PO to .mo."""
    endings = [file.name.rpartition(".")[2] for file in files]
    aligned = sum(side_of(ending) is not None for ending in endings) == 2
    asides = ("ids", "xml", "scores") if aligned else ("mo",) if "po" in endings else ()
    return [file for file, ending in zip(files, endings, strict=True) if ending not in asides]


def _read(paths: Sequence[Source], files: list[File], wanted: Wanted, sheet: str | None) -> Found:
    if files and all(format_of(file) in MEMORIES for file in files):
        return read_memories(files, wanted)
    if len(in_tables(files)) == 1:
        return read_table(files, wanted, sheet)
    if len(files) != 2:
        if len(paths) == 1:
            raise too_many(paths[0], [file.own_name for file in files], f", or {TWICE}")
        raise RegardError(f"Got {len(paths)} data files. Give one table, or {TWICE}.")
    source, target = files if paths[1:] else source_first(files, place_at(paths[0]))
    if wanted:
        raise RegardError(
            f"--columns is for a table, not two files ({source.place} and {target.place}). "
            "Leave it out."
        )
    return read_aligned(source, target)


def _complete(entries: Iterable[Entry], dropped: Counter[str]) -> Iterator[tuple[str, str]]:
    for entry in entries:
        if isinstance(entry, str):
            dropped[entry] += 1
        elif all(entry):
            yield entry
        elif any(entry):
            dropped["blank target" if entry[0] else "blank source"] += 1
