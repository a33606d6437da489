"""Batches of similar lengths, by token count, in an order that depends only on the seed."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Indices = NDArray[np.int64]


def padded(rows: Sequence[Sequence[int]], pad: int, left: bool = False) -> tuple[Tensor, Tensor]:
    """The tokens, and a mask of the real ones: a model may have other uses for its `pad`."""
    lengths = np.array([len(row) for row in rows])
    places = np.arange(lengths.max())
    mask = (places[::-1] if left else places) < lengths[:, None]
    tokens = np.full(mask.shape, pad, "int64")
    tokens[mask] = [token for row in rows for token in row]
    return torch.from_numpy(tokens), torch.from_numpy(mask)


class Batches:
    """Groups examples so that no side of a batch has over `size` tokens, padding included.

    `lengths` is [example, side]. An example that is longer than `size` makes a batch alone.
    """

    def __init__(self, lengths: Indices, size: int) -> None:
        self._longest = lengths.max(axis=1)
        self._skew = lengths[:, 0] - lengths[:, -1]
        self._cuts = [0]
        for index, length in enumerate(np.sort(self._longest).tolist()):
            if index > self._cuts[-1] and (index + 1 - self._cuts[-1]) * length > size:
                self._cuts.append(index)
        self._cuts.append(len(lengths))
        self._cached: tuple[tuple[int, int], list[Indices], Indices] | None = None

    def __len__(self) -> int:
        return len(self._cuts) - 1

    def by_length(self, ties: Indices | None = None) -> list[Indices]:
        """Every example once, from the shortest batch to the longest."""
        ties = np.arange(len(self._longest)) if ties is None else ties
        order = np.lexsort((ties, self._skew, self._longest))
        return [order[first:last] for first, last in pairwise(self._cuts)]

    def at(self, step: int, seed: int, easy_steps: int = 0) -> Indices:
        """The batch for a step, counted from 0. A resumed run needs no other state.

        The first `easy_steps` draw from the shortest batches, a share that grows to all of them:
        Platanios et al. (2019), arXiv:1903.09848. The rest pass over every example in turn.
        """
        if step < easy_steps:
            share = 0.05 + 0.95 * (step / easy_steps) ** 2
            choice = np.random.default_rng([seed, 1, step]).random()
            return self._epoch(seed, 0)[0][int(choice * share * len(self))]
        epoch, index = divmod(step - easy_steps, len(self))
        batches, order = self._epoch(seed, epoch + 1)
        return batches[order[index]]

    def _epoch(self, seed: int, epoch: int) -> tuple[list[Indices], Indices]:
        if self._cached is None or self._cached[0] != (seed, epoch):
            random = np.random.default_rng([seed, 0, epoch])
            batches = self.by_length(random.permutation(len(self._longest)))
            self._cached = (seed, epoch), batches, random.permutation(len(self))
        return self._cached[1:]
