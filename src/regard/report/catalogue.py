"""The catalogue and a mechanism's pattern, for a terminal and as a page of the manual."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from rich.console import Group, RenderableType
from rich.text import Text

from regard.report import formats
from regard.report.facts import About, Picture
from regard.report.layout import columns, line

_SHADES = ((0.7, "██"), (0.35, "▓▓"), (0.1, "▒▒"), (0.0, "░░"))
_UNSEEN = " ·"
LEGEND = "Queries down, keys across. █ is a row's largest weight, ░ under a tenth, · none."


def listing(entries: Sequence[About]) -> RenderableType:
    rows: list[list[Text]] = []
    for axis, own in groupby(entries, lambda entry: entry.axis):
        rows += [[line(axis.capitalize(), "bold"), line("Serves", "dim"), line("Source", "dim")]]
        rows += [[line(f"  {e.name}"), line(" ".join(e.roles)), line(source(e))] for e in own]
        rows += [[Text()]]
    return Group(columns(rows), line("Join names with +. For more: regard show NAME", "dim"))


def source(entry: About) -> str:
    return "; ".join(filter(None, [entry.paper, entry.plugin and f"plugin {entry.plugin}"]))


def drawing(picture: Picture) -> list[str]:
    def shade(weight: float) -> str:
        return next((mark for least, mark in _SHADES if weight > least), _UNSEEN)

    return ["".join(map(shade, row)) for row in picture.weights]


def caption(picture: Picture) -> str:
    tokens = len(picture.weights) * picture.tokens_per_cell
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
{LEGEND}"""


def _section(entry: About, picture: Picture | None) -> list[str]:
    arguments = [name if x is None else f"{name}={x}" for name, x in entry.arguments.items()]
    call = f"{entry.name}({', '.join(arguments)})" if arguments else entry.name
    serves = f"`{call}` serves {formats.listing(entry.roles)} attention."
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
