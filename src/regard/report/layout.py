"""Prose and labelled rows for a terminal. Everything is `Text`, so no formula is read as markup."""

from collections.abc import Iterable, Sequence

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

from regard.report import formats


def line(text: str, style: str = "") -> Text:
    return Text(formats.printable(text), style, overflow="fold")


def paragraphs(parts: Iterable[RenderableType]) -> RenderableType:
    return Group(*[item for part in parts for item in (Text(), part)][1:])


def columns(rows: Sequence[Sequence[Text]]) -> RenderableType:
    """Only the last column wraps."""
    table, count = Table.grid(padding=(0, 2)), max(map(len, rows))
    for index in range(count):
        table.add_column(no_wrap=index < count - 1, overflow="fold")
    for row in rows:
        table.add_row(*row)
    return _Trimmed(table)


def labelled(heading: str, rows: Iterable[tuple[str, str]]) -> RenderableType:
    cells = [[line(f"  {label}", "dim"), line(text)] for label, text in rows if text]
    return Group(line(heading, "bold"), *([columns(cells)] if cells else []))


class _Trimmed:
    """Without the spaces with which a table fills its lines."""

    def __init__(self, table: Table) -> None:
        self.table = table

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for segments in console.render_lines(self.table, options, pad=False):
            width = Segment.get_line_length([Segment("".join(s.text for s in segments).rstrip())])
            yield from Segment.adjust_line_length(segments, width)
            yield Segment.line()
