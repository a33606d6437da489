"""What every kind of model that reads text is asked: what to feed it, and what it made of that."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from regard.errors import RegardError
from regard.layers.attention import attention_layers
from regard.report.inspect.findings import Reading, Tokens
from regard.studies.inspect.labels import Names
from regard.studies.inspect.passes import Pass, watch

TEXT = "text"  # The name of the sequence, in a model that has only one.
LIKELIEST = 5


@dataclass(frozen=True)
class Input:
    text: str
    target: str | None = None
    chat: bool | None = None
    system: str | None = None


class Subject(ABC):
    takes: tuple[str, ...] = ()  # The fields of Input that it reads, besides the text.
    remarks: Sequence[str] = ()  # What a reader of its maps needs to know.
    without_attention = "This model has no attention."
    aligner: str | None = None

    def __init__(self, network: nn.Module, names: Names) -> None:
        self.network, self.names = network, names

    @abstractmethod
    def prepare(self, given: Input) -> Pass: ...

    def read(self, text: str, fed: Pass) -> Reading:
        result, maps, states = watch(self.network, fed)
        tokens = {
            name: self.names.tokens(ids, states.get(name)) for name, ids in fed.tokens.items()
        }
        for name, labels in fed.learned.items():
            tokens[name] = Tokens(
                labels, list(range(len(labels))), labels, [True] * len(labels), None
            )
        return Reading(text, result, tokens, maps)

    def _batch(self, tokens: Sequence[int]) -> Tensor:
        return torch.tensor([tokens], device=self.network.get_parameter("table").device)

    def _loses(self, tokens: int) -> bool:
        """Whether a cache drops or rounds any of so many tokens, which one pass would not show."""
        caches = (layer.mechanism.lossy for layer in attention_layers(self.network).values())
        return any(cache and tokens > (cache.exact_for() or 0) for cache in caches)

    def _likeliest(self, logits: Tensor) -> str:
        shares, tokens = logits.float().softmax(0).topk(min(LIKELIEST, len(logits)))
        labels = (self.names.tokens([token]).labels[0] for token in tokens.tolist())
        return listed(zip(labels, shares.tolist(), strict=True))


def listed(shares: Iterable[tuple[str, float]]) -> str:
    """A label that is a number gets a colon, or it would run into its share."""
    return ", ".join(f"{label}{':' * label.isdecimal()} {share:.1%}" for label, share in shares)


def check_length(what: str, tokens: Sequence[int], limit: int | None) -> None:
    if limit is not None and len(tokens) > limit:
        raise RegardError(
            f"The {what} has {len(tokens):,} tokens, and this model reads at most {limit:,}. "
            "Shorten it."
        )
