"""Work that starts from models that have weights: fine-tuning them, or scoring them as they are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from regard.data.vocabulary import Vocabulary
from regard.errors import RegardError
from regard.models.architecture import Scale
from regard.models.language.model import LanguageSettings
from regard.tasks.stored import Stored, StoredPublished

# The most tokens that a published language model reads at once, unless it is told otherwise.
_SCORED_CONTEXT, _TRAINED_CONTEXT = 512, 256
_PUBLISHED_RATES = {"translation": 3e-4, "language": 5e-5, "sentiment": 3e-5, "image": 5e-5}
_GENTLY = {"optimizer": "adamw", "weight_decay": 0.01, "validations": 4, "average": 1}
_STEPS, _BATCH_TOKENS = 200, 512
# For a published model: steps, and examples in a batch.
_OF_EXAMPLES = {"sentiment": (200, 16), "image": (40, 8)}
_FOR_SCORING = (
    *("data", "split", "columns", "out", "beam", "to", "prefix", "context", "documents"),
    *("sheet", "decimal", "directed", "dates", "gaps", "repeats", "device", "precision"),
)


@dataclass(frozen=True)
class Origins:
    """Models of one task, which can be given the same text."""

    models: Sequence[Stored]
    trains: bool  # If not, they are only scored.

    def __post_init__(self) -> None:
        first = self.models[0]
        if first.task == "recall":
            raise RegardError(
                f"{first.name} is a recall model, which cannot be fine-tuned or compared as it is. "
                "Score it with `regard evaluate`, which takes --attention too."
            )
        for other in self.models[1:]:
            other.expect(first.task)
            # BLEU is a score of plain text, so translators need one vocabulary only to train.
            shared = first.reads_text and (self.trains or first.task == "language")
            if shared and not _same_tokens(first, other):
                raise RegardError(
                    f"{first.name} and {other.name} have different tokenizers, so their losses "
                    "cannot be compared. Score each with `regard evaluate`: BLEU and bits per byte "
                    "depend on no tokenizer."
                )

    @property
    def task(self) -> str:
        return self.models[0].task

    @property
    def vocabulary(self) -> Vocabulary:
        return self.models[0].vocabulary

    def settle(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The user's settings, over the defaults that suit models that have learned already."""
        for name in given:
            if name in ("vocabulary", "tokens", "match_parameters"):
                raise RegardError(
                    f"{self.models[0].name} keeps its vocabulary and its size, so {name} would do "
                    "nothing. Leave it out."
                )
            if not self.trains and name not in _FOR_SCORING:
                raise RegardError(
                    f"These models are scored on --data with no training, so {name} would do "
                    "nothing. Leave it out, or give --steps to fine-tune each of them first."
                )
        defaults: dict[str, Any] = {}
        if self.task == "language":
            defaults["context"] = min(usual_context(model, self.trains) for model in self.models)
        if self.trains:
            defaults |= _GENTLY | {"lr": min(map(_rate, self.models))}
            defaults |= {} if "minutes" in given else {"steps": _STEPS}
            if self.task == "translation":
                defaults |= {"easy_steps": 0, "batch_size": _BATCH_TOKENS}
            elif self.task != "language":
                if any(map(_is_published, self.models)):
                    steps, defaults["batch_size"] = _OF_EXAMPLES[self.task]
                    defaults |= {} if "minutes" in given else {"steps": steps}
            elif (
                isinstance(context := given.get("context", defaults["context"]), int)
                and context > 0
            ):
                defaults["batch_size"] = max(_BATCH_TOKENS // context, 1)
        return defaults | dict(given)


def usual_context(model: Stored, trains: bool = False) -> int:
    """The windows that a language model was last trained on here, or ones that suit a CPU."""
    assert isinstance(model.architecture, LanguageSettings)
    own = model.architecture.context_at(Scale())
    if isinstance(model, StoredPublished):
        return min(own, _TRAINED_CONTEXT if trains else _SCORED_CONTEXT)
    return int(model.facts.get("context") or own)


def _is_published(model: Stored) -> bool:
    return isinstance(model, StoredPublished) or model.has_published_vocabulary


def _rate(model: Stored) -> float:
    if _is_published(model):
        return _PUBLISHED_RATES[model.task]
    return model.architecture.learning_rate / 10


def _same_tokens(first: Stored, second: Stored) -> bool:
    a, b = first.vocabulary, second.vocabulary
    return (a.serialised, a.start, list(a.ends)) == (b.serialised, b.start, list(b.ends))
