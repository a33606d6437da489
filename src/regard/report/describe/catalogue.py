"""The catalogue and a mechanism's pattern, for a terminal and as a page of the manual."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from rich.console import Group, RenderableType
from rich.text import Text

from regard.report import formats
from regard.report.describe.facts import About, Picture
from regard.report.layout import columns, line

_SHADES = ((0.7, "██"), (0.35, "▓▓"), (0.1, "▒▒"), (0.0, "░░"))
_UNSEEN = " ·"
LEGEND = "Queries down, keys across. █ is a row's largest weight, ░ under a tenth, · none."
_QUERY = "<>"
_GRID_LEGEND = f"On a grid, {_QUERY} is one query, and the shaded cells are its keys."


def listing(entries: Sequence[About]) -> RenderableType:
    rows: list[list[Text]] = []
    for axis, own in groupby(entries, lambda entry: entry.axis):
        rows += [[line(axis.capitalize(), "bold"), line("Serves", "dim"), line("Source", "dim")]]
        rows += [
            [
                line(f"  {e.name}"),
                line("models" if e.module else " ".join(e.roles)),
                line(source(e)),
            ]
            for e in own
        ]
        rows += [[Text()]]
    return Group(columns(rows), line("Join names with +. For more: regard show NAME", "dim"))


def source(entry: About) -> str:
    return "; ".join(filter(None, [entry.paper, entry.plugin and f"plugin {entry.plugin}"]))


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
    return LEGEND if picture.grid is None else _GRID_LEGEND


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


def page(entries: Sequence[About], pictures: Mapping[str, Picture]) -> str:
    blocks = [_INTRODUCTION]
    axes = {axis: list(own) for axis, own in groupby(entries, lambda entry: entry.axis)}
    index = [
        f"| {axis.capitalize()} | {', '.join(f'[{e.name}](#{e.name})' for e in own)} |"
        for axis, own in axes.items()
    ]
    blocks.append("\n".join(["| Axis | Names |", "|---|---|", *index]))
    for axis, own in axes.items():
        blocks.append(f"## {axis.capitalize()}")
        for entry in own:
            blocks += _section(entry, pictures.get(entry.name))
    return "\n\n".join(blocks) + "\n"


_INTRODUCTION = f"""# The catalogue

`make catalogue` writes this page from the parts' own code. `regard list` prints the same names, and
`regard show SPEC` adds the cost, the cache and the backend. An argument without a value takes one
from the layer's sizes, or is off.

i and j are the positions of a query and a key, s a score, a a weight and o an output. D is the
layer's width, H its heads and d their width. A picture shows the first head of an untrained layer,
with small arguments.
{LEGEND}
{_GRID_LEGEND}"""


def _section(entry: About, picture: Picture | None) -> list[str]:
    arguments = [name if x is None else f"{name}={x}" for name, x in entry.arguments.items()]
    call = f"{entry.name}({', '.join(arguments)})" if arguments else entry.name
    serves = f"`{call}` serves {formats.listing(entry.roles)} attention."
    if entry.module:
        serves = f"`{call}` is for models, such as `{entry.model}`, and is `{entry.module}`."
    blocks = [f"### {entry.name}", f"{serves} {entry.paper}." if entry.paper else serves]
    blocks += [_escaped(text) for text in (entry.formula, entry.notes) if text]
    if picture:
        blocks.append("\n".join(["```text", caption(picture), *drawing(picture), "```"]))
    return blocks


def _escaped(text: str) -> str:
    """A formula's stars and brackets are not Markdown. What stands in backticks is left alone."""
    pieces = text.split("`")
    marks = str.maketrans({mark: f"\\{mark}" for mark in "*<["})
    return "`".join(piece if n % 2 else piece.translate(marks) for n, piece in enumerate(pieces))
