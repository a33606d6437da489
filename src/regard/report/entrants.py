"""The models of a comparison, each with its runs gathered and its costs averaged over seeds."""

from dataclasses import dataclass
from statistics import fmean

from regard.errors import RegardError
from regard.results import Results, Run, Summary


@dataclass(frozen=True)
class Entrant:
    index: int  # Chooses the colour and marker.
    name: str
    summary: Summary
    runs: list[Run]
    parameters: int
    steps: int
    seconds: float
    train_speed: float
    translate_speed: float
    memory: float
    cache: float
    backends: list[str]


def entrants(results: Results) -> list[Entrant]:
    if not results.get("models"):
        raise RegardError("These results hold no comparison. Make one with `regard compare`.")
    return [_gather(i, summary, results["runs"]) for i, summary in enumerate(results["models"])]


def _gather(index: int, summary: Summary, every_run: list[Run]) -> Entrant:
    runs = [run for run in every_run if run["model"] == summary["model"]]
    costs = [run["cost"] for run in runs]
    return Entrant(
        index=index,
        name=summary["model"],
        summary=summary,
        runs=runs,
        parameters=runs[0]["parameters"],
        steps=round(fmean(run["steps"] for run in runs)),
        seconds=fmean(run["seconds"] for run in runs),
        train_speed=fmean(cost["train_tokens_per_second"] for cost in costs),
        translate_speed=fmean(cost["translate_sentences_per_second"] for cost in costs),
        memory=fmean(cost["peak_memory_bytes"] for cost in costs),
        cache=fmean(cost["cache_bytes"] for cost in costs),
        backends=sorted({backend for run in runs for backend in run["backends"]}),
    )
