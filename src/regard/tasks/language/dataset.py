"""From the user's files to the parts, the vocabulary and the tokens that every model shares."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from regard.data import mapped
from regard.data.cache import Entry, cached
from regard.data.documents import (
    Parts,
    Text,
    generated_text,
    read_documents,
    split_in_order,
    text_name,
)
from regard.data.ragged import Texts, in_lists
from regard.data.sources import Source
from regard.data.split import source_hash
from regard.data.stream import Stream, encode, pieces
from regard.data.text import lines_of
from regard.data.vocabulary import Vocabulary, sampled, size_for
from regard.errors import RegardError, warn
from regard.results import Data
from regard.tasks.options import Options, sources
from regard.tasks.origins import Origins

LONG_LINE = 30  # Characters. Shorter lines, such as headings, recur in any text.
_HASHED = 100_000  # Characters of a line. A whole corpus may be one line.
_GENERATED_SUBWORDS = 512


@dataclass(frozen=True)
class Dataset:
    summary: Data
    vocabulary: Vocabulary
    train: Stream
    valid: Stream
    test: Stream
    train_lines: mapped.Array  # As `line_hashes` gives them.
    test_lines: mapped.Array
    fingerprint: str  # Of the vocabulary and each part's text, whatever files that came from.


def read(files: Sequence[Source], options: Options) -> Text:
    """The text in the files, or the generated corpus if there are none."""
    if files:
        return read_documents(files, options.documents, options.columns)
    if options.columns:
        raise RegardError("--columns chooses a field of JSON or Parquet. Give a file with --data.")
    return generated_text(options.documents)


def prepare(options: Options, origins: Origins | None = None) -> Dataset:
    """Models that are not to be trained are tested on the whole text, unless there is a split."""
    files = sources(options)
    settings = (
        *("language", options.documents, options.split, options.tokens, options.vocabulary),
        *(options.columns, origins and (origins.trains, origins.vocabulary.identity)),
    )
    entry = cached(files, settings, partial(_make, files, options, origins))
    arrays, notes = entry.arrays, entry.notes
    summary: Data = notes["summary"]
    if "data" in files:
        summary["name"] = text_name(files["data"])
    vocabulary = origins.vocabulary if origins else Vocabulary(notes["vocabulary"])
    train, valid, test = (Stream(arrays[part], vocabulary) for part in ("train", "valid", "test"))
    lines = arrays["train-lines"], arrays["test-lines"]
    return Dataset(summary, vocabulary, train, valid, test, *lines, notes["fingerprint"])


def _make(
    files: Mapping[str, Sequence[Source]], options: Options, origins: Origins | None
) -> Entry:
    text = read(files.get("data", []), options)
    dropped = Counter(text.dropped)
    given: dict[str, Texts] = {}
    for part in ("valid", "test"):
        if names := files.get(part):
            held = read_documents(names, options.documents, options.columns, part)
            given[part] = held.documents
            dropped.update({f"{reason}, in --{part}": n for reason, n in held.dropped.items()})
    if origins is None or origins.trains:
        parts = split_in_order(text.documents, options.split, **given)
    elif options.split or text.generated:
        parts = Parts(
            Texts.of([]), Texts.of([]), split_in_order(text.documents, options.split).test
        )
    else:
        parts = Parts(Texts.of([]), Texts.of([]), text.documents)
    warn_of_dropped(dropped)

    tokens = options.tokens or (
        "subwords" if options.vocabulary or text.generated else "characters"
    )
    if origins:
        vocabulary = origins.vocabulary
        longest = max(len(spelling.decode(errors="ignore")) for spelling in vocabulary.spellings)
        tokens = "subwords" if longest > 1 else "characters"
    elif tokens == "subwords":
        size = options.vocabulary or (_GENERATED_SUBWORDS if text.generated else None)
        vocabulary = _learn(parts.train, size)
    elif options.vocabulary:
        raise RegardError(
            "vocabulary counts subwords, and characters need no size. Leave it out, or use "
            "--tokens subwords."
        )
    else:
        vocabulary = Vocabulary.of_characters(c for chunks in parts.train.chunked() for c in chunks)

    arrays = {name: encode(part, vocabulary) for name, part in vars(parts).items()}
    train, valid, test = (Stream(row, vocabulary) for row in arrays.values())
    summary = Data(
        name=text.name,
        generated=text.generated,
        train=len(train),
        valid=len(valid),
        test=len(test),
        dropped=dict(dropped),
        vocabulary=len(vocabulary),
        tokens=tokens,
        documents=len(text.documents),
    )
    notes = {
        "summary": summary,
        "vocabulary": None if origins else vocabulary.serialised,
        "fingerprint": _fingerprint([train, valid, test], vocabulary),
    }
    lines = {"train-lines": line_hashes(parts.train), "test-lines": line_hashes(parts.test)}
    return Entry(arrays | lines, notes)


def _learn(train: Texts, size: int | None) -> Vocabulary:
    spaces = sum(np.count_nonzero(block == ord(" ")) for block in mapped.blocks(train.values))
    texts = (piece for chunks in train.chunked() for piece in pieces(chunks))
    size = size or size_for(int(spaces) + len(train))
    return Vocabulary.learn(sampled(texts, len(train.values)), size, sentences=False)


def _fingerprint(streams: Sequence[Stream], vocabulary: Vocabulary) -> str:
    digest = hashlib.sha256(vocabulary.serialised.encode())
    for stream in streams:
        own = hashlib.sha256()
        for block in mapped.blocks(stream.tokens):
            own.update(block.astype("<i4").data)
        digest.update(own.digest())
    return digest.hexdigest()[:16]


def warn_of_dropped(dropped: Mapping[str, int]) -> None:
    if dropped:
        warn(f"Files left out: {'; '.join(f'{n:,} ({why})' for why, n in dropped.items())}.")


def line_hashes(documents: Texts) -> mapped.Array:
    lines = (line for chunks in documents.chunked() for line in lines_of(chunks, _HASHED))
    hashes = (source_hash(line) for line in lines if len(line.strip()) >= LONG_LINE)
    return mapped.joined(in_lists(hashes))
