"""Continuing prompts, a token at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from random import Random

import torch
from torch import Tensor

from regard.core.host import moved, sent
from regard.data.batches import padded
from regard.data.vocabulary import Vocabulary
from regard.decoding.sampling import Sampling
from regard.models.language.model import LanguageModel, Past


def generators(prompts: Sequence[Sequence[int]], seed: int | None) -> list[Random]:
    """One for each prompt. It owes nothing to the others, but differs for a repeated prompt."""
    copies: Counter[tuple[int, ...]] = Counter()
    found = []
    for prompt in map(tuple, prompts):
        found.append(Random(None if seed is None else f"{seed} {copies[prompt]} {prompt}"))
        copies[prompt] += 1
    return found


def continue_tokens(
    model: LanguageModel,
    vocabulary: Vocabulary,
    prompts: Sequence[Sequence[int]],
    max_tokens: int,
    sampling: Sampling,
    randoms: Sequence[Random],
) -> Iterator[list[int]]:
    """Yields each row's next token. A row that has ended yields the end token from then on."""
    reader = Reader(model, prompts)
    ended, ends = torch.zeros(len(prompts), dtype=torch.bool), torch.tensor(vocabulary.ends)
    unwritten = sent(vocabulary.unwritten, torch.long, model.table.device)
    for _ in range(max_tokens):
        logits = reader.logits().index_fill_(1, unwritten, -torch.inf)
        draws = [random.random() for random in randoms]
        tokens = sampling.choose(logits, draws).cpu()
        ended |= torch.isin(tokens, ends)
        tokens = tokens.masked_fill(ended, vocabulary.end)
        if ended.all():
            return
        reader.append(tokens.tolist())
        yield tokens.tolist()


def window_start(model: LanguageModel, tokens: int) -> int:
    """Where the model starts to read a text of so many tokens.

    A cached key depends on the tokens before it and on its position, so old ones cannot simply be
    dropped. When the context is full, the window jumps on by half of it and is read afresh.
    """
    if not model.bounded or tokens <= model.context:
        return 0
    stride = max(min(model.context // 2, model.context + 1 - model.prefix), 1)  # Keeps a prefix.
    return -((model.context - tokens) // stride) * stride


class Reader:
    """A model with the text of each row so far, and its cache of that text."""

    def __init__(self, model: LanguageModel, prompts: Sequence[Sequence[int]]) -> None:
        self.model, self.rows = model, [list(prompt) for prompt in prompts]
        self._past: Past | None = None
        self._starts: list[int] = []

    def append(self, tokens: Sequence[int]) -> None:
        for row, token in zip(self.rows, tokens, strict=True):
            row.append(token)

    def logits(self) -> Tensor:
        """For each row's next token, [row, token]. Call it once after each `append`."""
        return self._read().clone()  # The caller could not write to a tensor of inference mode.

    @torch.inference_mode()
    def _read(self) -> Tensor:
        model, device = self.model, self.model.table.device
        starts = [window_start(model, len(row)) for row in self.rows]
        if self._past is not None and starts == self._starts:
            fresh = [row[-1:] for row in self.rows]
        else:
            fresh = [row[start:] for row, start in zip(self.rows, starts, strict=True)]
            # Tokens of a prefix see those after them, so none is cached until all are there.
            whole = min(map(len, fresh)) >= model.prefix
            self._past, self._starts = model.new_past() if whole else None, starts
        tokens, real = padded(fresh, 0, left=True)
        mask = None if real.all() else moved(real, device)
        features = model(moved(tokens, device), mask, None, self._past)
        return model.logits(features[:, -1]).float()
