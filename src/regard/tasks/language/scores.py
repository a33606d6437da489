"""A model's loss on a text, in several units and with a bootstrap interval."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from regard.data.stream import Stream
from regard.data.vocabulary import Vocabulary
from regard.errors import RegardError
from regard.models.language.model import LanguageModel
from regard.results import Stretch
from regard.tasks.estimate import Estimate
from regard.tasks.language.objective import positions, token_losses

# Neighbouring tokens are not independent, so the bootstrap draws passages: Künsch (1989).
_PASSAGE, _FEWEST_PASSAGES, _MOST_PASSAGES = 512, 20, 2000
_LARGEST_EXPONENT = 700
_STRETCHES = 16


def read_losses(
    model: LanguageModel, stream: Stream, context: int, batch_size: int
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Each prediction's nats, or NaN if it does not count; and its place in its window."""
    read = [(token_losses(model, b), positions(b)) for b in stream.in_order(context, batch_size)]
    losses, places = (torch.cat(each).flatten()[: len(stream)] for each in zip(*read, strict=True))
    nats = losses.double().numpy()
    if np.isnan(nats).all():
        raise RegardError(
            f"No token of this text lies past the model's prefix of {model.prefix} tokens, so "
            "there is nothing to score. Give longer documents."
        )
    return nats, places.numpy()


def by_position(
    nats: NDArray[np.float64], places: NDArray[np.int64], context: int
) -> list[Stretch]:
    width, counted = -(-context // _STRETCHES), ~np.isnan(nats)
    stretch = places[counted] // width
    sums, counts = np.bincount(stretch, nats[counted]).tolist(), np.bincount(stretch).tolist()
    return [
        {"from": n * width + 1, "to": min((n + 1) * width, context), "count": c, "loss": total / c}
        for n, (total, c) in enumerate(zip(sums, counts, strict=True))
        if c
    ]


def measure(
    nats: NDArray[np.float64], stream: Stream, vocabulary: Vocabulary
) -> NDArray[np.float64]:
    """A row for each passage: the nats, and the tokens, characters and bytes that cost them.

    Passages depend on the text alone, so those of any two models pair up.
    """
    # A character is counted at its first byte, which unlike the others is not 10xxxxxx.
    sizes = [(1, sum(b >> 6 != 2 for b in s), len(s)) for s in vocabulary.spellings]
    rows = np.column_stack([nats, np.array(sizes)[stream.tokens[1:]]])
    rows[np.isnan(nats)] = 0
    passages = np.clip(len(rows) // _PASSAGE, min(_FEWEST_PASSAGES, len(rows)), _MOST_PASSAGES)
    return np.add.reduceat(rows, np.arange(passages) * len(rows) // passages)


class Scores:
    def __init__(self, passages: NDArray[np.float64]) -> None:
        self.passages = passages
        nats, self.tokens, characters, size = passages.sum(0).tolist()
        self.metrics = {
            "loss": nats / self.tokens,
            "perplexity": math.exp(min(nats / self.tokens, _LARGEST_EXPONENT)),
            "bits_per_character": nats / math.log(2) / max(characters, 1),
            "bits_per_byte": nats / math.log(2) / max(size, 1),
        }
        counted = passages[:, :2]
        self.estimates = [Estimate.of(counted, lambda sums: float(sums[0] / max(sums[1], 1)))]

    def slices(self, estimates: Sequence[Estimate]) -> dict[str, Any]:
        return {}
