"""What was read from a corpus, as text."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import median

from regard.data.corpus import Corpus
from regard.data.documents import Text
from regard.data.recall import BLANK, RecallCorpus
from regard.data.split import source_key
from regard.errors import counted
from regard.report import formats

_SHOWN, _SHOWN_CHARACTERS = 3, 76


def describe(corpus: Corpus | Text | RecallCorpus) -> Iterator[str]:
    yield f"Corpus:  {corpus.name}"
    if isinstance(corpus, RecallCorpus):
        yield from _describe_recall(corpus)
    else:
        yield from _describe_text(corpus) if isinstance(corpus, Text) else _describe_pairs(corpus)


def dropped(counts: Mapping[str, int]) -> str:
    return "; ".join(f"{n:,} ({reason})" for reason, n in counts.items() if n) or "none"


def outline(facts: Mapping[str, str], samples: Sequence[str]) -> Iterator[str]:
    width = max(map(len, facts)) + 2
    for name, fact in facts.items():
        yield f"{name}:".ljust(width) + formats.printable(fact)
    if samples:
        yield ""
    for sample in samples:
        yield f"  {formats.printable(sample)}"


def dump(corpus: Corpus | Text | RecallCorpus) -> Iterator[str]:
    rows: Iterator[object]
    if isinstance(corpus, Text):
        rows = ({"text": document} for document in corpus.documents)
    elif isinstance(corpus, RecallCorpus):
        rows = (
            {"pairs": examples.pairs, "tokens": tokens, "targets": targets}
            for examples in corpus.held_out("test")
            for tokens, targets in zip(
                examples.tokens.tolist(), examples.targets.tolist(), strict=True
            )
        )
    else:
        rows = (
            {"source": p.source, "target": p.target} | ({"links": p.links} if p.links else {})
            for p in corpus.pairs
        )
    return json_lines(rows)


def json_lines(rows: Iterable[object]) -> Iterator[str]:
    """Line separators inside a text are escaped, so every reader sees one line."""
    for row in rows:
        line = json.dumps(row, ensure_ascii=False)
        yield line.translate({ord(c): f"\\u{ord(c):04x}" for c in "\x85\u2028\u2029"})


def _describe_pairs(corpus: Corpus) -> Iterator[str]:
    pairs = corpus.pairs
    sources = len({source_key(pair.source) for pair in pairs})
    yield f"Read:    {counted(len(pairs), 'pair')}, with {sources:,} different sources"
    yield f"Dropped: {dropped(corpus.dropped)}"
    for side in ("source", "target"):
        lengths = [len(getattr(pair, side).split()) for pair in pairs]
        yield (
            f"{side.title()}:  {sum(lengths):,} words; {min(lengths)} to {max(lengths):,} in a "
            f"sentence, median {median(lengths):g}"
        )
    for pair in pairs[:_SHOWN]:
        yield from (
            "",
            f"  {formats.printable(pair.source)}",
            f"  {formats.printable(pair.target)}",
        )


def _describe_recall(corpus: RecallCorpus) -> Iterator[str]:
    keys, values, test = corpus.keys, corpus.values, corpus.held_out("test")
    yield (
        f"Tokens:  the blank {BLANK}, keys {keys[0]} to {keys[-1]}, values {values[0]} to "
        f"{values[-1]}"
    )
    for examples in test:
        rows, length = examples.tokens.shape
        yield (
            f"Test:    {counted(rows, 'example')} of {counted(examples.pairs, 'pair')} "
            f"in {length:,} tokens"
        )
    yield ""
    for label, rows_of_tokens in (("Input: ", test[0].tokens), ("Answer:", test[0].targets)):
        cells = (
            str(token or ".").rjust(len(str(values[-1]))) for token in rows_of_tokens[0].tolist()
        )
        yield f"  {label} {' '.join(cells)}"


def _describe_text(text: Text) -> Iterator[str]:
    lengths, alphabet = list(map(len, text.documents)), set().union(*text.documents)
    yield (
        f"Read:    {counted(len(lengths), 'document')}, with "
        f"{counted(sum(lengths), 'character')}, of {len(alphabet):,} kinds"
    )
    yield f"Dropped: {dropped(text.dropped)}"
    if lengths[1:]:
        yield (
            f"Lengths: {min(lengths):,} to {max(lengths):,} characters in a document, "
            f"median {median(lengths):,.0f}"
        )
    for document in text.documents[:_SHOWN]:
        yield from ("", f"  {formats.printable(document[:_SHOWN_CHARACTERS])}")
