"""From what follows --data to labelled examples, whatever their form."""

from collections.abc import Sequence
from pathlib import Path

from regard.data.pictures import idx
from regard.data.pictures.album import Collection
from regard.data.pictures.array_files import holds_arrays, read_arrays
from regard.data.pictures.canvas import Wish
from regard.data.pictures.clips import CLIPS
from regard.data.pictures.folders import read_folders
from regard.data.pictures.stills import PICTURES
from regard.data.pictures.tree import Entry, entry_at, existing, is_tree, listed
from regard.errors import RegardError


def read_collection(sources: Sequence[str], wish: Wish) -> Collection:
    """`sources` are one folder or zip, or files of arrays."""
    paths, name = list(map(existing, sources)), " and ".join(sources)
    if not any(map(is_tree, paths)):
        entries = _with_its_fellow(paths[0]) if len(paths) == 1 else list(map(entry_at, paths))
        return read_arrays(name, entries, wish)
    if len(paths) > 1:
        raise RegardError(
            f"{name} cannot be read together. Give one folder, with a folder for each class. For "
            "parts that lie apart, use --valid and --test."
        )
    with listed(paths[0]) as entries:
        arrays = list(filter(holds_arrays, entries))
        in_classes = any(e.suffix in PICTURES | CLIPS and len(e.parts) > 1 for e in entries)
        if arrays and not in_classes:
            return read_arrays(name, arrays, wish)
        return read_folders(name, entries, wish)


def _with_its_fellow(path: Path) -> list[Entry]:
    """IDX keeps pixels and labels in two files, which are named alike."""
    if not idx.has_idx_name(path.name):
        return [entry_at(path)]
    beside = (each for each in sorted(path.parent.iterdir()) if each != path and each.is_file())
    fellows = [
        each
        for each in beside
        if idx.has_idx_name(each.name) and idx.set_of(each.name) == idx.set_of(path.name)
    ]
    return [entry_at(each) for each in (*fellows, path)]
