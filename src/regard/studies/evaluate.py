"""Scoring a trained model on any data of its task."""

import os
from pathlib import Path

from regard.results import Evaluation
from regard.tasks.names import check_settings, task_of
from regard.tasks.options import Files, gather


def evaluate(
    run: str | os.PathLike[str],
    data: Files,
    *,
    columns: str | None = None,
    beam: int | None = None,
    batch_size: int | None = None,
) -> Evaluation:
    """Score a run folder's model on all of `data`. `columns` and `beam` are for a translator."""
    task = task_of(Path(run))
    settings = gather(None, {"columns": columns, "beam": beam, "batch_size": batch_size})
    check_settings(task, settings)
    return task.evaluate(Path(run), data, settings)
