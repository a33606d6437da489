"""The chart of the learning curves."""

import math
from collections.abc import Callable

from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from regard.report.comparison.axes import keyed_sheet
from regard.report.comparison.entrants import entrants
from regard.report.comparison.wording import WORDINGS
from regard.report.sheet import house_style, line_style
from regard.results import Point, Results


@house_style("learning")
def chart(results: Results) -> str:
    """Training and validation loss, by step and by time."""
    models = entrants(results)
    points = [point for run in results["runs"] for point in run["curve"]]
    losses: dict[str, Callable[[Point], float | None]] = {"Training": lambda p: p["train_loss"]}
    if any(point["valid_loss"] is not None for point in points):
        losses["Validation"] = lambda p: p["valid_loss"]
    unit, seconds = ("Minutes", 60) if any(p["seconds"] > 300 for p in points) else ("Seconds", 1)
    clocks: dict[str, Callable[[Point], float]] = {
        "Step": lambda p: p["step"],
        f"{unit} of training": lambda p: p["seconds"] / seconds,
    }
    values = [y for loss in losses.values() for p in points if _drawable(y := loss(p)) and y]
    lowest, highest = min(values, default=1), max(values, default=1)
    logarithmic = highest > 20 * lowest

    sheet = keyed_sheet(
        results,
        "Learning curves",
        f"Loss in {WORDINGS[results['task']].loss}"
        + (", on a logarithmic scale." if logarithmic else ".")
        + (" Each seed has a line." if len(results["runs"]) > len(models) else "")
        + ("" if all(model.steps for model in models) else " A model with no steps has no line."),
    )
    height = 1.2 + 1.7 * len(losses)
    panels = iter(sheet.panels(len(losses), 2, height, left=1.0, top=0.3, bottom=0.7))
    for row, (kind, loss) in enumerate(losses.items()):
        for column, (label, clock) in enumerate(clocks.items()):
            axes = next(panels)
            for model in models:
                for place, run in enumerate(model.runs):
                    curve = [(clock(p), y) for p in run["curve"] if _drawable(y := loss(p))]
                    style = line_style(model.index, linewidth=1.5, markevery=[-1])
                    if place and len(curve) > 1:
                        style |= {"linewidth": 0.9, "alpha": 0.55, "marker": ""}
                    if curve:
                        axes.plot(*zip(*curve, strict=True), **style)
            if logarithmic:
                axes.set(yscale="log", ylim=(lowest / 1.4, highest * 1.3))
                steps = (1, 3) if highest < 1000 * lowest else (1,)
                axes.yaxis.set(major_locator=LogLocator(subs=steps), minor_locator=NullLocator())
            else:
                axes.set_ylim(0, 1.05 * highest)
            axes.set_xlim(0, 1.04 * max(map(clock, points), default=0) or 1)
            axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=not column))
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
            last = row == len(losses) - 1
            axes.set(xlabel=label if last else "", ylabel="" if column else f"{kind} loss")
            axes.tick_params(labelbottom=last, labelleft=not column)
            axes.grid(axis="y")
    return sheet.svg()


def _drawable(loss: float | None) -> bool:
    return loss is not None and math.isfinite(loss)
