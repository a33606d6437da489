"""Translating with a published model, beside other programs that run the same weights."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Self

from sacrebleu.metrics.bleu import BLEU
from torch import nn

from regard.data.grammar import generate
from regard.data.pairs import read_pairs
from regard.data.published import PublishedVocabulary
from regard.data.text import read_lines
from regard.errors import RegardError, counted
from regard.models.translation.transformer import Transformer
from regard.report.bench.measurements import Role
from regard.studies.bench.cases import published
from regard.studies.bench.cases.translators import INT8_PEERS, PEERS, Engine, Tokens
from regard.studies.bench.race import REGARD, Race, Runner, missing
from regard.tasks.translation.search import Searcher

MODEL, LINES, BATCH_SIZE = "google-t5/t5-small", 64, 16
REST = 0.05
_CHECKED_LINES = 16
_LINES_IN_ALL = 192  # Rounds are repeated, up to three times, until they add up to so many.


@dataclass(frozen=True)
class Sentences:
    """English, and perhaps its French. The cases share them, and the loaded model."""

    sources: Sequence[str]
    references: Sequence[str] | None
    origin: str
    batch_size: int

    @classmethod
    def read(cls, data: Sequence[str], count: int, batch_size: int) -> Self:
        """The first lines of a file that are not blank, or of two aligned files; or generated."""
        if len(data) > 1:
            pairs = read_pairs(data).pairs[:count]
            sides = [p.source for p in pairs], [p.target for p in pairs]
            return cls(*sides, Path(data[0]).name, batch_size)
        if not data:
            made = [pair.source for pair in generate(count).pairs]
            return cls(made, None, "generated English", batch_size)
        if lines := [line for line in read_lines(data[0]) if line.strip()][:count]:
            return cls(lines, None, Path(data[0]).name, batch_size)
        raise RegardError(
            f"{data[0]} has no text. Give a file with an English sentence on each line."
        )

    @cached_property
    def searcher(self) -> Searcher:
        searcher: Searcher = published.ours(MODEL).searcher
        return searcher

    @cached_property
    def tokens(self) -> list[tuple[int, list[int]]]:
        """Each source's place and its tokens, shortest first."""
        fed = (self.searcher.source(source).tokens for source in self.sources)
        ordered = sorted(enumerate(fed), key=lambda source: len(source[1]))
        if (longest := len(ordered[-1][1])) > self.searcher.longest:
            raise RegardError(
                f"A line has {longest:,} tokens, and {MODEL} reads {self.searcher.longest}. "
                "Give a file with one sentence on each line."
            )
        return ordered

    @cached_property
    def batches(self) -> list[Tokens]:
        rows, size = [tokens for _, tokens in self.tokens], self.batch_size
        return [rows[first : first + size] for first in range(0, len(rows), size)]

    def bleu(self, outputs: Tokens) -> float:
        assert self.references
        texts = [self.searcher.vocabulary.decode(tokens) for tokens in outputs]
        references = [self.references[place] for place, _ in self.tokens]
        return BLEU(force=True).corpus_score(texts, [references]).score


@dataclass(frozen=True)
class Translating:
    """A turn is a batch. All get the same tokens, and the same cap on a batch's output."""

    group = "Translating with t5-small, for each batch"
    sentences: Sentences
    beam: int
    int8: bool = False

    @property
    def name(self) -> str:
        return f"beam {self.beam}, {'int8' if self.int8 else 'float32'}"

    def race(self) -> Race:
        given, count = self.sentences, len(self.sentences.sources)
        vocabulary, exact = given.searcher.vocabulary, _engine(given.searcher)
        assert isinstance(vocabulary, PublishedVocabulary)
        own = _engine(published.ours(MODEL, int8=True).searcher) if self.int8 else exact
        ours = _Pass(given, own, self.beam)
        runners, skipped = [ours.runner(REGARD, "regard", ours)], {}
        sample = [tokens for _, tokens in given.tokens[:_CHECKED_LINES]]
        greedy = sample, 1, given.searcher.cap(sample[-1])
        expected = exact(*greedy)
        if self.int8:
            _check(REGARD, own(*greedy), expected, self.int8)
        for name, make in (INT8_PEERS if self.int8 else PEERS).items():
            try:
                engine = make(MODEL, vocabulary)
            except ImportError as error:
                skipped[name] = missing(error, error.name or name.lower())
                continue
            _check(name, engine(*greedy), expected, self.int8)
            runners.append(_Pass(given, engine, self.beam).runner(name, "peer", ours))
        if self.int8:
            runners.append(_Pass(given, exact, self.beam).runner("regard, float32", "aside", ours))
        return Race(
            runners,
            work=None if self.int8 else ours.work,
            skipped=skipped,
            detail=f"{counted(count, 'line')} of {given.origin}, {given.batch_size} at once",
            turns=len(given.batches),
            least_rounds=min(max(_LINES_IN_ALL // count, 1), 3),
            rest=REST,
        )


class _Pass:
    """One program's way through the batches. It keeps what it wrote."""

    def __init__(self, sentences: Sentences, engine: Engine, beam: int) -> None:
        self.sentences, self.engine, self.beam = sentences, engine, beam
        self.written: list[Tokens] = [[] for _ in sentences.batches]
        engine(sentences.batches[-1], beam, 3)  # A first call sets up threads and memory.

    def cap(self, turn: int) -> int:
        return self.sentences.searcher.cap(self.sentences.batches[turn][-1][:-1])

    def runner(self, name: str, role: Role, ours: Self) -> Runner:
        return Runner(name, self._run, role, facts=partial(self._facts, ours))

    def work(self) -> tuple[float, float]:
        """FLOPs with the weights, for the tokens written times the beam; and the bytes read."""
        network = self.sentences.searcher.network
        assert isinstance(network, Transformer)
        maps = {n: m.weight.numel() for n, m in network.named_modules() if isinstance(m, nn.Linear)}
        once = ("cross.projections.key", "cross.projections.value")
        reading = sum(size for n, size in maps.items() if "encoder" in n or n.endswith(once))
        writing = sum(maps.values()) - reading + network.readout.numel()
        read = sum(map(len, chain(*self.sentences.batches)))
        rows = sum(self.beam * len(tokens) + 1 for tokens in chain(*self.written))
        steps, turns = sum(1 + max(map(len, batch)) for batch in self.written), len(self.written)
        flops = 2 * (reading * read + writing * rows) / turns
        return flops, 4 * (reading + writing * steps / turns)

    def _run(self, turn: int) -> None:
        self.written[turn] = self.engine(self.sentences.batches[turn], self.beam, self.cap(turn))

    def _facts(self, ours: Self, seconds: float) -> dict[str, float]:
        lines = list(chain(*self.written))
        facts = {"tokens_per_second": sum(map(len, lines)) / (seconds * len(self.written))}
        if self is not ours:
            same = sum(a == b for a, b in zip(lines, chain(*ours.written), strict=True))
            facts["same_lines"] = same / len(lines)
        if self.sentences.references:
            facts["bleu"] = self.sentences.bleu(lines)
        return facts


def _engine(searcher: Searcher) -> Engine:
    def search(sources: Tokens, beam: int, cap: int) -> Tokens:
        found = searcher.search([tokens[:-1] for tokens in sources], [cap] * len(sources), beam)
        return [best.tokens for best in found]

    return search


def _check(name: str, found: Tokens, expected: Tokens, int8: bool) -> None:
    """By greedy search, since beam searches differ. Rounding may turn a near tie either way.

    In int8 it turns many, so what counts is the share of the tokens that both wrote.
    """
    pairs = [(Counter(a), Counter(b)) for a, b in zip(found, expected, strict=True)]
    share = sum((a & b).total() for a, b in pairs) / max(sum((a | b).total() for a, b in pairs), 1)
    if share < (0.6 if int8 else 0.9):
        raise RegardError(
            f"{name} and regard in float32 agree on only {share:.0%} of their greedy "
            "translations' tokens. Please report this."
        )
