"""Beam search over a batch of inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from regard.decoding.likeliest import likeliest


class Decoder(Protocol):
    """A model with its caches. It starts with one row for each input."""

    def step(self, tokens: Tensor) -> Tensor:
        """Feeds one token to each row; gives the next one's log-probabilities, [row, token]."""

    def reorder(self, rows: Tensor) -> None: ...


@dataclass(frozen=True)
class Hypothesis:
    tokens: list[int]  # Without the start and end tokens.
    score: float
    ended: bool  # False if the length cap cut it off.


def beam_search(
    decoder: Decoder,
    caps: Sequence[int],
    *,
    start: int,
    end: int,
    beam: int,
    length_penalty: float = 1.0,
) -> list[Hypothesis]:
    """The best output for each input, by log p / length ** length_penalty.

    Each hypothesis that ends narrows its input's beam by one, and the search goes on until none
    is left, so a late one can still win. One that ends beats any that reaches its input's cap.
    """
    inputs = len(caps)
    limit, room = torch.tensor(caps), torch.full((inputs,), beam)
    best = [Hypothesis([], -torch.inf, False)] * inputs
    # For each live row: its input, its rank there, its log-probability and its tokens.
    owner, rank = torch.arange(inputs), torch.zeros(inputs, dtype=torch.long)
    log_p, tokens = torch.zeros(inputs), torch.full((inputs, 1), start)

    while len(owner):
        log_probs = decoder.step(tokens[:, -1])
        width, length = min(beam, log_probs.shape[1]), tokens.shape[1]
        gains, followers = (x.cpu() for x in likeliest(log_probs, width))
        candidates = torch.full((inputs, beam, width), -torch.inf)
        candidates[owner, rank] = log_p[:, None] + gains.float()
        row_of = torch.zeros(inputs, beam, dtype=torch.long)
        row_of[owner, rank] = torch.arange(len(owner))

        totals, picks = candidates.flatten(1).topk(beam)
        chosen = (torch.arange(beam) < room[:, None]) & totals.isfinite()
        owner, rank = chosen.nonzero(as_tuple=True)
        parent = row_of[owner, picks[chosen] // width]
        log_p, token = totals[chosen], followers[parent, picks[chosen] % width]
        tokens = torch.cat([tokens[parent], token[:, None]], dim=1)

        done = (token == end) | (length >= limit[owner])
        for row in done.nonzero().flatten().tolist():
            index, ended = int(owner[row]), bool(token[row] == end)
            score = float(log_p[row]) / length**length_penalty
            room[index] -= 1
            if (ended, score) > (best[index].ended, best[index].score):
                best[index] = Hypothesis(tokens[row, 1 : length + 1 - ended].tolist(), score, ended)
        owner, rank, log_p, tokens = owner[~done], rank[~done], log_p[~done], tokens[~done]
        parent = parent[~done]
        if len(parent) and not torch.equal(parent, torch.arange(len(log_probs))):
            decoder.reorder(parent)
    return best
