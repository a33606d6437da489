"""What the charts of a comparison share."""

from collections.abc import Sequence

from matplotlib.axes import Axes

from regard.report import formats
from regard.report.comparison.entrants import Entrant
from regard.report.palette import look
from regard.report.sheet import Sheet, line_style
from regard.results import Bucket, Load, Results


def keyed_sheet(results: Results, title: str, subtitle: str) -> Sheet:
    """It names the data in its title, and the models in its key."""
    sheet = Sheet(f"{title}: {formats.corpus(results['data'])}", subtitle)
    sheet.key([model["model"] for model in results["models"]])
    return sheet


def error_bars(
    axes: Axes, model: Entrant, xs: list[float], ys: list[float], slices: Sequence[Bucket | Load]
) -> None:
    """A model's line through its scores, each on its interval. Marks lie over every line."""
    low, high = [each["low"] for each in slices], [each["high"] for each in slices]
    colour = look(model.index).colour
    axes.vlines(xs, low, high, color=colour, linewidth=1.2, clip_on=False)
    axes.plot(xs * 2, low + high, "_", color=colour, markersize=5, clip_on=False)
    axes.plot(xs, ys, clip_on=False, **line_style(model.index, marker=""))
    axes.plot(xs, ys, clip_on=False, zorder=3, **line_style(model.index, linestyle=""))
