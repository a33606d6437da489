"""One model and one seed, from nothing to a scored run folder. Finished work is not repeated."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, cast

import torch

from regard.data.vocabulary import END
from regard.errors import RegardError
from regard.layers.attention import Attention
from regard.machine import describe_machine
from regard.models.architecture import Architecture
from regard.models.translator import Translator
from regard.results import FORMAT, Cost, Results, Run
from regard.tasks.translation.cost import cache_bytes, peak_memory
from regard.tasks.translation.dataset import Dataset, source_hashes
from regard.tasks.translation.evaluation import score_run
from regard.tasks.translation.objective import TranslationObjective
from regard.tasks.translation.terms import Terms
from regard.training import files, folder
from regard.training.checkpoint import read_weights
from regard.training.trainer import Status, Trainer

TASK = "translation"
# Given a run's name, opens a display and yields the function that updates it.
Display = Callable[[str], AbstractContextManager[Callable[[Status], None]]]


@dataclass(frozen=True)
class Job:
    name: str  # The model, as the user wrote it.
    architecture: Architecture
    seed: int
    dataset: Dataset
    terms: Terms

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "kind": "run",
            "task": TASK,
            "model": self.name,
            "data": self.dataset.fingerprint,
            "terms": asdict(self.terms),
            "resolved": str(self.architecture),
            "recipe": asdict(self.terms.recipe(self.architecture, self.seed)),
        }

    def review(self) -> list[str]:
        """Raises if the model cannot take this corpus, and returns what is worth a notice."""
        network, token = self._build().eval(), torch.tensor([[END]])
        with torch.no_grad():  # Some parts meet their widths only when they are called.
            network(token, token == END, token)
        examples = self.dataset.train + self.dataset.valid
        longest = 1 + max(len(side) for example in examples for side in example)
        if network.longest and network.longest < longest:
            raise RegardError(
                f"{self.name} has {network.longest} positions, and the longest training sentence "
                f"has {longest} tokens. Use learned(positions={longest}), or lower max_length."
            )
        layers = [layer for layer in network.modules() if isinstance(layer, Attention)]
        patterns = {str(p): p.horizon() for a in layers for p in a.mechanism.mixer.patterns}
        return [
            f"In {self.name}, {pattern} covers every training sentence (the longest has {longest} "
            "tokens), so it trains as full attention does. Narrow it to see a difference."
            for pattern, horizon in patterns.items()
            if horizon is not None and horizon + 1 >= longest
        ]

    def results(self, runs: list[Run], notices: list[str], matched: bool = False) -> Results:
        return Results(
            format=FORMAT,
            task=TASK,
            data=self.dataset.summary,
            terms={
                "steps": self.terms.steps,
                "minutes": self.terms.minutes,
                "batch_size": self.terms.batch_size,
                "matched_parameters": matched,
            },
            machine=describe_machine(),
            notices=notices,
            runs=runs,
        )

    def complete(self, out: Path, beam: int, display: Display) -> tuple[Results, list[str]]:
        """The run's results, and its translations of the test part."""
        notices = self.review()
        with folder.claim(out, self.settings):
            if not (out / folder.WEIGHTS).exists():
                self._train(out, display)
            elif stored := self._stored(out, beam):
                return stored
            return self._score(out, beam, notices)

    def _build(self) -> Translator:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.seed)
            return self.architecture.build(len(self.dataset.vocabulary))

    def _objective(self) -> TranslationObjective:
        data, t = self.dataset, self.terms
        return TranslationObjective(
            data.train, data.valid, t.batch_size, t.easy_steps, t.label_smoothing
        )

    def _train(self, out: Path, display: Display) -> None:
        (out / folder.RESULTS).unlink(missing_ok=True)
        files.write(out / folder.TOKENIZER, self.dataset.vocabulary.serialised)
        hashes = torch.tensor(source_hashes(self.dataset.splits.train)).unique()
        files.write_tensors(out / folder.SOURCES, {"hashes": hashes})
        recipe = self.terms.recipe(self.architecture, self.seed)
        trainer = Trainer(self._build(), self._objective(), recipe, out)
        with display(f"{self.name}, seed {self.seed}") as show:
            trainer.run(show)

    def _stored(self, out: Path, beam: int) -> tuple[Results, list[str]] | None:
        if not (out / folder.RESULTS).exists() or not (out / folder.OUTPUTS).exists():
            return None
        results = cast(Results, files.read_json(out / folder.RESULTS))
        outputs = files.read_text(out / folder.OUTPUTS).split("\n")[:-1]
        whole = len(outputs) == len(self.dataset.splits.test) and results.get("runs")
        return (results, outputs) if whole and results["runs"][0]["beam"] == beam else None

    def _score(self, out: Path, beam: int, notices: list[str]) -> tuple[Results, list[str]]:
        (out / folder.RESULTS).unlink(missing_ok=True)
        scored, tally = score_run(out, self.dataset.splits.test, beam), read_weights(out).tally
        recipe = self.terms.recipe(self.architecture, self.seed)
        cost = Cost(
            train_tokens_per_second=tally.tokens / tally.seconds,
            translate_sentences_per_second=len(scored.outputs) / scored.seconds,
            peak_memory_bytes=peak_memory(scored.network, self._objective(), recipe),
            cache_bytes=cache_bytes(scored.network),
        )
        run = Run(**scored.evaluation, folder=".", curve=tally.curve, cost=cost)
        results = self.results([run], notices)
        files.write(out / folder.OUTPUTS, "".join(f"{line}\n" for line in scored.outputs))
        files.write_json(out / folder.RESULTS, results)
        return results, scored.outputs
