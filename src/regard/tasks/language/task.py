"""The language task."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, final

import torch

from regard.backends.dispatch import watch_backends
from regard.core.arguments import check_count
from regard.data.documents import Text, read_documents
from regard.data.mapped import Array
from regard.data.stream import Stream
from regard.errors import RegardError, warn
from regard.models.architecture import Architecture
from regard.models.language.model import LanguageModel, LanguageSettings
from regard.results import Cost, Evaluation, Prompted, Run
from regard.tasks import saved
from regard.tasks.language import dataset, probes, trained
from regard.tasks.language.cost import cache_bytes, generation_speed
from regard.tasks.language.objective import LanguageObjective, positions, rows_at_once
from regard.tasks.language.samples import samples
from regard.tasks.language.scores import Scores, by_position, measure, read_losses
from regard.tasks.language.terms import Terms
from regard.tasks.notices import idle_in_use, idle_parts
from regard.tasks.options import FILE_SETTINGS, Options, paths
from regard.tasks.origins import Origins, usual_context
from regard.tasks.stored import Stored, StoredRun
from regard.tasks.task import Task
from regard.training import folder, tensor_files

_STEPPED = 8  # A cache is read a token at a time, which needs this many more windows to be quick.
_LONG_WORK = 5 * 10**12  # Parameters times tokens: minutes on a CPU.


@final
class Language(Task):
    name = "language"
    default_model = "gpt"
    own_settings = (*FILE_SETTINGS, "context", "tokens", "documents", "columns")
    terms: Terms

    def __init__(
        self, options: Options, models: Sequence[str], origins: Origins | None = None
    ) -> None:
        self.dataset, self.trains = dataset.prepare(options, origins), not origins or origins.trains
        self.summary, self.fingerprint = self.dataset.summary, self.dataset.fingerprint
        terms = Terms.settle(options, self.dataset, models)
        self.terms = terms if self.trains else replace(terms, steps=0)
        # A new model is built for its context. One that has weights keeps its own, and reads this.
        self.context = options.context if origins else None
        if origins and not origins.trains:
            _warn_if_long(origins.models, self.dataset.test, "--split 0.98,0.01,0.01 takes its end")

    @staticmethod
    def default_models() -> list[str]:
        return ["gpt:learned", "gpt:rope", "gpt:alibi", "lstm", "gru", "conv"]

    @staticmethod
    def read(options: Options) -> Text:
        return dataset.read(paths(options.data), options)

    @staticmethod
    def load(stored: Stored) -> trained.TextModel:
        return trained.load(stored)

    @staticmethod
    def evaluate(stored: Stored, settings: Mapping[str, Any]) -> Evaluation:
        check_count("evaluate", batch_size=settings.get("batch_size"))
        check_count("evaluate", 2, context=settings.get("context"))
        unit = stored.terms.get("documents", Options.documents)
        text = read_documents(paths(settings["data"]), unit, settings.get("columns"), "test")
        dataset.warn_of_dropped(text.dropped)
        model = trained.load(stored)
        stream = Stream.of(text.documents, model.vocabulary)
        context = settings.get("context")
        if not isinstance(stored, StoredRun) or "context" in stored.facts:
            context = context or usual_context(stored)
        _check_context(stored.name, model.network, context)
        _warn_if_long([stored], stream, "a shorter file takes less")
        rows = settings.get("batch_size")
        return _evaluate(stored, model, dataset.line_hashes(text.documents), stream, context, rows)[
            0
        ]

    def review(self, name: str, network: LanguageModel) -> list[str]:
        data, context, prefix = self.dataset, self.context or network.context, network.prefix
        _check_context(name, network, context)
        with torch.no_grad():  # Some parts meet their widths only when they are called.
            network(data.test.windows([0], 1).inputs)
        notices = [
            f"In {name}, {part} covers the whole context of {context} tokens, so it trains as "
            "full attention does. Narrow it to see a difference."
            for part in idle_parts(network, context)
        ]
        if not self.trains:
            length = min(context, len(data.test))
            notices = idle_in_use(name, network, length, f"a window of {length} tokens")
        if prefix > 1:
            for stream in (data.train, data.test) if self.trains else (data.test,):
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
        data, context = self.dataset, self.context or network.context
        return LanguageObjective(data.train, data.valid, context, self.terms.batch_size)

    def furnish(self, out: Path, origin: Stored | None) -> None:
        saved.write_vocabulary(out, self.dataset.vocabulary)
        hashes = self.dataset.train_lines
        if origin:
            saved.write_hashes(out, hashes, origin.trained_on(), context=self.context)
        else:
            saved.write_hashes(out, hashes)

    def score(
        self, stored: Stored, out: Path, cost: Callable[[Any], Cost]
    ) -> tuple[Evaluation, Cost, Scores]:
        model, test = trained.load(stored), self.dataset.test
        evaluation, scores = _evaluate(stored, model, self.dataset.test_lines, test, self.context)
        spent = cost(model.network)
        spent["generate_tokens_per_second"] = generation_speed(model.network, test, self.context)
        spent["cache_bytes"] = cache_bytes(model.network, evaluation["context"])
        tensor_files.write(out / folder.LOSSES, {"passages": torch.from_numpy(scores.passages)})
        return evaluation, spent, scores

    def stored_scores(self, out: Path, run: Run) -> Scores | None:
        if not (out / folder.LOSSES).exists():
            return None
        return Scores(tensor_files.read(out / folder.LOSSES)[0]["passages"].numpy())

    def samples(self, runs: Mapping[str, Stored]) -> list[Prompted]:
        return samples(runs, self.dataset.test, self.dataset.vocabulary)


def _evaluate(
    stored: Stored,
    model: trained.TextModel,
    lines: Array,
    stream: Stream,
    context: int | None,
    batch_size: int | None = None,
) -> tuple[Evaluation, Scores]:
    """With no `context` the model reads its own, and is probed too, as only a small one can be."""
    network = model.network
    length = context or network.context
    rows = batch_size or rows_at_once(length) * (_STEPPED if context and network.lossy else 1)
    with watch_backends() as backends:
        nats, places = read_losses(network, stream, length, rows)
    scores = Scores(measure(nats, stream, model.vocabulary))
    evaluation = stored.describe(network, backends, scores.metrics)
    if (overlap := stored.overlap(lines)) is not None:
        evaluation["overlap"] = overlap
    evaluation["tokens"], evaluation["lines"] = round(scores.tokens), len(lines)
    evaluation["context"], evaluation["limit"] = length, network.limit
    if context:
        evaluation["by_position"] = by_position(nats, places, context)
    else:
        evaluation["by_position"] = probes.loss_by_position(network, stream)
        if not stored.int8:  # Rounding has no gradient.
            evaluation["influence"] = probes.influence(network, stream)
    return evaluation, scores


def _check_context(name: str, network: LanguageModel, context: int | None) -> None:
    if context and network.limit and context > network.limit:
        raise RegardError(
            f"{name} has {network.limit:,} positions. Give a --context of at most that."
        )


def _warn_if_long(models: Sequence[Stored], stream: Stream, advice: str) -> None:
    parameters = sum(weight.numel() for model in models for weight in model.weights.values())
    if parameters * len(stream) > _LONG_WORK:
        warn(f"The text has {len(stream):,} tokens, so scoring it will take a while; {advice}.")
