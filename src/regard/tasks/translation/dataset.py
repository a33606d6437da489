"""From the user's files to the parts, the vocabulary and the tokens that every model shares."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from regard.data import mapped
from regard.data.cache import Entry, cached
from regard.data.corpus import Corpus, Example, Examples, Pair, Pairs
from regard.data.grammar import generate
from regard.data.pairs import check_direction, corpus_name, read_pairs
from regard.data.ragged import in_lists
from regard.data.sentences import clear_sentences
from regard.data.sources import Source
from regard.data.split import source_hash, split_indices
from regard.data.vocabulary import Vocabulary, sampled, size_for
from regard.errors import RegardError, warn
from regard.results import Data
from regard.tasks.options import Options, sources
from regard.tasks.origins import Origins

Part = Callable[[], Iterator[Pair]]  # Each call reads its pairs again.
_GENERATED_PAIRS, _GENERATED_SPLIT = 30_000, "28800,200,1000"


@dataclass(frozen=True)
class Dataset:
    summary: Data
    vocabulary: Vocabulary
    train: Examples
    valid: Examples
    test: list[Pair]
    hashes: mapped.Array  # Of the training sources.
    fingerprint: str  # Of the vocabulary and each part's text, whatever files that came from.
    languages: tuple[str, ...]
    single_sentences: bool  # Whether hardly any training source holds more than one.


def read(files: Sequence[Source], options: Options) -> Corpus:
    """The pairs in the files, or the generated corpus if there are none."""
    if files:
        return read_pairs(files, options.columns, options.sheet)
    if options.columns or options.sheet:
        raise RegardError("--columns and --sheet choose from a table. Give one with --data.")
    return generate(_GENERATED_PAIRS)


def prepare(options: Options, origins: Origins | None = None, prefix: str = "") -> Dataset:
    """Models that are not to be trained are tested on every pair, unless there is a split."""
    files = sources(options)
    settings = (
        *("translation", options.columns, options.split, options.vocabulary, options.max_length),
        *(options.sheet, prefix, origins and (origins.trains, origins.vocabulary.identity)),
    )
    entry = cached(files, settings, partial(_make, files, options, origins, prefix))
    arrays, notes = entry.arrays, entry.notes
    summary: Data = notes["summary"]
    if "data" in files:
        summary["name"] = corpus_name(files["data"])
    return Dataset(
        summary,
        origins.vocabulary if origins else Vocabulary(notes["vocabulary"]),
        Examples(arrays["train"], arrays["train-bounds"]),
        Examples(arrays["valid"], arrays["valid-bounds"]),
        [Pair(s, t, links and tuple(map(tuple, links))) for s, t, links in notes["test"]],
        arrays["hashes"],
        notes["fingerprint"],
        tuple(notes["languages"]),
        notes["single_sentences"],
    )


def _make(
    files: Mapping[str, Sequence[Source]], options: Options, origins: Origins | None, prefix: str
) -> Entry:
    corpus, trains = read(files.get("data", []), options), not origins or origins.trains
    dropped = Counter(corpus.dropped)
    given: dict[str, Sequence[Pair]] = {}
    for part in ("valid", "test"):
        if names := files.get(part):
            held = read_pairs(
                names, options.columns if len(names) == 1 else None, options.sheet, part
            )
            check_direction(held, corpus.languages)
            given[part] = held.pairs
            dropped.update({f"{reason}, in --{part}": n for reason, n in held.dropped.items()})
    sizes = options.split or (_GENERATED_SPLIT if corpus.generated and not given else None)
    parts = _parts(corpus.pairs, sizes, given, trains)
    vocabulary = origins.vocabulary if origins else _learn(parts[0], options.vocabulary)
    train, valid = (
        Examples.of(
            _encode(part(), vocabulary, options.max_length, prefix, dropped), vocabulary.dtype
        )
        for part in parts[:2]
    )
    if trains and not train:
        raise RegardError(
            f"Every training pair has over {options.max_length} tokens. Put one sentence on each "
            "line, or raise --max-length."
        )
    warn_of_dropped(dropped)
    _warn_of_unknown(train, vocabulary)
    test, (hashes, single) = list(parts[2]()), _survey(parts[0]())
    summary = Data(
        name=corpus.name,
        generated=corpus.generated,
        train=len(train),
        valid=len(valid),
        test=len(test),
        dropped=dict(dropped),
        vocabulary=len(vocabulary),
    )
    arrays = {
        **{"train": train.values, "train-bounds": train.bounds, "hashes": hashes},
        **{"valid": valid.values, "valid-bounds": valid.bounds},
    }
    notes = {
        "summary": summary,
        "vocabulary": None if origins else vocabulary.serialised,
        "test": [(pair.source, pair.target, pair.links) for pair in test],
        "fingerprint": _fingerprint(parts, vocabulary, prefix),
        "languages": corpus.languages,
        "single_sentences": single,
    }
    return Entry(arrays, notes)


def _parts(
    pairs: Sequence[Pair],
    sizes: str | Sequence[float] | None,
    given: Mapping[str, Sequence[Pair]],
    trains: bool,
) -> list[Part]:
    """Training, validation and test."""

    def chosen(indices: mapped.Array) -> Iterator[Pair]:
        return pairs.take(indices) if isinstance(pairs, Pairs) else (pairs[i] for i in indices)

    if not trains:
        test = partial(chosen, split_indices(pairs, sizes)[2]) if sizes else pairs.__iter__
        return [().__iter__, ().__iter__, test]
    indices = split_indices(pairs, sizes, given.get("valid"), given.get("test"))
    return [
        given[name].__iter__ if name in given else partial(chosen, part)
        for name, part in zip(("train", "valid", "test"), indices, strict=True)
    ]


def _learn(train: Part, size: int | None) -> Vocabulary:
    def texts() -> Iterator[str]:
        return (text for pair in train() for text in (pair.source, pair.target))

    words = length = 0
    for some in in_lists(texts()):
        spaced = " ".join(some).encode()
        words, length = words + spaced.count(b" ") + 1, length + len(spaced)
    return Vocabulary.learn(sampled(texts(), length), size or size_for(words))


def _survey(train: Iterable[Pair]) -> tuple[mapped.Array, bool]:
    hashes, count, several = mapped.Spool(), 0, 0
    for pairs in in_lists(train):
        hashes.write(np.array(source_hashes(pairs), np.int64))
        several += sum(len(clear_sentences(pair.source)) > 1 for pair in pairs)
        count += len(pairs)
    return hashes.array(np.int64), several < count / 1000


def warn_of_dropped(dropped: dict[str, int]) -> None:
    if dropped:
        warn(f"Pairs left out: {'; '.join(f'{n:,} ({why})' for why, n in dropped.items())}.")


def source_hashes(pairs: Iterable[Pair]) -> list[int]:
    return [source_hash(pair.source) for pair in pairs]


def _warn_of_unknown(examples: Examples, vocabulary: Vocabulary) -> None:
    """Text becomes a special token only where a published vocabulary has no subword for it."""
    special = set(vocabulary.special)
    if not any(np.isin(block, list(special)).any() for block in mapped.blocks(examples.values)):
        return
    lossy = sum(not special.isdisjoint(source + target) for source, target in examples)
    if lossy > len(examples) / 100:
        warn(
            f"{lossy:,} of {len(examples):,} training pairs hold characters that the model's "
            "vocabulary lacks, so it can neither read nor write those."
        )


def _encode(
    part: Iterable[Pair], vocabulary: Vocabulary, longest: int, prefix: str, dropped: Counter[str]
) -> Iterator[Example]:
    for pairs in in_lists(part):
        rows = vocabulary.encode([text for p in pairs for text in (prefix + p.source, p.target)])
        for source, target in zip(rows[::2], rows[1::2], strict=True):
            if max(len(source), len(target)) < longest:
                yield source, target
            else:
                dropped[f"over {longest} tokens"] += 1


def _fingerprint(parts: Sequence[Part], vocabulary: Vocabulary, prefix: str) -> str:
    """Each part counts as the `repr` of a list of its (source, target), as in every saved run."""
    digest = hashlib.sha256((vocabulary.serialised + prefix).encode())
    for part in parts:
        digest.update(b"[")
        for index, pairs in enumerate(in_lists(part())):
            listed = repr([(pair.source, pair.target) for pair in pairs])[1:-1]
            digest.update(f"{', ' if index else ''}{listed}".encode())
        digest.update(b"]")
    return digest.hexdigest()[:16]
