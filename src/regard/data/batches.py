"""Batches of similar lengths, by token count, in an order that depends only on the seed."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from regard.data import mapped
from regard.data.ragged import Rows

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
        self._lengths = lengths
        self._cuts = mapped.joined(_cuts(lengths, size))
        self._cached: tuple[tuple[int, int], Rows, Indices] | None = None

    def __len__(self) -> int:
        return len(self._cuts) - 1

    def by_length(self, ties: Indices | None = None) -> Rows:
        """Every example once, from the shortest batch to the longest. `ties` is a permutation.

        It sorts one number for each example in place, where `np.lexsort` would need memory.
        """
        count = len(self._lengths)
        shapes = mapped.unique(np.unique(_shapes(block)) for block in mapped.blocks(self._lengths))
        order, owners = mapped.zeros(count), mapped.zeros(count)
        for span in mapped.spans(count):
            indices = np.arange(span.start, span.stop)
            tie = indices if ties is None else ties[span]
            order[span] = shapes.searchsorted(_shapes(self._lengths[span])) * count + tie
            owners[tie] = indices
        order.sort()
        for block in mapped.blocks(order):
            block[:] = owners[block % count]
        return Rows(order, self._cuts)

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

    def _epoch(self, seed: int, epoch: int) -> tuple[Rows, Indices]:
        if self._cached is None or self._cached[0] != (seed, epoch):
            random = np.random.default_rng([seed, 0, epoch])
            batches = self.by_length(mapped.permutation(len(self._lengths), random))
            self._cached = (seed, epoch), batches, mapped.permutation(len(self), random)
        return self._cached[1:]


def _shapes(lengths: Indices) -> Indices:
    """Numbers that order examples by their longest side, and then by how the sides differ."""
    return (lengths.max(axis=1).astype(np.int64) << 32) + lengths[:, 0] - lengths[:, -1]


def _cuts(lengths: Indices, size: int) -> Iterator[Sequence[int]]:
    """Where each batch starts among the examples in order of length, and where the last ends."""
    counts = Counter[int]()
    for block in mapped.blocks(lengths):
        counts.update(block.max(axis=1).tolist())
    yield [0]
    cut = passed = 0
    for length, count in sorted(counts.items()):
        rows = max(size // length, 1)
        cuts = range(max(passed, cut + rows), passed + count, rows)
        yield from (cuts[span] for span in mapped.spans(len(cuts)))
        cut, passed = cuts[-1] if cuts else cut, passed + count
    yield [passed]
