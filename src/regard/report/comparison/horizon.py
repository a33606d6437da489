"""A forecast's error against how far ahead it is: in tables and as a chart."""

from rich.console import RenderableType

from regard.report import formats
from regard.report.comparison.axes import keyed_sheet
from regard.report.comparison.entrants import entrants, seed_note
from regard.report.palette import INK, look
from regard.report.sheet import house_style, line_style
from regard.report.table import Table
from regard.results import Evaluation, Results


def tables(results: Results) -> list[RenderableType]:
    models = results["models"]
    rows = [
        [m["model"], *(formats.score(a["mse"], "mse") for a in m["by_horizon"])] for m in models
    ]
    return [Table(["MSE by steps ahead", *map(formats.span, models[0]["by_horizon"])], rows)]


def own_table(e: Evaluation) -> RenderableType:
    rows = [
        [
            formats.span(a),
            formats.score(a["mse"], "mse"),
            formats.interval(a["low"], a["high"], "mse"),
        ]
        for a in e["by_horizon"]
    ]
    return Table(["Steps ahead", "MSE", "95% interval"], rows)


@house_style("horizon")
def chart(results: Results) -> str:
    """Each model's error against how far ahead it forecasts."""
    compared = entrants(results)
    sheet = keyed_sheet(
        results,
        "Error by steps ahead",
        f"{seed_note(compared).capitalize()}. Bands are 95% bootstrap intervals.",
    )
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
