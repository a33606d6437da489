"""Each model's scores over its seeds, and whether the models differ by more than chance."""

from itertools import combinations
from statistics import fmean, stdev

from regard.results import Difference, Summary
from regard.tasks.translation.scores import Estimate, Scores

_LEVEL = 0.05


def summarise(scores: dict[str, list[Scores]], seeds: list[int]) -> list[Summary]:
    """`scores` has, for each model, one entry for each seed."""
    summaries = []
    for model, runs in scores.items():
        overall, *by_span = _means(runs)
        summaries.append(
            Summary(
                model=model,
                seeds=seeds,
                bleu=overall.value,
                low=overall.interval[0],
                high=overall.interval[1],
                seed_sd=_spread([run.overall.value for run in runs]),
                chrf=fmean(run.metrics["chrf"] for run in runs),
                by_length=[s.bucket(e) for s, e in zip(runs[0].spans, by_span, strict=True)],
            )
        )
    return summaries


def differences(scores: dict[str, list[Scores]]) -> list[Difference]:
    ranked = sorted(scores, key=lambda model: -_means(scores[model])[0].value)
    return [_difference(ahead, behind, scores) for ahead, behind in combinations(ranked, 2)]


def _difference(ahead: str, behind: str, scores: dict[str, list[Scores]]) -> Difference:
    first, second = scores[ahead], scores[behind]
    overall, *by_span = (a - b for a, b in zip(_means(first), _means(second), strict=True))
    by_seed = [a.overall.value - b.overall.value for a, b in zip(first, second, strict=True)]
    return Difference(
        ahead=ahead,
        behind=behind,
        bleu=overall.value,
        low=overall.interval[0],
        high=overall.interval[1],
        p=overall.p,
        significant=overall.p < _LEVEL,
        seed_sd=_spread(by_seed),
        seeds_ahead=sum(gap > 0 for gap in by_seed),
        by_length=[s.bucket(e) for s, e in zip(first[0].spans, by_span, strict=True)],
    )


def _means(runs: list[Scores]) -> list[Estimate]:
    """Over the seeds: for the whole test set, and then for each span of lengths."""
    rows = [[run.overall, *run.by_span] for run in runs]
    return [Estimate.mean(column) for column in zip(*rows, strict=True)]


def _spread(values: list[float]) -> float | None:
    return stdev(values) if len(values) > 1 else None
