"""Charts of a comparison, each a standalone SVG document."""

import math
from collections.abc import Callable
from itertools import accumulate, pairwise

from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from regard.report import formats
from regard.report.comparison.entrants import entrants, seed_note, trained
from regard.report.comparison.wording import WORDINGS
from regard.report.palette import INK, MUTED, look
from regard.report.sheet import MARGIN, Sheet, house_style, line_style, wrap
from regard.results import Point, Results


@house_style("length")
def length(results: Results) -> str:
    """BLEU against the length of the source sentence."""
    models = entrants(results)
    buckets = models[0].summary["by_length"]
    terms = f"{formats.budget(results['terms'])} of training for each model, {seed_note(models)}"
    sheet = Sheet(
        f"BLEU by sentence length: {formats.corpus(results['data'])}",
        f"{terms if trained(results) else 'No training'}. Bars are 95% bootstrap intervals.",
    )
    sheet.key([model.name for model in models])
    (axes,) = sheet.panels(1, 1, 3.7, left=0.85, top=0.3, bottom=0.95)

    # Models stand side by side within a bucket, so that equal scores do not hide each other.
    stride = min(0.018 * len(buckets), 0.7 / len(models))
    for model in models:
        scores, colour = model.summary["by_length"], look(model.index).colour
        xs = [x + stride * (model.index - (len(models) - 1) / 2) for x in range(len(scores))]
        low, high = [b["low"] for b in scores], [b["high"] for b in scores]
        bleu = [b["bleu"] for b in scores]
        axes.vlines(xs, low, high, color=colour, linewidth=1.2, clip_on=False)
        axes.plot(xs * 2, low + high, "_", color=colour, markersize=5, clip_on=False)
        axes.plot(xs, bleu, clip_on=False, **line_style(model.index, marker=""))
        axes.plot(xs, bleu, clip_on=False, zorder=3, **line_style(model.index, linestyle=""))

    highest = max((b["high"] for m in models for b in m.summary["by_length"]), default=0)
    axes.set(xlim=(-0.5, max(len(buckets), 1) - 0.5), ylim=(0, min(102, max(1.08 * highest, 1))))
    axes.set(xlabel="Words in the source sentence", ylabel="BLEU")
    axes.xaxis.labelpad = 24
    axes.set_xticks(range(len(buckets)), map(formats.span, buckets), color=INK, size=10.5)
    for x, bucket in enumerate(buckets):
        label, under = formats.count(bucket["count"], "sentence"), axes.get_xaxis_transform()
        axes.text(x, -0.108, label, transform=under, ha="center", size=8.5, color=MUTED)
    axes.grid(axis="y")
    return sheet.svg()


@house_style("learning")
def learning(results: Results) -> str:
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

    sheet = Sheet(
        f"Learning curves: {formats.corpus(results['data'])}",
        f"Loss in {WORDINGS[results['task']].loss}"
        + (", on a logarithmic scale." if logarithmic else ".")
        + (" Each seed has a line." if len(results["runs"]) > len(models) else "")
        + ("" if all(model.steps for model in models) else " A model with no steps has no line."),
    )
    sheet.key([model.name for model in models])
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


@house_style("cost")
def cost(results: Results) -> str:
    """Speed, peak memory and cache size."""
    models, machine = entrants(results), results["machine"]
    words = WORDINGS[results["task"]]
    measures = [
        ("Training", f"{words.fed} per second", [m.train_speed for m in models], formats.rate),
        (words.use, f"{words.output} per second", [m.speed for m in models], formats.rate),
        ("Peak memory", "in a training step", [m.memory for m in models], formats.size),
        ("Cache", words.cache or "", [m.cache for m in models], formats.size),
    ]
    measures = measures if trained(results) else measures[1::2]
    measures = measures if words.cache else measures[:-1]
    sheet = Sheet(
        f"Speed and memory: {formats.corpus(results['data'])}",
        f"{machine['processor']}, {formats.count(machine['threads'], 'thread')}, "
        f"device {machine['device']}; {seed_note(models)}.",
    )
    names = [wrap(model.name, 26) for model in models]
    edges = [0, *accumulate(0.2 + 0.17 * len(lines) for lines in names)]  # In inches.
    ys = [(above + below) / 2 for above, below in pairwise(edges)]
    left = MARGIN + (1.5 if all(len(model.name) <= 18 for model in models) else 2.2)
    panels = sheet.panels(1, len(measures), edges[-1], left=left, top=0.75, bottom=0.25)
    for axes, (title, unit, values, write) in zip(panels, measures, strict=True):
        for model, value, y in zip(models, values, ys, strict=True):
            style = line_style(model.index, linestyle="-", solid_capstyle="butt", zorder=3)
            text = "–" if title == "Training" and not model.steps else write(value)
            axes.plot([0, value], [y, y], markevery=[1], clip_on=False, **style)
            axes.annotate(text, (value, y), (8, -3.5), "data", "offset points")
        axes.set(xlim=(0, 1.8 * max(values) or 1), ylim=(edges[-1], 0))
        axes.set(xticks=[], yticks=[])
        axes.spines["left"].set_visible(True)
        axes.spines["bottom"].set_visible(False)
        axes.annotate(title, (0, 1), (0, 20), "axes fraction", "offset points", weight="bold")
        axes.annotate(unit, (0, 1), (0, 7), "axes fraction", "offset points", color=MUTED, size=9)
    for y, lines in zip(ys, names, strict=True):
        for row, line in enumerate(lines):
            drop = 12 * (row - (len(lines) - 1) / 2) + 3.5
            panels[0].annotate(line, (0, y), (-9, -drop), "data", "offset points", ha="right")
    return sheet.svg()


def _drawable(loss: float | None) -> bool:
    return loss is not None and math.isfinite(loss)
