"""From the columns of a graph's nodes to the matrix that a network reads."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from regard.data.graphs.graph import Column, Nodes
from regard.data.sources import listing
from regard.errors import RegardError, warn

_FEWEST_WORDS = 32  # A bag of words has at least so many columns that are mostly zero.
_MOST_CATEGORIES = 1000
_SPARSE = 0.1  # With fewer entries than this, a sparse product is faster than a dense one.

# Of a matrix: rows, columns and values.
_Entries = tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.floating]]


@dataclass(frozen=True)
class Encoding:
    """The features that a model knows, by name, in a form that JSON can hold.

    It is fitted to every node, since training reads every node's features. It sees no label.
    """

    words: list[str]  # Counts or flags, which each node's total divides.
    numbers: dict[str, list[float]]  # The mean and the deviation. A missing value is the mean.
    gaps: list[str]  # The numbers that also have a flag for being missing.
    categories: dict[str, list[str]]  # A flag for each of these values.
    ids: list[str]  # Where there are no features at all, a flag for each node.

    @classmethod
    def fit(cls, nodes: Nodes) -> Self:
        numeric = {n: c for n, c in nodes.features.items() if isinstance(c, np.ndarray)}
        # NaN compares as False, so a blank in a bag of words is a word that is absent.
        counts = {name: np.mean(c > 0) for name, c in numeric.items() if not (c < 0).any()}
        rare = [name for name, share in counts.items() if share < 0.5]
        is_bag = len(rare) >= _FEWEST_WORDS and np.mean([counts[n] for n in rare]) < 0.25
        words = [name for name in rare if counts[name]] if is_bag else []
        for name in rare if is_bag else ():
            del numeric[name]

        known = {name: column[~np.isnan(column)] for name, column in numeric.items()}
        numbers = {n: [float(c.mean()), float(c.std())] for n, c in known.items() if _varies(c)}
        gaps = [name for name, c in known.items() if 0 < len(c) < len(nodes.ids)]
        texts = {name: c for name, c in nodes.features.items() if isinstance(c, list)}
        categories = {name: _commonest(c) for name, c in texts.items() if len(set(c)) > 1}
        encoding = cls(words, numbers, gaps, categories, [])
        return encoding if encoding.width else cls([], {}, [], {}, sorted(nodes.ids))

    @property
    def width(self) -> int:
        flags = sum(map(len, (self.gaps, *self.categories.values(), self.ids)))
        return len(self.words) + len(self.numbers) + flags

    @property
    def wanted(self) -> dict[str, bool]:
        """The columns that it reads, and whether each holds numbers."""
        numeric = dict.fromkeys((*self.words, *self.numbers, *self.gaps), True)
        return numeric | dict.fromkeys(self.categories, False)

    def __str__(self) -> str:
        if self.ids:
            return "none, so a vector is learned for each node"
        kinds = {
            "words, as shares of each node's total": self.words,
            "numbers, standardised": list(self.numbers),
            "with a flag for missing values": self.gaps,
            "categories": list(self.categories),
        }
        return "; ".join(
            f"{len(names):,} {kind}" if len(names) > 8 else f"{', '.join(names)} ({kind})"
            for kind, names in kinds.items()
            if names
        )

    def encode(self, nodes: Nodes, place: str) -> Tensor:
        """[node, feature], as a coalesced sparse tensor if few of its entries are not zero."""
        absent = [name for name in self.wanted if name not in nodes.features]
        if absent and (nodes.lists_zeros or not set(self.wanted) & set(nodes.features)):
            raise RegardError(
                f"{place} lacks {len(absent):,} of the {len(self.wanted):,} features that the "
                f"model reads: {listing(absent)}. Add them."
            )
        rows, columns, values = map(np.concatenate, zip(*self._entries(nodes, place), strict=True))
        shape = len(nodes.ids), self.width
        indices = torch.from_numpy(np.stack([rows, columns]))
        matrix = sparse_matrix(indices, torch.from_numpy(values).float(), shape)
        return matrix if len(values) < _SPARSE * shape[0] * shape[1] else matrix.to_dense()

    def _entries(self, nodes: Nodes, place: str) -> Iterator[_Entries]:
        def numbers(name: str) -> NDArray[np.floating]:
            return np.asarray(nodes.features.get(name, np.zeros(len(nodes.ids))), np.float64)

        def entries(values: NDArray[np.floating], column: int) -> _Entries:
            (rows,) = np.nonzero(np.nan_to_num(values))
            return rows, np.full(len(rows), column), values[rows]

        words = [entries(numbers(name), column) for column, name in enumerate(self.words)]
        if words:
            rows, columns, counts = map(np.concatenate, zip(*words, strict=True))
            yield rows, columns, counts / np.bincount(rows, abs(counts))[rows]
        start = len(self.words)
        for column, (name, (mean, deviation)) in enumerate(self.numbers.items(), start):
            yield entries((numbers(name) - mean) / deviation, column)
        start += len(self.numbers)
        for column, name in enumerate(self.gaps, start):
            yield entries(np.isnan(numbers(name)).astype(float), column)
        start += len(self.gaps)
        for name, values in self.categories.items():
            yield _flags(nodes.features[name], values, start)
            start += len(values)
        if self.ids:
            yield (own := _flags(nodes.ids, self.ids, start))
            if new := len(nodes.ids) - len(own[0]):
                warn(
                    f"The model had no features, and knows nodes by their ids. {new:,} of those in "
                    f"{place} are new to it, so only their neighbours speak for them."
                )


def sparse_matrix(indices: Tensor, values: Tensor, shape: tuple[int, int]) -> Tensor:
    return torch.sparse_coo_tensor(indices, values, shape, check_invariants=True).coalesce()


def _varies(known: NDArray[np.floating]) -> bool:
    return len(known) > 1 and bool(known.min() < known.max())


def _commonest(cells: list[str]) -> list[str]:
    counts = Counter(filter(None, cells))
    return sorted(sorted(counts, key=lambda value: (-counts[value], value))[:_MOST_CATEGORIES])


def _flags(cells: Column, values: list[str], start: int) -> _Entries:
    """A value that is not among `values` sets no flag, as a missing one does."""
    index = {value: column for column, value in enumerate(values, start)}
    columns = np.array([index.get(str(cell), -1) for cell in cells], np.int64)
    (rows,) = np.nonzero(columns >= 0)
    return rows, columns[rows], np.ones(len(rows))
