"""Costs against length as one HTML file that needs no network."""

import math

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from regard.report import charted
from regard.report.bench import scaling
from regard.report.bench.measurements import Measure, Scaling, is_reading
from regard.report.palette import INK
from regard.report.sheet import Sheet, house_style, line_style

_MOST_TICKS = 11


def render(results: Scaling) -> str:
    svgs = {f"{measure}.svg": chart(results, measure) for measure in scaling.measures(results)}
    place = {series["name"]: index for index, series in enumerate(results["series"])}
    return charted.fill("bench/scaling.html", svgs, results=results, place=place, scaling=scaling)


def chart(results: Scaling, measure: Measure) -> str:
    words, lengths = scaling.WORDINGS[measure], results["lengths"]
    crossings = scaling.crossings(results, measure)
    with house_style(measure):
        sheet = Sheet(
            f"{words.title} against length",
            f"{words.detail}: {scaling.sizes(results)}. {scaling.machine(results)}."
            + (" Rings mark crossings, which are interpolated." if crossings else ""),
        )
        sheet.key([scaling.label(series) for series in results["series"]])
        (axes,) = sheet.panels(1, 1, 4.4, left=1.0, top=0.25, bottom=0.7)
        values = []
        for index, series in enumerate(results["series"]):
            points = zip(lengths, series["points"].get(measure, []), strict=False)
            if drawn := [(x, p["value"]) for x, p in points if is_reading(p) and p["value"]]:
                axes.plot(*zip(*drawn, strict=True), **line_style(index))
                values += [value for _, value in drawn]
        for c in crossings:
            axes.plot(c["length"], c["value"], "o", color=INK, markersize=9, fillstyle="none")
        _frame(axes, lengths, min(values, default=1), max(values, default=1))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: words.write(value)))
        return sheet.svg()


def _frame(axes: Axes, lengths: list[int], lowest: float, highest: float) -> None:
    axes.set(xscale="log", yscale="log", xlabel="Tokens")
    axes.set(xlim=(lengths[0] / 1.2, lengths[-1] * 1.2), ylim=(lowest / 1.6, highest * 1.6))
    ticks, stride = lengths[:1], math.log(lengths[-1] / lengths[0]) / _MOST_TICKS
    for length in lengths[1:]:
        if math.log(length / ticks[-1]) >= stride:
            ticks.append(length)
    axes.set_xticks(ticks, map("{:,}".format, ticks))
    axes.xaxis.set_minor_locator(NullLocator())
    steps = (1, 2, 5) if highest < 100 * lowest else (1,)
    axes.yaxis.set(major_locator=LogLocator(subs=steps, numticks=99), minor_locator=NullLocator())
    axes.grid()
