"""Reading a run folder, whatever its task."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from regard.catalog import plugins
from regard.data import mapped
from regard.data.published import Conventions, PublishedVocabulary
from regard.data.vocabulary import Vocabulary
from regard.errors import RegardError, warn
from regard.models.architecture import Architecture
from regard.models.names import resolve
from regard.training import files, folder, tensor_files
from regard.training.checkpoint import Saved, read_record, read_weights, weights_file
from regard.training.seal import breach


def run_settings(path: Path) -> dict[str, Any]:
    """Of a run whose files are as its weights know them."""
    settings = folder.read_settings(path)
    if settings.get("kind") == "comparison":
        runs = sorted(str(file.parent) for file in path.glob(f"*/{folder.SETTINGS}"))
        raise RegardError(f"{path} holds a comparison. Give one of its runs: {', '.join(runs)}")
    if settings.get("kind") == "scores":
        raise RegardError(f"{path} holds only scores. Give their model: {settings.get('model')}")
    weights = weights_file(path)
    if weights and (error := breach(path, read_record(weights)[1], weights.name)):
        if error.path.name == folder.SETTINGS:
            raise error
        raise error.mended_by("repeat the training command, which writes it again")
    return settings


def write_vocabulary(path: Path, vocabulary: Vocabulary) -> None:
    files.write(path / folder.TOKENIZER, vocabulary.serialised)
    if isinstance(vocabulary, PublishedVocabulary):
        files.write_json(path / folder.CONVENTIONS, asdict(vocabulary.conventions))


def read_vocabulary(path: Path, published: bool) -> Vocabulary:
    serialised, conventions = files.read_text(path / folder.TOKENIZER), None
    if published:
        try:
            conventions = Conventions(**files.read_json(path / folder.CONVENTIONS))
        except TypeError as error:
            raise files.damaged(path / folder.CONVENTIONS, error) from error
    try:
        return (
            PublishedVocabulary(serialised, conventions) if conventions else Vocabulary(serialised)
        )
    except Exception as error:  # The library raises nothing narrower.
        raise files.damaged(path / folder.TOKENIZER, error) from error


def read_architecture(path: Path, settings: dict[str, Any]) -> Architecture:
    try:
        plugins.demand(settings.get("plugins", []))
    except (TypeError, KeyError) as error:
        raise files.damaged(path / folder.SETTINGS, "its plugins cannot be read") from error
    return resolve(settings["resolved"], task=settings["task"])


def latest_weights(path: Path) -> Saved:
    saved = read_weights(path)
    if saved.file.name != folder.WEIGHTS:
        warn(
            f"{path} has no {folder.WEIGHTS}: its training has not finished, so this is its last "
            "checkpoint."
        )
    return saved


def write_hashes(path: Path, *hashes: Sequence[int] | mapped.Array | None, **facts: Any) -> None:
    """With these a run can tell a test item that it trained on, without keeping its corpus."""
    arrays = (np.asarray(each, np.int64) for each in hashes if each is not None)
    unique = mapped.unique(block for array in arrays for block in mapped.blocks(array))
    tensor_files.write_integers(path / folder.SOURCES, "hashes", unique, facts)


def corpus_facts(path: Path) -> dict[str, Any]:
    """What `write_hashes` was told of the training text."""
    return tensor_files.read_notes(path / folder.SOURCES)


def read_hashes(path: Path) -> mapped.Array:
    """In ascending order."""
    return tensor_files.read(path / folder.SOURCES, mapped=True)[0]["hashes"].numpy()
