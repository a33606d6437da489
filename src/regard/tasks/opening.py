"""From RUN[:spec] to the model that it names."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from regard.catalog.entries import CATALOGUE
from regard.catalog.specs import SpecLike
from regard.errors import RegardError
from regard.machine.allocator import keep_freed_memory
from regard.models.names import tasks_of
from regard.pretrained.hub import is_published
from regard.tasks.stored import Stored, StoredPublished, StoredRun

RunName = str | os.PathLike[str]
_SLASHED = re.compile(r"[^()]*/")


def open_model(run: RunName, attention: SpecLike = None) -> Stored:
    """`run` is a run folder, or a published model's name or folder; then perhaps :spec."""
    return open_models([run])[0].with_attention(attention)


def open_models(runs: Sequence[RunName], beside: Sequence[Stored] = ()) -> list[Stored]:
    """Those that differ only in their :spec share their weights, with those `beside` them too."""
    keep_freed_memory()
    opened, found = {model.original.name: model.original for model in beside}, []
    for home, spec in map(_divide, runs):
        if (name := os.fspath(home)) not in opened:
            opened[name] = _open(home)
        found.append(opened[name].with_attention(spec))
    return found


def names_run(model: object) -> bool:
    """Tells RUN[:spec] from an architecture: it is a folder, or has a slash as Hub names do."""
    if not isinstance(model, str):
        return isinstance(model, os.PathLike)
    home = str(_divide(model.strip())[0])
    if not home or home in CATALOGUE or tasks_of(model):
        return False
    return bool(_SLASHED.match(home)) or (_exists(home) and Path(home).is_dir())


def _exists(name: str) -> bool:
    """A long spec is no file's name, and some systems raise an error to say so."""
    try:
        return Path(name).exists()
    except OSError:
        return False


def _divide(run: RunName) -> tuple[RunName, str | None]:
    if not isinstance(run, str | os.PathLike):
        raise RegardError(
            f"A model is named by its folder, or as in 'google-t5/t5-small', not by {run!r:.60}."
        )
    if isinstance(run, str) and not _exists(run):
        run = run.removeprefix("https://huggingface.co/")
        home, _, spec = run.rpartition(":")
        if len(home) > 1:  # One letter is a drive.
            return home, spec
    return run, None


def _open(run: RunName) -> Stored:
    name = os.fspath(run)
    # A Path that does not exist is a mistaken folder, and nothing to ask the Hub about.
    published = is_published(name) and (isinstance(run, str) or _exists(name))
    return StoredPublished(name) if published else StoredRun(Path(name))
