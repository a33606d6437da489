"""The language task."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, final

import torch

from regard.backends.dispatch import watch_backends
from regard.core.arguments import check_count
from regard.data.documents import Text, read_documents
from regard.data.stream import Stream
from regard.errors import RegardError
from regard.models.architecture import Architecture
from regard.models.language_model import LanguageModel, LanguageSettings
from regard.results import Cost, Evaluation, Prompted, Run
from regard.tasks import saved
from regard.tasks.language import dataset, probes, trained
from regard.tasks.language.cost import cache_bytes, generation_speed
from regard.tasks.language.objective import LanguageObjective, positions, rows_at_once
from regard.tasks.language.samples import samples
from regard.tasks.language.scores import Scores, measure
from regard.tasks.language.terms import Terms
from regard.tasks.notices import idle_parts
from regard.tasks.options import FILE_SETTINGS, Options, paths
from regard.tasks.stored import Stored
from regard.tasks.task import Task
from regard.training import files, folder


@final
class Language(Task):
    name = "language"
    default_model = "gpt"
    own_settings = (*FILE_SETTINGS, "context", "tokens", "documents")
    terms: Terms

    def __init__(self, options: Options, models: Sequence[str]) -> None:
        self.dataset = dataset.prepare(options)
        self.summary, self.fingerprint = self.dataset.summary, self.dataset.fingerprint
        self.terms = Terms.settle(options, self.dataset, models)

    @staticmethod
    def default_models() -> list[str]:
        return ["gpt:learned", "gpt:rope", "gpt:alibi", "lstm", "gru", "conv"]

    @staticmethod
    def read(options: Options) -> Text:
        return dataset.read(options.data, options.documents)

    @staticmethod
    def load(stored: Stored) -> trained.TextModel:
        return trained.load(stored)

    @staticmethod
    def evaluate(stored: Stored, settings: Mapping[str, Any]) -> Evaluation:
        check_count("evaluate", batch_size=settings.get("batch_size"))
        unit = stored.terms.get("documents", Options.documents)
        text = read_documents(paths(settings["data"]), unit)
        dataset.warn_of_dropped(text.dropped)
        model = trained.load(stored)
        stream = Stream(text.documents, model.vocabulary)
        return _evaluate(stored, model, text.documents, stream, settings.get("batch_size"))[0]

    def review(self, name: str, network: LanguageModel) -> list[str]:
        data, context, prefix = self.dataset, network.context, network.prefix
        with torch.no_grad():  # Some parts meet their widths only when they are called.
            network(data.train.windows([0], 1).inputs)
        notices = [
            f"In {name}, {part} covers the whole context of {context} tokens, so it trains as "
            "full attention does. Narrow it to see a difference."
            for part in idle_parts(network, context)
        ]
        if prefix > 1:
            for stream in (data.train, data.test):
                batches = stream.in_order(context, rows_at_once(context))
                if not any(positions(batch).max() + 1 >= prefix for batch in batches):
                    raise RegardError(
                        f"In {name}, a prefix of {prefix} tokens leaves nothing to predict. Make "
                        f"it shorter than the documents, and than the context of {context}."
                    )
            notices.append(
                f"{name} is not scored on the tokens inside its prefix of {prefix}. Those have "
                "the least context, so its loss is not comparable with that of other models."
            )
        return notices

    def review_together(self, architectures: Mapping[str, Architecture]) -> list[str]:
        contexts = {
            a.context_at(self.terms.scale)
            for a in architectures.values()
            if isinstance(a, LanguageSettings)
        }
        unequal = (
            f"The contexts differ ({', '.join(map(str, sorted(contexts)))} tokens), so the models "
            "get different batches, and a longer context trains on more text."
        )
        return [unequal] if len(contexts) > 1 else []

    def objective(self, network: LanguageModel) -> LanguageObjective:
        data = self.dataset
        return LanguageObjective(data.train, data.valid, network.context, self.terms.batch_size)

    def furnish(self, out: Path) -> None:
        saved.write_vocabulary(out, self.dataset.vocabulary)
        saved.write_hashes(out, dataset.line_hashes(self.dataset.parts.train))

    def score(
        self, stored: Stored, out: Path, cost: Callable[[Any], Cost]
    ) -> tuple[Evaluation, Cost, Scores]:
        model, test = trained.load(stored), self.dataset.test
        evaluation, scores = _evaluate(stored, model, self.dataset.parts.test, test)
        spent = cost(model.network)
        spent["generate_tokens_per_second"] = generation_speed(model.network, test)
        spent["cache_bytes"] = cache_bytes(model.network, model.network.context)
        files.write_tensors(out / folder.LOSSES, {"passages": torch.from_numpy(scores.passages)})
        return evaluation, spent, scores

    def stored_scores(self, out: Path, run: Run) -> Scores | None:
        if not (out / folder.LOSSES).exists():
            return None
        return Scores(files.read_tensors(out / folder.LOSSES)[0]["passages"].numpy())

    def samples(self, runs: Mapping[str, Stored]) -> list[Prompted]:
        return samples(runs, self.dataset.test, self.dataset.vocabulary)


def _evaluate(
    stored: Stored,
    model: trained.TextModel,
    documents: list[str],
    stream: Stream,
    batch_size: int | None = None,
) -> tuple[Evaluation, Scores]:
    network, lines = model.network, list(dataset.line_hashes(documents))
    with watch_backends() as backends:
        rows = batch_size or rows_at_once(network.context)
        scores = Scores(measure(network, stream, model.vocabulary, rows))
    evaluation = stored.describe(network, backends, scores.metrics)
    if (overlap := stored.overlap(lines)) is not None:
        evaluation["overlap"] = overlap
    evaluation["tokens"], evaluation["lines"] = round(scores.tokens), len(lines)
    evaluation["context"], evaluation["limit"] = network.context, network.limit
    evaluation["by_position"] = probes.loss_by_position(network, stream)
    evaluation["influence"] = probes.influence(network, stream)
    return evaluation, scores
