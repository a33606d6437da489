"""What it takes to generate with a model."""

import time

import torch

from regard.data.stream import Stream
from regard.models.language.model import LanguageModel
from regard.tasks.language.generation import Reader

_TIMED_TOKENS = 128


def generation_speed(model: LanguageModel, stream: Stream, context: int | None = None) -> float:
    """Tokens per second for one text, which is fed from `stream` so that it cannot end early.

    With a `context` they are its last tokens, where a cache is fullest, and else a text's first.
    """
    timed = min(_TIMED_TOKENS, context // 2) if context else _TIMED_TOKENS
    tokens = stream.tokens.take(range(context or timed + 1), mode="wrap").tolist()
    reader = Reader(model, [tokens[:-timed]])
    reader.logits().cpu()
    began = time.perf_counter()
    for token in tokens[-timed:]:
        reader.append([token])
        reader.logits().cpu()  # Generation too waits for a GPU at each token.
    return timed / (time.perf_counter() - began)


@torch.no_grad()
def cache_bytes(model: LanguageModel, length: int) -> int:
    """Bytes that the model holds for one text, after `length` tokens."""
    past = model.new_past()
    model(model.table.new_zeros(1, length, dtype=torch.long), past=past)
    return past.nbytes
