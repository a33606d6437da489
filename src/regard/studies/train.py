"""Training one model."""

import os
import warnings
from pathlib import Path
from typing import Any

from regard.errors import RegardError, RegardWarning, warn
from regard.models.names import resolve
from regard.report.progress import hide_progress, show_progress
from regard.studies.outcome import Outcome, check_task, folder_name, tell
from regard.tasks.options import as_options, gather
from regard.tasks.translation.dataset import prepare
from regard.tasks.translation.run import Job
from regard.tasks.translation.terms import Terms


def train(
    task: str = "translation",
    model: str | None = None,
    *,
    config: str | os.PathLike[str] | None = None,
    progress: bool = True,
    **settings: Any,
) -> Outcome:
    """Train a model, score it on the test part and write its run folder, or resume doing so.

    `settings` are those of docs/training.md, and override the TOML file `config`.
    """
    check_task(task)
    settings = gather(config, settings | {"model": model})
    name = check_model(settings.pop("model", "transformer"))
    options = as_options(settings, also=["model"])
    dataset = prepare(options)
    terms = Terms.settle(options, dataset)
    job = Job(name, resolve(name, terms.scale), options.seed, dataset, terms)
    for notice in job.review():
        warn(notice)
    out = Path(options.out or Path("runs", folder_name(name, job.settings)))
    tell(f"Run folder: {out}", progress)
    results, _ = job.complete(out, options.beam, show_progress if progress else hide_progress)
    return Outcome(results, out)


def check_model(name: object) -> str:
    """Finds a mistake in a model's name before any time goes on reading a corpus."""
    if not isinstance(name, str):
        raise RegardError(f"A model is named by text, such as 'gru:bahdanau', not {name!r}.")
    with warnings.catch_warnings():  # Its notices come when it is resolved for the corpus.
        warnings.simplefilter("ignore", RegardWarning)
        resolve(name)
    return name.strip()
