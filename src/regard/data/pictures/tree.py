"""The files under a folder or in a zip, listed without being read."""

import os
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from regard.data.archives import check_zip
from regard.data.pictures.album import natural
from regard.data.sources import CLUTTER, unreadable
from regard.errors import RegardError


@dataclass(frozen=True)
class Entry:
    place: str  # As messages give it.
    parts: tuple[str, ...]  # Its path from the root.
    open: Callable[[], IO[bytes]]

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.parts[-1]).suffix.lower()


def entry_at(path: Path, parts: tuple[str, ...] = ()) -> Entry:
    return Entry(str(path), parts or (path.name,), lambda: path.open("rb"))


def existing(source: str) -> Path:
    try:
        (path := Path(source)).stat()
    except OSError as error:
        raise unreadable(source, error) from error
    return path


def is_tree(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() == ".zip"


@contextmanager
def listed(root: Path) -> Iterator[list[Entry]]:
    """Every file but the clutter, in natural order. They can be opened until the block ends."""
    if root.is_dir():
        yield _in_order(_walk(root, (), frozenset()))
        return
    try:
        with root.open("rb") as stream:
            check_zip(stream, str(root))
        archive = zipfile.ZipFile(root)
    except RegardError:
        raise
    except OSError as error:
        raise unreadable(root, error) from error
    except (zipfile.BadZipFile, ValueError, NotImplementedError) as error:
        raise RegardError(f"{root} is cut short or corrupt. Copy or download it again.") from error
    with archive:
        if any(member.flag_bits & 1 for member in archive.infolist()):
            raise RegardError(f"{root} needs a password. Unpack it first.")
        yield _in_order(_members(root, archive))


def _walk(folder: Path, parts: tuple[str, ...], above: frozenset[Path]) -> Iterator[Entry]:
    """Links are followed, unless they lead back to a folder `above`."""
    if (real := folder.resolve()) in above:
        return
    try:
        found = list(os.scandir(folder))
    except OSError as error:
        raise unreadable(folder, error) from error
    for each in found:
        path = folder / each.name
        if not path.is_dir():
            yield entry_at(path, (*parts, each.name))
        elif not _is_hidden(each.name):
            yield from _walk(path, (*parts, each.name), above | {real})


def _members(root: Path, archive: zipfile.ZipFile) -> Iterator[Entry]:
    for member in archive.infolist():
        name = member.filename.replace("\\", "/")  # As some Windows tools write it.
        parts = PurePosixPath(name.lstrip("/")).parts
        if parts and not name.endswith("/") and not any(map(_is_hidden, parts[:-1])):
            yield Entry(f"{root}/{name}", parts, partial(archive.open, member))


def _is_hidden(folder: str) -> bool:
    """Narrower than what is clutter among files: "about" and "license" may be classes."""
    return folder.startswith(".") or folder.lower() in ("__macosx", "__pycache__", "@eadir")


def _in_order(entries: Iterator[Entry]) -> list[Entry]:
    kept = (entry for entry in entries if not CLUTTER.fullmatch(entry.parts[-1]))
    return sorted(kept, key=lambda entry: [natural(part) for part in entry.parts])
