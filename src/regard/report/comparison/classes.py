"""Accuracy by class: in words, in tables and as a chart."""

from rich.console import RenderableType

from regard.errors import counted
from regard.report import formats
from regard.report.comparison.axes import keyed_sheet
from regard.report.comparison.entrants import entrants, seed_note
from regard.report.palette import INK, MUTED, look
from regard.report.sheet import MARGIN, house_style, line_style, wrap
from regard.report.table import Table
from regard.results import Class, Evaluation, Results

_MOST_CLASSES, _MOST_COLUMNS, _LONGEST_LABEL = 20, 10, 40


def largest(classes: list[Class]) -> list[Class]:
    """The classes with the most test examples, in their own order."""
    kept = sorted(range(len(classes)), key=lambda n: -classes[n]["count"])[:_MOST_CLASSES]
    return [classes[n] for n in sorted(kept)]


def findings(results: Results) -> list[str]:
    models = results["models"]
    classes = models[0]["by_class"]
    commonest = max(classes, key=lambda each: each["count"])
    share = commonest["count"] / sum(each["count"] for each in classes)
    text = f"Always giving the commonest test label, {commonest['label']}, scores {share:.3f}."
    if level := [model["model"] for model in models if model["low"] <= share]:
        verb = "is" if len(level) == 1 else "are"
        text += f" {formats.listing(level)} {verb} not clearly above that."
    return [text]


def own_table(e: Evaluation) -> RenderableType:
    rows = [
        [
            formats.clipped(c["label"], _LONGEST_LABEL),
            f"{c['count']:,}",
            formats.score(c["accuracy"], "accuracy"),
            formats.interval(c["low"], c["high"], "accuracy"),
        ]
        for c in largest(e["by_class"])
    ]
    if more := len(e["by_class"]) - len(rows):
        rows.append([f"and {more:,} more"])
    return Table(["Class", "Examples", "Accuracy", "95% interval"], rows)


def tables(results: Results) -> list[RenderableType]:
    """A row for each model, if the classes are few enough to stand side by side."""
    models = results["models"]
    if len(classes := models[0]["by_class"]) > _MOST_COLUMNS:
        return []
    labels = (formats.clipped(c["label"], 80 // len(classes)) for c in classes)
    rows = [[m["model"], *(f"{c['accuracy']:.3f}" for c in m["by_class"])] for m in models]
    return [Table(["Accuracy by class", *labels], rows)]


@house_style("classes")
def chart(results: Results) -> str:
    """Each model's accuracy on each class."""
    compared = entrants(results)
    classes = largest(every := compared[0].summary["by_class"])
    cut = f" The {len(classes)} largest of {len(every):,} classes." * (len(every) > len(classes))
    sheet = keyed_sheet(
        results,
        "Accuracy by class",
        f"{seed_note(compared).capitalize()}. Bars are 95% bootstrap intervals.{cut}",
    )
    names = [wrap(formats.clipped(c["label"], _LONGEST_LABEL), 22) for c in classes]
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
        for row, line in enumerate([*lines, counted(each["count"], "example")]):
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
