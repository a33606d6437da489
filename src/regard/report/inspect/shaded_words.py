"""A text with each word shaded by its weight, for a page or a terminal."""

from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text

from regard.report.inspect.findings import Decision
from regard.report.inspect.shades import colour, peak_of


class Shaded(NamedTuple):
    word: str
    figure: str
    strength: float  # From -1 to 1: the weight, over the largest magnitude in the text.


def shaded(decision: Decision) -> list[Shaded]:
    weights, spec = decision.weights.nan_to_num(0, 0, 0), ".0%" if decision.shares else "+.2f"
    strengths = (weights / peak_of(weights)).tolist()
    figures = (format(weight, spec) for weight in decision.weights.tolist())
    return list(map(Shaded, decision.words, figures, strengths))


def shaded_text(decision: Decision, width: int) -> Text:
    """Each word stands over its weight, so that it reads without colour too."""
    lines = [(Text(), Text())]
    for word, figure, strength in shaded(decision):
        room = max(cell_len(word), len(figure))
        if lines[-1][0].cell_len + room > width and lines[-1][0]:
            lines.append((Text(), Text()))
        lines[-1][0].append(word + " " * (room - cell_len(word)), colour(strength)).append(" ")
        lines[-1][1].append(f"{figure:<{room}} ")
    rows = [row for line in lines for row in line]
    for row in rows:
        row.rstrip()
    return Text("\n").join([Text("Weights over words", "bold"), *rows, Text(decision.meaning)])
