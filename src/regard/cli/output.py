"""A command's result on standard output."""

import json
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import RenderableType


def print_result(as_json: object, table: "RenderableType") -> None:
    """Prints the table, unless there is something to print as JSON."""
    if as_json is None:
        from rich.console import Console

        Console(highlight=False).print(table)
    else:
        print(json.dumps(as_json, indent=1, ensure_ascii=False))
