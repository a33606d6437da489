"""A table of numbers for a terminal."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult

from regard.report.layout import line


@dataclass(frozen=True)
class Table:
    """A name and its numbers on each row. A row of one cell is a subheading.

    Where the width is short, rich's own table cuts cells or breaks them anywhere. Here a name
    that does not fit takes a line of its own, above its numbers.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        full = [row for row in (self.header, *self.rows) if len(row) > 1] or [self.header]
        names, *columns = (list(map(cell_len, column)) for column in zip(*full, strict=True))
        widths = [max(column) + 2 for column in columns]
        room = min(max(names), max(options.max_width - sum(widths), 0))
        for index, (name, *cells) in enumerate((self.header, *self.rows)):
            style = "" if index else "bold"
            if not cells or cell_len(name) > room:
                yield line(name, style)
                name = ""
            if cells:
                numbers = "".join(c.rjust(w) for c, w in zip(cells, widths, strict=True))
                yield line(name + " " * (room - cell_len(name)) + numbers, style)
            if not index:
                yield line("─" * min(room + sum(widths), options.max_width), "dim")
