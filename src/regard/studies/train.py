"""Training one model."""

import os
import warnings
from pathlib import Path
from typing import Any

from regard.errors import RegardError, RegardWarning, warn
from regard.models.architecture import Scale
from regard.models.names import resolve
from regard.report.progress import hide_progress, show_progress
from regard.studies.outcome import Outcome, folder_name, tell
from regard.tasks.job import Job
from regard.tasks.names import check_settings, task_named
from regard.tasks.options import as_options, gather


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
    kind, settings = task_named(task), gather(config, settings | {"model": model})
    name = check_model(settings.pop("model", kind.default_model), task)
    check_settings(kind, settings)
    options = as_options(settings, also=["model"])
    prepared = kind(options, [name])
    job = Job(name, resolve(name, prepared.terms.scale, task), options.seed, prepared)
    for notice in job.review():
        warn(notice)
    out = Path(options.out or Path("runs", folder_name(name, job.settings)))
    tell(f"Run folder: {out}", progress)
    results, _ = job.complete(out, show_progress if progress else hide_progress)
    return Outcome(results, out)


def check_model(name: object, task: str) -> str:
    """Finds a mistake in a model's name before any time goes on reading a corpus."""
    if not isinstance(name, str):
        raise RegardError(f"A model is named by text, such as 'gru:bahdanau', not {name!r}.")
    with warnings.catch_warnings():  # Its notices come when it is resolved for the corpus.
        warnings.simplefilter("ignore", RegardWarning)
        resolve(name, Scale(context=2), task)  # A context that any table of positions holds.
    return name.strip()
