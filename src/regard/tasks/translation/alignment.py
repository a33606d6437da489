"""From the weights between subwords to weights and links between words."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from regard.layers.record import record
from regard.models.translation.translator import Translator


@dataclass(frozen=True)
class Piece:
    """Part of a line and its translation. Each subword comes as the text up to its end."""

    weights: Tensor  # [target subword, source subword]
    source: list[str]
    target: list[str]


def subword_weights(network: Translator, layer: str, source: list[int], fed: list[int]) -> Tensor:
    """What the decoder attended to after each token that it was `fed`, averaged over heads."""
    x, y = (torch.tensor([tokens], device=network.table.device) for tokens in (source, fed))
    with record(network.get_submodule(layer)) as maps:
        network(x, torch.ones_like(x, dtype=torch.bool), y)
    return maps[""][0].float().mean(0).cpu()


def word_weights(pieces: Sequence[Piece], source: str, target: str) -> Tensor:
    """[target word, source word] for a line that was translated as `pieces`.

    A source word gets the sum over its subwords, and a target word the mean. A row falls short of
    1 by the weight that went to the end token, or to a prefix.
    """
    words = torch.zeros(len(target.split()), len(source.split()))
    if not words.numel():
        return words
    subwords = torch.block_diag(*(piece.weights for piece in pieces))
    columns = _word_indices([piece.source for piece in pieces], source)
    rows = _word_indices([piece.target for piece in pieces], target)
    summed = torch.zeros(len(rows), words.shape[1]).index_add_(1, columns, subwords)
    counts = rows.bincount(minlength=len(words)).clamp(min=1)
    return words.index_add_(0, rows, summed) / counts[:, None]


def pharaoh(weights: Tensor) -> str:
    """Links each target word to its heaviest source word, as `source-target`, counted from 0."""
    if not weights.numel():
        return ""
    links = sorted((source, target) for target, source in enumerate(weights.argmax(1).tolist()))
    return " ".join(f"{source}-{target}" for source, target in links)


def _word_indices(pieces: list[list[str]], text: str) -> Tensor:
    """The word of `text` for each token, found by counting characters that are not spaces."""
    ends = torch.tensor([len(word) for word in text.split()]).cumsum(0).tolist()
    indices, before = [], 0
    for piece in pieces:
        reached = before
        for prefix in piece:
            reached = before + len("".join(prefix.split()))
            # A token that is only a space belongs to the word that follows.
            following = not prefix or prefix[-1].isspace()
            indices.append(min(bisect_left(ends, reached + following), len(ends) - 1))
        before = reached
    return torch.tensor(indices, dtype=torch.long)
