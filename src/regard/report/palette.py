"""Each model's colour, marker and dashes. The dark colours are in `assets/theme.css`."""

from typing import NamedTuple

import numpy as np
from matplotlib.markers import MarkerStyle
from matplotlib.transforms import Affine2D

PAPER, INK, MUTED, RULE = "#ffffff", "#1b1f24", "#59636e", "#dfe3e8"

# Six of Okabe and Ito's colours, then four after Paul Tol's. No ten colours are distinct to every
# reader, so the marker differs too.
_COLOURS = (
    *("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#332288", "#999933", "#882255", "#777777"),
)
_MARKERS = "osD^vPX<>p"
_DASHES = ((), (5, 2), (1.2, 1.6), (6, 1.8, 1.2, 1.8))

# The CSS variable that replaces each colour when a chart is part of a page.
VARIABLES = {PAPER: "paper", INK: "ink", MUTED: "muted", RULE: "rule"} | {
    colour: f"model-{index}" for index, colour in enumerate(_COLOURS)
}


class Look(NamedTuple):
    colour: str
    marker: str
    dashes: tuple[float, ...]


def look(index: int) -> Look:
    lap, place = divmod(index, len(_COLOURS))
    marker = _MARKERS[(place + lap) % len(_MARKERS)]
    return Look(_COLOURS[place], marker, _DASHES[index % len(_DASHES)])


def themed(colour: str) -> str:
    return f"var(--{VARIABLES[colour]}, {colour})" if colour in VARIABLES else colour


def outline(marker: str) -> str:
    """A chart's marker as the points of an SVG polygon, about 10 wide around the origin."""
    style = MarkerStyle(marker)
    # Curves are flattened to the nearest unit, so a circle has to be large at that moment.
    corners = style.get_path().to_polygons(style.get_transform() + Affine2D().scale(100))[0]
    return " ".join(f"{x:.1f},{-y:.1f}" for x, y in np.asarray(corners) / 10)
