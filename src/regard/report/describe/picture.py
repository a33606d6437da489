"""A mechanism's pattern, drawn in characters."""

from regard.report import formats
from regard.report.describe.facts import Picture

_SHADES = ((0.7, "██"), (0.35, "▓▓"), (0.1, "▒▒"), (0.0, "░░"))
_UNSEEN = " ·"
LEGEND = "Queries down, keys across. █ is a row's largest weight, ░ under a tenth, · none."
_QUERY = "<>"
GRID_LEGEND = f"On a grid, {_QUERY} is one query, and the shaded cells are its keys."


def drawing(picture: Picture) -> list[str]:
    def shade(weight: float) -> str:
        return next((mark for least, mark in _SHADES if weight > least), _UNSEEN)

    rows = [list(map(shade, row)) for row in picture.weights]
    if picture.grid is None or picture.query is None:
        return list(map("".join, rows))
    *_, height, width = picture.grid
    panels = []  # For each layer, the lines of each frame.
    for cells in rows:
        cells[picture.query] = _QUERY
        lines = ["".join(cells[at : at + width]) for at in range(0, len(cells), width)]
        panels.append([lines[at : at + height] for at in range(0, len(lines), height)])
    if len(picture.grid) == 2:
        panels = [[frame for (frame,) in panels]]
    strips = [[*map("    ".join, zip(*frames, strict=True)), ""] for frames in panels]
    return [text for strip in strips for text in strip][:-1]


def legend(picture: Picture) -> str:
    return LEGEND if picture.grid is None else GRID_LEGEND


def caption(picture: Picture) -> str:
    tokens = len(picture.weights) * picture.tokens_per_cell
    if picture.grid:
        layers = f", at depths {formats.listing(list(map(str, range(tokens))))}" * (tokens > 1)
        return f"{picture.spec}, on a grid of {' x '.join(map(str, picture.grid))}{layers}"
    if picture.edges:
        return f"{picture.spec}, on a random graph of {tokens} nodes and {picture.edges} edges"
    cell = f", {picture.tokens_per_cell} to a cell" if picture.tokens_per_cell > 1 else ""
    fed = ", fed one by one to a cache" if picture.cached else ""
    return f"{picture.spec}, as {picture.role} attention over {tokens} tokens{cell}{fed}"
