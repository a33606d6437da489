"""What was read from a corpus, as text."""

import json
from collections.abc import Iterator
from statistics import median

from regard.data.corpus import Corpus
from regard.data.split import source_key
from regard.report import formats

_SHOWN = 3


def describe(corpus: Corpus) -> Iterator[str]:
    pairs = corpus.pairs
    yield f"Corpus:  {corpus.name}"
    sources = len({source_key(pair.source) for pair in pairs})
    yield f"Read:    {formats.count(len(pairs), 'pair')}, with {sources:,} different sources"
    reasons = [f"{count:,} ({reason})" for reason, count in corpus.dropped.items()]
    yield f"Dropped: {'; '.join(reasons) or 'none'}"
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


def dump(corpus: Corpus) -> Iterator[str]:
    """JSON Lines. Line separators inside a text are escaped, so every reader sees one line."""
    for pair in corpus.pairs:
        row = {"source": pair.source, "target": pair.target}
        line = json.dumps(row | ({"links": pair.links} if pair.links else {}), ensure_ascii=False)
        yield line.translate({ord(c): f"\\u{ord(c):04x}" for c in "\x85\u2028\u2029"})
