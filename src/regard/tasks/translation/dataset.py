"""From the user's files to the parts, the vocabulary and the tokens that every model shares."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from regard.data.corpus import Corpus, Pair
from regard.data.grammar import generate
from regard.data.pairs import check_direction, read_pairs
from regard.data.split import Splits, source_hash, split
from regard.data.vocabulary import Vocabulary, suited_size
from regard.errors import RegardError, warn
from regard.results import Data
from regard.tasks.options import Files, Options, paths
from regard.tasks.origins import Origins

Example = tuple[list[int], list[int]]  # The source's tokens and the target's.
_GENERATED_PAIRS, _GENERATED_SPLIT = 30_000, "28800,200,1000"


@dataclass(frozen=True)
class Dataset:
    summary: Data
    splits: Splits
    vocabulary: Vocabulary
    train: list[Example]
    valid: list[Example]
    fingerprint: str  # Of the vocabulary and each part's text, whatever files that came from.
    languages: tuple[str, ...] = ()


def read(files: Files | None, columns: str | None = None) -> Corpus:
    """The pairs in the files, or the generated corpus if there are none."""
    if names := paths(files):
        return read_pairs(names, columns)
    if columns:
        raise RegardError("--columns chooses from a table. Give one with --data.")
    return generate(_GENERATED_PAIRS)


def prepare(options: Options, origins: Origins | None = None, prefix: str = "") -> Dataset:
    """Models that are not to be trained are tested on every pair, unless there is a split."""
    corpus, trains = read(options.data, options.columns), origins is None or origins.trains
    dropped = Counter(corpus.dropped)
    given: dict[str, list[Pair]] = {}
    for part in ("valid", "test"):
        if names := paths(getattr(options, part)):
            held = read_pairs(names, options.columns if len(names) == 1 else None)
            check_direction(held, corpus.languages)
            given[part] = held.pairs
            dropped.update({f"{reason}, in --{part}": n for reason, n in held.dropped.items()})
    sizes = options.split or (_GENERATED_SPLIT if corpus.generated and not given else None)
    if trains:
        splits = split(corpus.pairs, sizes, valid=given.get("valid"), test=given.get("test"))
    else:
        splits = Splits([], [], split(corpus.pairs, sizes).test if sizes else corpus.pairs)

    texts = [text for pair in splits.train for text in (pair.source, pair.target)]
    if origins:
        vocabulary = origins.vocabulary
    else:
        vocabulary = Vocabulary.learn(texts, options.vocabulary or suited_size(texts))
    train, valid = (
        _encode(part, vocabulary, options.max_length, prefix)
        for part in (splits.train, splits.valid)
    )
    if too_long := len(splits.train) + len(splits.valid) - len(train) - len(valid):
        dropped[f"over {options.max_length} tokens"] = too_long
    if trains and not train:
        raise RegardError(
            f"Every training pair has over {options.max_length} tokens. Put one sentence on each "
            "line, or raise max_length in a --config file."
        )
    warn_of_dropped(dropped)
    _warn_of_unknown(train, vocabulary)
    summary = Data(
        name=corpus.name,
        generated=corpus.generated,
        train=len(train),
        valid=len(valid),
        test=len(splits.test),
        dropped=dict(dropped),
        vocabulary=len(vocabulary),
    )
    fingerprint = _fingerprint(splits, vocabulary, prefix)
    return Dataset(summary, splits, vocabulary, train, valid, fingerprint, corpus.languages)


def warn_of_dropped(dropped: dict[str, int]) -> None:
    if dropped:
        warn(f"Pairs left out: {'; '.join(f'{n:,} ({why})' for why, n in dropped.items())}.")


def source_hashes(pairs: Iterable[Pair]) -> list[int]:
    return [source_hash(pair.source) for pair in pairs]


def _warn_of_unknown(examples: list[Example], vocabulary: Vocabulary) -> None:
    """Text becomes a special token only where a published vocabulary has no subword for it."""
    special = set(vocabulary.special)
    lossy = sum(not special.isdisjoint(source + target) for source, target in examples)
    if lossy > len(examples) / 100:
        warn(
            f"{lossy:,} of {len(examples):,} training pairs hold characters that the model's "
            "vocabulary lacks, so it can neither read nor write those."
        )


def _encode(pairs: list[Pair], vocabulary: Vocabulary, longest: int, prefix: str) -> list[Example]:
    sources = vocabulary.encode([prefix + pair.source for pair in pairs])
    targets = vocabulary.encode([pair.target for pair in pairs])
    return [pair for pair in zip(sources, targets, strict=True) if max(map(len, pair)) < longest]


def _fingerprint(splits: Splits, vocabulary: Vocabulary, prefix: str) -> str:
    digest = hashlib.sha256((vocabulary.serialised + prefix).encode())
    for part in (splits.train, splits.valid, splits.test):
        digest.update(repr([(pair.source, pair.target) for pair in part]).encode())
    return digest.hexdigest()[:16]
