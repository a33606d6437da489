"""From the weights between subwords to weights and links between words."""

from bisect import bisect_left
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from regard.data.vocabulary import PAD
from regard.layers.record import record
from regard.models.translator import Translator
from regard.tasks.translation.dataset import Example
from regard.tasks.translation.objective import collate

Decode = Callable[[Sequence[int]], str]


def word_weights(
    network: Translator, decode: Decode, pieces: list[Example], source: str, target: str
) -> Tensor:
    """[target word, source word] for a line that was translated as `pieces`.

    Heads are averaged. A source word gets the sum over its subwords, and a target word the mean.
    A row falls short of 1 by the weight that went to the end token.
    """
    words = torch.zeros(len(target.split()), len(source.split()))
    if not words.numel():
        return words
    subwords = torch.block_diag(*(_subword_weights(network, piece) for piece in pieces))
    columns = _word_indices([tokens for tokens, _ in pieces], decode, source)
    rows = _word_indices([tokens for _, tokens in pieces], decode, target)
    summed = torch.zeros(len(rows), words.shape[1]).index_add_(1, columns, subwords)
    counts = rows.bincount(minlength=len(words)).clamp(min=1)
    return words.index_add_(0, rows, summed) / counts[:, None]


def pharaoh(weights: Tensor) -> str:
    """Links each target word to its heaviest source word, as `source-target`, counted from 0."""
    if not weights.numel():
        return ""
    links = sorted((source, target) for target, source in enumerate(weights.argmax(1).tolist()))
    return " ".join(f"{source}-{target}" for source, target in links)


def _subword_weights(network: Translator, piece: Example) -> Tensor:
    """What the decoder attended to as it wrote each subword."""
    batch, device = collate([piece]), network.table.device
    source, target = batch.source.to(device), batch.target[:, :-2].to(device)
    with record(network.get_submodule(network.aligner or "")) as maps:
        network(source, source != PAD, target)
    return maps[""][0, :, :, :-1].float().mean(0).cpu()


def _word_indices(pieces: list[list[int]], decode: Decode, text: str) -> Tensor:
    """The word of `text` for each token, found by counting characters that are not spaces."""
    ends = torch.tensor([len(word) for word in text.split()]).cumsum(0).tolist()
    indices, before = [], 0
    for tokens in pieces:
        reached = before
        for n in range(len(tokens)):
            prefix = decode(tokens[: n + 1])
            reached = before + len("".join(prefix.split()))
            # A token that is only a space belongs to the word that follows.
            following = not prefix or prefix[-1].isspace()
            indices.append(min(bisect_left(ends, reached + following), len(ends) - 1))
        before = reached
    return torch.tensor(indices, dtype=torch.long)
