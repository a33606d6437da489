"""Rows of unequal lengths, such as sentences or their tokens, end to end in one mapped array."""

import codecs
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise
from typing import Self, TypeVar, overload

import numpy as np

from regard.data.mapped import Array, Spool, blocks, spans

T = TypeVar("T")
_AT_ONCE = 1024  # Rows.
_SHORT = 4096  # Bytes.


def in_lists(items: Iterable[T]) -> Iterator[list[T]]:
    """As `itertools.batched`, which Python 3.11 lacks."""
    rest = iter(items)
    return iter(lambda: list(islice(rest, _AT_ONCE)), [])


class Ragged(Sequence[T]):
    """Item i is made of `sides` rows in turn. Row r is `values[bounds[r] : bounds[r + 1]]`."""

    sides = 1

    def __init__(self, values: Array, bounds: Array) -> None:
        self.values, self.bounds = values, bounds

    @abstractmethod
    def _item(self, *bounds: int) -> T: ...

    def __len__(self) -> int:
        return (len(self.bounds) - 1) // self.sides

    @overload
    def __getitem__(self, index: int) -> T: ...

    @overload
    def __getitem__(self, index: slice) -> list[T]: ...

    def __getitem__(self, index: int | slice) -> T | list[T]:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        row = range(len(self))[index] * self.sides
        return self._item(*self.bounds[row : row + self.sides + 1].tolist())

    def __iter__(self) -> Iterator[T]:
        for span in spans(len(self)):
            yield from self.take(np.arange(span.start, span.stop))

    def take(self, indices: Array) -> Iterator[T]:
        for block in blocks(indices):
            columns = (self.bounds[block * self.sides + n].tolist() for n in range(self.sides + 1))
            yield from map(self._item, *columns)


class Rows(Ragged[Array]):
    def _item(self, *bounds: int) -> Array:
        return self.values[bounds[0] : bounds[1]]


class Texts(Ragged[str]):
    """In UTF-8."""

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        return cls.of_fragments((True, text) for text in texts)

    @classmethod
    def of_fragments(cls, fragments: Iterable[tuple[bool, str]]) -> Self:
        """Each fragment either opens a text, or goes on with the last one."""
        values = Spool()

        def bounds() -> Iterator[int]:
            for opens, text in fragments:
                if opens:
                    yield values.size
                values.write(text.encode())
            yield values.size

        written = Spool(np.array(some, np.int64) for some in in_lists(bounds()))
        return cls(values.array(np.uint8), written.array(np.int64))

    def _item(self, *bounds: int) -> str:
        return str(self.values[bounds[0] : bounds[1]].data, "utf-8")

    def chunked(self) -> Iterator[Iterable[str]]:
        """Each text in chunks, since one text may be a whole corpus."""
        for first, last in pairwise(n for block in blocks(self.bounds) for n in block.tolist()):
            if last - first <= _SHORT:
                yield [self._item(first, last)]
            else:
                yield codecs.iterdecode(map(bytes, blocks(self.values[first:last])), "utf-8")
