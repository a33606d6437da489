"""Reading a run folder, whatever its task."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from torch import nn

from regard.catalog import plugins
from regard.data.vocabulary import Vocabulary
from regard.errors import RegardError, warn
from regard.models.names import resolve
from regard.results import Evaluation
from regard.training import files, folder
from regard.training.checkpoint import read_weights


def run_settings(path: Path, task: str | None = None) -> dict[str, Any]:
    """`task` is the one that the caller needs, if only one will do."""
    settings = folder.read_settings(path)
    if settings.get("kind") == "comparison":
        runs = sorted(str(file.parent) for file in path.glob(f"*/{folder.SETTINGS}"))
        raise RegardError(f"{path} holds a comparison. Give one of its runs: {', '.join(runs)}")
    if missing := {"task", "model", "resolved", "terms", "recipe"} - settings.keys():
        raise files.damaged(path / folder.SETTINGS, f"it has no {min(missing)}")
    if task not in (None, settings["task"]):
        raise RegardError(
            f"{path} holds a {settings['task']} model, and this needs a {task} model. "
            f"Give a run of `regard train {task}`."
        )
    return settings


def read_vocabulary(path: Path) -> Vocabulary:
    serialised = files.read_text(path / folder.TOKENIZER)
    try:
        return Vocabulary(serialised)
    except Exception as error:  # The library raises nothing narrower.
        raise files.damaged(path / folder.TOKENIZER, error) from error


def read_network(path: Path, vocabulary: int) -> nn.Module:
    """A run's network: as finished, or else as of its last checkpoint."""
    settings = run_settings(path)
    try:
        plugins.demand(settings.get("plugins", []))
    except (TypeError, KeyError) as error:
        raise files.damaged(path / folder.SETTINGS, "its plugins cannot be read") from error
    with torch.random.fork_rng(devices=[]):
        network = resolve(settings["resolved"], task=settings["task"]).build(vocabulary)
    saved = read_weights(path)
    if saved.file.name != folder.WEIGHTS:
        warn(f"Training in {path} has not finished, so this is its last checkpoint.")
    try:
        network.load_state_dict(saved.weights)
    except RuntimeError as error:
        raise files.damaged(saved.file, error) from error
    return network


def write_hashes(path: Path, hashes: Iterable[int], **facts: Any) -> None:
    """With these a run can tell a test item that it trained on, without keeping its corpus."""
    unique = torch.tensor(list(hashes), dtype=torch.long).unique()
    files.write_tensors(path / folder.SOURCES, {"hashes": unique}, facts)


def corpus_facts(path: Path) -> dict[str, Any]:
    """What `write_hashes` was told of the training text. A run translates without them too."""
    return files.read_tensors(path / folder.SOURCES)[1] if (path / folder.SOURCES).exists() else {}


def count_overlap(path: Path, hashes: Iterable[int]) -> int:
    trained_on = set(files.read_tensors(path / folder.SOURCES)[0]["hashes"].tolist())
    return sum(item in trained_on for item in hashes)


def describe(
    path: Path, network: nn.Module, backends: Iterable[str], metrics: dict[str, float]
) -> Evaluation:
    """The keys of an evaluation that every task has."""
    settings, tally = run_settings(path), read_weights(path).tally
    return Evaluation(
        model=settings["model"],
        resolved=settings["resolved"],
        seed=settings["recipe"]["seed"],
        parameters=sum(weight.numel() for weight in network.parameters()),
        steps=tally.step,
        seconds=tally.seconds,
        backends=sorted({*tally.backends, *backends}),
        metrics=metrics,
    )
