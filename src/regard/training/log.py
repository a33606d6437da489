"""A run's validations, one on each line, for the user to read. The weights hold them too."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from regard.errors import warn
from regard.results import Point
from regard.training import files, folder


def write(run: Path, curve: Sequence[Point]) -> None:
    files.write(run / folder.LOG, "".join(f"{json.dumps(point)}\n" for point in curve))


def mend(run: Path, curve: Sequence[Point]) -> None:
    with suppress(files.Damaged, ValueError, RecursionError):
        if [*map(json.loads, files.read_text(run / folder.LOG).splitlines())] == [*curve]:
            return
    write(run, curve)
    damage = files.damaged(run / folder.LOG, "it does not list the run's validations")
    warn(f"{damage.fact} It has been written again.")
