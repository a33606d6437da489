"""What every model of a comparison is given, with the defaults that suit its corpus."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from regard.data.documents import Unit
from regard.errors import RegardError
from regard.models.architecture import Scale
from regard.models.language.model import LanguageSettings
from regard.models.names import settings_of
from regard.tasks.language.dataset import Dataset
from regard.tasks.options import MOST_IN_A_BATCH, Options
from regard.tasks.terms import BaseTerms

_WARMUP = 400  # Steps, at most.
_TOKENS_PER_MINUTE = 1_000_000  # Roughly, on a laptop. It serves only to choose other defaults.


@dataclass(frozen=True)
class Terms(BaseTerms):
    """`batch_size` counts sequences."""

    documents: Unit

    @classmethod
    def settle(cls, options: Options, dataset: Dataset, models: Sequence[str]) -> Self:
        small = dataset.summary["generated"]
        context = _shared_context(options.context, models) or (64 if small else 128)
        batch_size = options.batch_size or max(1, (512 if small else 1536) // context)
        if batch_size > 1 and batch_size * context > MOST_IN_A_BATCH:
            raise RegardError(
                f"A batch may hold {MOST_IN_A_BATCH:,} tokens, and --batch-size {batch_size:,} "
                f"counts sequences of {context:,} tokens each. Lower it, or --context."
            )
        if options.minutes:
            steps = round(options.minutes * _TOKENS_PER_MINUTE / (batch_size * context))
        else:
            steps = options.steps or (800 if small else 2000)
        passes = steps * batch_size * context / max(len(dataset.train), 1)
        dropout = 0.0 if passes < 4 else 0.1 if passes < 20 else 0.3
        scale = Scale(96, 2, dropout, context) if small else Scale(128, 4, dropout, context)
        return cls._of(options, steps, _WARMUP, batch_size=batch_size, scale=scale)


def _shared_context(given: int | None, models: Sequence[str]) -> int | None:
    """The context of the models that name none: `given`, or else the first that any names."""
    for model in models:
        settings = settings_of(model, "language")
        assert isinstance(settings, LanguageSettings)
        if given is None and settings.named_context:
            return settings.named_context
        if settings.named_context not in (None, given):
            raise RegardError(
                f"--context is {given}, but {model} has a context of {settings.named_context}. "
                f"Leave out --context, or give the model context={given}."
            )
    return given
