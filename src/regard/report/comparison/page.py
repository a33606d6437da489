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
from regard.training.folder import REPORT, Chart

# By the name of a page's template: its own charts, and what it says of them.
_CHARTS = {
    "translation": {Chart.LENGTH: length.chart},
    "language": {Chart.POSITION: reach.position, Chart.INFLUENCE: reach.influence},
    "stored-language": {Chart.POSITION: added.chart},
    "recall": {Chart.PAIRS: capacity.by_pairs, Chart.STATE: capacity.by_state},
    "labels": {Chart.CLASSES: classes.chart},
    "forecast": {Chart.HORIZON: horizon.chart},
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
    curves = {Chart.LEARNING: learning.chart} if trained(results) else {}
    drawn = _CHARTS[kind] | curves | {Chart.COST: cost.chart}
    svgs = {name.value: draw(results) for name, draw in drawn.items()}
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
    return {REPORT: html, **svgs}
