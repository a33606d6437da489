"""The models of a comparison, each with its runs gathered and its costs averaged over seeds."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from regard.errors import RegardError
from regard.report.comparison.wording import WORDINGS
from regard.results import Results, Run, Summary

_OF_EXAMPLES = "train_examples_per_second"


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
    speed: float  # Of translating, generating, answering or predicting.
    memory: float
    cache: float
    backends: list[str]


def entrants(results: Results) -> list[Entrant]:
    if not results.get("models"):
        raise RegardError("These results hold no comparison. Make one with `regard compare`.")
    return [_gather(i, summary, results) for i, summary in enumerate(results["models"])]


def trained(results: Results) -> bool:
    """False if models that had weights were only scored."""
    return results["terms"]["steps"] != 0


def seed_note(models: list[Entrant]) -> str:
    if not any(model.steps for model in models):
        return "no training"
    seeds = max(len(model.runs) for model in models)
    return "one seed" if seeds == 1 else f"mean of {seeds} seeds"


def _gather(index: int, summary: Summary, results: Results) -> Entrant:
    runs = [run for run in results["runs"] if run["model"] == summary["model"]]
    costs: list[Mapping[str, Any]] = [run["cost"] for run in runs]
    return Entrant(
        index=index,
        name=summary["model"],
        summary=summary,
        runs=runs,
        parameters=runs[0]["parameters"],
        steps=round(fmean(run["steps"] for run in runs)),
        seconds=fmean(run["seconds"] for run in runs),
        train_speed=fmean(
            cost.get("train_tokens_per_second", cost.get(_OF_EXAMPLES, 0)) for cost in costs
        ),
        speed=fmean(cost[WORDINGS[results["task"]].speed] for cost in costs),
        memory=fmean(cost.get("peak_memory_bytes", 0) for cost in costs),
        cache=fmean(cost.get("cache_bytes", 0) for cost in costs),
        backends=sorted({backend for run in runs for backend in run["backends"]}),
    )
