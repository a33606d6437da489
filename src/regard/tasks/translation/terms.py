"""What every model of a comparison is given, with the defaults that suit its corpus."""

from dataclasses import dataclass
from typing import Self

from regard.errors import warn
from regard.models.architecture import Scale
from regard.tasks.options import Options
from regard.tasks.terms import BaseTerms
from regard.tasks.translation.dataset import Dataset

# A corpus whose subwords run out below this has few words, or few sentences, to learn.
_SMALL_VOCABULARY = 2000
_LARGE_CORPUS = 2_000_000  # Target tokens.
_WARMUP = 400  # Steps, at most.
_TOKENS_PER_MINUTE = 600_000  # Roughly, on a laptop. It serves only to choose other defaults.


@dataclass(frozen=True)
class Terms(BaseTerms):
    """`batch_size` counts tokens."""

    easy_steps: int
    label_smoothing: float
    max_length: int

    @classmethod
    def settle(cls, options: Options, dataset: Dataset) -> Self:
        tokens = int(dataset.train.lengths()[:, 1].sum(dtype=int))
        small = len(dataset.vocabulary) < _SMALL_VOCABULARY
        batch_size = options.batch_size or (768 if small else 1024)
        if batch_size * len(dataset.train) < 2 * tokens:
            warn(
                f"--batch-size counts tokens, so at {batch_size} most batches hold one sentence. "
                "Try 1024 or more."
            )
        if options.minutes:
            steps = round(options.minutes * _TOKENS_PER_MINUTE / batch_size)
        else:
            steps = options.steps or (700 if small else 3000)
        passes = steps * min(batch_size / max(tokens, 1), 1)
        dropout = 0.0 if passes < 2 else 0.1 if passes < 20 else 0.3
        width = 128 if tokens < _LARGE_CORPUS else 192
        scale = Scale(96, 2, dropout) if small else Scale(width, 3, dropout)
        easy = min(steps // 2, 300) if options.easy_steps is None else options.easy_steps
        return cls._of(options, steps, _WARMUP, batch_size=batch_size, easy_steps=easy, scale=scale)
