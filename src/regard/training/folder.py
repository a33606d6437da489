"""A folder that belongs to one run or one comparison."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from regard.errors import RegardError
from regard.results import FORMAT
from regard.training import files

SETTINGS = "settings.json"
TOKENIZER = "tokenizer.json"
CONVENTIONS = "conventions.json"  # Of a published model's tokenizer.
INPUTS = "inputs.json"  # How the model reads its examples, and what it answers with.
GRAPH = "graph.safetensors"  # A model of nodes is of no use without it.
WEIGHTS = "model.safetensors"
CHECKPOINT = "checkpoint.safetensors"
SOURCES = "sources.safetensors"
LOG = "log.jsonl"
SWEEP = "sweep.json"
TRIALS = "sweep-trials"  # A folder, which lasts until the sweep has chosen.
OUTPUTS = "test-outputs.txt"
LOSSES = "test-losses.safetensors"
RESULTS = "results.json"
REPORT = "report.html"
_CHARTS = (
    *("length", "position", "influence", "pairs", "state"),
    *("classes", "horizon", "learning", "cost"),
)
_OURS = (
    *(TOKENIZER, WEIGHTS, CHECKPOINT, SOURCES, LOG, SWEEP, TRIALS, OUTPUTS, LOSSES, RESULTS),
    *(CONVENTIONS, INPUTS, GRAPH, REPORT, *(f"{chart}.svg" for chart in _CHARTS)),
)


@contextmanager
def claim(folder: Path, settings: dict[str, Any]) -> Iterator[None]:
    """Holds the folder, which must be new or have been made with the same settings."""
    settings = json.loads(json.dumps({"format": FORMAT, **settings}))
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise RegardError(
            f"Another process is writing to {folder}. Wait for it, or choose another --out."
        ) from None
    except OSError as error:
        raise RegardError(
            f"Cannot use {folder}: {error.strerror}. Choose another --out."
        ) from error
    try:
        if (folder / SETTINGS).exists():
            _check_same(folder, read_settings(folder), settings)
        elif taken := [name for name in _OURS if (folder / name).exists()]:
            raise RegardError(
                f"{folder} already has a {taken[0]} of its own. Choose another --out."
            )
        else:
            files.write_json(folder / SETTINGS, settings)
        yield
    finally:
        lock.release()


def read_settings(folder: Path) -> dict[str, Any]:
    if not (folder / SETTINGS).is_file():
        raise RegardError(
            f"{folder} is not a run folder: it has no {SETTINGS}. Give the folder that "
            "`regard train` printed, or a published model's name, or its folder with config.json."
        )
    settings: dict[str, Any] = files.read_json(folder / SETTINGS)
    if type(settings.get("format")) is not int:
        raise RegardError(f"{folder / SETTINGS} was not written by regard. Give another folder.")
    if settings["format"] > FORMAT:
        raise RegardError(
            f"{folder} has format {settings['format']}, and this regard reads up to {FORMAT}. "
            "Upgrade regard."
        )
    return settings


def _check_same(folder: Path, held: dict[str, Any], wanted: dict[str, Any]) -> None:
    if held.get("kind") != wanted.get("kind"):
        changes = [f"it is a {held.get('kind')}"]
    elif held.get("data") != wanted.get("data"):
        changes = ["its corpus, split or vocabulary is another"]
    else:
        old, new = _flat(held), _flat(wanted)
        changes = [
            f"{key} is {old.get(key)}, not {value}"
            for key, value in new.items()
            if old.get(key) != value
        ]
    if changes:
        raise RegardError(
            f"{folder} holds different work ({'; '.join(changes[:3])}), and nothing in it was "
            "changed. Choose another --out, or repeat the original command to resume."
        )


def _flat(settings: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= _flat(value) if isinstance(value, dict) else {key: value}
    return flat
