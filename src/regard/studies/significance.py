"""Each model's scores over its seeds, and whether the models differ by more than chance."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from statistics import fmean, stdev
from typing import cast

from regard.metrics import Metric
from regard.results import Difference, Summary
from regard.tasks.estimate import Estimate
from regard.tasks.task import Scores

_LEVEL = 0.05
ByModel = Mapping[str, Sequence[Scores]]  # For each model, one entry for each seed.


def summarise(scores: ByModel, seeds: list[int], metric: Metric) -> list[Summary]:
    summaries = []
    for model, runs in scores.items():
        overall, *by_slice = _means(runs)
        summary = {
            "model": model,
            "seeds": seeds,
            **{name: fmean(run.metrics[name] for run in runs) for name in runs[0].metrics},
            **_figures(overall, metric),
            "seed_sd": _spread([run.estimates[0].value for run in runs]),
            **runs[0].slices(by_slice),
        }
        summaries.append(cast(Summary, summary))
    return summaries


def differences(scores: ByModel, metric: Metric) -> list[Difference]:
    ranked = sorted(scores, key=lambda model: -metric.sign * _means(scores[model])[0].value)
    return [_difference(ahead, behind, scores, metric) for ahead, behind in combinations(ranked, 2)]


def _difference(ahead: str, behind: str, scores: ByModel, metric: Metric) -> Difference:
    first, second = scores[ahead], scores[behind]
    overall, *by_slice = (a - b for a, b in zip(_means(first), _means(second), strict=True))
    by_seed = [(a.estimates[0] - b.estimates[0]).value for a, b in zip(first, second, strict=True)]
    difference = {
        "ahead": ahead,
        "behind": behind,
        **_figures(overall, metric),
        "p": overall.p,
        "significant": overall.p < _LEVEL,
        "seed_sd": _spread(by_seed),
        "seeds_ahead": sum(metric.sign * gap > 0 for gap in by_seed),
        **first[0].slices(by_slice),
    }
    return cast(Difference, difference)


def _figures(estimate: Estimate, metric: Metric) -> dict[str, float]:
    return {metric.key: estimate.value, "low": estimate.interval[0], "high": estimate.interval[1]}


def _means(runs: Sequence[Scores]) -> list[Estimate]:
    """Over the seeds: for the whole test set, and then for each slice of it."""
    return [Estimate.mean(column) for column in zip(*(run.estimates for run in runs), strict=True)]


def _spread(values: list[float]) -> float | None:
    return stdev(values) if len(values) > 1 else None
