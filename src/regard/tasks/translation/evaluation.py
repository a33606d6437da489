"""Scoring a model on sentence pairs."""

import time
from dataclasses import dataclass

from regard.backends.dispatch import watch_backends
from regard.data.corpus import Pair
from regard.models.translation.translator import Translator
from regard.results import Evaluation
from regard.tasks.stored import Stored
from regard.tasks.translation.cuts import Cuts
from regard.tasks.translation.dataset import source_hashes
from regard.tasks.translation.scores import Scores
from regard.tasks.translation.trained import TranslationModel


@dataclass(frozen=True)
class Scored:
    network: Translator
    evaluation: Evaluation
    outputs: list[str]
    scores: Scores
    seconds: float  # Of translating.


def score_model(
    stored: Stored, model: TranslationModel, pairs: list[Pair], beam: int, batch_size: int = 64
) -> Scored:
    began = time.perf_counter()
    with watch_backends() as backends:
        found = model.searcher.run([pair.source for pair in pairs], beam, batch_size)
    seconds = time.perf_counter() - began
    name = f"{stored.label}, seed {stored.seed}," if stored.terms else stored.label
    Cuts(found).warn(model.searcher.longest, "test pair", name)
    outputs = [translation.text for translation in found]
    scores = Scores(outputs, pairs)
    evaluation = stored.describe(model, backends, scores.metrics)
    if (overlap := stored.overlap(source_hashes(pairs))) is not None:
        evaluation["overlap"] = overlap
    evaluation["by_length"], evaluation["sentences"] = scores.by_length, len(pairs)
    evaluation["signatures"], evaluation["beam"] = scores.signatures, beam
    return Scored(model.network, evaluation, outputs, scores, seconds)
