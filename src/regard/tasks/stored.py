"""A model that has weights: a run folder's or a published one, perhaps with another mechanism."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self, final

import numpy as np
import torch
from torch import Tensor, nn

from regard.catalog import plugins
from regard.catalog.specs import SpecLike, as_spec
from regard.core.host import CPU
from regard.data.mapped import Array
from regard.data.published import PublishedVocabulary
from regard.data.vocabulary import Vocabulary
from regard.errors import RegardError
from regard.models.architecture import Architecture
from regard.models.int8 import count_weights, round_to_int8
from regard.models.swap import swapped
from regard.pretrained.published import read_published
from regard.results import Evaluation
from regard.tasks import saved
from regard.training import files, folder, tensor_files
from regard.training.checkpoint import Saved, Tally

_LARGE = 10**7  # Parameters.
_USES = {
    "translation": "a translation model, for `regard translate`",
    "language": "a language model, for `regard generate`",
    "sentiment": "a model of texts' labels, for `regard predict`",
    "image": "an image model, for `regard predict`",
    "video": "a video model, for `regard predict`",
    "graph": "a graph model, for `regard predict`",
    "forecast": "a forecaster, for `regard predict`",
    "recall": "a recall model, for `regard evaluate`",
}
_OF_TEXT = ("translation", "language", "sentiment")  # These have a vocabulary.


class Stored(ABC):
    """Its weights are read once, when first needed, and serve every mechanism that it is given."""

    name: str  # RUN or RUN:spec
    label: str  # The model in a table of results.
    task: str
    architecture: Architecture
    terms: Mapping[str, Any] = {}  # Of its training here, if it had any.
    seed = 0
    device = CPU  # Of the networks that it gives.
    _read: Callable[[], Saved]
    _original: "Stored | None" = None
    int8 = False  # Whether the networks that it gives multiply in 8 bits.

    @property
    @abstractmethod
    def vocabulary(self) -> Vocabulary: ...

    @property
    @abstractmethod
    def facts(self) -> Mapping[str, Any]:
        """What else is known of what it takes and gives."""

    @property
    def reads_text(self) -> bool:
        return self.task in _OF_TEXT

    @property
    def has_published_vocabulary(self) -> bool:
        return self.reads_text and isinstance(self.vocabulary, PublishedVocabulary)

    @abstractmethod
    def trained_on(self) -> Array | None:
        """The hashes of its training items in ascending order, if they are known."""

    def overlap(self, hashes: Iterable[int]) -> int | None:
        if (known := self.trained_on()) is None:
            return None
        sought = np.fromiter(hashes, np.int64)
        return int((known.searchsorted(sought, "right") > known.searchsorted(sought)).sum())

    @property
    def weights(self) -> dict[str, Tensor]:
        return self._read().weights

    @property
    def original(self) -> "Stored":
        """With the mechanism that it was trained with."""
        return self._original or self

    @cached_property
    def digest(self) -> str:
        """Tells these weights from others that take their name later."""
        return self._original.digest if self._original else tensor_files.checksum(self.weights)

    def with_attention(self, attention: SpecLike) -> Self:
        if attention is None:
            return self
        changed = copy.copy(self)
        changed._original = self.original
        changed.architecture = swapped(self.architecture, as_spec(attention))
        changed.name, changed.label = f"{self.name}:{attention}", f"{self.label}:{attention}"
        return changed

    def on(self, device: torch.device) -> Self:
        moved = copy.copy(self)
        moved.device = device
        return moved

    def rebuilt(self, architecture: Architecture, fresh: tuple[str, ...]) -> Self:
        """With other settings, and new weights where it has none or a name begins as `fresh`."""
        changed, read = copy.copy(self), self._read()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            weights = architecture.build(self._entries).state_dict()
        kept = (name for name in weights if name in read.weights and not name.startswith(fresh))
        weights |= {name: read.weights[name] for name in kept}
        changed._original, changed.architecture = self.original, architecture
        changed._read = lambda: replace(read, weights=weights)
        return changed

    def in_int8(self, wanted: bool = True) -> Self:
        """The same model, whose networks multiply in 8 bits and serve only for inference."""
        if not wanted:
            return self
        changed = copy.copy(self)
        changed.int8, changed.label = True, f"{self.label} (int8)"
        return changed

    @property
    def _entries(self) -> int:
        return len(self.vocabulary) if self.reads_text else 0

    def network(self, vocabulary: int | None = None) -> nn.Module:
        """In evaluation mode. On the CPU it shares the weights, so copy it before training it."""
        size, read = vocabulary or self._entries, self._read()
        network = self._blank(size)
        try:
            network.load_state_dict(read.weights, assign=True)
        except RuntimeError as error:
            raise files.damaged(read.file, error) from error
        if self.int8:
            round_to_int8(network)
        return network.to(self.device).eval()

    def _blank(self, vocabulary: int) -> nn.Module:
        """A large model's first weights are not drawn. A plugin may hold more than weights."""
        large = sum(weight.numel() for weight in self.weights.values()) > _LARGE
        device = "meta" if large and not plugins.stamps(str(self.architecture)) else "cpu"
        with torch.random.fork_rng(devices=[]), torch.device(device):
            return self.architecture.build(vocabulary)

    def describe(
        self, network: nn.Module, backends: Iterable[str], metrics: dict[str, float]
    ) -> Evaluation:
        """The keys of an evaluation that every task has."""
        tally = self._read().tally
        return Evaluation(
            model=self.label,
            resolved=str(self.architecture.sized()),
            seed=self.seed,
            parameters=count_weights(network),
            steps=tally.step,
            seconds=tally.seconds,
            backends=sorted({*tally.backends, *backends}),
            metrics=metrics,
        )

    def expect(self, task: str) -> None:
        if self.task != task:
            raise self.mistaken(_USES[task].partition(",")[0])

    def mistaken(self, needed: str) -> RegardError:
        return RegardError(
            f"{self.name} holds {_USES[self.task]}, and this needs {needed}. Give one of those, or "
            "use that command."
        )


@final
class StoredRun(Stored):
    """As finished, or else as of its last checkpoint."""

    def __init__(self, path: Path) -> None:
        settings = saved.run_settings(path)
        self.path, self.name, self.label = path, str(path), settings["model"]
        self.task, self.terms = settings["task"], settings["terms"]
        if self.task not in _USES:
            raise RegardError(
                f"{path} is for the task {self.task!r}, which this regard lacks. Upgrade it."
            )
        self.seed = settings["recipe"].get("seed", 0)
        self.architecture = saved.read_architecture(path, settings)
        self._published = bool(settings.get("published_vocabulary"))
        self._read = cache(lambda: saved.latest_weights(path))

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return saved.read_vocabulary(self.path, self._published)

    @cached_property
    def facts(self) -> Mapping[str, Any]:
        if self.task == "recall":
            return {}
        if self.task in ("translation", "language"):
            return saved.corpus_facts(self.path)
        return files.read_json(self.path / folder.INPUTS)

    def trained_on(self) -> Array:
        return saved.read_hashes(self.path)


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
        return self.published.facts

    def trained_on(self) -> None:
        return None
