"""The catalogue, for a terminal."""

from collections.abc import Sequence
from itertools import groupby

from rich.console import Group, RenderableType
from rich.text import Text

from regard.report.describe.facts import About
from regard.report.layout import columns, line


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
