"""Prepared corpora, kept so that a repeated command and the other ranks need only map them.

An entry is a folder of `.npy` arrays, with notes in JSON and a checksum of each file.
"""

import hashlib
import json
import shutil
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from regard.data.mapped import CACHE_VARIABLE, Array, cache_folder
from regard.data.sources import File, Source, packed_files
from regard.errors import RegardError, noting, warn

_FORMAT = 3  # To be raised whenever the same files and settings would give another entry.
_SMALLEST = 500_000  # Bytes of files. Less is prepared in about a second.
_NOTES, _CHECKSUMS = "notes.json", "checksums.json"


@dataclass(frozen=True)
class Entry:
    arrays: dict[str, Array]
    notes: dict[str, Any]  # Whatever JSON holds.


def cached(
    sources: Mapping[str, Sequence[Source]], settings: object, make: Callable[[], Entry]
) -> Entry:
    """What `make` gives for these files and settings, with the notices that it gave."""
    files = {part: [packed_files(each) for each in given] for part, given in sources.items()}
    every = [file for given in files.values() for each in given for file in each]
    if sum(file.size for file in every) < _SMALLEST:
        return make()
    places = [file.place for file in every]
    folder = cache_folder() / "corpora" / _key(files, settings)
    if entry := _read(folder, places):
        return entry
    with ExitStack() as held:
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(folder.with_suffix(".lock")))
        except (OSError, NotImplementedError) as error:  # The latter, if the disk has no locks.
            _warn_not_kept(folder, error)
            return make()
        if entry := _read(folder, places):
            return entry
        with noting() as notices:
            entry = make()
        if _key(files, settings) == folder.name:  # Or else a file changed while it was read.
            try:
                _write(folder, entry, {"notices": notices, "places": places})
            except (OSError, RegardError) as error:
                _warn_not_kept(folder, error)
            else:
                return Entry(_arrays(folder), entry.notes)
        return entry


def _key(files: Mapping[str, list[list[File]]], settings: object) -> str:
    """Names count too, since they may give the languages, the order and the separator."""
    contents = {
        part: [[(file.name, _digest(file)) for file in each] for each in given]
        for part, given in files.items()
    }
    makers = _FORMAT, version("regard"), version("tokenizers")
    whole = json.dumps([makers, contents, settings], default=repr)
    return hashlib.sha256(whole.encode()).hexdigest()[:32]


def _digest(file: File) -> str:
    digest = hashlib.sha256()
    for block in file.blocks():
        digest.update(block)
    return digest.hexdigest()


def _read(folder: Path, places: list[str]) -> Entry | None:
    """None for an entry that is missing or damaged, or whose notices name other places."""
    try:
        if json.loads((folder / _CHECKSUMS).read_bytes()) != _checksums(folder):
            return None
        kept, arrays = json.loads((folder / _NOTES).read_bytes()), _arrays(folder)
    except (OSError, ValueError):
        return None
    moved = set(kept["places"]) - set(places)
    if any(place in notice for place in moved for notice in kept["notices"]):
        return None
    for notice in kept["notices"]:
        warn(notice)
    return Entry(arrays, kept["notes"])


def _arrays(folder: Path) -> dict[str, Array]:
    return {path.stem: np.asarray(np.load(path, mmap_mode="r")) for path in folder.glob("*.npy")}


def _checksums(folder: Path) -> dict[str, int]:
    sums = {}
    for path in (folder / _NOTES, *folder.glob("*.npy")):
        sums[path.name] = 0
        for block in File(str(path), path).blocks():
            sums[path.name] = zlib.crc32(block, sums[path.name])
    return sums


def _write(folder: Path, entry: Entry, more: dict[str, Any]) -> None:
    partial = folder.with_suffix(".partial")
    for old in (partial, folder):
        shutil.rmtree(old, ignore_errors=True)
    try:
        partial.mkdir()
        for name, array in entry.arrays.items():
            np.save(partial / f"{name}.npy", array, allow_pickle=False)
        (partial / _NOTES).write_text(json.dumps({"notes": entry.notes, **more}))
        (partial / _CHECKSUMS).write_text(json.dumps(_checksums(partial)))
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _warn_not_kept(folder: Path, error: Exception) -> None:
    cause = getattr(error, "strerror", None) or error
    if "requested and" in str(error):  # NumPy tells only how much of an array it wrote.
        cause = "there is no room for them"
    warn(
        f"Could not keep the tokens in {folder.parent} ({cause}), so the next command will make "
        f"them again. Set {CACHE_VARIABLE} to another folder."
    )
