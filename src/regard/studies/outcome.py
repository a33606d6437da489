"""What `train` and `compare` share: the default folder, and what they return."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich.console import Console

from regard.errors import RegardError
from regard.results import Results
from regard.training.folder import stated


class Outcome(dict[str, Any]):
    """The content of `results.json`. `folder` is where it was written."""

    def __init__(self, results: Results, folder: Path) -> None:
        super().__init__(results)
        self.folder = folder


def folder_name(label: str, settings: object) -> str:
    """A readable name, made unique by a digest of the settings."""
    digest = hashlib.sha256(json.dumps(stated(settings), sort_keys=True).encode()).hexdigest()
    return f"{re.sub(r'[^a-z0-9]+', '-', label.lower())[:48].strip('-')}-{digest[:8]}"


def report_folder(out: Path | None, label: str, settings: object) -> Path:
    """Makes the folder for a page and its JSON: by default under runs/, named by the settings."""
    out = out or Path("runs", folder_name(label, settings))
    if out.exists() and not out.is_dir():
        raise RegardError(
            f"{out} is a file. Give --out a folder, which gets the page and its JSON."
        )
    out.mkdir(parents=True, exist_ok=True)
    return out


@contextmanager
def resumable(out: Path) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt as stop:
        stop.add_note(f"Repeat the command to go on from what is saved in {out}.")
        raise


def tell(message: str, progress: bool) -> None:
    if progress:
        Console(stderr=True, markup=False, highlight=False, emoji=False).print(
            message, soft_wrap=True
        )
