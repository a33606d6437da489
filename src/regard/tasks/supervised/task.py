"""A task whose examples each have a label or a future. It provides the data; this does the rest."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, cast

import torch
from torch import Tensor, nn

from regard.backends.dispatch import watch_backends, watch_calls
from regard.core.call import Call
from regard.errors import RegardError
from regard.models.architecture import Scale
from regard.results import Cost, Data, Evaluation, Run
from regard.tasks import saved
from regard.tasks.notices import idle_parts
from regard.tasks.options import Options, paths
from regard.tasks.origins import Origins
from regard.tasks.stored import Stored
from regard.tasks.supervised.examples import Dataset, Examples, digest
from regard.tasks.supervised.objective import Objective
from regard.tasks.supervised.predictor import Predictor
from regard.tasks.supervised.scores import ForecastScores, LabelScores, Scores, measure
from regard.tasks.supervised.terms import Terms
from regard.tasks.task import Task
from regard.training import files, folder, tensor_files


@dataclass(frozen=True)
class Readout:
    """What `regard data` shows of the data, as they are before any split."""

    name: str
    lines: Mapping[str, str]  # Such as {"Read": "1,000 texts", "Labels": "0 (500), 1 (500)"}.
    rows: Iterable[Mapping[str, Any]]  # For --dump. It may be a generator.
    dropped: Mapping[str, int] = field(default_factory=dict)
    samples: Sequence[str] = ()  # The first few rows, a line each.


class Supervised(Task, ABC):
    terms: Terms
    # Those of its own settings that change training and not the data, as augmentation does.
    varies: ClassVar[tuple[str, ...]] = ()

    def __init__(
        self, options: Options, models: Sequence[str], origins: Origins | None = None
    ) -> None:
        self.options, self._only_scores = options, origins is not None and not origins.trains
        data = self._as_test(origins) if origins and self._only_scores else None
        self.dataset = data = data or self.prepare(options, origins)
        self.terms, self.fingerprint = Terms.settle(options, data, self.varies), data.fingerprint
        self.summary = Data(
            name=data.name,
            generated=data.generated,
            train=0 if self._only_scores else len(data.train),
            valid=0 if self._only_scores else len(data.valid),
            test=len(data.test),
            dropped=dict(data.dropped),
            vocabulary=len(data.vocabulary) if data.vocabulary else 0,
            notes=list(data.notes),
        )

    @staticmethod
    @abstractmethod
    def read(options: Options) -> Readout: ...

    @abstractmethod
    def prepare(self, options: Options, origins: Origins | None) -> Dataset:
        """With `origins`, the examples are encoded as the first of those models reads them."""

    @staticmethod
    @abstractmethod
    def load(stored: Stored) -> Predictor: ...

    @staticmethod
    @abstractmethod
    def examples(model: Any, options: Options) -> Examples:
        """All of `options.data`, as the model that `load` gave reads them."""

    def _as_test(self, origins: Origins) -> Dataset:
        """All of the data, for models that are scored as they are. Each reads them its own way."""
        if self.options.data is None or self.options.split is not None:
            raise RegardError(
                "Models that have learned already are scored on all of --data. Give it, without "
                "--split; or give --steps to fine-tune each of them first."
            )
        first = origins.models[0]
        test = self.examples(self.load(first), self.options)
        return Dataset(
            name=" and ".join(Path(path).name for path in paths(self.options.data)),
            generated=False,
            train=test,
            valid=test,
            test=test,
            fingerprint=digest(list(test.hashes()), _truth(test)),
            facts=first.facts,
            scale=Scale(),
            steps=0,
            batch_size=1,
        )

    def _tested(self, stored: Stored, model: Predictor) -> Examples:
        if not self._only_scores:
            return self.dataset.test
        test, shared = self.examples(model, self.options), self.dataset
        same_labels = list(model.labels) == list(shared.facts.get("labels", []))
        if not same_labels or _truth(test).shape != _truth(shared.test).shape:
            raise RegardError(
                f"{stored.name} has other labels or windows than the first model, so their scores "
                "cannot be paired. Score each with `regard evaluate`."
            )
        return test

    @classmethod
    def evaluate(cls, stored: Stored, settings: Mapping[str, Any]) -> Evaluation:
        options, model = Options(**settings), cls.load(stored)
        return _evaluate(stored, model, cls.examples(model, options), options.batch_size)[0]

    def review(self, name: str, network: nn.Module) -> list[str]:
        if self._only_scores:
            return []
        train = self.dataset.train
        lengths = train.lengths()
        longest = torch.tensor([0]) if lengths is None else lengths.argmax()[None]
        with torch.no_grad(), watch_calls() as calls:  # Some parts meet their widths only so.
            network(*train.batch(longest).inputs)
        units = max((call.shape[3] for call in calls if isinstance(call, Call)), default=0)
        return [
            f"In {name}, {part} covers all {units:,} tokens of an example, so it trains as full "
            "attention does. Narrow it to see a difference."
            for part in (idle_parts(network, units) if units else [])
        ]

    def objective(self, network: nn.Module) -> Objective:
        return Objective(self.dataset, self.terms)

    def furnish(self, out: Path, origin: Stored | None) -> None:
        known = origin.trained_on() if origin else None
        saved.write_hashes(out, list(self.dataset.train.hashes()), known)
        files.write_json(out / folder.INPUTS, self.dataset.facts)
        if self.dataset.vocabulary:
            saved.write_vocabulary(out, self.dataset.vocabulary)

    def score(
        self, stored: Stored, out: Path, cost: Callable[[Any], Cost]
    ) -> tuple[Evaluation, Cost, Scores]:
        model = self.load(stored)
        test = self._tested(stored, model)
        evaluation, scores, seconds = _evaluate(stored, model, test)
        spent, outputs = cost(model.network), test.batch(torch.tensor([0])).targets
        if speed := spent.pop("train_tokens_per_second", None):  # The trainer counts targets.
            spent["train_examples_per_second"] = speed / outputs.numel()
        spent["predict_examples_per_second"] = len(test) / seconds
        shape = {"labels": list(model.labels), "steps": outputs.shape[1:2].numel()}
        tensor_files.write(out / folder.LOSSES, {"rows": scores.rows}, shape)
        return evaluation, spent, scores

    def stored_scores(self, out: Path, run: Run) -> Scores | None:
        if not (out / folder.LOSSES).exists():
            return None
        tensors, shape = tensor_files.read(out / folder.LOSSES)
        return _scores(tensors["rows"], **shape) if "rows" in tensors else None


def _truth(examples: Examples) -> Tensor:
    return torch.cat([batch.targets for batch in examples.in_order()])


def _scores(rows: Tensor, labels: Sequence[str], steps: int) -> Scores:
    return LabelScores(rows, labels) if labels else ForecastScores(rows, steps)


def _evaluate(
    stored: Stored, model: Predictor, examples: Examples, size: int | None = None
) -> tuple[Evaluation, Scores, float]:
    """With the seconds that the predictions took."""
    began = time.perf_counter()
    with watch_backends() as backends:
        rows = measure(model.network, examples, size)
    seconds = time.perf_counter() - began
    if not rows.isfinite().all():
        raise RegardError(
            f"{stored.name} gives numbers that are not finite on these data. Look for extreme "
            "values with `regard data`."
        )
    steps = examples.batch(torch.tensor([0])).targets.shape[1:2].numel()
    scores = _scores(rows, model.labels, steps)
    found = {**stored.describe(model.network, backends, scores.metrics), **scores.details()}
    if (overlap := stored.overlap(examples.hashes())) is not None:
        found["overlap"] = overlap
    return cast(Evaluation, found), scores, seconds
