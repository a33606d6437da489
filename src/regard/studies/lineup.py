"""The models of a comparison: those that are named, those of its last report, and a baseline."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from regard.catalog.syntax import parse_model
from regard.errors import RegardError, warn
from regard.models import names
from regard.studies.train import check_model
from regard.tasks.job import Job
from regard.tasks.opening import names_run, open_models
from regard.tasks.origins import Origins
from regard.tasks.room import check_room
from regard.tasks.task import Task
from regard.tasks.untrained import UntrainedJob
from regard.training import files, folder


def take_origins(settings: dict[str, Any]) -> Origins | None:
    models = settings.get("models")
    if not isinstance(models, list | tuple) or not any(map(names_run, models)):
        return None
    if new := [model for model in models if not names_run(model)]:
        raise RegardError(
            f"{new[0]} would start from nothing, and {next(filter(names_run, models))} has learned "
            "already, so they cannot be given equal terms. Train it first, and name its run folder."
        )
    opened = open_models(settings.pop("models"))
    given = [model.name for model in opened]
    if twice := [name for name in given if given.count(name) > 1]:
        raise RegardError(f"{twice[0]} is named twice. Leave one out.")
    if settings.get("steps") == 0:
        del settings["steps"]
    return Origins(opened, trains="steps" in settings or "minutes" in settings)


def stored_jobs(origins: Origins, out: Path, seeds: range, task: Task) -> list[Job]:
    named = {model.name: model for model in origins.models}

    def admit(name: str) -> None:
        (model,) = open_models([name], beside=list(named.values()))
        Origins([*origins.models, model], origins.trains)
        task.review(name, model.network())
        named[name] = model

    kind = Job if origins.trains else UntrainedJob
    order = _with_earlier([*named], out, seeds, admit)
    models = {name: task.adapt(named[name]) if origins.trains else named[name] for name in order}
    return [
        kind(name, model.architecture, seed, task, model)
        for name, model in models.items()
        for seed in seeds
    ]


def check_models(models: object, task: str) -> list[str]:
    if not isinstance(models, list | tuple) or not models:
        raise RegardError(f"models takes a list, such as ['gru', 'gru:bahdanau'], not {models!r}.")
    checked = [check_model(name, task) for name in models]
    for name in checked:
        if checked.count(name) > 1:
            raise RegardError(f"{name} is named twice. To train it again, use --seeds 2.")
    return checked


def _with_earlier(
    models: list[str], out: Path, seeds: range, check: Callable[[str], object]
) -> list[str]:
    """The models of the folder's last report stay in it, unless that would need more training."""
    earlier = _reported(out)
    kept = []
    for name in (name for name in earlier if name not in models):
        try:
            if not set(seeds) <= earlier[name]:
                raise RegardError("It has fewer seeds. Name it with -m to train the others.")
            check(name)
            kept.append(name)
        except RegardError as reason:
            warn(f"{name} stays in {out}, but is left out of the report. {reason}")
    ordered = [name for name in earlier if name in kept + models] if kept else []
    return ordered + [name for name in models if name not in ordered]


def _reported(out: Path) -> dict[str, set[int]]:
    """The seeds of each model in the folder's last report."""
    path = out / folder.RESULTS
    if not path.exists() or not (out / folder.SETTINGS).exists():
        return {}
    if folder.read_settings(out)["kind"] != "comparison":  # Then the folder is refused.
        return {}
    try:
        folder.check_format(path, results := files.read_json(path))
        if any((out / run["folder"]).is_dir() for run in results["runs"] if run["folder"] != "."):
            return {model["model"].strip(): set(model["seeds"]) for model in results["models"]}
        fact = files.damaged(path, "none of its runs is in this folder").fact
    except files.Damaged as error:
        fact = error.fact
    except (KeyError, TypeError, AttributeError):
        fact = files.damaged(path, "it lists no models").fact
    warn(f"{fact} It is written again, with the models that are named now.")
    return {}


def _with_baseline(models: list[str], kind: type[Task]) -> list[str]:
    named = (parse_model(name) for name in models)
    if not kind.baselines or any(term.name in kind.baselines and not spec for term, spec in named):
        return models
    first, *others = kind.baselines
    warn(
        f"{first} is added, as a baseline without attention. Naming {others[-1]} would replace it."
    )
    return [*models, first]


def new_jobs(
    models: list[str], out: Path, seeds: range, task: Task, matched: bool, device: torch.device
) -> list[Job]:
    models = _with_earlier(models, out, seeds, lambda name: check_model(name, task.name))
    models = _with_baseline(models, type(task))
    architectures = [names.resolve(name, task.terms.scale, task.name) for name in models]
    if matched:
        vocabulary = task.summary["vocabulary"]
        for name, architecture in zip(models, architectures, strict=True):
            check_room(name, architecture, vocabulary, device)
        wanted = names.count_parameters(architectures[0], vocabulary)
        architectures = [names.match_parameters(a, vocabulary, wanted) for a in architectures]
    return [
        Job(name, architecture, seed, task)
        for name, architecture in zip(models, architectures, strict=True)
        for seed in seeds
    ]


def notices_of(jobs: list[Job]) -> list[str]:
    notices = [notice for job in jobs for notice in job.review()]
    first_named: dict[str, str] = {}
    for job in jobs:
        identity = f"{job.architecture} {job.origin and job.origin.digest}"
        if (twin := first_named.setdefault(identity, job.name)) != job.name:
            notices.append(f"{twin} and {job.name} are the same model: {job.architecture}.")
    task = jobs[0].task
    new = [job for job in jobs if job.origin is None]
    for job in new:
        named, used = vars(names.settings_of(job.name, task.name)), vars(job.architecture)
        if named.get("dim") not in (None, used.get("dim")):
            notices.append(f"To match the first model's size, {job.name} is {used['dim']} wide.")
    notices += task.review_together({job.name: job.architecture for job in new})
    if task.terms.minutes and len(jobs) > 1:
        notices.append("With --minutes the models get equal time, so faster ones take more steps.")
    for notice in notices:
        warn(notice)
    return notices
