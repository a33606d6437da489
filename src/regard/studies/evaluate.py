"""Scoring a trained model on any sentence pairs."""

import os
from pathlib import Path

from regard.data.pairs import read_pairs
from regard.results import Evaluation
from regard.tasks.options import Files, paths
from regard.tasks.translation.dataset import warn_of_dropped
from regard.tasks.translation.evaluation import score_run
from regard.tasks.translation.trained import run_settings


def evaluate(
    run: str | os.PathLike[str],
    data: Files,
    *,
    columns: str | None = None,
    beam: int = 5,
    batch_size: int = 64,
) -> Evaluation:
    """Translate every source in `data` with a run folder's model, and score the result."""
    run_settings(Path(run))
    corpus = read_pairs(paths(data), columns)
    warn_of_dropped(corpus.dropped)
    return score_run(Path(run), corpus.pairs, beam, batch_size).evaluation
