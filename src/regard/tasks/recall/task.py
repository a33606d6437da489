"""The recall task."""

import hashlib
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, final

import torch

from regard.backends.dispatch import watch_backends
from regard.data.recall import RecallCorpus
from regard.errors import RegardError
from regard.models.language.model import LanguageModel, LanguageSettings
from regard.models.names import settings_of
from regard.results import Cost, Data, Evaluation, Run
from regard.tasks.language.cost import cache_bytes
from regard.tasks.language.objective import rows_at_once
from regard.tasks.notices import idle_parts
from regard.tasks.options import Options, counts
from regard.tasks.origins import Origins
from regard.tasks.recall import trained
from regard.tasks.recall.objective import RecallObjective
from regard.tasks.recall.scores import Scores, measure
from regard.tasks.recall.terms import Terms, corpus_of
from regard.tasks.stored import Stored
from regard.tasks.task import Task
from regard.training import folder, tensor_files


@final
class Recall(Task):
    name = "recall"
    default_model = "scaled-dot"
    own_settings = ("pairs", "length", "keys", "rates", "trial", "easy_steps")
    keeps_test = True
    terms: Terms

    def __init__(
        self, options: Options, models: Sequence[str], origins: Origins | None = None
    ) -> None:
        for model in models:
            settings = settings_of(model, self.name)
            if isinstance(settings, LanguageSettings) and settings.named_context:
                raise RegardError(
                    f"{model} has a context of its own, and in recall every model reads the same "
                    "whole examples. Leave out its context or preset, and use --length."
                )
        self.terms = Terms.settle(options)
        self.corpus, self.sweep = self.terms.corpus, self.terms.sweep
        valid, test = self.corpus.held_out("valid"), self.corpus.held_out("test")
        self.summary = Data(
            name=self.corpus.name,
            generated=True,
            train=0,
            valid=sum(len(examples.tokens) for examples in valid),
            test=sum(len(examples.tokens) for examples in test),
            dropped={},
            vocabulary=self.corpus.vocabulary,
        )
        tokens = torch.cat([examples.tokens.flatten() for examples in (*valid, *test)])
        self.fingerprint = hashlib.sha256(tokens.numpy().astype("<i4").tobytes()).hexdigest()[:16]

    @staticmethod
    def default_models() -> list[str]:
        return ["scaled-dot", "gru", "linear", "gated-deltanet", "kimi-delta", "hybrid"]

    @staticmethod
    def read(options: Options) -> RecallCorpus:
        return corpus_of(options)

    @staticmethod
    def load(stored: Stored) -> trained.RecallModel:
        return trained.load(stored)

    @staticmethod
    def evaluate(stored: Stored, settings: Mapping[str, Any]) -> Evaluation:
        options, model = Options(**settings), trained.load(stored)
        pairs = model.corpus.pairs if options.pairs is None else counts(options.pairs)
        corpus = replace(model.corpus, pairs=pairs, length=options.length or model.corpus.length)
        if (limit := model.network.limit) and limit < corpus.longest:
            raise RegardError(
                f"The model in {stored.name} has {limit:,} positions, and the longest example has "
                f"{corpus.longest:,} tokens. Lower --pairs or --length."
            )
        return _evaluate(stored, model.network, corpus, options.batch_size)[0]

    def review(self, name: str, network: LanguageModel) -> list[str]:
        with torch.no_grad():  # Some parts meet their widths only when they are called.
            network(torch.zeros(1, 1, dtype=torch.long))
        return [
            f"In {name}, {part} covers the longest example, of {self.corpus.longest} tokens, so it "
            "trains as full attention does. Narrow it to see a difference."
            for part in idle_parts(network, self.corpus.longest)
        ]

    def objective(self, network: LanguageModel) -> RecallObjective:
        return RecallObjective(self.corpus, self.terms.batch_size, self.terms.easy_steps)

    def score(
        self, stored: Stored, out: Path, cost: Callable[[Any], Cost]
    ) -> tuple[Evaluation, Cost, Scores]:
        network = trained.load(stored).network
        evaluation, scores, seconds = _evaluate(stored, network, self.corpus)
        spent, queries = cost(network), sum(load["queries"] for load in evaluation["by_pairs"])
        spent["answer_queries_per_second"] = queries / seconds
        spent["cache_bytes"] = evaluation["state_bytes"][-1]
        by_pairs = dict(zip(map(str, self.corpus.pairs), scores.measured, strict=True))
        tensor_files.write(out / folder.LOSSES, by_pairs)
        return evaluation, spent, scores

    def stored_scores(self, out: Path, run: Run) -> Scores | None:
        if not (out / folder.LOSSES).exists():
            return None
        by_pairs = tensor_files.read(out / folder.LOSSES)[0]
        if by_pairs.keys() != set(map(str, self.corpus.pairs)):
            return None
        return Scores(self.corpus, [by_pairs[str(pairs)] for pairs in self.corpus.pairs])


def _evaluate(
    stored: Stored, network: LanguageModel, corpus: RecallCorpus, rows: int | None = None
) -> tuple[Evaluation, Scores, float]:
    """With the seconds that the answers took."""
    test, began = corpus.held_out("test"), time.perf_counter()
    with watch_backends() as backends:
        measured = [measure(network, e, rows or rows_at_once(e.tokens.shape[1])) for e in test]
    seconds, scores = time.perf_counter() - began, Scores(corpus, measured)
    evaluation = stored.describe(network, backends, scores.metrics)
    evaluation["by_pairs"] = scores.slices(scores.estimates[1:])["by_pairs"]
    evaluation["state_bytes"] = [cache_bytes(network, e.tokens.shape[1]) for e in test]
    return evaluation, scores, seconds
