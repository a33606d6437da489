"""The chart of what each model costs."""

from itertools import accumulate, pairwise

from regard.report import formats
from regard.report.comparison.entrants import entrants, seed_note, trained
from regard.report.comparison.wording import WORDINGS
from regard.report.palette import MUTED
from regard.report.sheet import MARGIN, Sheet, house_style, line_style, wrap
from regard.results import Results


@house_style("cost")
def chart(results: Results) -> str:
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
        f"{formats.machine(machine)}, device {machine['device']}; {seed_note(models)}.",
    )
    names = [wrap(model.name, 26) for model in models]
    edges = [0, *accumulate(0.2 + 0.17 * len(lines) for lines in names)]  # In inches.
    ys = [(above + below) / 2 for above, below in pairwise(edges)]
    left = MARGIN + (1.5 if all(len(model.name) <= 18 for model in models) else 2.2)
    panels = sheet.panels(1, len(measures), edges[-1], left=left, top=0.75, bottom=0.25)
    for axes, (title, unit, values, write) in zip(panels, measures, strict=True):
        for model, value, y in zip(models, values, ys, strict=True):
            style = line_style(model.index, linestyle="-", solid_capstyle="butt", zorder=3)
            text = "–" if title in ("Training", "Peak memory") and not model.steps else write(value)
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
