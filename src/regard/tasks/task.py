"""What a task provides, so that one trainer, one set of studies and one report serve them all."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Protocol

from torch import nn

from regard.models.architecture import Architecture
from regard.results import Cost, Data, Evaluation, Run
from regard.tasks.estimate import Estimate
from regard.tasks.options import Options
from regard.tasks.origins import Origins
from regard.tasks.stored import Stored
from regard.tasks.terms import BaseTerms
from regard.training.passes import Objective
from regard.training.sweep import Sweep


class Scores(Protocol):
    """A model's scores on the test part, in the form that a paired bootstrap needs."""

    @property
    def metrics(self) -> dict[str, float]: ...

    @property
    def estimates(self) -> list[Estimate]:
        """Of the task's first metric: on the whole test part, and then on each slice of it."""

    def slices(self, estimates: Sequence[Estimate]) -> dict[str, Any]:
        """The keys of results.json that hold an estimate for each slice."""


class Batches(Objective, Protocol):
    def median_batch(self) -> Any:
        """A training batch of typical size, on which memory is measured."""


class Task(ABC):
    """A task on one corpus. Making one reads, splits and encodes the corpus, and settles terms."""

    name: ClassVar[str]
    default_model: ClassVar[str]
    # The fields of Options that it reads, among those that only some tasks do.
    own_settings: ClassVar[tuple[str, ...]]
    # Its architectures without attention. A comparison that has none of them gets the first.
    baselines: ClassVar[tuple[str, ...]] = ()
    keeps_test: ClassVar[bool] = False  # Whether a run can be evaluated with no data.
    indivisible: ClassVar[str | None] = None  # Why a batch cannot be taken in pieces, if it cannot.
    defaults: ClassVar[Mapping[str, Any]] = {}  # Settings that replace the defaults of Options.

    summary: Data
    fingerprint: str  # Of the vocabulary and each part's content.
    terms: BaseTerms
    sweep: Sweep | None = None  # If there is one, it replaces the rate of the recipe.

    @abstractmethod
    def __init__(
        self, options: Options, models: Sequence[str], origins: Origins | None = None
    ) -> None:
        """It is given new `models` by name, or else the `origins` whose weights it starts from."""

    @staticmethod
    @abstractmethod
    def default_models() -> list[str]:
        """What `compare` trains when it is given no model."""

    @staticmethod
    @abstractmethod
    def read(options: Options) -> Any:
        """The corpus as it is before any split."""

    @staticmethod
    @abstractmethod
    def load(stored: Stored) -> nn.Module:
        """The model, with what it needs to take and give the user's own kind of data."""

    @staticmethod
    @abstractmethod
    def evaluate(stored: Stored, settings: Mapping[str, Any]) -> Evaluation:
        """`settings` are those that the user gave, with `data` if the task reads files."""

    def adapt(self, origin: Stored) -> Stored:
        """The model to fine-tune: with a new head, if these data have other labels than its own."""
        return origin

    @abstractmethod
    def review(self, name: str, network: Any) -> list[str]:
        """Raises if the model cannot take this corpus, and returns what is worth a notice."""

    def review_together(self, architectures: Mapping[str, Architecture]) -> list[str]:
        """Notices of what makes a comparison of these models unequal."""
        return []

    @abstractmethod
    def objective(self, network: Any) -> Batches: ...

    def furnish(self, out: Path, origin: Stored | None) -> None:  # noqa: B027
        """Writes what a run folder needs, beside its settings and weights, to stand alone."""

    @abstractmethod
    def score(
        self, stored: Stored, out: Path, cost: Callable[[Any], Cost]
    ) -> tuple[Evaluation, Cost, Scores]:
        """Scores a model on the test part, and writes to `out` what `stored_scores` needs.

        `cost` gives the cost of training a network, to which this adds the cost of using it.
        """

    @abstractmethod
    def stored_scores(self, out: Path, run: Run) -> Scores | None:
        """The scores behind a stored run, or None if it must be scored again."""

    def samples(self, runs: Mapping[str, Stored]) -> list[Any]:
        """What each model makes of a few test items, chosen without regard to quality."""
        return []
