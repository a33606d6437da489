"""The examples of a task, in the form that the trainer and the scores need."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor

from regard.core.host import moved
from regard.data.vocabulary import Vocabulary
from regard.models.architecture import Scale


class Batch(NamedTuple):
    inputs: tuple[Any, ...]  # The network's arguments.
    # Each example's class; or its future, [example, step, channel], with NaN where none is known.
    targets: Tensor

    def inputs_on(self, device: torch.device) -> list[Any]:
        """Only the dense tensors move. A network that takes anything else moves that itself."""
        return [
            moved(x, device) if isinstance(x, Tensor) and not x.is_sparse else x
            for x in self.inputs
        ]


class Examples(ABC):
    """One part of the data."""

    at_once = 256  # How many are read together when nothing is learned.

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def batch(self, indices: Tensor, training: bool = False) -> Batch:
        """In `training` it may draw from PyTorch's generator, which each step seeds."""

    @abstractmethod
    def hashes(self) -> Sequence[int]:
        """A signed 64-bit number for each, equal for examples that are the same."""

    def lengths(self) -> Tensor | None:
        """If they differ in length: each one's, so that those alike can share a batch."""
        return None

    def in_order(self, size: int | None = None) -> Iterator[Batch]:
        if len(self):
            yield from map(self.batch, torch.arange(len(self)).split(size or self.at_once))


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """A task's data, split and encoded, with the defaults that suit their size."""

    name: str
    generated: bool
    train: Examples
    valid: Examples  # It may be empty.
    test: Examples
    fingerprint: str  # From `digest`, of every part's inputs and targets.
    # Saved as JSON, and given back as `Stored.facts`. "labels" names the classes, if there are any.
    facts: Mapping[str, Any]
    scale: Scale
    steps: int
    batch_size: int
    dropped: Mapping[str, int] = field(default_factory=dict)
    notes: Sequence[str] = ()  # For the report: what the data are, and how they are split.
    vocabulary: Vocabulary | None = None


def digest(*contents: Any) -> str:
    """A fingerprint of tensors, and of whatever JSON can hold."""
    total = hashlib.sha256()
    for content in contents:
        if isinstance(content, Tensor):
            total.update(f"{content.dtype}{list(content.shape)}".encode())
            content = content.contiguous().flatten().view(torch.uint8).numpy().data
        else:
            content = json.dumps(content, sort_keys=True).encode()
        total.update(content)
    return total.hexdigest()[:16]


def hash_of(*contents: Any) -> int:
    """The same, as one of `Examples.hashes`."""
    return int(digest(*contents), 16) - 2**63
