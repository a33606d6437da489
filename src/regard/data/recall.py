"""Generated examples of multi-query associative recall.

Arora et al. (2023), "Zoology: Measuring and Improving Recall in Efficient Language Models",
arXiv:2312.04927. An example lists its pairs, key then value, and then asks for every key once. Here
the queries stand at uniformly random places, with blanks between them if the length leaves room.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from regard.errors import RegardError
from regard.machine.memory import physical_memory

BLANK = 0  # As a token it says nothing, and as a target it is not scored.
TOKENS_PER_PAIR = 3  # A key, its value and its query.
HELD_OUT_QUERIES = {"valid": 256, "test": 4096}  # For each number of pairs.
_BYTES_PER_TOKEN = 24  # The token, its target, and a copy while they are made.
_SORTED = 512  # Up to so many choices, shuffling them all is faster than a loop over the rows.
_STREAMS = {"train": 0, "valid": 1, "test": 2}


@dataclass(frozen=True)
class Examples:
    """Rows with the same number of pairs."""

    pairs: int
    tokens: Tensor  # [example, time]
    targets: Tensor  # The value that each query asks for, and BLANK elsewhere.

    def split(self, rows: int) -> list["Examples"]:
        pieces = zip(self.tokens.split(rows), self.targets.split(rows), strict=True)
        return [Examples(self.pairs, *piece) for piece in pieces]


@dataclass(frozen=True)
class RecallCorpus:
    """The tokens are the blank, then the keys, and then as many values."""

    pairs: tuple[int, ...]  # In rising order.
    length: int | None  # Of every example. If None, each is as short as its pairs allow.
    choices: int  # How many keys there are to draw from.

    def __post_init__(self) -> None:
        most = self.pairs[-1]
        if self.length is not None and self.length < TOKENS_PER_PAIR * most:
            raise RegardError(
                f"{most:,} pairs and their queries take {TOKENS_PER_PAIR * most:,} tokens, and the "
                f"length is {self.length:,}. Raise --length, or lower --pairs."
            )
        if most > self.choices:
            raise RegardError(
                f"{most:,} pairs need as many different keys, and there are {self.choices:,}. "
                f"Lower --pairs, or train with keys = {most} or more."
            )

    @property
    def name(self) -> str:
        return "generated associative recall"

    @property
    def keys(self) -> range:
        return range(BLANK + 1, BLANK + 1 + self.choices)

    @property
    def values(self) -> range:
        return range(self.keys.stop, self.keys.stop + self.choices)

    @property
    def vocabulary(self) -> int:
        return self.values.stop

    @property
    def longest(self) -> int:
        return self.length_of(self.pairs[-1])

    def length_of(self, pairs: int) -> int:
        return self.length or TOKENS_PER_PAIR * pairs

    def training(self, pairs: int, tokens: int, step: int, seed: int) -> Examples:
        """As many examples as fit in so many tokens, and at least one."""
        rows = max(tokens // self.length_of(pairs), 1)
        return self._draw(pairs, rows, [_STREAMS["train"], seed, step])

    def held_out(self, part: Literal["valid", "test"]) -> list[Examples]:
        """For each number of pairs, examples that depend on no seed and on no other number."""
        rows = {n: math.ceil(HELD_OUT_QUERIES[part] / n) for n in self.pairs}
        needed = _BYTES_PER_TOKEN * sum(rows[n] * self.length_of(n) for n in self.pairs)
        if needed > (physical_memory() or math.inf):
            raise RegardError(
                f"Held-out examples of {self.longest:,} tokens take {needed / 1e9:,.0f} GB, more "
                "than this machine has. Lower --length or --pairs."
            )
        return [self._draw(n, rows[n], [_STREAMS[part], n]) for n in self.pairs]

    def _draw(self, pairs: int, rows: int, stream: list[int]) -> Examples:
        random, length = np.random.default_rng(stream), self.length_of(pairs)

        def distinct(choices: range) -> Tensor:
            if (size := len(choices)) <= _SORTED:
                drawn = random.random((rows, size)).argsort(1)[:, :pairs]
            else:
                drawn = np.stack([random.choice(size, pairs, replace=False) for _ in range(rows)])
            return torch.from_numpy(drawn).long() + choices.start

        keys, values, asked = map(distinct, (self.keys, self.values, range(2 * pairs, length)))
        tokens = torch.full((rows, length), BLANK)
        targets = tokens.scatter(1, asked, values)
        tokens[:, : 2 * pairs] = torch.stack([keys, values], dim=2).flatten(1)
        return Examples(pairs, tokens.scatter(1, asked, keys), targets)
