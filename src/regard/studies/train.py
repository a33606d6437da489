"""Training one model."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from regard.catalog.specs import SpecLike
from regard.errors import RegardError, warn
from regard.models.names import resolve
from regard.report.progress import display_for
from regard.studies.choices import check_model, choose_task
from regard.studies.outcome import Outcome, folder_name, resumable, tell
from regard.tasks.downloads import credit, downloaded
from regard.tasks.job import Job
from regard.tasks.names import check_settings
from regard.tasks.opening import RunName, names_run, open_model
from regard.tasks.options import as_options, gather
from regard.tasks.origins import Origins
from regard.tasks.stored import Stored
from regard.training import folder
from regard.training.passes import Spread
from regard.training.ranks import Ranks, joined


def train(
    task: str | None = None,
    model: str | None = None,
    *,
    from_: RunName | None = None,
    attention: SpecLike = None,
    config: str | os.PathLike[str] | None = None,
    progress: bool = True,
    **settings: Any,
) -> Outcome:
    """Train a model, score it on the test part and write its run folder, or resume doing so.

    `from_` is a run or a published model to fine-tune, with `attention` swapped in if given. The
    task is by default that model's, or else translation. `settings` are those of
    docs/training.md, and override the TOML file `config`. Under torchrun, every rank calls this
    alike, and they train the model together.
    """
    settings = gather(config, settings | {"model": model, "from": from_, "attention": attention})
    with joined(settings.pop("timeout", None)) as ranks:
        job, out = ranks.each(lambda: _plan(task, settings, ranks))
        spread = job.spread
        layout = job.device.type, spread.shard, spread.accumulate, spread.recompute
        ranks.agree(data=job.task.fingerprint, settings=job.settings, flags=layout)
        progress = progress and not ranks.rank
        tell(f"Run folder: {out}", progress)
        with resumable(out):
            results, _ = job.complete(out, display_for(job.task.name, progress))
    return Outcome(results, out)


def _plan(task: str | None, settings: dict[str, Any], ranks: Ranks) -> tuple[Job, Path]:
    origin = _take_origin(settings)
    kind = choose_task(task, origin)
    name = (
        origin.name if origin else check_model(settings.pop("model", kind.default_model), kind.name)
    )
    check_settings(kind, settings)
    origins = Origins([origin], trains=True) if origin else None
    settings = {**kind.defaults, **(origins.settle(settings) if origins else settings)}
    options = as_options(downloaded(kind.name, settings), also=["model", "from", "timeout"])
    device = ranks.device(options.device)
    prepared = kind(options, [] if origin else [name], origins)
    credit(prepared.summary, settings)
    origin = origin and prepared.adapt(origin)
    architecture = origin.architecture if origin else resolve(name, prepared.terms.scale, kind.name)
    spread = Spread(ranks, options.shard, options.accumulate, options.recompute)
    job = Job(
        name, architecture, options.seed, prepared, origin, device, spread, options.tensorboard
    )
    for notice in job.review():
        warn(notice)
    return job, Path(options.out or _default_folder(job))


def _default_folder(job: Job) -> Path:
    """That of the same work, if it was begun under a name with other spaces."""
    own = Path("runs", folder_name(job.name, job.settings))
    alike = own.parent.glob(f"{own.name.rpartition('-')[0]}-*/{folder.SETTINGS}")
    for path in [] if own.exists() else sorted(alike):
        with suppress(RegardError):
            folder.check_free(path.parent, job.settings)
            return path.parent
    return own


def _take_origin(settings: dict[str, Any]) -> Stored | None:
    run, attention = settings.pop("from", None), settings.pop("attention", None)
    if run is not None and "model" in settings:
        raise RegardError(
            "--from and -m both name the model. To give it another mechanism, use --attention."
        )
    if names_run(settings.get("model")):
        run = settings.pop("model")
    if run is None and attention is not None:
        raise RegardError(
            "--attention changes a model that has weights, so it needs --from. A new model has "
            f"its mechanism in its name, as in -m 'gpt:{attention}'."
        )
    return None if run is None else open_model(run, attention)
