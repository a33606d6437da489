"""What another mechanism adds to a language model's loss, by position in the scored windows."""

from matplotlib.ticker import MaxNLocator

from regard.report.comparison.axes import keyed_sheet
from regard.report.comparison.entrants import entrants, seed_note
from regard.report.comparison.reach import marked, stretches
from regard.report.sheet import house_style
from regard.results import Results


@house_style("position")
def chart(results: Results) -> str:
    """Each position has other tokens, so only a difference between models shows a trend."""
    models = entrants(results)
    first = {stretch["to"]: stretch["loss"] for stretch in stretches(models[0])}
    sheet = keyed_sheet(
        results,
        "Added loss by position",
        f"Nats per token above {models[0].name}, on the same tokens; {seed_note(models)}.",
    )
    (axes,) = sheet.panels(1, 1, 3.7, left=0.95, top=0.3, bottom=0.7)
    for model in models:
        curve = [stretch for stretch in stretches(model) if stretch["to"] in first]
        xs, ys = [s["to"] for s in curve], [s["loss"] - first[s["to"]] for s in curve]
        axes.plot(xs, ys, clip_on=False, **marked(model, len(xs)))
    axes.set(xlim=(0, 1.02 * max(first)), ylabel="Added loss")
    axes.set_xlabel("Tokens read before the prediction")
    axes.xaxis.set_major_locator(MaxNLocator(9, steps=[1, 2, 5, 10], integer=True))
    axes.margins(y=0.13)
    axes.grid(axis="y")
    return sheet.svg()
