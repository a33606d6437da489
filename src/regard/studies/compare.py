"""Training or scoring several models on equal terms, and reporting how they differ."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch

from regard.catalog.syntax import parse_model
from regard.core.arguments import check_choice, check_count
from regard.errors import RegardError, warn
from regard.models import names
from regard.report import formats
from regard.report.comparison import page
from regard.report.progress import display_for
from regard.results import METRICS, Results, Run
from regard.studies.outcome import Outcome, folder_name, resumable, tell
from regard.studies.significance import differences, summarise
from regard.studies.train import check_model, choose_task
from regard.tasks.downloads import credit, downloaded
from regard.tasks.job import Job
from regard.tasks.names import check_settings
from regard.tasks.options import as_options, gather
from regard.tasks.origins import Origins
from regard.tasks.room import check_room
from regard.tasks.stored import StoredRun, names_run, open_models
from regard.tasks.task import Scores, Task
from regard.tasks.untrained import UntrainedJob
from regard.training import files, folder
from regard.training.passes import Spread
from regard.training.placement import Placement
from regard.training.ranks import Ranks, joined
from regard.training.trainer import Display, Status

_OWN = ("models", "seeds", "match_parameters", "timeout")


def compare(
    task: str | None = None,
    models: Sequence[str] | None = None,
    *,
    seeds: int | None = None,
    match_parameters: bool | None = None,
    config: str | os.PathLike[str] | None = None,
    progress: bool = True,
    **settings: Any,
) -> Outcome:
    """Train each model with the same data order, vocabulary, steps and seeds, and compare them.

    Writes `results.json`, `report.html` and its charts. Runs that the folder already holds are
    reused, and its earlier models stay. `seeds` is how many each model gets, counting up from
    `seed`. `match_parameters` sets each model's width to give it the first one's size. `settings`
    are as for `train`.

    Models that are named RUN[:spec] have weights. They are scored on `data` with no training,
    unless `steps` or `minutes` says how long to fine-tune each.

    Under torchrun, the ranks share out the models and seeds.
    """
    own = {"models": models, "seeds": seeds, "match_parameters": match_parameters}
    settings = gather(config, settings | own)
    with joined(settings.pop("timeout", None)) as ranks:
        plan = ranks.each(lambda: _plan(task, settings, ranks))
        places = [_place(job) for job in plan.jobs]
        ranks.agree(data=plan.settings["data"], settings=plan.settings, models=places)
        progress = progress and not ranks.rank
        display = display_for(plan.settings["task"], progress)
        tell(f"Comparison folder: {plan.out}", progress)
        with resumable(plan.out), ranks.first_holds(folder.claim(plan.out, plan.settings)):
            if ranks.size > 1:
                ranks.each(lambda: _complete_share(plan, ranks, display))
            return Outcome(ranks.first(lambda: _report(plan, display, progress)), plan.out)


@dataclass(frozen=True)
class _Plan:
    jobs: list[Job]  # Each model's seeds in turn.
    seeds: int
    matched: bool
    notices: list[str]
    settings: dict[str, Any]
    out: Path


def _plan(task: str | None, settings: dict[str, Any], ranks: Ranks) -> _Plan:
    origins = _take_origins(settings)
    kind = choose_task(task, origins.models[0] if origins else None)
    task = kind.name
    if origins:
        models, settings = [model.name for model in origins.models], origins.settle(settings)
    else:
        models = _check_models(settings.pop("models", kind.default_models()), task)
    count, matched = settings.pop("seeds", 1), settings.pop("match_parameters", False)
    check_count("compare", seeds=count)
    check_choice("compare", (True, False), match_parameters=matched)
    check_settings(kind, settings)
    local = downloaded(task, settings, trains=not origins or origins.trains)
    options = as_options({**kind.defaults, **local}, also=_OWN)
    if options.shard:
        raise RegardError(
            "compare gives each rank whole models, so it cannot shard them. Leave out shard, or "
            "train each model with `regard train --shard`."
        )
    device = ranks.device(options.device)
    if origins and not origins.trains:
        Placement.for_use(device, options.precision)

    prepared = kind(options, [] if origins else models, origins)
    credit(prepared.summary, settings)
    shared = {
        "kind": "comparison",
        "task": task,
        "data": prepared.fingerprint,
        "terms": asdict(prepared.terms),
        "seed": options.seed,
        "match_parameters": matched,
        **({"stored": True} if origins else {}),
    }
    default = folder_name(f"compare {prepared.summary['name']}", shared)
    out = Path(options.out or Path("runs", default))
    all_seeds = range(options.seed, options.seed + count)
    if origins:
        jobs = _stored_jobs(origins, out, all_seeds, prepared)
    else:
        models = _with_earlier(models, out, all_seeds, lambda name: check_model(name, kind.name))
        jobs = _jobs(_with_baseline(models, kind), all_seeds, prepared, matched, device)
    spread = Spread(accumulate=options.accumulate, recompute=options.recompute)
    jobs = [
        replace(job, device=device, spread=spread, tensorboard=options.tensorboard) for job in jobs
    ]
    notices = _notices(jobs[::count])
    return _Plan(jobs, count, matched, notices, shared, out)


def _complete_share(plan: _Plan, ranks: Ranks, display: Display) -> None:
    """Each rank completes its own jobs alone, and leaves them for rank 0 to read."""
    if not (plan.out / folder.SETTINGS).exists():
        raise RegardError(
            f"{plan.out} is not the folder that rank 0 made. For compare, give --out a folder that "
            "all the machines share."
        )

    @contextmanager
    def watchful(name: str) -> Iterator[Callable[[Status], None]]:
        def show_and_check(status: Status) -> None:
            show(status)
            ranks.check()

        with display(name) as show:
            yield show_and_check

    for job in plan.jobs[ranks.rank :: ranks.size]:
        job.complete(plan.out / _place(job), watchful)


def _place(job: Job) -> str:
    label = job.name if len(job.name) <= 36 else re.sub(r"\([^()]*\)", "", job.name)[:36]
    label = job.name.rpartition("/")[2][-36:] if job.origin else label
    return folder_name(f"{label} seed {job.seed}", job.settings)


def _report(plan: _Plan, display: Display, progress: bool) -> Results:
    """Completes the jobs that are not yet complete, and writes what they show."""
    jobs, count, out, task = plan.jobs, plan.seeds, plan.out, plan.jobs[0].task
    metric = METRICS[task.name]
    runs: list[Run] = []
    scores: dict[str, list[Scores]] = {job.name: [] for job in jobs}
    for job in jobs:
        single, scored = job.complete(out / _place(job), display)
        runs.append(single["runs"][0])
        runs[-1]["folder"] = _place(job)
        scores[job.name].append(scored)
        figure = formats.score(scored.metrics[metric.key], metric.key)
        seed = "" if isinstance(job, UntrainedJob) else f", seed {job.seed}"
        tell(f"{job.name}{seed}: {metric.name} {figure}", progress)

    results = jobs[0].results(runs, plan.notices + _overlaps(runs[::count]), plan.matched)
    results["models"] = summarise(scores, [job.seed for job in jobs[:count]], metric)
    results["differences"] = differences(scores, metric)
    firsts = {
        job.name: job.origin if isinstance(job, UntrainedJob) else StoredRun(out / run["folder"])
        for job, run in zip(jobs[::count], runs[::count], strict=True)
    }
    with jobs[0].placement.autocast():
        results["samples"] = task.samples({n: m.on(jobs[0].device) for n, m in firsts.items()})
    files.write_json(out / folder.RESULTS, results)
    for name, text in page.render(results).items():
        files.write(out / name, text)
    return results


def _take_origins(settings: dict[str, Any]) -> Origins | None:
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


def _stored_jobs(origins: Origins, out: Path, seeds: range, task: Task) -> list[Job]:
    named = {model.name: model for model in origins.models}

    def admit(name: str) -> None:
        (model,) = open_models([name], beside=list(named.values()))
        Origins([*origins.models, model], origins.trains)
        task.review(name, model.network())
        named[name] = model

    kind, order = (
        Job if origins.trains else UntrainedJob,
        _with_earlier([*named], out, seeds, admit),
    )
    models = {name: task.adapt(named[name]) if origins.trains else named[name] for name in order}
    return [
        kind(name, model.architecture, seed, task, model)
        for name, model in models.items()
        for seed in seeds
    ]


def _check_models(models: object, task: str) -> list[str]:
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


def _jobs(
    models: list[str], seeds: range, task: Task, matched: bool, device: torch.device
) -> list[Job]:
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


def _notices(jobs: list[Job]) -> list[str]:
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


def _overlaps(runs: list[Run]) -> list[str]:
    """A report gives the first model's overlap. A model that had weights may have another."""
    other = (run for run in runs if run.get("overlap", 0) not in (0, runs[0].get("overlap")))
    notices = [f"{run['model']} has met part of the test. {formats.overlap(run)}" for run in other]
    for notice in notices:
        warn(notice)
    return notices
