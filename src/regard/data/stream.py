"""Documents as one row of tokens, and the windows that a language model reads from it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from regard.data import mapped
from regard.data.ragged import Texts
from regard.data.vocabulary import Vocabulary

# No subword crosses from a sign to the white space after it, so text can be encoded in pieces.
_LONGEST = 4096
_PIECE = re.compile(rf".{{1,{_LONGEST}}}(?:\Z|(?<=\S)(?=[ \n]))|.{{1,{_LONGEST}}}", re.DOTALL)
_CHARACTERS_AT_ONCE = 1 << 17
_ALL = slice(None)


def pieces(chunks: Iterable[str]) -> Iterator[str]:
    """A document in pieces of a size that a tokenizer handles well, however it came in chunks."""
    rest = ""
    for chunk in chunks:
        text, at = rest + chunk, 0
        while len(text) - at > _LONGEST and (found := _PIECE.match(text, at)):
            yield found[0]
            at = found.end()
        rest = text[at:]
    if rest:
        yield rest


def encode(documents: Texts, vocabulary: Vocabulary) -> mapped.Array:
    """The tokens of a `Stream`."""
    # A tokenizer that puts a space before a text would put one before each piece.
    spaced = vocabulary.spellings[vocabulary.encode(["a"])[0][0]].startswith(b" ")
    cut = (["".join(chunks)] if spaced else pieces(chunks) for chunks in documents.chunked())
    marked = ((not n, text) for texts in cut for n, text in enumerate(texts))
    tokens = mapped.Spool()
    for batch in _in_batches(marked):
        rows = zip(batch, vocabulary.encode([text for _, text in batch]), strict=True)
        each = chain.from_iterable([vocabulary.end] * opens + row for (opens, _), row in rows)
        tokens.write(np.fromiter(each, vocabulary.dtype))
    return tokens.array(vocabulary.dtype)


def _in_batches(marked: Iterable[tuple[bool, str]]) -> Iterator[list[tuple[bool, str]]]:
    batch, size = [], 0
    for piece in marked:
        batch.append(piece)
        if (size := size + len(piece[1])) >= _CHARACTERS_AT_ONCE:
            yield batch
            batch, size = [], 0
    yield batch


@dataclass(frozen=True)
class Windows:
    """[window, time]. A window that runs past the stream's end is filled with padding."""

    inputs: Tensor
    targets: Tensor
    segments: Tensor | None  # None if no window holds more than one document.
    real: Tensor | None = None  # True for the targets that are not padding; None if all are.


class Stream:
    """The end token stands before each document: it closes one, and opens the next.

    A model that opens documents with another token reads that one in its place.
    Its length is the number of predictions: every token but the first.
    """

    def __init__(self, tokens: mapped.Array, vocabulary: Vocabulary) -> None:
        self.pad, self.end, self.opening = vocabulary.pad, vocabulary.end, vocabulary.opening
        self.tokens = tokens
        self._epochs: dict[tuple[int, int, int], NDArray[np.int64]] = {}

    @classmethod
    def of(cls, documents: Sequence[str], vocabulary: Vocabulary) -> "Stream":
        texts = documents if isinstance(documents, Texts) else Texts.of(documents)
        return cls(encode(texts, vocabulary), vocabulary)

    def __len__(self) -> int:
        return max(len(self.tokens) - 1, 0)

    def windows(self, starts: Sequence[int], length: int) -> Windows:
        places = np.asarray(starts)[:, None] + np.arange(length + 1)
        real = torch.from_numpy(places <= len(self))
        rows = torch.from_numpy(self.tokens.take(places, mode="clip").astype(np.int64))
        rows = rows.where(real, self.pad)
        opens = (rows[:, :-1] == self.end) & real[:, :-1]
        segments = opens.cumsum(1) if opens[:, 1:].any() else None
        inputs = rows[:, :-1].masked_fill(opens, self.opening)
        return Windows(inputs, rows[:, 1:], segments, None if real.all() else real[:, 1:])

    def in_order(self, length: int, batch_size: int) -> Iterator[Windows]:
        """Windows that lie end to end, and so make every prediction once."""
        starts = range(0, len(self), length)
        for first in range(0, len(starts), batch_size):
            yield self.windows(starts[first : first + batch_size], min(length, len(self)))

    def at(self, step: int, seed: int, length: int, batch_size: int, rows: slice = _ALL) -> Windows:
        """The training batch for a step, counted from 0. A resumed run needs no other state.

        Each pass cuts the stream into windows from a new offset, and takes them in a new order.
        """
        length = min(length, len(self))
        count = max((len(self) + 1) // length - 1, 1)
        draws = (divmod(step * batch_size + row, count) for row in range(batch_size)[rows])
        starts = [int(self._starts(seed, epoch, length, count)[index]) for epoch, index in draws]
        return self.windows(starts, length)

    def _starts(self, seed: int, epoch: int, length: int, count: int) -> NDArray[np.int64]:
        if (key := (seed, epoch, length)) not in self._epochs:
            random = np.random.default_rng([seed, epoch])
            offset = random.integers(len(self) - count * length + 1)
            starts = mapped.permutation(count, random)
            starts *= length
            starts += offset
            self._epochs = {key: starts}
        return self._epochs[key]
