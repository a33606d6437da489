"""Scoring a run folder's model on sentence pairs."""

import time
from dataclasses import dataclass
from pathlib import Path

from regard.backends.dispatch import watch_backends
from regard.data.corpus import Pair
from regard.models.translator import Translator
from regard.results import Evaluation
from regard.tasks.translation.dataset import source_hashes
from regard.tasks.translation.scores import Scores
from regard.tasks.translation.trained import load, run_settings
from regard.training import files, folder
from regard.training.checkpoint import read_weights


@dataclass(frozen=True)
class Scored:
    network: Translator
    evaluation: Evaluation
    outputs: list[str]
    seconds: float  # Of translating.


def score_run(run: Path, pairs: list[Pair], beam: int, batch_size: int = 64) -> Scored:
    model, settings = load(run), run_settings(run)
    tally = read_weights(run).tally
    trained_on = set(files.read_tensors(run / folder.SOURCES)[0]["hashes"].tolist())
    began = time.perf_counter()
    with watch_backends() as backends:
        found = model.searcher.run([pair.source for pair in pairs], beam, batch_size)
    seconds = time.perf_counter() - began
    name, seed = settings["model"], settings["recipe"]["seed"]
    model.searcher.warn_of_cuts(found, "test pair", f"{name}, seed {seed},")
    outputs = [translation.text for translation in found]
    scores = Scores(outputs, pairs)
    evaluation = Evaluation(
        model=name,
        resolved=settings["resolved"],
        seed=seed,
        parameters=sum(weight.numel() for weight in model.parameters()),
        steps=tally.step,
        seconds=tally.seconds,
        backends=sorted({*tally.backends, *backends}),
        metrics=scores.metrics,
        by_length=scores.by_length,
        sentences=len(pairs),
        overlap=sum(source in trained_on for source in source_hashes(pairs)),
        signatures=scores.signatures,
        beam=beam,
    )
    return Scored(model.network, evaluation, outputs, seconds)
