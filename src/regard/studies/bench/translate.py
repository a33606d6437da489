"""Translating with a published model, beside other programs that run the same weights."""

import time
from collections.abc import Sequence
from importlib.metadata import version

from regard.backends.dispatch import watch_backends
from regard.backends.native import library
from regard.core.arguments import check_count
from regard.data.grammar import generate
from regard.data.published import PublishedVocabulary
from regard.data.text import read_lines
from regard.errors import RegardError
from regard.machine import describe_machine
from regard.measurements import Translated, TranslationBenchmark
from regard.studies.bench.translators import PEERS, Engine, Tokens
from regard.tasks.stored import open_model
from regard.tasks.translation.search import Searcher
from regard.tasks.translation.trained import load

MODEL, LINES, BATCH_SIZE, BEAMS = "google-t5/t5-small", 200, 16, (1, 4)
REST = 0.05  # Seconds between turns, for the idle threads of the last program to stop spinning.


def bench_translation(
    data: str | None = None, lines: int | None = None, batch_size: int | None = None
) -> TranslationBenchmark:
    """On the first `lines` of the file `data` that are not blank, or on generated English."""
    check_count("bench translate", lines=lines, batch_size=batch_size)
    sentences, size = _sentences(data, lines or LINES), batch_size or BATCH_SIZE
    searcher = load(open_model(MODEL)).searcher
    sources = _sources(searcher, sentences)
    batches = [sources[first : first + size] for first in range(0, len(sources), size)]
    engines, skipped = _engines(searcher)
    with watch_backends() as backends:
        results = [each for beam in BEAMS for each in _race(engines, searcher, batches, beam)]
    return TranslationBenchmark(
        suite="translate",
        machine=describe_machine(),
        instruction_set=library.instruction_set,
        backend=", ".join(sorted(backends)),
        model=MODEL,
        data=data,
        lines=len(sources),
        batch_size=size,
        results=results,
        skipped=skipped,
    )


def _sentences(data: str | None, count: int) -> list[str]:
    if data is None:
        return [pair.source for pair in generate(count).pairs]
    if sentences := [line for line in read_lines(data) if line.strip()][:count]:
        return sentences
    raise RegardError(f"{data} has no text. Give a file with an English sentence on each line.")


def _sources(searcher: Searcher, sentences: Sequence[str]) -> Tokens:
    """Shortest first."""
    sources = sorted((searcher.source(sentence).tokens for sentence in sentences), key=len)
    if len(sources[-1]) > searcher.longest:
        raise RegardError(
            f"A line has {len(sources[-1]):,} tokens, and {MODEL} reads {searcher.longest}. "
            "Give a file with one sentence on each line."
        )
    return sources


def _engines(searcher: Searcher) -> tuple[list[Engine], dict[str, str]]:
    """Ours first; and why any peer is missing."""

    def search(sources: Tokens, beam: int, cap: int) -> Tokens:
        found = searcher.search([tokens[:-1] for tokens in sources], [cap] * len(sources), beam)
        return [best.tokens for best in found]

    assert isinstance(searcher.vocabulary, PublishedVocabulary)
    engines, skipped = [Engine("regard", version("regard"), search)], {}
    for name, make in PEERS.items():
        try:
            engines.append(make(MODEL, searcher.vocabulary))
        except ImportError as error:
            skipped[name] = f"{error}. It needs: pip install {error.name or name.lower()}"
    return engines, skipped


def _race(
    engines: list[Engine], searcher: Searcher, batches: list[Tokens], beam: int
) -> list[Translated]:
    """They take turns at each batch, so that a change in the machine's load falls on all."""
    seconds = dict.fromkeys(engines, 0.0)
    outputs: dict[Engine, Tokens] = {engine: [] for engine in engines}
    for engine in engines:  # Untimed: a first call sets up threads and memory.
        engine.search(batches[-1], beam, 3)
    for turn, batch in enumerate(batches):
        cap, first = searcher.cap(batch[-1][:-1]), turn % len(engines)
        for engine in engines[first:] + engines[:first]:
            time.sleep(REST)
            began = time.perf_counter()
            outputs[engine] += engine.search(batch, beam, cap)
            seconds[engine] += time.perf_counter() - began
    ours = engines[0]
    return [
        Translated(
            program=engine.name,
            version=engine.version,
            beam=beam,
            seconds=seconds[engine],
            tokens=sum(map(len, outputs[engine])),
            same_lines=sum(a == b for a, b in zip(outputs[engine], outputs[ours], strict=True)),
        )
        for engine in engines
    ]
