"""How far back language models read: two charts, and what they show."""

import math
from statistics import fmean
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from rich.console import RenderableType

from regard.report import formats
from regard.report.comparison.axes import keyed_sheet
from regard.report.comparison.entrants import Entrant, entrants, seed_note
from regard.report.palette import MUTED, PAPER, look
from regard.report.sheet import house_style, line_style
from regard.report.table import Table
from regard.results import Results, Stretch

_FEWEST = 30  # A stretch with fewer predictions is mostly noise.
_CHANGE = 0.05  # In nats: the least that is called a rise or a fall.
_LEVEL = f"stays within {_CHANGE}"
_DECADES = 9  # The most that the chart of influence spans.
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def stretches(model: Entrant) -> list[Stretch]:
    """The loss at each position, averaged over seeds."""
    columns = zip(*(run["by_position"] for run in model.runs), strict=True)
    means: list[Stretch] = []
    for column in columns:
        means.append(column[0].copy())
        means[-1]["loss"] = fmean(stretch["loss"] for stretch in column)
    return [stretch for stretch in means if stretch["count"] >= _FEWEST] or means


def influences(model: Entrant) -> list[float]:
    """At distances 1, 2, 3..., averaged over seeds."""
    return [fmean(c) for c in zip(*(run["influence"] for run in model.runs), strict=True)]


def ends(model: Entrant) -> tuple[float | None, float | None]:
    """The mean loss in the later half of the context, and past it; None where there is none."""
    context, known = model.runs[0]["context"], stretches(model)
    inside = [s["loss"] for s in known if context / 2 < s["to"] <= context]
    outside = [s["loss"] for s in known if s["from"] > context]
    return fmean(inside) if inside else None, fmean(outside) if outside else None


def cells(model: Entrant) -> list[str]:
    """The same two losses, for a table."""
    found = ["–" if loss is None else formats.score(loss, "loss") for loss in ends(model)]
    run = model.runs[0]
    return [found[0], "table ends"] if run["limit"] == run["context"] else found


def findings(results: Results) -> list[str]:
    changes: dict[str, list[str]] = {"rises": [], "falls": [], _LEVEL: []}
    stops = []
    for model in entrants(results):
        (inside, outside), run = ends(model), model.runs[0]
        if inside is not None and outside is not None:
            gap = outside - inside
            verb = _LEVEL if abs(gap) <= _CHANGE else "rises" if gap > 0 else "falls"
            changes[verb].append(f"{model.name} ({inside:.2f} to {outside:.2f})")
        elif run["limit"] == run["context"]:
            stops.append(model.name)
    clauses = [f"{verb} for {formats.listing(names)}" for verb, names in changes.items() if names]
    sentences = [f"Past the trained length, loss {'; it '.join(clauses)}."] if clauses else []
    if stops:
        sentences.append(
            f"{formats.listing(stops)} cannot go past the trained length: a learned table of "
            "positions ends there."
        )
    return sentences


def tables(results: Results) -> list[RenderableType]:
    rows = [[m.name, f"{m.runs[0]['context']:,}", *cells(m)] for m in entrants(results)]
    return [Table(["Loss by position", "Context", "In its later half", "Past it"], rows)]


@house_style("position")
def position(results: Results) -> str:
    """Loss against the number of tokens read, within the trained length and past it."""
    models = entrants(results)
    limits = {m.name: limit for m in models if (limit := m.runs[0]["limit"]) is not None}
    curves = [stretches(model) for model in models]
    furthest = max((s["to"] for curve in curves for s in curve), default=1)
    stops = [f"{name} at {limit:,}" for name, limit in limits.items() if limit < furthest]
    if len(limits) == len(models):
        stops = [f"{name} at {limit:,}" for name, limit in limits.items()]
    sheet = keyed_sheet(
        results,
        "Loss by position",
        f"Nats per token on one passage of the test text, {seed_note(models)}."
        + (f" A learned table of positions ends: {formats.listing(stops)}." if stops else ""),
    )
    (axes,) = sheet.panels(1, 1, 3.7, left=0.85, top=0.45, bottom=0.7)
    for model, curve in zip(models, curves, strict=True):
        xs, ys = [s["to"] for s in curve], [s["loss"] for s in curve]
        axes.plot(xs, ys, clip_on=False, **marked(model, len(xs)))
        if xs and xs[-1] == limits.get(model.name):
            _end(axes, model, xs[-1], ys[-1], "table ends")
    note: dict[str, Any] = {"color": MUTED, "size": 9, "ha": "center"}
    contexts = sorted({model.runs[0]["context"] for model in models})
    for context in (context for context in contexts if context <= furthest):
        axes.axvline(context, color=MUTED, linewidth=0.8, linestyle=(0, (2, 2)))
        label = f"trained length, {context:,}" if len(contexts) == 1 else f"{context:,}"
        axes.text(context, 1.02, label, transform=axes.get_xaxis_transform(), **note)
    axes.set(xlim=(0, 1.02 * furthest), xlabel="Tokens read before the prediction", ylabel="Loss")
    axes.xaxis.set_major_locator(MaxNLocator(9, steps=[1, 2, 5, 10], integer=True))
    axes.margins(y=0.13)
    axes.grid(axis="y")
    return sheet.svg()


@house_style("influence")
def influence(results: Results) -> str:
    """The size of the gradient from a prediction to an earlier token, against their distance."""
    models = entrants(results)
    curves = [influences(model) for model in models]
    values = [value for curve in curves for value in curve if value > 0] or [1.0]
    lowest = max(min(values), max(values) / 10**_DECADES)
    sheet = keyed_sheet(
        results,
        "A token's influence by distance",
        "The mean size of the gradient of a prediction's loss with respect to an earlier token, on "
        f"a logarithmic scale; {seed_note(models)}. A line stops where the gradient is exactly 0.",
    )
    (axes,) = sheet.panels(1, 1, 3.7, left=0.95, top=0.3, bottom=0.7)
    for model, curve in zip(models, curves, strict=True):
        reach = max((n for n, value in enumerate(curve, 1) if value > 0), default=0)
        ys = [value or float("nan") for value in curve[:reach]]
        axes.plot(range(1, reach + 1), ys, **marked(model, reach))
        if 0 < reach < len(curve) and ys[-1] >= lowest:
            _end(axes, model, reach, ys[-1], f"none past {reach}")
    axes.set(yscale="log", ylim=(lowest / 3, max(values) * 2), ylabel="Influence")
    axes.set(xlim=(0, 1.02 * max(map(len, curves))), xlabel="Tokens back from the prediction")
    axes.xaxis.set_major_locator(MaxNLocator(9, steps=[1, 2, 5, 10], integer=True))
    axes.yaxis.set(major_locator=LogLocator(numticks=11), minor_locator=NullLocator())
    axes.yaxis.set_major_formatter(FuncFormatter(_power))
    axes.grid(axis="y")
    return sheet.svg()


def marked(model: Entrant, points: int) -> dict[str, Any]:
    """A few markers along the line, staggered so that equal curves do not hide each other."""
    every = max(points // 4, 1)
    marks = sorted({*range(model.index % every, points, every), points - 1}) if points else []
    return line_style(model.index, markevery=marks)


def _end(axes: Axes, model: Entrant, x: float, y: float, label: str) -> None:
    colour = look(model.index).colour
    axes.plot([x], [y], "|", color=colour, markersize=20, markeredgewidth=2, zorder=4)
    text: dict[str, Any] = {"color": MUTED, "size": 9, "ha": "center", "zorder": 5}
    text["bbox"] = {"facecolor": PAPER, "edgecolor": "none", "pad": 1}
    axes.annotate(label, (x, y), (0, -23), "data", "offset points", **text)


def _power(value: float, _: object) -> str:
    exponent = round(math.log10(value))
    return f"{value:g}" if abs(exponent) < 4 else f"10{str(exponent).translate(_SUPERSCRIPTS)}"
