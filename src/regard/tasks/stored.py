"""A model that has weights: a run folder's or a published one, perhaps with another mechanism."""

import copy
import os
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self, final

import torch
from torch import Tensor, nn

from regard.catalog.specs import SpecLike, as_spec
from regard.data.vocabulary import Vocabulary
from regard.errors import RegardError
from regard.models.architecture import Architecture
from regard.models.swap import swapped
from regard.pretrained.hub import is_published
from regard.pretrained.published import read_published
from regard.results import Evaluation
from regard.tasks import saved
from regard.training import files, folder
from regard.training.checkpoint import Saved, Tally

RunName = str | os.PathLike[str]
_USES = {
    "translation": "a translation model, for `regard translate`",
    "language": "a language model, for `regard generate`",
    "encoding": "an encoder, for `regard predict`",
    "recall": "a recall model, for `regard evaluate`",
}


class Stored(ABC):
    """Its weights are read once, when first needed, and serve every mechanism that it is given."""

    name: str  # RUN or RUN:spec
    label: str  # The model in a table of results.
    task: str
    architecture: Architecture
    terms: Mapping[str, Any] = {}  # Of its training here, if it had any.
    seed = 0
    _read: Callable[[], Saved]

    @property
    @abstractmethod
    def vocabulary(self) -> Vocabulary: ...

    @property
    @abstractmethod
    def facts(self) -> Mapping[str, Any]:
        """What else is known of the text that it takes and gives."""

    @abstractmethod
    def overlap(self, hashes: Iterable[int]) -> int | None:
        """How many of these items it was trained on, if that is known."""

    @property
    def weights(self) -> dict[str, Tensor]:
        return self._read().weights

    @cached_property
    def digest(self) -> str:
        """Tells these weights from others that take their name later."""
        value = 0
        for _, weight in sorted(self.weights.items()):
            value = zlib.crc32(weight.contiguous().numpy().data, value)
        return f"{value:08x}"

    def with_attention(self, attention: SpecLike) -> Self:
        if attention is None:
            return self
        changed = copy.copy(self)
        changed.architecture = swapped(self.architecture, as_spec(attention))
        changed.name, changed.label = f"{self.name}:{attention}", f"{self.label}:{attention}"
        return changed

    def network(self, vocabulary: int | None = None) -> nn.Module:
        """In evaluation mode. It shares the weights, so copy it before training it."""
        size, read = vocabulary or len(self.vocabulary), self._read()
        with torch.device("meta"):
            network = self.architecture.build(size)
        try:
            network.load_state_dict(read.weights, assign=True)
        except RuntimeError as error:
            raise files.damaged(read.file, error) from error
        return network.eval()

    def describe(
        self, network: nn.Module, backends: Iterable[str], metrics: dict[str, float]
    ) -> Evaluation:
        """The keys of an evaluation that every task has."""
        tally = self._read().tally
        return Evaluation(
            model=self.label,
            resolved=str(self.architecture.sized()),
            seed=self.seed,
            parameters=sum(weight.numel() for weight in network.parameters()),
            steps=tally.step,
            seconds=tally.seconds,
            backends=sorted({*tally.backends, *backends}),
            metrics=metrics,
        )

    def expect(self, task: str) -> None:
        if self.task != task:
            raise RegardError(
                f"{self.name} holds {_USES[self.task]}, and this needs "
                f"{_USES[task].partition(',')[0]}. Give one of those, or use that command."
            )


@final
class StoredRun(Stored):
    """As finished, or else as of its last checkpoint."""

    def __init__(self, path: Path) -> None:
        settings = saved.run_settings(path)
        self.path, self.name, self.label = path, str(path), settings["model"]
        self.task, self.terms = settings["task"], settings["terms"]
        if not isinstance(self.task, str) or self.task not in _USES:
            raise RegardError(
                f"{path} is for the task {self.task!r}, which this regard lacks. Upgrade it."
            )
        self.seed, self.architecture = settings["recipe"]["seed"], saved.read_architecture(path)
        self._read = cache(lambda: saved.latest_weights(path))

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return saved.read_vocabulary(self.path)

    @cached_property
    def facts(self) -> Mapping[str, Any]:
        return saved.corpus_facts(self.path)

    def overlap(self, hashes: Iterable[int]) -> int:
        return saved.count_overlap(self.path, hashes)


@final
class StoredPublished(Stored):
    def __init__(self, name: str) -> None:
        self.published = published = read_published(name)
        self.name = self.label = name
        self.task, self.architecture = published.architecture.task, published.architecture
        self._read = cache(
            lambda: Saved(Path(name, folder.WEIGHTS), published.network().state_dict(), Tally())
        )

    @property
    def vocabulary(self) -> Vocabulary:
        return self.published.vocabulary

    @property
    def facts(self) -> Mapping[str, Any]:
        return {"labels": self.published.labels, "prefixes": self.published.prefixes}

    def overlap(self, hashes: Iterable[int]) -> None:
        return None


def open_model(run: RunName, attention: SpecLike = None) -> Stored:
    """`run` is a run folder, or a published model's name or folder."""
    if not isinstance(run, str | os.PathLike):
        raise RegardError(
            f"A model is named by its folder, or as in 'google-t5/t5-small', not by {run!r:.60}."
        )
    name = os.fspath(run)
    # A Path that does not exist is a mistaken folder, and nothing to ask the Hub about.
    published = is_published(name) and (isinstance(run, str) or Path(name).exists())
    return (StoredPublished(name) if published else StoredRun(Path(name))).with_attention(attention)
