"""A folder that belongs to one run or one comparison."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Any

from regard.errors import RegardError
from regard.results import FORMAT
from regard.training import files
from regard.training.lock import LOCK, locked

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
SCORED = "scored.json"  # The seal of the results, and of what they came from.
BOARD = "tensorboard"  # A folder.
REPORT = "report.html"
# What the weights need beside them.
COMPANIONS = (SETTINGS, TOKENIZER, CONVENTIONS, INPUTS, GRAPH, SOURCES)


class Chart(StrEnum):
    """The files of a report's charts."""

    LENGTH = "length.svg"
    POSITION = "position.svg"
    INFLUENCE = "influence.svg"
    PAIRS = "pairs.svg"
    STATE = "state.svg"
    CLASSES = "classes.svg"
    HORIZON = "horizon.svg"
    LEARNING = "learning.svg"
    COST = "cost.svg"


_OURS = (
    *(*COMPANIONS, WEIGHTS, CHECKPOINT, LOG, SWEEP, TRIALS, OUTPUTS, LOSSES, RESULTS, SCORED),
    *(REPORT, *Chart),
)
_RUN: dict[str, type] = {"task": str, "model": str, "data": str, "terms": dict, "resolved": str}
# By the kind of folder: the keys that its settings have.
_KEYS: dict[str, dict[str, type]] = {
    "run": _RUN | {"recipe": dict},
    "scores": _RUN,
    "comparison": {"task": str, "data": str, "terms": dict},
}


@contextmanager
def claim(folder: Path, settings: dict[str, Any]) -> Iterator[None]:
    """Holds the folder, which must be new or have been made with the same settings."""
    with locked(folder):
        check_free(folder, settings)
        if not (folder / SETTINGS).exists():
            files.write_json(folder / SETTINGS, _as_saved(settings))
        files.remove_drafts(folder)
        yield


def check_free(folder: Path, settings: dict[str, Any]) -> None:
    """Refuses a folder that holds anything but the work of these settings."""
    if (folder / SETTINGS).exists():
        _check_same(folder, read_settings(folder), _as_saved(settings))
    elif taken := [name for name in _OURS if (folder / name).exists()]:
        raise RegardError(
            f"{folder} has a {taken[0]} and no {SETTINGS}, so it is damaged or holds other "
            "work. Choose another --out."
        )


def _as_saved(settings: dict[str, Any]) -> dict[str, Any]:
    return json.loads(json.dumps({"format": FORMAT, **settings}))


def keeper_of(path: Path) -> Path | None:
    """The run or comparison that keeps a file of its own at this absolute path, if any does."""
    for place in (path, *path.parents):
        if place.name.lower() in (*_OURS, BOARD, LOCK) and _is_ours(place.parent):
            return place.parent
    return None


def _is_ours(folder: Path) -> bool:
    """Other programs have a settings.json too."""
    try:
        return bool(read_settings(folder))
    except RegardError:
        return _has_traces(folder)


def _has_traces(folder: Path) -> bool:
    return any((folder / name).is_file() for name in (CHECKPOINT, SOURCES, SCORED))


def read_settings(folder: Path) -> dict[str, Any]:
    path = folder / SETTINGS
    if not path.is_file():
        if _has_traces(folder):
            raise files.damaged(path, "it does not exist")
        raise RegardError(
            f"{folder} is not a run folder: it has no {SETTINGS}. Give the folder that "
            "`regard train` printed, or a published model's name, or its folder with config.json."
        )
    settings: dict[str, Any] = files.read_json(path)
    if type(settings.get("format")) is not int:
        raise RegardError(f"{path} is damaged, or was not written by regard. Give another folder.")
    check_format(path, settings)
    if str(settings.get("kind")) not in _KEYS:
        raise files.damaged(path, "it names no kind of folder")
    for key, kind in _KEYS[settings["kind"]].items():
        if not isinstance(settings.get(key), kind):
            raise files.damaged(path, f"it has no usable {key}")
    return settings


def check_format(path: Path, content: dict[str, Any]) -> None:
    if type(found := content.get("format")) is int and found > FORMAT:
        raise RegardError(
            f"{path} has format {found}, and this regard reads up to {FORMAT}. Upgrade regard."
        )


def stated(settings: Any) -> Any:
    """What tells one run from another: its settings, but for those that are None.

    So a setting that a later release adds, with None for its default, leaves old runs as they are.
    """
    if not isinstance(settings, dict):
        return settings
    return {key: stated(value) for key, value in settings.items() if value is not None}


def unspaced(model: object) -> str:
    """What tells one model's name from another."""
    return "".join(str(model).split())


def _check_same(folder: Path, held: dict[str, Any], wanted: dict[str, Any]) -> None:
    if held["kind"] != wanted["kind"]:
        changes = [f"it is a {held['kind']}"]
    elif held["task"] != wanted["task"]:
        changes = [f"it is for the {held['task']} task, not for {wanted['task']}"]
    elif held["data"] != wanted["data"]:
        changes = ["its corpus, split or vocabulary is another"]
    else:
        changes = list(dict.fromkeys(_changes(held, wanted)))
    if changes:
        raise RegardError(
            f"{folder} holds different work ({'; '.join(changes[:3])}), and nothing in it was "
            "changed. Choose another --out, or repeat the original command to resume."
        )


def _changes(held: dict[str, Any], wanted: dict[str, Any]) -> Iterator[str]:
    for key in wanted | held:
        old, new = held.get(key), wanted.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from _changes(old, new)
        elif old != new and not (key == "model" and unspaced(old) == unspaced(new)):
            yield f"{key} is {old}, not {new}"
