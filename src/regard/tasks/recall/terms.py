"""What every model of a comparison is given."""

from dataclasses import dataclass
from typing import Self

from regard.data.recall import RecallCorpus
from regard.errors import RegardError
from regard.models.architecture import Scale
from regard.tasks.options import Options, counts
from regard.tasks.terms import BaseTerms
from regard.training.sweep import Sweep

_PAIRS = (4, 8, 16, 32, 64)
_KEYS = 128
_STEPS, _BATCH_TOKENS, _DIM = 1800, 768, 64
_EASY_STEPS = 720  # At most. In their first half, softmax attention has time to find the rule.
# A trial runs well past the easy steps: at their end, too high a rate can still be ahead.
_SWEEP = Sweep(rates=(0.002, 0.006, 0.018), trial=0.6)
_WARMUP = 20  # Steps, at most.
_TOKENS_PER_MINUTE = 2_000_000  # Roughly, on a laptop. It serves only to choose other defaults.


def corpus_of(options: Options) -> RecallCorpus:
    pairs = _PAIRS if options.pairs is None else counts(options.pairs)
    return RecallCorpus(pairs, options.length, options.keys or max(_KEYS, 2 * pairs[-1]))


@dataclass(frozen=True)
class Terms(BaseTerms):
    """`batch_size` counts tokens."""

    corpus: RecallCorpus
    sweep: Sweep | None  # One of lr and sweep is set.
    easy_steps: int

    @classmethod
    def settle(cls, options: Options) -> Self:
        corpus, batch_size = corpus_of(options), options.batch_size or _BATCH_TOKENS
        if options.minutes:
            steps = round(options.minutes * _TOKENS_PER_MINUTE / batch_size)
        else:
            steps = options.steps or _STEPS
        if options.easy_steps and not options.minutes and options.easy_steps >= steps:
            raise RegardError(
                f"easy_steps is {options.easy_steps:,}, so none of the {steps:,} steps would have "
                "all the pairs. Lower easy_steps, or raise --steps."
            )
        rates = tuple(sorted(set(map(float, options.rates or _SWEEP.rates))))
        easy = min(steps * 2 // 5, _EASY_STEPS)
        return cls._of(
            options,
            steps,
            _WARMUP,
            corpus=corpus,
            sweep=None if options.lr else Sweep(rates, options.trial or _SWEEP.trial),
            batch_size=batch_size,
            easy_steps=easy if options.easy_steps is None else options.easy_steps,
            scale=Scale(_DIM, 2, 0.0, corpus.longest, deviation=_DIM**-0.5),
        )
