"""Writes docs/catalogue.md from the parts' own code."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path

import regard
from regard.core.heads import Storage
from regard.core.parts import Spec
from regard.report import formats
from regard.report.describe.facts import About, Picture
from regard.report.describe.picture import GRID_LEGEND, LEGEND, caption, drawing
from regard.studies.describe.about import about
from regard.studies.describe.picture import draw

PAGE = Path(__file__).parents[1] / "docs" / "catalogue.md"


def text() -> str:
    entries, pictures = [], {}
    for part in (entry.part() for entry in regard.mechanisms()):
        if (entry := about(part)).plugin:
            continue
        entries.append(entry)
        prunes = entry.axis == "connectivity" or (entry.axis == "domain" and not entry.module)
        if prunes or (isinstance(part, Storage) and part.drops_keys):
            pictures[entry.name] = draw(Spec() + part, entry.roles[0])
    return page(entries, pictures)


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
{GRID_LEGEND}"""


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


if __name__ == "__main__":
    PAGE.write_text(text(), "utf-8", newline="\n")
