"""Accuracy by class and error by steps ahead: as charts, and as tables for a terminal."""

from rich.console import RenderableType

from regard.report import formats
from regard.report.comparison.entrants import entrants, seed_note
from regard.report.palette import INK, MUTED, look
from regard.report.sheet import MARGIN, Sheet, house_style, line_style, wrap
from regard.report.table import Table
from regard.results import Class, Evaluation, Results

_MOST_CLASSES, _MOST_COLUMNS, _LONGEST_LABEL = 20, 10, 40


def largest(classes: list[Class], most: int = _MOST_CLASSES) -> list[Class]:
    """The classes with the most test examples, in their own order."""
    kept = sorted(range(len(classes)), key=lambda n: -classes[n]["count"])[:most]
    return [classes[n] for n in sorted(kept)]


def one(e: Evaluation) -> list[RenderableType]:
    """The table of one model's slices, if it has these kinds."""
    if "by_horizon" in e:
        rows = [
            [
                formats.span(a),
                formats.score(a["mse"], "mse"),
                formats.interval(a["low"], a["high"], "mse"),
            ]
            for a in e["by_horizon"]
        ]
        return [Table(["Steps ahead", "MSE", "95% interval"], rows)]
    if "by_class" not in e:
        return []
    rows = [
        [
            _label(c),
            f"{c['count']:,}",
            formats.score(c["accuracy"], "accuracy"),
            formats.interval(c["low"], c["high"], "accuracy"),
        ]
        for c in largest(e["by_class"])
    ]
    if more := len(e["by_class"]) - len(rows):
        rows.append([f"and {more:,} more"])
    return [Table(["Class", "Examples", "Accuracy", "95% interval"], rows)]


def models(results: Results) -> list[RenderableType]:
    """A row for each model, if the slices are few enough to stand side by side."""
    summaries = results["models"]
    if stretches := summaries[0].get("by_horizon"):
        header = ["MSE by steps ahead", *map(formats.span, stretches)]
        scores = [[formats.score(a["mse"], "mse") for a in m["by_horizon"]] for m in summaries]
    elif len(classes := summaries[0]["by_class"]) <= _MOST_COLUMNS:
        header = ["Accuracy by class", *(_label(c, 80 // len(classes)) for c in classes)]
        scores = [[f"{c['accuracy']:.3f}" for c in m["by_class"]] for m in summaries]
    else:
        return []
    return [Table(header, [[m["model"], *row] for m, row in zip(summaries, scores, strict=True)])]


@house_style("classes")
def by_class(results: Results) -> str:
    """Each model's accuracy on each class."""
    compared = entrants(results)
    classes = largest(every := compared[0].summary["by_class"])
    cut = f" The {len(classes)} largest of {len(every):,} classes." * (len(every) > len(classes))
    sheet = Sheet(
        f"Accuracy by class: {formats.corpus(results['data'])}",
        f"{seed_note(compared).capitalize()}. Bars are 95% bootstrap intervals.{cut}",
    )
    sheet.key([model.name for model in compared])
    names = [wrap(_label(c), 22) for c in classes]
    left = MARGIN + (1.2 if all(len(c["label"]) <= 12 for c in classes) else 2.0)
    height = len(classes) * max(0.15 + 0.11 * len(compared), 0.6 if left > 2 else 0.45)
    (axes,) = sheet.panels(1, 1, height, left=left, top=0.25, bottom=0.65)
    for model in compared:
        own, colour = largest(model.summary["by_class"]), look(model.index).colour
        offset = 0.75 * ((model.index + 0.5) / len(compared) - 0.5)
        ys = [y + offset for y in range(len(own))]
        axes.hlines(ys, [c["low"] for c in own], [c["high"] for c in own], color=colour)
        style = line_style(model.index, linestyle="", clip_on=False, zorder=3)
        axes.plot([c["accuracy"] for c in own], ys, **style)
    for y, (lines, each) in enumerate(zip(names, classes, strict=True)):
        for row, line in enumerate([*lines, formats.count(each["count"], "example")]):
            drop, last = 11.5 * (row - len(lines) / 2) + 3.5, row == len(lines)
            look_of = {"color": MUTED, "size": 8.5} if last else {"color": INK}
            where = axes.get_yaxis_transform()
            axes.annotate(line, (0, y), (-9, -drop), where, "offset points", ha="right", **look_of)
        axes.axhline(y - 0.5, color=MUTED, linewidth=0.4)
    lowest = min(c["low"] for m in compared for c in largest(m.summary["by_class"]))
    axes.set(xlim=(max(lowest - 0.03, 0), 1), ylim=(len(classes) - 0.5, -0.5), yticks=[])
    axes.set(xlabel="Share of the class's test examples that were given its label")
    axes.grid(axis="x")
    return sheet.svg()


@house_style("horizon")
def by_horizon(results: Results) -> str:
    """Each model's error against how far ahead it forecasts."""
    compared = entrants(results)
    sheet = Sheet(
        f"Error by steps ahead: {formats.corpus(results['data'])}",
        f"{seed_note(compared).capitalize()}. Bands are 95% bootstrap intervals.",
    )
    sheet.key([model.name for model in compared])
    (axes,) = sheet.panels(1, 1, 3.7, left=0.95, top=0.3, bottom=0.7)
    xs = range(len(stretches := compared[0].summary["by_horizon"]))
    for model in compared:
        own, colour = model.summary["by_horizon"], look(model.index).colour
        low, high = [a["low"] for a in own], [a["high"] for a in own]
        axes.fill_between(xs, low, high, color=colour, alpha=0.12, linewidth=0)
        axes.plot(xs, [a["mse"] for a in own], clip_on=False, **line_style(model.index))
    axes.set_xticks(xs, map(formats.span, stretches), color=INK)
    axes.set(xlim=(-0.4, len(xs) - 0.6), xlabel="Steps ahead", ylabel="MSE, standardised")
    axes.set_ylim(bottom=0)
    axes.grid(axis="y")
    return sheet.svg()


def _label(each: Class, longest: int = _LONGEST_LABEL) -> str:
    label = formats.printable(each["label"])
    return label if len(label) <= longest else f"{label[: longest - 1]}…"
