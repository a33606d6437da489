"""What every model of a comparison is given."""

from dataclasses import dataclass
from typing import Self

from regard.data.recall import RecallCorpus
from regard.errors import RegardError
from regard.models.architecture import Architecture, Scale
from regard.tasks.options import Options, counts
from regard.training.precision import Precision
from regard.training.recipe import OptimizerName, Recipe
from regard.training.sweep import Sweep

_PAIRS = (4, 8, 16, 32, 64)
_KEYS = 128
_STEPS, _BATCH_TOKENS, _DIM = 1800, 768, 64
_EASY_STEPS = 720  # At most. In their first half, softmax attention has time to find the rule.
# A trial runs well past the easy steps: at their end, too high a rate can still be ahead.
_SWEEP = Sweep(rates=(0.002, 0.006, 0.018), trial=0.6)
_TOKENS_PER_MINUTE = 2_000_000  # Roughly, on a laptop. It serves only to choose other defaults.


def corpus_of(options: Options) -> RecallCorpus:
    pairs = _PAIRS if options.pairs is None else counts(options.pairs)
    return RecallCorpus(pairs, options.length, options.keys or max(_KEYS, 2 * pairs[-1]))


@dataclass(frozen=True)
class Terms:
    corpus: RecallCorpus
    steps: int | None
    minutes: float | None
    lr: float | None  # One of lr and sweep is set.
    sweep: Sweep | None
    batch_size: int  # Tokens.
    warmup: int
    easy_steps: int
    weight_decay: float
    clip: float
    validations: int
    average: int
    patience: int | None
    precision: Precision
    optimizer: OptimizerName
    scale: Scale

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
        return cls(
            corpus=corpus,
            steps=None if options.minutes else steps,
            minutes=options.minutes,
            lr=options.lr,
            sweep=None if options.lr else Sweep(rates, options.trial or _SWEEP.trial),
            batch_size=batch_size,
            warmup=min(steps // 10, 20) if options.warmup is None else options.warmup,
            easy_steps=min(steps * 2 // 5, _EASY_STEPS)
            if options.easy_steps is None
            else options.easy_steps,
            weight_decay=options.weight_decay,
            clip=options.clip,
            validations=options.validations,
            average=options.average,
            patience=options.patience,
            precision=options.precision,
            optimizer=options.optimizer,
            scale=Scale(_DIM, 2, 0.0, corpus.longest, deviation=_DIM**-0.5),
        )

    def recipe(self, architecture: Architecture, seed: int) -> Recipe:
        return Recipe.under(self, self.lr or architecture.learning_rate, seed)
