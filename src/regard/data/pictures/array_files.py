"""npz, npy and IDX files: which of their arrays are pixels, which labels, and of which part."""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from regard.data.archives import GZIP, check_zip, gunzipped
from regard.data.part_names import PART_NAMES, PARTS
from regard.data.pictures import idx
from regard.data.pictures.album import Collection
from regard.data.pictures.arrays import Array, album_of, arranged, labels_of, settle
from regard.data.pictures.canvas import Wish
from regard.data.pictures.tree import Entry
from regard.data.sources import File, unreadable
from regard.errors import RegardError

_NUMPY = (".npz", ".npy")
# In the order in which they are looked for: "label_names" holds no labels, nor "image_ids" pixels.
_ROLES = {
    "classes": r"classes|(class|label|target) names",
    "other": r".*\b(ids?|names?|paths?|index|indices|masks?|mean|std)\b.*",
    "labels": r".*\b(y|labels?|targets?|class)\b.*",
    "pixels": r".*\b(x|images?|imgs?|pictures?|pixels|data|videos?|clips?|frames)\b.*",
}


@dataclass(frozen=True)
class Named:
    place: str
    array: Array
    role: str | None  # A key of _ROLES, if its name tells.
    part: str | None


def holds_arrays(entry: Entry) -> bool:
    return entry.suffix in _NUMPY or idx.has_idx_name(entry.parts[-1])


def read_arrays(name: str, entries: Sequence[Entry], wish: Wish) -> Collection:
    found = [named for entry in _distinct(entries) for named in arrays_in(entry)]
    pixels, labels = with_role(found, "pixels"), with_role(found, "labels")
    classes = next((named.array for named in with_role(found, "classes")), None)
    if not pixels or not labels:
        raise RegardError(
            f"{name} holds no {'labels' if pixels else 'pixels'}, only {_listed(found)}. Name the "
            "arrays of an npz images and labels, or x_train, y_train, x_test and y_test; or give "
            "--data twice, for a file of pixels and a file of labels."
        )
    albums, canvas = {}, wish.canvas
    for part, (x, y) in _paired(name, pixels, labels).items():
        examples, words = (
            arranged(x.array, wish.clips, x.place),
            labels_of(y.array, y.place, classes),
        )
        if len(examples) != len(words):
            raise RegardError(
                f"{x.place} has {len(examples):,} {wish.noun}s, and {y.place} has {len(words):,} "
                "labels. Give one label for each."
            )
        canvas = canvas or settle(examples, wish)
        albums[part] = album_of(examples, words, canvas)
    return Collection(name, albums, ordered=True)


def with_role(found: Sequence[Named], role: str) -> list[Named]:
    """Those named so; or else, of those whose names tell nothing, the ones shaped so."""
    shaped = {"pixels": (3, 4, 5), "labels": (1, 2)}.get(role, ())
    return [named for named in found if named.role == role] or [
        named for named in found if named.role is None and named.array.ndim in shaped
    ]


def arrays_in(entry: Entry) -> Iterator[Named]:
    """The file's first bytes tell its format. Nothing is ever unpickled."""
    name = entry.parts[-1]
    with _reading(entry) as file:
        start = file.read(6)
        file.seek(0)
        if idx.is_idx(start):
            array = idx.parse(File(entry.place, file.read()))
            yield Named(entry.place, array, "labels" if array.ndim == 1 else "pixels", _part(name))
        elif start == b"\x93NUMPY":
            yield from _loaded(entry.place, file, name.removesuffix(".npy"), name)
        elif start.startswith(b"PK"):
            check_zip(file, entry.place, "Save it with np.savez, which does not compress")
            with zipfile.ZipFile(file) as archive:
                for member in archive.namelist():
                    if (key := member.removesuffix(".npy")) != member:
                        place = f"{key} in {entry.place}"
                        yield from _loaded(place, archive.open(member), key, name)
        else:
            raise RegardError(
                f"{entry.place} is not an IDX, npz or npy file. Give one of those, or a folder or "
                "a zip with a folder for each class."
            )


def _loaded(place: str, file: IO[bytes], key: str, file_name: str) -> Iterator[Named]:
    words = " ".join(_words(key))
    role = next((role for role, names in _ROLES.items() if re.fullmatch(names, words)), None)
    if role == "other":
        return
    try:
        array = np.lib.format.read_array(file, allow_pickle=False)
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise
        if role is None:
            return
        raise RegardError(
            f"{place} holds pickled objects, which could run code if they were loaded. Save "
            "numbers, or words with np.array(words, dtype=str)."
        ) from None
    yield Named(place, array, role, _part(key) or _part(file_name))


@contextmanager
def _reading(entry: Entry) -> Iterator[Any]:
    try:
        with entry.open() as file:
            packed = file.read(2) == GZIP
            file.seek(0)
            yield io.BytesIO(b"".join(gunzipped(file, entry.place))) if packed else file
    except RegardError:
        raise
    except MemoryError as error:
        raise RegardError(f"{entry.place} does not fit in memory. Save fewer examples.") from error
    except Exception as error:  # NumPy parses a header as Python, with errors of every class.
        if isinstance(error, OSError) and error.errno:
            raise unreadable(entry.place, error) from error
        raise RegardError(
            f"{entry.place} is cut short or corrupt. Copy or download it again."
        ) from None


def _paired(name: str, pixels: list[Named], labels: list[Named]) -> dict[str, tuple[Named, Named]]:
    if len(pixels) == len(labels) == 1:
        return {"train": (pixels[0], labels[0])}
    pairs = {}
    for part in PARTS:
        x, y = ([n for n in side if (n.part or "train") == part] for side in (pixels, labels))
        if len(x) == len(y) == 1:
            pairs[part] = x[0], y[0]
        elif x or y:
            raise RegardError(
                f"In {name}, the {part} part has {_listed(x + y)}. It needs one array of pixels "
                "and one of labels. Keep just those, or give the path of the file to read."
            )
    return pairs


def _distinct(entries: Sequence[Entry]) -> list[Entry]:
    """A download often leaves an IDX file beside its unpacked copy."""
    by_name = {}
    for entry in entries:
        name = entry.parts[-1].removesuffix(".gz")
        by_name[tuple(_words(name)) if idx.has_idx_name(name) else entry.place] = entry
    return list(by_name.values())


def _words(name: str) -> list[str]:
    return re.findall(r"t10k|[a-z]+|[0-9]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", name).lower())


def _part(name: str) -> str | None:
    return next((PART_NAMES[word] for word in _words(name) if word in PART_NAMES), None)


def _listed(found: Sequence[Named]) -> str:
    return ", ".join(f"{named.place} {named.array.shape}" for named in found[:8]) or "no array"
