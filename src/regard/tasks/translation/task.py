"""The translation task."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, final

import torch

from regard.data.corpus import Corpus
from regard.data.pairs import check_direction, read_pairs
from regard.errors import RegardError, warn
from regard.models.translation.translator import Translator
from regard.results import Cost, Evaluation, Run, Sample
from regard.tasks import saved
from regard.tasks.notices import idle_in_use, idle_parts
from regard.tasks.options import FILE_SETTINGS, Options, paths
from regard.tasks.origins import Origins
from regard.tasks.stored import Stored
from regard.tasks.task import Task
from regard.tasks.translation import dataset, trained
from regard.tasks.translation.cost import cache_bytes
from regard.tasks.translation.evaluation import score_model
from regard.tasks.translation.objective import TranslationObjective
from regard.tasks.translation.prefixes import choose_prefix
from regard.tasks.translation.samples import samples
from regard.tasks.translation.scores import Scores
from regard.tasks.translation.terms import Terms
from regard.training import files, folder


@final
class Translation(Task):
    name = "translation"
    default_model = "transformer"
    own_settings = (
        *FILE_SETTINGS,
        "columns",
        "sheet",
        "easy_steps",
        "label_smoothing",
        "max_length",
        "beam",
        "to",
        "prefix",
    )
    terms: Terms

    def __init__(
        self, options: Options, models: Sequence[str], origins: Origins | None = None
    ) -> None:
        self.trains, self._asked = origins is None or origins.trains, (options.to, options.prefix)
        if origins is None and self._asked != (None, None):
            raise RegardError("--to and --prefix are for a published model. Give one with --from.")
        prefixes = [choose_prefix(m, *self._asked) for m in origins.models] if origins else [""]
        if self.trains and len(set(prefixes)) > 1:
            raise RegardError("These models have different prefixes. Give them one with --prefix.")
        self.prefix, self.beam = prefixes[0], options.beam
        self.dataset = dataset.prepare(options, origins, self.prefix)
        self.summary, self.fingerprint = self.dataset.summary, self.dataset.fingerprint
        terms = Terms.settle(options, self.dataset)
        self.terms = terms if self.trains else replace(terms, steps=0)

    @staticmethod
    def default_models() -> list[str]:
        return ["gru", "gru:bahdanau", "gru:luong-general", "transformer"]

    @staticmethod
    def read(options: Options) -> Corpus:
        return dataset.read(paths(options.data), options)

    @staticmethod
    def load(stored: Stored) -> trained.TranslationModel:
        return trained.load(stored)

    @staticmethod
    def evaluate(stored: Stored, settings: Mapping[str, Any]) -> Evaluation:
        columns, sheet = settings.get("columns"), settings.get("sheet")
        corpus = read_pairs(paths(settings["data"]), columns, sheet, "test")
        check_direction(corpus, stored.facts.get("languages", ()))
        dataset.warn_of_dropped(corpus.dropped)
        beam, batch_size = settings.get("beam", Options.beam), settings.get("batch_size", 64)
        model = trained.load(stored, settings.get("to"), settings.get("prefix"))
        return score_model(stored, model, list(corpus.pairs), beam, batch_size).evaluation

    def review(self, name: str, network: Translator) -> list[str]:
        token = torch.zeros(1, 1, dtype=torch.long)
        with torch.no_grad():  # Some parts meet their widths only when they are called.
            network(token, token == 0, token)
        if not self.trains:
            return self._review_untrained(name, network)
        parts = self.dataset.train, self.dataset.valid
        longest = max(int(part.lengths().max(initial=0)) for part in parts)
        if network.longest and network.longest < longest:
            raise RegardError(
                f"{name} has {network.longest} positions, and the longest training sentence "
                f"has {longest} tokens. Give its table positions={longest}, or lower --max-length."
            )
        return [
            f"In {name}, {part} covers every training sentence (the longest has {longest} "
            "tokens), so it trains as full attention does. Narrow it to see a difference."
            for part in idle_parts(network, longest)
        ]

    def _review_untrained(self, name: str, network: Translator) -> list[str]:
        test = self.dataset.test
        texts = [text for pair in test for text in (self.prefix + pair.source, pair.target)]
        longest = 1 + max(map(len, self.dataset.vocabulary.encode(texts)))
        return idle_in_use(name, network, longest, f"the longest sentence ({longest} tokens)")

    def objective(self, network: Translator) -> TranslationObjective:
        data, t = self.dataset, self.terms
        return TranslationObjective(
            data.train, data.valid, t.batch_size, t.easy_steps, t.label_smoothing, data.vocabulary
        )

    def furnish(self, out: Path, origin: Stored | None) -> None:
        saved.write_vocabulary(out, self.dataset.vocabulary)
        single, known = self.dataset.single_sentences, origin.trained_on() if origin else None
        facts = {"languages": self.dataset.languages, "single_sentences": single}
        if origin:
            facts["single_sentences"] = single and origin.facts.get("single_sentences", False)
            facts |= {"prefix": self.prefix, "prefixes": origin.facts.get("prefixes", {})}
        saved.write_hashes(out, self.dataset.hashes, known, **facts)

    def score(
        self, stored: Stored, out: Path, cost: Callable[[Any], Cost]
    ) -> tuple[Evaluation, Cost, Scores]:
        scored = score_model(stored, self._load(stored), self.dataset.test, self.beam)
        spent = cost(scored.network)
        spent["translate_sentences_per_second"] = len(scored.outputs) / scored.seconds
        spent["cache_bytes"] = cache_bytes(scored.network)
        files.write(out / folder.OUTPUTS, "".join(f"{line}\n" for line in scored.outputs))
        return scored.evaluation, spent, scored.scores

    def stored_scores(self, out: Path, run: Run) -> Scores | None:
        if run["beam"] != self.beam:
            warn(
                f"{out} was scored with a beam of {run['beam']}. Its scores and test translations "
                f"are replaced by those of --beam {self.beam}."
            )
            return None
        if not (out / folder.OUTPUTS).exists():
            return None
        outputs = files.read_text(out / folder.OUTPUTS).split("\n")[:-1]
        test = self.dataset.test
        return Scores(outputs, test) if len(outputs) == len(test) else None

    def samples(self, runs: Mapping[str, Stored]) -> list[Sample]:
        searchers = ((name, self._load(stored).searcher) for name, stored in runs.items())
        return samples(searchers, self.dataset.test, self.beam)

    def _load(self, stored: Stored) -> trained.TranslationModel:
        """A run that was trained for this task has kept its prefix."""
        return trained.load(stored) if self.trains else trained.load(stored, *self._asked)
