"""The models of a comparison: those that are named, those that its folder holds, and a baseline."""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import torch

from regard.catalog.syntax import parse_model
from regard.errors import RegardError, warn
from regard.models import names
from regard.models.architecture import Architecture
from regard.studies.choices import check_model
from regard.studies.outcome import folder_name
from regard.tasks.job import Job
from regard.tasks.opening import names_run, open_models
from regard.tasks.origins import Origins
from regard.tasks.room import check_room
from regard.tasks.task import Task
from regard.tasks.untrained import UntrainedJob
from regard.training import files, folder


def place_of(job: Job) -> str:
    """The name of its folder within the comparison's."""
    label = job.name if len(job.name) <= 36 else re.sub(r"\([^()]*\)", "", job.name)[:36]
    label = job.name.rpartition("/")[2][-36:] if job.origin else label
    return folder_name(f"{label} seed {job.seed}", job.settings)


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

    kind = Job if origins.trains else UntrainedJob

    def jobs_of(name: str, first: str) -> list[Job]:
        if name not in named:
            (named[name],) = open_models([name], beside=list(named.values()))
            Origins([*origins.models, named[name]], origins.trains)
            task.review(name, named[name].network())
        model = task.adapt(named[name]) if origins.trains else named[name]
        return [kind(name, model.architecture, seed, task, model) for seed in seeds]

    order = _with_earlier([*named], _earlier(out), out, jobs_of)
    return [job for name in order for job in jobs_of(name, order[0])]


def check_models(models: object, task: str) -> list[str]:
    if not isinstance(models, list | tuple) or not models:
        raise RegardError(f"models takes a list, such as ['gru', 'gru:bahdanau'], not {models!r}.")
    checked = [check_model(name, task) for name in models]
    plain = [*map(folder.unspaced, checked)]
    for name in checked:
        if plain.count(folder.unspaced(name)) > 1:
            raise RegardError(f"{name} is named twice. To train it again, use --seeds 2.")
    return checked


def _with_earlier(
    models: list[str], earlier: list[str], out: Path, jobs_of: Callable[[str, str], list[Job]]
) -> list[str]:
    """An earlier model stays in the report, unless it would have to be trained or mended.

    `jobs_of` is given a model and the first of the report, whose size it may have to match.
    """
    kept: list[str] = []
    for name in (name for name in earlier if name not in models):
        first = next(each for each in earlier if each in (*kept, name, *models))
        try:
            for job in jobs_of(name, first):
                job.check_finished(out / place_of(job))
            kept.append(name)
        except RegardError as reason:
            warn(f"{name} stays in {out}, but is left out of the report. {reason}")
    ordered = [name for name in earlier if name in kept + models] if kept else []
    return ordered + [name for name in models if name not in ordered]


def _earlier(out: Path) -> list[str]:
    """The models that have run folders: those of the last report first, then the oldest."""
    if not (out / folder.SETTINGS).exists():
        return []
    found = []
    for path in sorted(out.glob(f"*/{folder.SETTINGS}"), key=lambda path: path.stat().st_mtime):
        try:
            found.append(folder.read_settings(path.parent).get("model"))
        except RegardError as reason:
            warn(f"{path.parent} is left out of the report. {reason}")
    return [name for name in dict.fromkeys(_reported(out) + found) if name and name in found]


def _reported(out: Path) -> list[str]:
    if not (path := out / folder.RESULTS).exists():
        return []
    try:
        folder.check_format(path, results := files.read_json(path))
        return [model["model"].strip() for model in results["models"]]
    except files.Damaged as error:
        fact = error.fact
    except (KeyError, TypeError, AttributeError):
        fact = files.damaged(path, "it lists no models").fact
    warn(f"{fact} It is written again.")
    return []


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
    vocabulary = task.summary["vocabulary"]

    @cache
    def resolved(name: str) -> Architecture:
        architecture = names.resolve(name, task.terms.scale, task.name)
        if matched:
            check_room(name, architecture, vocabulary, device)
        return architecture

    @cache
    def jobs_of(name: str, first: str) -> list[Job]:
        architecture = resolved(name)
        if matched:
            wanted = names.count_parameters(resolved(first), vocabulary)
            architecture = names.match_parameters(architecture, vocabulary, wanted)
        return [Job(name, architecture, seed, task) for seed in seeds]

    earlier = _earlier(out)
    spelt = {folder.unspaced(name): name for name in earlier}
    models = [spelt.get(folder.unspaced(name), name) for name in models]
    order = _with_baseline(_with_earlier(models, earlier, out, jobs_of), type(task))
    return [job for name in order for job in jobs_of(name, order[0])]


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
