"""Scoring a run folder's model on sentence pairs."""

import time
from dataclasses import dataclass
from pathlib import Path

from regard.backends.dispatch import watch_backends
from regard.data.corpus import Pair
from regard.models.translator import Translator
from regard.results import Evaluation
from regard.tasks import saved
from regard.tasks.translation.dataset import source_hashes
from regard.tasks.translation.scores import Scores
from regard.tasks.translation.trained import load


@dataclass(frozen=True)
class Scored:
    network: Translator
    evaluation: Evaluation
    outputs: list[str]
    scores: Scores
    seconds: float  # Of translating.


def score_run(run: Path, pairs: list[Pair], beam: int, batch_size: int = 64) -> Scored:
    model, settings = load(run), saved.run_settings(run)
    began = time.perf_counter()
    with watch_backends() as backends:
        found = model.searcher.run([pair.source for pair in pairs], beam, batch_size)
    seconds = time.perf_counter() - began
    name, seed = settings["model"], settings["recipe"]["seed"]
    model.searcher.warn_of_cuts(found, "test pair", f"{name}, seed {seed},")
    outputs = [translation.text for translation in found]
    scores = Scores(outputs, pairs)
    evaluation = saved.describe(run, model, backends, scores.metrics)
    evaluation["overlap"] = saved.count_overlap(run, source_hashes(pairs))
    evaluation["by_length"], evaluation["sentences"] = scores.by_length, len(pairs)
    evaluation["signatures"], evaluation["beam"] = scores.signatures, beam
    return Scored(model.network, evaluation, outputs, scores, seconds)
