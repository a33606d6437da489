"""The frame of every chart: title, key and margins, and the way from matplotlib to SVG."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from xml.etree import ElementTree

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path
from rich.cells import cell_len

from regard.report.formats import breakable, printable
from regard.report.palette import INK, MUTED, PAPER, RULE, look

WIDTH, MARGIN = 9.0, 0.3  # Inches, like every length here.

# Text is measured in DejaVu Sans, which matplotlib ships, and drawn in the reader's own font,
# which is seldom wider and knows the reader's script.
_FONTS = "system-ui, 'Segoe UI', Helvetica, Arial, sans-serif"
_STYLE = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.family": "DejaVu Sans",
    "font.size": 10,
    "text.color": INK,
    "figure.facecolor": PAPER,
    "axes.facecolor": "none",
    "axes.edgecolor": MUTED,
    "axes.labelcolor": MUTED,
    "axes.labelpad": 7,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "grid.color": RULE,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "ytick.major.size": 0,
    "ytick.minor.size": 0,
}


@contextmanager
def house_style(name: str) -> Iterator[None]:
    """Set aside the user's matplotlib settings while the chart `name` is drawn."""
    # The salt makes element ids repeatable, and distinct among the charts of one page.
    settings = _STYLE | {"svg.hashsalt": name}
    with matplotlib.style.context(settings, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


def line_style(index: int, **changes: Any) -> dict[str, Any]:
    colour, marker, dashes = look(index)
    return {
        "color": colour,
        "linestyle": (0, dashes) if dashes else "-",
        "linewidth": 1.8,
        "marker": marker,
        "markersize": 7 if marker in "sD" else 8.5,
        "markeredgecolor": PAPER,
        "markeredgewidth": 0.8,
        **changes,
    }


def wrap(text: str, columns: int) -> list[str]:
    """Lines of about `columns` Latin letters; an East Asian character counts for two."""
    text = printable(text)
    width = columns * len(text) // max(cell_len(text), 1)
    # textwrap breaks at any whitespace, so a vertical tab stands at each joint meanwhile.
    lines = textwrap.wrap("\v".join(breakable(text)), max(width, 1), replace_whitespace=False)
    return [line.replace("\v", "") for line in lines] or [""]


def _measure(label: str) -> float:
    font = FontProperties(size=10.5)
    return text_to_path.get_text_width_height_descent(label, font, ismath=False)[0] / 72


class Sheet:
    """A chart laid out from the top down, so that long names make it taller, not crowded."""

    def __init__(self, title: str, subtitle: str) -> None:
        self.title = printable(title)
        self._texts: list[tuple[float, float, str, dict[str, Any]]] = []
        self._swatches: list[tuple[float, float, int]] = []
        self._depth = 0.2
        self.figure = Figure()
        for line in wrap(title, 76):
            self._depth += 0.27
            self._texts.append((MARGIN, self._depth, line, {"size": 14, "weight": "bold"}))
        self._depth += 0.06
        for line in wrap(subtitle, 120):
            self._depth += 0.2
            self._texts.append((MARGIN, self._depth, line, {"color": MUTED}))

    def key(self, names: Sequence[str]) -> None:
        labels = [wrap(name, 95) for name in names]
        widths = [0.8 + max(map(_measure, label)) for label in labels]
        room = WIDTH - 2 * MARGIN
        if sum(widths) > room:  # Several rows are easier to read in columns.
            widths = [min(math.ceil(width / room * 4), 4) * room / 4 for width in widths]
        self._depth += 0.15
        x = WIDTH
        for index, (label, width) in enumerate(zip(labels, widths, strict=True)):
            if x + width > room + MARGIN + 0.01:
                x, self._depth = MARGIN, self._depth + 0.24
            self._swatches.append((x, self._depth - 0.05, index))
            for row, line in enumerate(label):
                self._depth += 0.2 * (row > 0)
                self._texts.append((x + 0.54, self._depth, line, {"size": 10.5}))
            x += width

    def panels(
        self, rows: int, columns: int, height: float, *, left: float, top: float, bottom: float
    ) -> list[Axes]:
        """Fix the size of the sheet, write its heading, and fill the rest with a grid of axes."""
        figure, total = self.figure, self._depth + top + height + bottom
        figure.set_size_inches(WIDTH, total)
        for x, depth, text, style in self._texts:
            figure.text(x / WIDTH, 1 - depth / total, text, **style)
        for x, depth, index in self._swatches:
            xs = [(x + step) / WIDTH for step in (0, 0.23, 0.46)]
            style = line_style(index)
            figure.add_artist(Line2D(xs, [1 - depth / total] * 3, markevery=[1], **style))
        grid = figure.add_gridspec(
            rows,
            columns,
            left=left / WIDTH,
            right=1 - MARGIN / WIDTH,
            bottom=bottom / total,
            top=(bottom + height) / total,
            wspace=0.1,
            hspace=0.1,
        )
        return [figure.add_subplot(grid[i]) for i in range(rows * columns)]

    def svg(self) -> str:
        file = io.StringIO()
        blank = dict.fromkeys(["Date", "Creator", "Format", "Type"])
        self.figure.savefig(file, format="svg", metadata=blank)
        root = ElementTree.fromstring(file.getvalue())
        for element in root.iter():
            # Bare names are written back without prefixes, which HTML would not understand.
            element.tag = element.tag.rpartition("}")[2]
            element.attrib = {k.rpartition("}")[2]: v for k, v in element.attrib.items()}
            if element.tag == "g":
                element.attrib.pop("id", None)  # "axes_1" would recur from chart to chart.
            if style := element.get("style"):
                element.set("style", style.replace("'DejaVu Sans'", _FONTS))
        # matplotlib's style sheet selects `*`, which inside a page is the whole page.
        root.remove(root.findall("defs[style]")[0])
        root.attrib |= {"xmlns": "http://www.w3.org/2000/svg", "stroke-linejoin": "round"}
        title = ElementTree.Element("title")
        title.text = self.title
        root.insert(0, title)
        return ElementTree.tostring(root, encoding="unicode") + "\n"
