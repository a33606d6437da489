"""Training or scoring several models on equal terms, and reporting how they differ."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from regard.core.arguments import check_choice, check_count
from regard.errors import RegardError, warn
from regard.metrics import METRICS
from regard.report import formats
from regard.report.comparison import page
from regard.report.progress import display_for
from regard.results import Results, Run
from regard.studies import lineup
from regard.studies.choices import choose_task
from regard.studies.outcome import Outcome, folder_name, resumable, tell
from regard.studies.significance import differences, summarise
from regard.tasks.downloads import credit, downloaded
from regard.tasks.job import Job
from regard.tasks.names import check_settings
from regard.tasks.options import as_options, gather
from regard.tasks.stored import StoredRun
from regard.tasks.task import Scores
from regard.tasks.untrained import UntrainedJob
from regard.training import files, folder
from regard.training.passes import Spread
from regard.training.placement import Placement
from regard.training.ranks import Ranks, joined
from regard.training.trainer import Display, Diverged, Status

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
        places = [lineup.place_of(job) for job in plan.jobs]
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
    origins = lineup.take_origins(settings)
    kind = choose_task(task, origins.models[0] if origins else None)
    task = kind.name
    if origins:
        models, settings = [model.name for model in origins.models], origins.settle(settings)
    else:
        models = lineup.check_models(settings.pop("models", kind.default_models()), task)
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
    folder.check_free(out, shared)
    all_seeds = range(options.seed, options.seed + count)
    if origins:
        jobs = lineup.stored_jobs(origins, out, all_seeds, prepared)
    else:
        jobs = lineup.new_jobs(models, out, all_seeds, prepared, matched, device)
    spread = Spread(accumulate=options.accumulate, recompute=options.recompute)
    jobs = [
        replace(job, device=device, spread=spread, tensorboard=options.tensorboard) for job in jobs
    ]
    notices = lineup.notices_of(jobs[::count])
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
        with suppress(Diverged):  # Rank 0 meets it again from the checkpoint, and reports it.
            job.complete(plan.out / lineup.place_of(job), watchful)


def _complete(
    plan: _Plan, display: Display, progress: bool
) -> tuple[list[tuple[Job, Run, Scores]], list[str]]:
    """What the jobs gave, and the models that diverged. Seeds are paired, so those give nothing."""
    metric, done = METRICS[plan.settings["task"]], []
    diverged: dict[str, str] = {}
    for job in plan.jobs:
        if job.name in diverged:
            continue
        label = job.name if isinstance(job, UntrainedJob) else f"{job.name}, seed {job.seed}"
        try:
            single, scored = job.complete(plan.out / lineup.place_of(job), display)
        except Diverged as error:
            diverged[job.name] = f"{label}: {error}"
            tell(f"{label}: diverged", progress)
            continue
        single["runs"][0]["folder"] = lineup.place_of(job)
        done.append((job, single["runs"][0], scored))
        figure = formats.score(scored.metrics[metric.key], metric.key)
        tell(f"{label}: {metric.name} {figure}", progress)
    done, reasons = [each for each in done if each[0].name not in diverged], [*diverged.values()]
    for reason in reasons if done else reasons[:-1]:
        warn(reason)
    if not done:
        raise RegardError(f"No model is left to compare. {reasons[-1]}")
    return done, [*diverged]


def _report(plan: _Plan, display: Display, progress: bool) -> Results:
    """Completes the jobs that are not yet complete, and writes what they show."""
    count, out, task = plan.seeds, plan.out, plan.jobs[0].task
    metric, (done, diverged) = METRICS[task.name], _complete(plan, display, progress)
    jobs, runs = [job for job, _, _ in done], [run for _, run, _ in done]
    scores: dict[str, list[Scores]] = {}
    for job, _, scored in done:
        scores.setdefault(job.name, []).append(scored)

    results = jobs[0].results(runs, plan.notices + _overlaps(runs[::count]), plan.matched)
    results["models"] = summarise(scores, [job.seed for job in jobs[:count]], metric)
    results["differences"] = differences(scores, metric)
    if diverged:
        results["diverged"] = diverged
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


def _overlaps(runs: list[Run]) -> list[str]:
    """A report gives the first model's overlap. A model that had weights may have another."""
    other = (run for run in runs if run.get("overlap", 0) not in (0, runs[0].get("overlap")))
    notices = [f"{run['model']} has met part of the test. {formats.overlap(run)}" for run in other]
    for notice in notices:
        warn(notice)
    return notices
