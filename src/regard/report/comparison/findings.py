"""What the numbers of a comparison allow us to say about it, and no more."""

import math

from regard.metrics import METRICS
from regard.report.comparison.entrants import trained
from regard.report.comparison.wording import WORDINGS
from regard.report.formats import interval, listing, score, signed
from regard.results import Ahead, Bucket, Difference, Load, Results


def absences(results: Results) -> list[str]:
    """Why a model that was asked for is not in the table."""
    if diverged := results.get("diverged"):
        return [f"Training diverged for {listing(diverged)}, which this report leaves out."]
    return []


def cautions(results: Results) -> list[str]:
    """Why a score or a difference may mean less than it seems to."""
    notes = []
    if trained(results) and min(len(model["seeds"]) for model in results["models"]) == 1:
        notes.append(
            "One seed only. Intervals and p-values cover the choice of "
            f"{WORDINGS[results['task']].items}, not the "
            "luck of training: another seed may give other scores, or another order."
        )
    disputed = sum(seeds_disagree(d, results) for d in results.get("differences", []))
    if disputed:
        notes.append(
            f"The seeds disagree on {disputed} of {len(results['differences'])} differences: the "
            "model ahead on average is not ahead on every seed. Do not rely on those, even "
            "where they are significant."
        )
    return notes


def seed_count(difference: Difference, results: Results) -> int:
    pair = difference["ahead"], difference["behind"]
    return min(len(model["seeds"]) for model in results["models"] if model["model"] in pair)


def seeds_disagree(difference: Difference, results: Results) -> bool:
    return 0 < difference["seeds_ahead"] < seed_count(difference, results)


def excludes_zero(bucket: Bucket | Load | Ahead) -> bool:
    return bucket["low"] > 0 or bucket["high"] < 0


def ranked_differences(results: Results) -> list[Difference]:
    """The best model's pairs first, and among them the closest."""
    metric, pairs = METRICS[results["task"]], results.get("differences", [])
    merit = {model["model"]: metric.sign * metric.of(model) for model in results["models"]}
    return sorted(pairs, key=lambda d: (-merit[d["ahead"]], d["ahead"], abs(metric.of(d))))


def leader(results: Results) -> str:
    models, metric = results["models"], METRICS[results["task"]]
    best = max(models, key=lambda model: metric.sign * metric.of(model))
    value, key = score(metric.of(best), metric.key), metric.key
    figures = f"{value} (95% interval {interval(best['low'], best['high'], key)})"
    if len(models) == 1:
        article = "an" if metric.name[0] in "aeiouM" else "a"
        return f"{best['model']} has {article} {metric.name} of {figures}."
    merit = f"the {'highest' if metric.sign > 0 else 'lowest'} {metric.name}"
    tied = [model["model"] for model in models if math.isclose(metric.of(model), metric.of(best))]
    if len(tied) > 1:
        return f"{listing(tied)} share {merit}, {value}."

    leads = [d for d in ranked_differences(results) if d["ahead"] == best["model"]]
    text = f"{best['model']} has {merit}, {figures}."
    clear = [f"{d['behind']} ({signed(metric.of(d), key)})" for d in leads if d["significant"]]
    if len(clear) > 3:
        share = "all" if len(clear) == len(leads) else f"{len(clear)} of the"
        text += f" Its lead is significant over {share} {len(leads)} other models."
    elif clear:
        text += f" Its lead is significant over {listing(clear)}."
    if close := [d["behind"] for d in leads if not d["significant"]]:
        text += f" This test set does not separate it from {listing(close, 'or')}."
    if disputed := [d["behind"] for d in leads if seeds_disagree(d, results)]:
        text += f" It is not ahead of {listing(disputed, 'or')} on every seed."
    return text
