"""A comparison as one HTML file that needs no network, and its charts as files of their own."""

import base64

from markupsafe import Markup

from regard.report import palette, templates
from regard.report.comparison import added, capacity, charts, findings, heatmap, reach, slices
from regard.report.comparison.entrants import entrants, trained
from regard.report.comparison.wording import WORDINGS
from regard.report.sheet import inline
from regard.results import METRICS, Results, Sample

_OWN_CHARTS = {
    "translation": {"length.svg": charts.length},
    "language": {"position.svg": reach.position, "influence.svg": reach.influence},
    "stored-language": {"position.svg": added.by_position},
    "recall": {"pairs.svg": capacity.by_pairs, "state.svg": capacity.by_state},
    "labels": {"classes.svg": slices.by_class},
    "forecast": {"horizon.svg": slices.by_horizon},
}


def render(results: Results) -> dict[str, str]:
    """File name to text: "report.html", the task's own charts, "learning.svg" and "cost.svg"."""
    models, task = entrants(results), results["task"]
    kind = "stored-language" if task == "language" and results["terms"].get("stored") else task
    kind = "labels" if "by_class" in results["runs"][0] else kind
    learning = {"learning.svg": charts.learning} if trained(results) else {}
    drawn = _OWN_CHARTS[kind] | learning | {"cost.svg": charts.cost}
    svgs = {name: draw(results) for name, draw in drawn.items()}
    html = fill(
        f"{kind}.html",
        svgs,
        metric=METRICS[task],
        words=WORDINGS[task],
        results=results,
        models=models,
        place={model.name: model.index for model in models},
        has_negative_weights=_has_negative_weights,
        true_links=_true_links,
        trained=trained(results),
        capacity=capacity,
        findings=findings,
        heatmap=heatmap,
        reach=reach,
        slices=slices,
    )
    return {"report.html": html, **svgs}


def fill(template: str, svgs: dict[str, str], **values: object) -> str:
    """A page from `assets/`, which may show any of these charts by its file's name."""
    drawn = {name: (Markup(inline(svg)), _address(svg)) for name, svg in svgs.items()}
    return templates.fill(template, charts=drawn, palette=palette, **values)


def _address(svg: str) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()


def _has_negative_weights(samples: list[Sample]) -> bool:
    outputs = (output for sample in samples for output in sample["outputs"])
    return any(min(row, default=0) < 0 for output in outputs for row in output["alignment"] or [])


def _true_links(sample: Sample) -> list[list[float]]:
    """[reference word][source word]: 1 where the corpus links the two, else 0."""
    links = {(source, reference) for source, reference in sample["links"] or []}
    columns, rows = len(sample["source"].split()), len(sample["reference"].split())
    return [[float((column, row) in links) for column in range(columns)] for row in range(rows)]
