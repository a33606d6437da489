"""A comparison as one HTML file that needs no network, and its charts as files of their own."""

from regard.metrics import METRICS
from regard.report import charted
from regard.report.comparison import (
    added,
    capacity,
    classes,
    cost,
    findings,
    heatmap,
    horizon,
    learning,
    length,
    reach,
    sweep,
)
from regard.report.comparison.entrants import entrants, trained
from regard.report.comparison.wording import WORDINGS
from regard.results import Results

# By the name of a page's template: its own charts, and what it says of them.
_CHARTS = {
    "translation": {"length.svg": length.chart},
    "language": {"position.svg": reach.position, "influence.svg": reach.influence},
    "stored-language": {"position.svg": added.chart},
    "recall": {"pairs.svg": capacity.by_pairs, "state.svg": capacity.by_state},
    "labels": {"classes.svg": classes.chart},
    "forecast": {"horizon.svg": horizon.chart},
}
_FINDINGS = {
    "translation": length.findings,
    "language": reach.findings,
    "recall": capacity.findings,
    "labels": classes.findings,
}


def render(results: Results) -> dict[str, str]:
    """File name to text: "report.html", the task's own charts, "learning.svg" and "cost.svg"."""
    models, task = entrants(results), results["task"]
    kind = "stored-language" if task == "language" and results["terms"].get("stored") else task
    kind = "labels" if "by_class" in results["runs"][0] else kind
    curves = {"learning.svg": learning.chart} if trained(results) else {}
    drawn = _CHARTS[kind] | curves | {"cost.svg": cost.chart}
    svgs = {name: draw(results) for name, draw in drawn.items()}
    html = charted.fill(
        f"comparison/{kind}.html",
        svgs,
        metric=METRICS[task],
        words=WORDINGS[task],
        results=results,
        models=models,
        place={model.name: model.index for model in models},
        trained=trained(results),
        own_findings=_FINDINGS[kind](results) if kind in _FINDINGS else [],
        capacity=capacity,
        findings=findings,
        heatmap=heatmap,
        reach=reach,
        sweep=sweep,
    )
    return {"report.html": html, **svgs}
