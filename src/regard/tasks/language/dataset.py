"""From the user's files to the parts, the vocabulary and the tokens that every model shares."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from regard.data.documents import Parts, Text, Unit, generated_text, read_documents, split_in_order
from regard.data.split import source_hash
from regard.data.stream import Stream, pieces
from regard.data.vocabulary import Vocabulary, suited_size
from regard.errors import RegardError, warn
from regard.results import Data
from regard.tasks.options import Files, Options, paths
from regard.tasks.origins import Origins

LONG_LINE = 30  # Characters. Shorter lines, such as headings, recur in any text.
_GENERATED_SUBWORDS = 512


@dataclass(frozen=True)
class Dataset:
    summary: Data
    parts: Parts
    vocabulary: Vocabulary
    train: Stream
    valid: Stream
    test: Stream
    fingerprint: str  # Of the vocabulary and each part's text, whatever files that came from.


def read(files: Files | None, unit: Unit) -> Text:
    """The text in the files, or the generated corpus if there are none."""
    return read_documents(names, unit) if (names := paths(files)) else generated_text(unit)


def prepare(options: Options, origins: Origins | None = None) -> Dataset:
    """Models that are not to be trained are tested on the whole text, unless there is a split."""
    text = read(options.data, options.documents)
    dropped = Counter(text.dropped)
    given: dict[str, list[str]] = {}
    for part in ("valid", "test"):
        if names := paths(getattr(options, part)):
            held = read_documents(names, options.documents)
            given[part] = held.documents
            dropped.update({f"{reason}, in --{part}": n for reason, n in held.dropped.items()})
    if origins is None or origins.trains:
        parts = split_in_order(text.documents, options.split, **given)
    elif options.split or text.generated:
        parts = Parts([], [], split_in_order(text.documents, options.split).test)
    else:
        parts = Parts([], [], text.documents)
    warn_of_dropped(dropped)

    tokens = options.tokens or (
        "subwords" if options.vocabulary or text.generated else "characters"
    )
    if origins:
        vocabulary = origins.vocabulary
        longest = max(len(spelling.decode(errors="ignore")) for spelling in vocabulary.spellings)
        tokens = "subwords" if longest > 1 else "characters"
    elif tokens == "subwords":
        size = _GENERATED_SUBWORDS if text.generated else suited_size(parts.train)
        texts = (piece for document in parts.train for piece in pieces(document))
        vocabulary = Vocabulary.learn(texts, options.vocabulary or size, sentences=False)
    elif options.vocabulary:
        raise RegardError(
            "vocabulary counts subwords, and characters need no size. Leave it out, or use "
            "--tokens subwords."
        )
    else:
        vocabulary = Vocabulary.of_characters(parts.train)

    every = parts.train, parts.valid, parts.test
    train, valid, test = (Stream(part, vocabulary) for part in every)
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
    digest = hashlib.sha256(vocabulary.serialised.encode())
    for stream in (train, valid, test):
        digest.update(hashlib.sha256(stream.tokens.astype("<i4").tobytes()).digest())
    return Dataset(summary, parts, vocabulary, train, valid, test, digest.hexdigest()[:16])


def warn_of_dropped(dropped: Mapping[str, int]) -> None:
    if dropped:
        warn(f"Files left out: {'; '.join(f'{n:,} ({why})' for why, n in dropped.items())}.")


def line_hashes(documents: Iterable[str]) -> Iterator[int]:
    lines = (line for document in documents for line in document.split("\n"))
    return (source_hash(line) for line in lines if len(line.strip()) >= LONG_LINE)
