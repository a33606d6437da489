"""What it takes to generate with a model."""

import time

import torch

from regard.data.stream import Stream
from regard.models.language_model import LanguageModel
from regard.tasks.language.generation import Reader

_TIMED_TOKENS = 128


def generation_speed(model: LanguageModel, stream: Stream) -> float:
    """Tokens per second for one text, which is fed from `stream` so that it cannot end early."""
    tokens = stream.tokens.take(range(_TIMED_TOKENS + 1), mode="wrap").tolist()
    reader, began = Reader(model, [tokens[:1]]), time.perf_counter()
    for token in tokens[1:]:
        reader.logits()
        reader.append([token])
    return _TIMED_TOKENS / (time.perf_counter() - began)


@torch.no_grad()
def cache_bytes(model: LanguageModel, length: int) -> int:
    """Bytes that the model holds for one text, after `length` tokens."""
    past = model.new_past()
    model(torch.zeros(1, length, dtype=torch.long), past=past)
    return past.nbytes
